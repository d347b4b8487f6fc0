"""Findings from models of time: where scaling changes regime, and which small costs will dominate."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.ranking import Cost, rank_callpaths
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import CALLS, Measurements, describe_scale
from tracetruth.data.models import Model, Models
from tracetruth.support.errors import TracetruthWarning

# A scalability bug takes this share of the time at the target scale, and this many times its share in the largest run.
_DOMINANT_SHARE, _SHARE_GROWTH = 0.25, 2.0
# Even the low end of its interval must show growth; noisy microseconds extrapolate to anything.
_SURE_SHARE, _SURE_GROWTH = 0.08, 1.5
_LEAST_CONFIDENCE = 0.7
_START_AND_END = frozenset({"mpi_init", "mpi_init_thread", "mpi_finalize"})


def scaling_findings(data: Measurements | Models, target: Mapping[str, float] | None = None) -> list[Finding]:
    measurements = data.measurements if isinstance(data, Models) else data
    metric = measurements.time_metric or measurements.series[0].metric
    if measurements.time_metric is None and any(name.metric != metric for name in measurements.series):
        warnings.warn(f"No metric is named time, so {metric!r} stands for the cost.", TracetruthWarning, stacklevel=2)
    models = data if isinstance(data, Models) else fit_models(measurements.of_metric(metric))
    for message in models.warnings:
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    now = {cost.model: cost for cost in rank_callpaths(models, measurements.largest)}
    scale = measurements.target_scale(target)
    costs = [
        cost
        for cost in rank_callpaths(models, scale)
        if cost.model.metric == metric and cost.model.callpath.rpartition(CALLS)[2].lower() not in _START_AND_END
    ]
    bugs = [_bug(now[cost.model], cost, scale) for cost in costs if _will_dominate(now[cost.model], cost)]
    if measurements.time_metric is None:
        bugs = [bug.model_copy(update={"impact_s": None}) for bug in bugs]
    return bugs + [finding for cost in costs for finding in _switches(cost, costs)]


def _will_dominate(now: Cost, then: Cost) -> bool:
    if then.includes_callees or then.share < max(_DOMINANT_SHARE, _SHARE_GROWTH * now.share):
        return False
    return then.share * then.prediction.low / then.prediction.value >= max(_SURE_SHARE, _SURE_GROWTH * now.share)


def _place(model: Model) -> dict[str, Any]:
    names = model.callpath.split(CALLS)
    return {"region": names[-1], "callpath": "/".join(names)}


def _bug(now: Cost, then: Cost, scale: dict[str, float]) -> Finding:
    model, (value, low, high) = then.model, then.prediction
    return Finding(
        kind="scalability_bug",
        **_place(model),
        impact_s=value,
        confidence=round(min(0.5 + 0.5 * low / value, 0.99), 2),
        explanation=(
            f"{_place(model)['region']} follows {model.formula.text(3)}. It takes {now.share:.0%} of the time in the "
            f"largest run, and would take {then.share:.0%} at {describe_scale(scale)}: {value:.3g} (90% interval {low:.3g} to {high:.3g})."
        ),
        advice="Confirm it with one larger run, then replace the algorithm or spread its work over the ranks.",
        evidence={
            "formula": model.text(),
            "lead": {name: list(factor) for name, factor in model.lead.items()},
            "target": scale,
            "prediction": then.prediction._asdict(),
            "share_measured": now.share,
            "share_at_target": then.share,
        },
    )


def _switches(cost: Cost, costs: list[Cost]) -> Iterator[Finding]:
    model = cost.model
    # Inclusive times repeat a switch in every caller.
    callees = (
        [other.model for other in costs if other.model.callpath.startswith(model.callpath + CALLS)]
        if cost.includes_callees
        else []
    )
    inherited = {switch[:2] for callee in callees for switch in callee.switches}
    for switch, before, after in zip(model.switches, model.pieces, model.pieces[1:], strict=False):
        if switch.confidence < _LEAST_CONFIDENCE or switch[:2] in inherited:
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
            advice="Predict from the runs after the switch only. If it is a step up, tune the threshold that causes it.",
            evidence={"formula": model.text(), "jump": switch.jump},
        )
