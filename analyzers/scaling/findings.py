"""Findings from models of time: where scaling changes regime, and which small costs will dominate."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.pieces import TOO_NOISY
from tracetruth.analyzers.scaling.prediction import Cost, rank_callpaths, seconds_per_unit
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import CALLS, START_AND_END, Measurements, SeriesName, describe_scale
from tracetruth.data.models import Model, Models, Switch
from tracetruth.support.errors import TracetruthWarning
from tracetruth.support.wording import duration

# A scalability bug's share of the time rises by this much up to the target scale, from less than most of it.
_RISE, _ALREADY_DOMINANT = 0.2, 0.6
# Noisy microseconds extrapolate to anything, so a cost counts as at most this many times the low end of its interval.
_MOST_OVER_LOW = 1.5


def scaling_findings(data: Measurements | Models, target: Mapping[str, float] | None = None) -> list[Finding]:
    measurements = data.measurements if isinstance(data, Models) else data
    metric = measurements.time_metric or measurements.series[0].metric
    if measurements.time_metric is None and any(name.metric != metric for name in measurements.series):
        warnings.warn(f"No metric is named time, so {metric!r} stands for the cost.", TracetruthWarning, stacklevel=2)
    models = data if isinstance(data, Models) else fit_models(measurements.of_metric(metric))
    for message in models.warnings:
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    scale = measurements.target_scale(target)
    ranked = [rank_callpaths(models, at=at) for at in (measurements.smallest, measurements.largest, scale)]
    first, now, then = (_cautious([cost for cost in costs if cost.model.metric == metric]) for costs in ranked)
    shares = [{cost.model: cost.share for cost in costs} for costs in ranked[1:]]
    unit_s = None if measurements.time_metric is None else float(seconds_per_unit(measurements, metric, scale))
    bugs = [
        _bug(
            then[model],
            max(min(first[model].share, now[model].share), 0),
            [own[model] for own in shares],
            scale,
            unit_s,
        )
        for model in then
        if _will_dominate(now[model], then[model])
    ]
    return bugs + [finding for cost in then.values() for finding in _switches(cost, then, models.measurements)]


def _cautious(costs: list[Cost]) -> dict[Model, Cost]:
    """Without start-up and shutdown, which are never findings, and with shares that no wild guess distorts."""
    kept = {
        cost.model: cost.share * _credit(cost) for cost in costs if _place(cost.model)["region"] not in START_AND_END
    }
    total = 1 - sum(cost.share - kept.get(cost.model, 0) for cost in costs if not cost.includes_callees)
    return {
        cost.model: cost._replace(share=min(kept[cost.model] / (total or 1), 1)) for cost in costs if cost.model in kept
    }


def _credit(cost: Cost) -> float:
    """The part of a prediction that is counted."""
    value, low, _ = cost.prediction
    return min(_MOST_OVER_LOW * max(low, 0) / value, 1) if value > 0 else 1


def _will_dominate(now: Cost, then: Cost) -> bool:
    # A cost that varies much from run to run is mostly waiting for stalls. That grows with the ranks, but levels off.
    noise = then.model.quality.noise or 0
    rise = _RISE * (1 + min(noise, 1)) if noise > TOO_NOISY else _RISE
    return not then.includes_callees and 0 <= now.share <= _ALREADY_DOMINANT and then.share >= now.share + rise


def _place(model: Model) -> dict[str, Any]:
    names = model.callpath.split(CALLS)
    return {"region": names[-1], "callpath": "/".join(names)}


def _bug(
    then: Cost, healthy_share: float, shares: list[float], scale: dict[str, float], unit_s: float | None
) -> Finding:
    """`shares` are those in the largest run and at `scale`, as `model` prints them. `unit_s` is None for no time."""
    model, (value, low, _) = then.model, then.prediction
    shown = [f"{amount:.3g}" if unit_s is None else duration(amount * unit_s) for amount in then.prediction]
    # What it would save if it scaled like the rest of the program.
    saving = value * (then.share - healthy_share) / (then.share * (1 - healthy_share))
    return Finding(
        kind="scalability_bug",
        **_place(model),
        impact_s=None if unit_s is None else saving * unit_s,
        confidence=round(min(0.5 + 0.5 * low / value, 0.99), 2),
        explanation=(
            f"{_place(model)['region']} follows {model.formula.text(3)}. It takes {shares[0]:.1%} of the time in the "
            f"largest run, and would take {shares[1]:.1%} at {describe_scale(scale)}: {shown[0]} "
            f"(90% interval {shown[1]} to {shown[2]})."
        ),
        advice="Confirm it with one larger run, then replace the algorithm or spread its work over the ranks.",
        evidence={
            "formula": model.text(),
            "lead": {name: list(factor) for name, factor in model.lead.items()},
            "target": scale,
            "prediction": then.prediction._asdict(),
            "share_measured": shares[0],
            "share_at_target": shares[1],
        },
    )


def _could_be_chance(switch: Switch, model: Model, measurements: Measurements) -> bool:
    """Large noise comes as rare stalls, which a fit underrates. So a jump must exceed any between two repetitions."""
    if (model.quality.noise or 0) <= TOO_NOISY:
        return False
    values = measurements.values[measurements.series.index(SeriesName(model.callpath, model.metric))]
    least, most = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    lower, higher = sorted((switch.jump, 1.0))
    return bool(np.any(most * lower > least * higher))


def _switches(cost: Cost, models: Iterable[Model], measurements: Measurements) -> Iterator[Finding]:
    model = cost.model
    # Inclusive times repeat a switch in every caller.
    is_heir = cost.includes_callees and model.switches
    callees = [other for other in models if other.callpath.startswith(model.callpath + CALLS)] if is_heir else []
    inherited = {switch[:2] for callee in callees for switch in callee.switches}
    for switch, before, after in zip(model.switches, model.pieces, model.pieces[1:], strict=False):
        if switch[:2] in inherited or _could_be_chance(switch, model, measurements):
            continue
        low, high = switch.between
        yield Finding(
            kind="algorithm_switch",
            **_place(model),
            parameter=switch.parameter,
            between=switch.between,
            confidence=round(min(switch.confidence, 0.99), 2),
            explanation=(
                f"{_place(model)['region']} changes regime between {switch.parameter}={low:.12g} and {high:.12g}, from "
                f"{before.formula.text(3)} to {after.formula.text(3)}. At {high:.12g} it takes {switch.jump:.3g} times "
                "what the first formula gives."
            ),
            advice="Predict from the runs after the switch only. If it is a step up, tune the threshold behind it.",
            evidence={"formula": model.text(), "jump": switch.jump},
        )
