"""Models as the JSON that `tracetruth model --json` prints."""

from collections.abc import Mapping
from typing import Any

from tracetruth.analyzers.scaling.quality import confidence_intervals, or_none
from tracetruth.analyzers.scaling.ranking import Cost, rank_callpaths
from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.data.formula import Formula
from tracetruth.data.models import Model, Models
from tracetruth.formats.sweeps.common import plain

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
