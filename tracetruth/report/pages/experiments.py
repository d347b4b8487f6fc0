"""The pages for a scaling experiment and for a causal graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import CALLS, describe_scale
from tracetruth.data.models import Models
from tracetruth.data.region_names import short_name
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import score
from tracetruth.ground_truth.scoring.arrows import edges_as_findings
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.harness.results.tables import TextTable, share
from tracetruth.report.figures.causal import draw_graph
from tracetruth.report.figures.scaling import Curve, Sweep, growing_parameter, sweep_view
from tracetruth.report.pages.findings import add_findings, truth_section
from tracetruth.report.pages.page import Block, Page, Section, Widget, image, numbers
from tracetruth.support.errors import InputError

_REACH = 64
"""How many times the target scale the control goes on to."""
_MOST_CURVES, _MOST_PER_METRIC = 400, 60
_MOST_POINTS = 400


def fill_sweep_page(
    page: Page, models: Models, findings: Sequence[Finding], truth: Truth | None, at: Mapping[str, float] | None
) -> None:
    measurements = models.measurements
    page.facts = {
        **{name: f"{least:.12g} to {measurements.largest[name]:.12g}" for name, least in measurements.smallest.items()},
        "points": f"{len(measurements.points):,}",
        "models": f"{len(models):,}",
        "target scale": describe_scale(measurements.target_scale(at)),
    }
    page.notes += models.warnings
    parameters = dict.fromkeys([growing_parameter(models, at), *measurements.parameters])
    sweeps = [sweep_view(models, name, at, _REACH) for name in parameters]
    blamed = [*findings, *(truth.causes if truth else ())]
    shown = [_costliest(sweep, blamed, _MOST_CURVES // len(sweeps)) for sweep in sweeps]
    add_findings(page, findings, truth, partial(_proof, list(parameters), shown))
    time_metric = measurements.time_metric
    page.data["scaling"] = [_sweep_data(*each, time_metric) for each in zip(sweeps, shown, strict=True)]
    caption = "Dots are measured and the line is the formula. Beyond the data, the prediction has its 90% interval."
    if len(shown[0]) < len(models):
        caption += f" The page has the {len(shown[0]):,} costliest of {len(models):,} models."
    page.sections.append(Section("scaling", "Scaling", [Widget("scaling", caption)]))


def _is_about(finding: Finding, curve: Curve) -> bool:
    names = curve.model.callpath.split(CALLS)
    return finding.callpath == "/".join(names) if finding.callpath else finding.region == names[-1]


def _costliest(sweep: Sweep, blamed: Sequence[Finding], most: int) -> list[Curve]:
    """Those with the largest share at any scale, in each metric, and those that findings name."""
    by_metric: dict[str, list[Curve]] = {}
    for curve in sorted(sweep.curves, key=lambda curve: -curve.outlook[:, 3].max()):
        by_metric.setdefault(curve.model.metric, []).append(curve)
    each = max(min(_MOST_PER_METRIC, most // len(by_metric)), 1)
    kept = {curve for curves in by_metric.values() for curve in curves[:each]}
    return [curve for curve in sweep.curves if curve in kept or any(_is_about(one, curve) for one in blamed)]


def _proof(parameters: list[str], shown: list[list[Curve]], finding: Finding) -> list[Block]:
    sweep = parameters.index(finding.parameter) if finding.parameter in parameters else 0
    curve = next((index for index, curve in enumerate(shown[sweep]) if _is_about(finding, curve)), None)
    if curve is None:
        return []
    caption = "The amber band is the switch." if finding.between else "Grey lines are the other costly call paths."
    return [Widget("scaling", caption, {"sweep": sweep, "curve": curve})]


def _sweep_data(sweep: Sweep, curves: list[Curve], time_metric: str | None) -> dict[str, Any]:
    return {
        "parameter": sweep.parameter,
        "others": sweep.others,
        "scales": sweep.scales,
        "target": sweep.target,
        "curves": [
            {
                "callpath": list(map(short_name, curve.model.callpath.split(CALLS))),
                "metric": curve.model.metric,
                "unit": "s" if curve.model.metric == time_metric and time_metric.lower() == "time" else "",
                "formula": curve.model.text(3),
                "warnings": curve.model.warnings,
                "measured": list(map(numbers, curve.measured[:: len(curve.measured) // _MOST_POINTS + 1])),
                "pieces": [list(map(numbers, piece)) for piece in curve.pieces],
                "switches": curve.switches,
                "outlook": list(map(numbers, curve.outlook)),
            }
            for curve in curves
        ],
    }


def fill_causal_page(page: Page, graph: CausalGraph, truth: Truth | None) -> None:
    page.facts = {"variables": str(len(graph.variables)), "edges": str(len(graph.edges))}
    page.facts["knobs"] = ", ".join(graph.knobs) or "none"
    if not graph.knobs:
        page.notes.append("No column is known to be a knob, so directions are less sure. `causal --knobs` names them.")
    caption = (
        "Arrows run from cause to effect, and knobs are grey. The data cannot decide the direction of a dashed edge. "
        "A dotted one is a definition. A number is the confidence of an edge that is in doubt."
    )
    blocks: list[Block] = [image(draw_graph(graph), caption)]
    rows = [
        (edge.cause, edge.effect, "decided" if edge.directed else "undecided", share(edge.confidence))
        for edge in graph.edges
    ]
    blocks.append(TextTable("", ("Cause", "Effect", "Direction", "Confidence"), rows) if rows else "No edges.")
    blocks += [f"Calculated from other columns: {definition}" for definition in graph.definitions]
    page.sections.append(Section("graph", "What causes what", blocks))
    if truth is not None:
        if (true := true_graph(truth)) is None:
            raise InputError("This truth has no edges, so it is not the truth of a table.")
        graded = score(edges_as_findings(graph), truth)
        page.sections.append(truth_section(graded, image(draw_graph(true), "The true graph.")))
