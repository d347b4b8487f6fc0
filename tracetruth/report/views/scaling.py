"""Scaling models along one parameter: what was measured, what was fitted, and what is predicted beyond."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import Cost, rank_callpaths
from tracetruth.data.columns import Floats
from tracetruth.data.measurements import Measurements, describe_scale
from tracetruth.data.models import Model, Models
from tracetruth.formats.registry import loaded
from tracetruth.support.errors import InputError

_POINTS_PER_PIECE = 24
_MOST_SCALES = 16
"""Each takes a prediction of every model."""


@dataclass(frozen=True, eq=False)
class Curve:
    model: Model
    measured: Floats
    """Rows of parameter and value, one for each repetition."""
    pieces: list[Floats]
    """The formula in the same form, between the switches."""
    switches: list[tuple[float, float]]
    outlook: Floats
    """For each of the scales: the prediction, the ends of its 90% interval, and its share of the whole."""


@dataclass(frozen=True, eq=False)
class Sweep:
    parameter: str
    others: str
    """Where the other parameters stay, such as `n=1000`."""
    scales: list[float]
    """From the largest measured value on."""
    target: int
    """A position in `scales`."""
    curves: list[Curve]
    """Time first; within a metric, the costliest at the target first."""


def models_from(source: object) -> Models:
    data = loaded(source)
    if not isinstance(data, Measurements | Models):
        raise InputError(f"Scaling curves need a sweep's measurements or models, and this is a {type(data).__name__}.")
    return data if isinstance(data, Models) else fit_models(data)


def growing_parameter(models: Models, at: Mapping[str, float] | None = None) -> str:
    """The one that the target scale changes most."""
    largest, target = models.measurements.largest, models.measurements.target_scale(at)
    return max(largest, key=lambda name: target[name] / (largest[name] or 1))


def sweep_view(models: Models, parameter: str, at: Mapping[str, float] | None = None, reach: float = 1.0) -> Sweep:
    """Predictions go on to `reach` times the target. The other parameters stay at their largest measured values."""
    measurements = models.measurements
    column = measurements.parameters.index(parameter)
    others = np.delete(measurements.points, column, axis=1)
    _, line, lengths = np.unique(others, axis=0, return_inverse=True, return_counts=True)
    on_line = line.ravel() == np.flatnonzero(lengths >= min(lengths.max(), 3))[-1]
    x = measurements.points[on_line, column]
    fixed = dict(zip(measurements.parameters, measurements.points[on_line][x.argmax()].tolist(), strict=True))
    target = measurements.target_scale(at)[parameter]
    costs = _predictions(models, fixed, parameter, _scales(fixed[parameter], target, reach), target)
    outlooks = [{cost.model: (*cost.prediction, cost.share) for cost in ranked} for ranked in costs.values()]
    rows = {model: row for row, model in enumerate(models)}
    curves = []
    for model in (cost.model for cost in costs[target]):
        values = measurements.values[rows[model], on_line]
        measured = np.column_stack([np.repeat(x, values.shape[1]), values.ravel()])
        switches = [switch.between for switch in model.switches if switch.parameter == parameter]
        ends = [x.min(), *(side for switch in switches for side in switch), x.max()]
        dense = [np.geomspace(*span, _POINTS_PER_PIECE) for span in zip(ends[::2], ends[1::2], strict=True)]
        pieces = [np.column_stack(np.broadcast_arrays(each, model({**fixed, parameter: each}))) for each in dense]
        outlook = np.array([each[model] for each in outlooks])
        curves.append(Curve(model, measured[np.isfinite(measured[:, 1])], pieces, switches, outlook))
    rest = describe_scale({name: value for name, value in fixed.items() if name != parameter})
    return Sweep(parameter, rest, list(costs), list(costs).index(target), curves)


def _scales(largest: float, target: float, reach: float) -> list[float]:
    doublings = max(int(np.ceil(np.log2(max(target, largest) * reach / largest))), 1)
    steps = range(0, doublings + 1, -(-doublings // _MOST_SCALES))
    scales = [largest * 2.0**step for step in steps]
    return sorted({target, *(scale for scale in scales if scale <= max(target * reach, 2 * largest))})


def _predictions(
    models: Models, fixed: dict[str, float], parameter: str, scales: list[float], target: float
) -> dict[float, list[Cost]]:
    costs = {}
    for scale in scales:
        try:
            costs[scale] = rank_callpaths(models, at={**fixed, parameter: scale})
        except InputError:  # The models overflow, which is an error only at the scale that the user asked for.
            if scale <= target:
                raise
            break
    return costs
