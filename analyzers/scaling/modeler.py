"""From measurements to models."""

import warnings
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np

from tracetruth.analyzers.scaling.pieces import Fitted, Fitter, design_warnings, judge
from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.analyzers.scaling.space import MOST_PARAMETERS, SearchSpace
from tracetruth.analyzers.scaling.switches import Division, find_divisions
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Measure, Model, Models, Switch
from tracetruth.formats.sweeps.sources import read_measurements
from tracetruth.support.errors import InputError, TracetruthWarning, unknown_name


def fit_models(
    source: Measurements | str | Path,
    *,
    measure: Measure = "mean",
    space: SearchSpace | None = None,
    switches: bool = True,
) -> Models:
    """A scaling model for each call path and metric of an experiment, or of the file or folder that holds one.

    `measure` is what is fitted of the repetitions: mean, median, minimum or maximum. `space` holds the powers and
    logarithms to search. Without `switches`, one formula covers the whole range.

    >>> import pandas as pd
    >>> pd.DataFrame({"p": [2, 4, 8, 16, 32], "time": [7, 13, 25, 49, 97]}).to_csv("runs.csv", index=False)
    >>> print(fit_models("runs.csv").models[0].text())
    1 + 3 * p^(1)
    """
    if measure not in get_args(Measure):
        raise unknown_name("measure", measure, get_args(Measure))
    measurements = _usable(source if isinstance(source, Measurements) else read_measurements(source, measure=measure))
    sample = summarise(measurements, measure)
    fitter = Fitter(sample, space or SearchSpace(), measurements.parameters)
    wholes = fitter.fit(np.arange(len(sample)), ~np.isnan(sample.values))
    divisions = _divisions(fitter, wholes) if switches else {}
    parts = {whole.row: [whole] for whole in fitter.without_outliers(wholes)}
    for row, pieces in _fit_pieces(fitter, wholes, divisions).items():
        # One odd point can look like a short regime, and a short regime like one odd point.
        divided = sum(piece.log_posterior for piece in pieces) + divisions[row].log_prior
        if not parts[row][0].outliers or divided > parts[row][0].log_posterior:
            parts[row] = pieces
    verdicts = judge(sample, measurements.parameters, list(parts.values()))
    models = tuple(
        Model(
            *name,
            tuple(part.piece for part in parts[row]),
            _switches(fitter, row, parts[row], divisions[row]) if len(parts[row]) > 1 else (),
            *verdicts[row],
        )
        for row, name in enumerate(measurements.series)
    )
    return Models(measurements, models, measure, design_warnings(measurements))


def _usable(measurements: Measurements) -> Measurements:
    """Without the points at which powers and logarithms are not defined."""
    is_varied = np.ptp(measurements.points, axis=0) > 0
    varied = [name for name, varies in zip(measurements.parameters, is_varied, strict=True) if varies]
    if len(varied) > MOST_PARAMETERS:
        raise InputError(f"A model has up to {MOST_PARAMETERS} parameters, and {', '.join(varied)} all vary.")
    is_valid = (measurements.points[:, is_varied] > 0).all(axis=1)
    if not is_valid.all():
        if not is_valid.any():
            raise InputError(f"A model needs values of {', '.join(varied)} above 0, and no point has them.")
        message = f"{np.sum(~is_valid)} of the points have a parameter of 0 or less, and were left out."
        warnings.warn(message, TracetruthWarning, stacklevel=3)
    has_values = ~np.asarray(np.isnan(measurements.values[:, is_valid]).all(axis=(1, 2)))
    if is_valid.all() and has_values.all():
        return measurements
    series = tuple(name for name, kept in zip(measurements.series, has_values, strict=True) if kept)
    values = measurements.values[has_values][:, is_valid]
    return replace(measurements, points=measurements.points[is_valid], series=series, values=values, runs={})


def _divisions(fitter: Fitter, wholes: list[Fitted]) -> dict[int, Division]:
    rows = np.flatnonzero([whole.misfits for whole in wholes])
    masks = np.array([wholes[row].piece.fitted for row in rows])
    return {
        int(row): division
        for positions, sample in fitter.sample.grouped(rows, masks)
        for row, division in zip(rows[positions], find_divisions(sample, fitter.space), strict=True)
        if division
    }


def _fit_pieces(fitter: Fitter, wholes: list[Fitted], divisions: dict[int, Division]) -> dict[int, list[Fitted]]:
    rows, masks = [], []
    for row, division in divisions.items():
        values = fitter.sample.points[:, division.parameter]
        for low, high in pairwise([0, *(np.sqrt(before * after) for before, after in division.between), np.inf]):
            rows.append(row)
            masks.append(wholes[row].piece.fitted & (values > low) & (values <= high))
    pieces: dict[int, list[Fitted]] = {row: [] for row in divisions}
    for fitted in fitter.without_outliers(fitter.fit(np.array(rows), np.array(masks))):
        pieces[fitted.row].append(fitted)
    return pieces


def _switches(fitter: Fitter, row: int, parts: list[Fitted], division: Division) -> tuple[Switch, ...]:
    sample, name = fitter.sample, fitter.parameters[division.parameter]
    switches = []
    for (before, after), between in zip(pairwise(parts), division.between, strict=True):
        first = after.piece.fitted & (sample.points[:, division.parameter] == between[1])
        expected = before.expected[first].sum()
        jump = sample.values[row, first].sum() / expected if expected > 0 else np.inf
        switches.append(Switch(name, between, float(np.clip(jump, 0, 1e9)), division.confidence))
    return tuple(switches)
