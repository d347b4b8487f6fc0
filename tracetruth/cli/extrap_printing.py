"""Scaling models in the layouts that Extra-P prints."""

from collections.abc import Iterator

from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.data.models import Model, Models

_DIGITS = 14


def extrap_lines(models: Models, layout: str) -> Iterator[str]:
    measurements, raised = models.measurements, "**" if layout.endswith("-python") else "^"
    if layout.startswith("all"):
        yield from _everything(models, raised)
    elif layout.startswith("functions"):
        for model in models:
            for number, piece in enumerate(model.pieces, 1):
                yield f"Model {number}: " * bool(model.switches) + piece.formula.text(_DIGITS, raised)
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
        formula = piece.formula.text(_DIGITS, raised)
        yield f"Model {number}: {formula} for {where.replace(' ', '')}" if where else f"Model: {formula}"
    r2 = model.quality.adjusted_r2
    yield f"RSS: {model.quality.rss:.2E}"
    # Extra-P prints 1 for a constant.
    yield f"Adjusted R^2: {1 if r2 is None else r2:.2E}"
