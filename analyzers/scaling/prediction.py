"""Predictions, averaged over everything that explains the data: the most probable formulas, and a free trend."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from tracetruth.analyzers.scaling import trend
from tracetruth.analyzers.scaling.evidence import log_sum
from tracetruth.analyzers.scaling.pieces import term_values
from tracetruth.analyzers.scaling.sample import Sample, summarise
from tracetruth.analyzers.scaling.trend import Outlook
from tracetruth.data.columns import Floats
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Alternatives, Models, Prediction
from tracetruth.support.errors import InputError

_QUANTILES = np.array([0.5, 0.05, 0.95])
# Misfit does not stay the same outside the measured range: it adds this many times its variance per factor e.
_DRIFT = 2.0
# In logarithms. A formula that is less certain than this says nothing more, and one that is exact is still rounded.
_WIDEST, _NARROWEST = 2.0, 1e-7
# The components that matter; the rest have next to no weight.
_COMPONENTS = 40
_HALVINGS = 36


def target_point(measurements: Measurements, at: Mapping[str, float]) -> dict[str, float]:
    """A value for every parameter: from `at`, else from the experiment's target, else its largest measured one."""
    largest = dict(zip(measurements.parameters, measurements.points.max(axis=0).tolist(), strict=True))
    return {**largest, **measurements.target, **measurements.named(at)}


def predict(models: Models, at: Mapping[str, float]) -> list[Prediction]:
    """For each model, the value at a point with its 90% interval. A parameter left out keeps its largest value.

    A series with no negative measurement gets no negative prediction.
    """
    where = target_point(models.measurements, at)
    point = np.array(list(where.values()))
    sample = summarise(models.measurements, models.measure)
    pieces = [model.piece_at(where) for model in models]
    results = np.zeros((len(pieces), 3))
    for rows, group in sample.grouped(np.arange(len(pieces)), np.array([piece.fitted for piece in pieces])):
        alternatives = Alternatives(*map(np.array, zip(*(pieces[row].alternatives for row in rows), strict=True)))
        results[rows] = _predict_alike(group, alternatives, point)
    if not np.isfinite(results).all():
        raise InputError(f"The models overflow at {where}. Choose a point nearer to the measurements.")
    return list(map(Prediction._make, results.tolist()))


def _predict_alike(sample: Sample, alternatives: Alternatives, point: Floats) -> Floats:
    unit = trend.unit_of(sample)
    with np.errstate(all="ignore"):
        parts = (_formula_outlook(sample, alternatives, point, unit), trend.outlook(sample, point))
        outlook = Outlook(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))
        values: Floats = np.sinh(_quantiles(outlook)) * unit[:, None]
    values = np.where((sample.values >= 0).all(axis=1, keepdims=True), np.maximum(values, 0), values)
    # A count that never changed, such as no bytes sent or one visit, is no estimate.
    is_fixed = (np.ptp(sample.values, axis=1) == 0) & (sample.variance == 0) & (len(sample.points) > 2)
    return np.where(is_fixed[:, None], sample.values[:, :1], values)


def _formula_outlook(sample: Sample, alternatives: Alternatives, point: Floats, unit: Floats) -> Outlook:
    terms = term_values(alternatives.exponents, point[None])[..., 0]
    value = (alternatives.coefficients * terms).sum(axis=-1)
    leverage = np.einsum("shi,shij,shj->sh", terms, alternatives.covariance, terms) / (value**2 + unit[:, None] ** 2)
    outside = np.fmax(0, np.fmax(np.log(point / sample.points.max(axis=0)), np.log(sample.points.min(axis=0) / point)))
    spread = alternatives.variance * (np.abs(leverage)[..., None] + 1 + np.array([0, _DRIFT * outside.sum()]))
    # A normal distribution with the same 90% interval as Student's.
    widening = stdtrit(np.maximum(alternatives.freedom, 1), _QUANTILES[2]) / ndtri(_QUANTILES[2])
    deviation = np.clip(np.sqrt(spread) * widening, _NARROWEST, _WIDEST)
    is_possible = np.isfinite(value + leverage) & ((value > 0) | ~sample.is_positive[:, None])
    log_weight = np.where(is_possible[..., None], alternatives.log_evidence, -np.inf)
    mean = np.repeat(trend.transformed(value, unit), 2, axis=1)
    return Outlook(
        log_weight.reshape(mean.shape), np.nan_to_num(mean), np.nan_to_num(deviation.reshape(mean.shape), nan=_WIDEST)
    )


def _quantiles(outlook: Outlook) -> Floats:
    """Of each series' mixture, by bisection."""
    top = np.argsort(-outlook.log_weight, axis=1)[:, :_COMPONENTS]
    log_weight, mean, deviation = (np.take_along_axis(array, top, 1)[:, None] for array in outlook)
    weight = np.exp(log_weight - log_sum(log_weight)[..., None])
    # The mixture's quantile lies among those of its components.
    own = np.where(weight > 1e-4, mean + deviation * ndtri(_QUANTILES)[:, None], np.nan)
    low, high = np.fmin.reduce(own, axis=2), np.fmax.reduce(own, axis=2)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_below = (weight * ndtr((middle[..., None] - mean) / deviation)).sum(axis=2) < _QUANTILES
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    quantiles: Floats = (low + high) / 2
    return quantiles
