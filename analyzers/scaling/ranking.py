"""Call paths ranked by their cost at a target scale."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.data.columns import Flags, Floats
from tracetruth.data.measurements import CALLS, SeriesName
from tracetruth.data.models import Model, Models, Prediction

# Times are inclusive if no caller has less than its callees, and some have little more. Rounding gets this slack.
_SLACK, _LITTLE_MORE = 0.98, 1.25


class Cost(NamedTuple):
    """What one series is predicted to cost at some scale."""

    model: Model
    prediction: Prediction
    share: float
    """Of the whole metric at that scale."""
    includes_callees: bool


def rank_callpaths(models: Models, *, at: Mapping[str, float] | None = None) -> list[Cost]:
    """Every model's cost at a scale. Time comes first, then each other metric; within each, the costliest first."""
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
    return ~is_inclusive | (callers < 0), is_inclusive & (in_callees > 0)
