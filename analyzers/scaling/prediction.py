"""Predictions, averaged over the most probable formulas and a free trend; and call paths ranked by them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit

from tracetruth.analyzers.scaling import trend
from tracetruth.analyzers.scaling.evidence import MISFIT, NOISE_ALONE, log_sum
from tracetruth.analyzers.scaling.sample import Sample, summarise
from tracetruth.analyzers.scaling.space import term_values
from tracetruth.analyzers.scaling.trend import Outlook
from tracetruth.data.columns import Flags, Floats
from tracetruth.data.measurements import CALLS, Measurements, SeriesName, describe_scale
from tracetruth.data.models import Alternatives, Model, Models, Prediction
from tracetruth.formats.tables import SECONDS_IN, split_unit
from tracetruth.support.errors import InputError

_QUANTILES = np.array([0.05, 0.95])
# Above 1, so that a formula which is clearly ahead gives the value itself, and the others only widen the interval.
_SHARPNESS = 3.0
# Misfit does not stay the same outside the measured range: it adds this many times its variance per factor e.
_DRIFT = 4.0
# In logarithms. A formula that is less certain than this says nothing more, and one that is exact is still rounded.
_WIDEST, _NARROWEST = 2.0, 1e-7
# The components that matter; the rest have next to no weight.
_COMPONENTS = 40
_HALVINGS = 36
# How many series the prior probabilities are worth, against those of the experiment.
_PRIOR_SERIES, _LEARNING_STEPS = 3.0, 20


def predict(models: Models, *, at: Mapping[str, float] | None = None) -> list[Prediction]:
    """For each model, the value at a point with its 90% interval.

    `Measurements.target_scale` fills in what `at` leaves out. A series with no negative measurement gets no
    negative prediction.

    >>> import pandas as pd
    >>> pd.DataFrame({"p": [2, 4, 8, 16, 32], "time": [7, 13, 25, 49, 97]}).to_csv("runs.csv", index=False)
    >>> round(predict(fit_models("runs.csv"), at={"p": 100})[0].value)
    301
    """
    where = models.measurements.target_scale(at)
    point = np.array(list(where.values()))
    sample = summarise(models.measurements, models.measure)
    pieces = [model.piece_at(where) for model in models]
    groups = []
    with np.errstate(all="ignore"):
        for rows, group in sample.grouped(np.arange(len(pieces)), np.array([piece.fitted for piece in pieces])):
            alternatives = Alternatives(*map(np.array, zip(*(pieces[row].alternatives for row in rows), strict=True)))
            groups.append((rows, group, [*_formula_outlooks(group, alternatives, point), trend.outlook(group, point)]))
        evidence = [np.transpose([log_sum(part.log_weight) for part in parts]) for _, _, parts in groups]
        trust = _learnt_trust(np.concatenate(evidence))
        results = np.zeros((len(pieces), 3))
        for rows, group, parts in groups:
            trusted = (
                part._replace(log_weight=part.log_weight + shift) for part, shift in zip(parts, trust, strict=True)
            )
            results[rows] = _summary(group, list(trusted), point)
    if not np.isfinite(results).all():
        raise InputError(f"The models overflow at {describe_scale(where)}. Choose a nearer point.")
    return list(map(Prediction._make, results.tolist()))


def _learnt_trust(log_evidence: Floats) -> Floats:
    """What to add to the log weights of exact formulas, rough formulas and the trend.

    The series of one experiment share a machine and a way of measuring. Where most follow no formula, one that seems
    to is probably lucky. So the three prior probabilities are estimated from all series, by expectation maximisation.
    """
    prior = np.array([NOISE_ALONE, MISFIT, 1 - NOISE_ALONE - MISFIT])
    shift: Floats = np.zeros(3)
    for _ in range(_LEARNING_STEPS):
        weights = log_evidence + shift
        counts = np.nansum(np.exp(weights - log_sum(weights)[:, None]), axis=0) + _PRIOR_SERIES * prior
        shift = np.log(counts / counts.sum() / prior)
    return shift


def _joined(parts: Iterable[Outlook]) -> Outlook:
    return Outlook(*map(np.hstack, zip(*parts, strict=True)))


def _sharpened(part: Outlook) -> Outlook:
    """With the same total weight."""
    sharp = _SHARPNESS * part.log_weight
    log_weight = sharp + (log_sum(part.log_weight) - log_sum(sharp))[:, None]
    return part._replace(log_weight=np.where(np.isnan(log_weight), -np.inf, log_weight))


def _summary(sample: Sample, parts: list[Outlook], point: Floats) -> Floats:
    # Of a parameter that these points hold fixed, nothing is known. Its exponent may well be 1 or -1.
    is_unknown = (np.ptp(sample.points, axis=0) == 0) & (point != sample.points[0])
    ignorance = np.minimum(np.abs(np.log(point / sample.points[0]))[is_unknown].sum(), _WIDEST)
    joined = _joined(parts)
    low, high = _quantiles(joined._replace(deviation=np.hypot(joined.deviation, ignorance))).T
    middle = np.clip(_weighted_median(_joined([*map(_sharpened, parts[:-1]), parts[-1]])), low, high)
    values: Floats = np.sinh(np.column_stack([middle, low, high])) * trend.unit_of(sample)[:, None]
    values = np.where((sample.values >= 0).all(axis=1, keepdims=True), np.maximum(values, 0), values)
    # A count that never changed, such as no bytes sent or one visit, is no estimate.
    is_fixed = (
        (np.ptp(sample.values, axis=1) == 0) & (sample.variance == 0) & (len(sample.points) > 2) & (not ignorance)
    )
    return np.where(is_fixed[:, None], sample.values[:, :1], values)


def _formula_outlooks(sample: Sample, alternatives: Alternatives, point: Floats) -> list[Outlook]:
    """If the formulas hold up to noise, and if they hold roughly."""
    unit = trend.unit_of(sample)
    terms = term_values(alternatives.exponents, point[None])[..., 0]
    value = (alternatives.coefficients * terms).sum(axis=-1)
    leverage = np.einsum("shi,shij,shj->sh", terms, alternatives.covariance, terms) / (value**2 + unit[:, None] ** 2)
    outside = np.fmax(0, np.fmax(np.log(point / sample.points.max(axis=0)), np.log(sample.points.min(axis=0) / point)))
    spread = alternatives.variance * (np.abs(leverage)[..., None] + np.array([0, 1 + _DRIFT * outside.sum()]))
    # A normal distribution with the same 90% interval as Student's.
    widening = stdtrit(np.maximum(alternatives.freedom, 1), _QUANTILES[1]) / ndtri(_QUANTILES[1])
    deviation = np.clip(np.sqrt(spread) * widening, _NARROWEST, _WIDEST)
    is_possible = np.isfinite(value + leverage) & ((value > 0) | ~sample.is_positive[:, None])
    log_weight = np.where(is_possible[..., None], alternatives.log_evidence, -np.inf)
    mean, deviation = np.nan_to_num(trend.transformed(value, unit)), np.nan_to_num(deviation, nan=_WIDEST)
    means = mean, mean + _carried_misfit(sample, alternatives, point)
    return [Outlook(log_weight[..., kind], means[kind], deviation[..., kind]) for kind in range(2)]


def _carried_misfit(sample: Sample, alternatives: Alternatives, point: Floats) -> Floats:
    """What a rough formula misses at the nearest measured point, beyond noise, it will also miss further on."""
    nearest = np.abs(np.log(sample.points / point)[:, sample.varying]).sum(axis=1).argmin()
    terms, unit = term_values(alternatives.exponents, sample.points[nearest, None])[..., 0], trend.unit_of(sample)
    fitted = trend.transformed((alternatives.coefficients * terms).sum(axis=-1), unit)
    residual = trend.transformed(sample.values[:, nearest, None], unit) - fitted
    noise = (sample.variance / sample.weights[:, nearest])[:, None]
    carried: Floats = np.nan_to_num(residual * np.clip(1 - noise / alternatives.variance[..., 1], 0, 1))
    return np.clip(carried, -_WIDEST, _WIDEST)


def _weighted_median(outlook: Outlook) -> Floats:
    order = np.argsort(outlook.mean, axis=1)
    weights = np.exp(np.take_along_axis(outlook.log_weight - log_sum(outlook.log_weight)[:, None], order, 1))
    median = np.argmax(weights.cumsum(axis=1) >= 0.5, axis=1)
    return np.take_along_axis(outlook.mean, np.take_along_axis(order, median[:, None], 1), 1)[:, 0]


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


# Times are inclusive if no caller has less than its callees, and some have little more. Rounding gets this slack.
_SLACK, _LITTLE_MORE = 0.98, 1.25
_TOTAL = re.compile(r"(grand )?total([ _]?time)?|sum|overall|all", re.I)


class Cost(NamedTuple):
    """What one series is predicted to cost at some scale."""

    model: Model
    prediction: Prediction
    share: float
    """Of the whole metric at that scale."""
    includes_callees: bool


def rank_callpaths(models: Models, *, at: Mapping[str, float] | None = None) -> list[Cost]:
    """Every model's cost at a scale. Time comes first, then each other metric; within each, the costliest first.

    `at` is as for `predict`. Shares assume exclusive times, unless every caller's time covers its callees'.

    >>> import pandas as pd
    >>> pd.DataFrame({"p": [2, 4, 8, 16, 32], "time": [7, 13, 25, 49, 97]}).to_csv("runs.csv", index=False)
    >>> rank_callpaths(fit_models("runs.csv"), at={"p": 100})[0].share
    1.0
    """
    predictions = predict(models, at=at)
    names = models.measurements.series
    is_counted, includes_callees = _nesting(names, summarise(models.measurements, models.measure).values)
    totals = dict.fromkeys([models.measurements.time_metric, *(name.metric for name in names)], 0.0)
    for name, prediction, counted in zip(names, predictions, is_counted, strict=True):
        totals[name.metric] += abs(prediction.value) if counted else 0
    costs = [
        Cost(model, prediction, min(prediction.value / (totals[model.metric] or 1), 1), includes)
        for model, prediction, includes in zip(models, predictions, includes_callees.tolist(), strict=True)
    ]
    order = {metric: position for position, metric in enumerate(totals)}
    return sorted(costs, key=lambda cost: (order[cost.model.metric], -cost.prediction.value))


def _nesting(names: tuple[SeriesName, ...], values: Floats) -> tuple[Flags, Flags]:
    """Which series add up to the whole, and which include their callees. Files do not say which sort they hold."""
    rows = {name: row for row, name in enumerate(names)}
    callers = np.array([rows.get(SeriesName(name.callpath.rpartition(CALLS)[0], name.metric), -1) for name in names])
    callers[[CALLS not in name.callpath for name in names]] = -1
    own, in_callees = np.nansum(values, axis=1), np.zeros(len(names))
    np.add.at(in_callees, callers[callers >= 0], own[callers >= 0])
    metrics = np.array([name.metric for name in names])
    is_inclusive = np.zeros(len(names), bool)
    for metric in set(metrics):
        calling = (metrics == metric) & (in_callees > 0)
        ratios = own[calling] / in_callees[calling]
        is_inclusive[metrics == metric] = len(ratios) and _SLACK <= ratios.min() <= _LITTLE_MORE
    is_counted = ~is_inclusive | (callers < 0)
    is_total = np.array([bool(_TOTAL.fullmatch(name.callpath)) for name in names]) & (in_callees == 0)
    for row in np.flatnonzero(is_total):
        parts = is_counted & (metrics == metrics[row]) & ~is_total
        is_total[row] = own[row] >= _SLACK * own[parts].sum() > 0
        is_counted[parts] &= ~is_total[row]
    return is_counted, is_total | (is_inclusive & (in_callees > 0))


def seconds_per_unit(measurements: Measurements, metric: str, at: Mapping[str, ArrayLike]) -> Floats:
    """1, unless the metric's name has another unit of time, or its values are sums over the ranks."""
    ranks = at[measurements.rank_parameter or measurements.parameters[0]] if measurements.is_summed else 1
    seconds: Floats = SECONDS_IN.get(split_unit(metric)[1], 1.0) / np.asarray(ranks, dtype=float)
    return seconds
