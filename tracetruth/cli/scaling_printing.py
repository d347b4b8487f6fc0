"""Scaling models, their doubts and the advice on them, as text."""

import warnings

from tracetruth.analyzers.scaling.advice import NextPoint
from tracetruth.analyzers.scaling.ranking import Cost, rank_callpaths
from tracetruth.cli.printing import print_table
from tracetruth.data.measurements import describe_scale
from tracetruth.data.models import Models
from tracetruth.support.errors import TracetruthWarning

_MOST_WARNINGS = 8


def warn_of_doubts(models: Models, at: dict[str, float]) -> None:
    measurements = models.measurements
    messages = list(models.warnings)
    messages += [
        f"--predict gives no {name}, so {value:.12g} is used."
        for name, value in measurements.target_scale(at).items()
        if at and name not in at
    ]
    doubts = [
        f"{one.callpath or 'the model'}, {one.metric or 'time'}: {'; '.join(one.warnings)}."
        for one in models
        if one.warnings
    ]
    if len(doubts) > _MOST_WARNINGS:
        doubts = [
            f"{len(doubts)} of the {len(models)} models are doubtful. They are marked with !, and --json says why."
        ]
    for message in messages + doubts:
        warnings.warn(message, TracetruthWarning, stacklevel=2)


def print_models(models: Models, at: dict[str, float], top: int | None) -> None:
    costs = rank_callpaths(models, at=at)
    scale = describe_scale(models.measurements.target_scale(at))
    summed = ", summed over the ranks" if models.measurements.is_summed else ""
    for position, metric in enumerate(dict.fromkeys(cost.model.metric for cost in costs)):
        print("\n" * bool(position) + f"{metric or 'Values'}{summed}, predicted at {scale}")
        for cost in [cost for cost in costs if cost.model.metric == metric][:top]:
            _print_cost(cost)


def _print_cost(cost: Cost) -> None:
    one, (value, low, high), quality = cost.model, cost.prediction, cost.model.quality
    print(f"\n{one.callpath}{' !' if one.warnings else ''}")
    for piece, where in zip(one.pieces, one.ranges(), strict=True):
        print(f"  {piece.formula}" + (f"   for {where}" if where else ""))
    print(f"  predicted {value:.4g} (90%: {low:.4g} to {high:.4g}), {cost.share:.0%} of the total")
    r2 = "" if quality.adjusted_r2 is None else f", adjusted R^2 {quality.adjusted_r2:.3f}"
    noise = "" if quality.noise is None else f", repetitions within {quality.noise:.1%}"
    print(f"  RSS {quality.rss:.3g}{r2}, SMAPE {quality.smape:.1f}%{noise}")


def print_advice(advice: list[NextPoint]) -> None:
    print()
    if not advice:
        print("No point within the budget would narrow the predictions.")
        return
    rows = [(describe_scale(one.point), one.repetitions, f"{one.cost:.3g}", one.reason) for one in advice]
    print_table(["Measure next", "Runs", "Core-seconds", "Why"], rows)
