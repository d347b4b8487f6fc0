"""Scaling models as text, as JSON, and in the layouts that Extra-P prints."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tracetruth.analyzers.scaling.advice import NextPoint
from tracetruth.analyzers.scaling.pieces import confidence_intervals, or_none
from tracetruth.analyzers.scaling.prediction import Cost, rank_callpaths
from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.cli.printing import print_table
from tracetruth.data.formula import Formula
from tracetruth.data.measurements import describe_scale
from tracetruth.data.models import Model, Models
from tracetruth.formats.sweeps.common import plain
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


DOCUMENT_FORMAT = 1
_DIGITS = 10


def models_document(models: Models, at: Mapping[str, float] | None = None) -> dict[str, Any]:
    """In the experiment's order, each with its prediction at the target scale."""
    measurements = models.measurements
    costs = {cost.model: cost for cost in rank_callpaths(models, at=at)}
    values, widths = summarise(measurements, models.measure).values, confidence_intervals(measurements)
    return {
        "format": DOCUMENT_FORMAT,
        "parameters": list(measurements.parameters),
        "points": [list(map(plain, point)) for point in measurements.points.tolist()],
        "measure": models.measure,
        "at": {name: plain(value) for name, value in measurements.target_scale(at).items()},
        "warnings": list(models.warnings),
        "models": [
            {**_entry(model, costs[model]), "values": or_none(values[row]), "confidence_95": or_none(widths[row])}
            for row, model in enumerate(models)
        ],
    }


def _entry(model: Model, cost: Cost) -> dict[str, Any]:
    return {
        "callpath": model.callpath,
        "metric": model.metric,
        "formula": model.text(_DIGITS),
        "lead": {name: list(map(plain, factor)) for name, factor in model.lead.items()},
        "switches": [{**switch._asdict(), "between": list(map(plain, switch.between))} for switch in model.switches],
        "prediction": cost.prediction._asdict(),
        "share": cost.share,
        **model.quality._asdict(),
        "warnings": list(model.warnings),
        "pieces": [_terms(piece.formula) for piece in model.pieces],
    }


def _terms(formula: Formula) -> dict[str, Any]:
    terms = [
        {
            "coefficient": coefficient,
            "factors": {
                name: list(map(plain, factor)) for name, factor in zip(formula.parameters, factors, strict=True)
            },
        }
        for coefficient, factors in formula.terms
    ]
    return {"constant": formula.constant, "terms": terms}


_EXTRAP_DIGITS = 14


def extrap_lines(models: Models, layout: str) -> Iterator[str]:
    measurements, raised = models.measurements, "**" if layout.endswith("-python") else "^"
    if layout.startswith("all"):
        yield from _everything(models, raised)
    elif layout.startswith("functions"):
        for model in models:
            for number, piece in enumerate(model.pieces, 1):
                yield f"Model {number}: " * bool(model.switches) + piece.formula.text(_EXTRAP_DIGITS, raised)
    elif layout == "parameters":
        yield from measurements.parameters
    else:
        yield from dict.fromkeys(model.callpath if layout == "callpaths" else model.metric for model in models)


def _everything(models: Models, raised: str) -> Iterator[str]:
    measurements = models.measurements
    means, medians = summarise(measurements, "mean").values, summarise(measurements, "median").values
    points = [",".join(f"{value:.2E}" for value in point) for point in measurements.points]
    rows: dict[str, list[int]] = {}
    for row, model in enumerate(models):
        rows.setdefault(model.callpath, []).append(row)
    for callpath, own in rows.items():
        yield f"Callpath: {callpath}"
        for row in own:
            yield f"\tMetric: {models.models[row].metric}"
            for point, mean, median in zip(points, means[row], medians[row], strict=True):
                if mean == mean:
                    yield f"\t\tMeasurement point: ({point}) Mean: {mean:.2E} Median: {median:.2E}"
            yield from (f"\t\t{line}" for line in _model_lines(models.models[row], raised))


def _model_lines(model: Model, raised: str) -> Iterator[str]:
    for number, (piece, where) in enumerate(zip(model.pieces, model.ranges(), strict=True), 1):
        formula = piece.formula.text(_EXTRAP_DIGITS, raised)
        yield f"Model {number}: {formula} for {where.replace(' ', '')}" if where else f"Model: {formula}"
    r2 = model.quality.adjusted_r2
    yield f"RSS: {model.quality.rss:.2E}"
    # Extra-P prints 1 for a constant.
    yield f"Adjusted R^2: {1 if r2 is None else r2:.2E}"
