"""Entries of a sweep's truth, from times that are known without error."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracetruth.data.measurements import CALLS, START_AND_END
from tracetruth.data.truth import TrueCause

Times = Mapping[str, float]
"""By call path, the mean over the ranks."""

# How far a call path's share of the time rises from the largest run to the target: beyond doubt, and debatably.
_CLEAR_RISE, _DEBATABLE_RISE = 0.3, 0.08
# One that already takes more than this is no small cost.
_SMALL_SHARE = 0.5
# With fewer points than this on one side, a switch cannot be told from an outlier or a bend.
_POINTS_PER_SIDE = 3
# Even data without noise is read with some tolerance.
_LEAST_NOISE = 0.01


def _place(callpath: str) -> dict[str, Any]:
    return {"region": callpath.rpartition(CALLS)[2], "callpath": callpath.replace(CALLS, "/")}


def size_in_noise(actual: float, without_switch: float, noise: float) -> float:
    """`noise` is the relative standard deviation of one measurement."""
    larger = max(actual, without_switch)
    return round(float(abs(actual - without_switch) / larger / max(noise, _LEAST_NOISE)), 2) if larger else 0.0


def switch_cause(callpath: str, parameter: str, levels: Sequence[float], first: int, **more: Any) -> TrueCause:
    """A switch just before `levels[first]`. `required=False` makes it count neither way."""
    is_required = more.pop("required", True) and _POINTS_PER_SIDE <= first <= len(levels) - _POINTS_PER_SIDE
    fields = {"kind": "algorithm_switch", "parameter": parameter, "between": (levels[first - 1], levels[first])}
    return TrueCause.model_validate(
        {**fields, **_place(callpath), **more, **({} if is_required else {"required": False})}
    )


def bug_causes(
    times: Sequence[Times], target: Mapping[str, float], planted: Mapping[str, Mapping[str, Any]]
) -> list[TrueCause]:
    """The planted bugs, given by call path with their own fields, and the costs that come to dominate by nature.

    `times` are those of the smallest run, the largest, and the one at the target scale.
    """
    counted = [
        {path: seconds for path, seconds in run.items() if _place(path)["region"] not in START_AND_END} for run in times
    ]
    totals = [sum(run.values()) or 1.0 for run in counted]
    causes = []
    for callpath in counted[-1]:
        first, before, after = (run.get(callpath, 0.0) / total for run, total in zip(counted, totals, strict=True))
        if after - before >= _DEBATABLE_RISE or callpath in planted:
            is_clear = after - before >= _CLEAR_RISE and (before <= _SMALL_SHARE or callpath in planted)
            entry = {
                "kind": "scalability_bug",
                **_place(callpath),
                # What it would save if it scaled like the rest of the program.
                "impact_s": totals[-1] * (after - min(first, before)) / (1 - min(first, before) or 1),
                "target": dict(target),
                "target_runtime_s": sum(times[-1].values()),
                "share_measured": round(before, 4),
                "share_at_target": round(after, 4),
                **planted.get(callpath, {}),
                **({} if is_clear else {"required": False}),
            }
            causes.append(TrueCause.model_validate(entry))
    return sorted(causes, key=lambda cause: -(cause.impact_s or 0.0))
