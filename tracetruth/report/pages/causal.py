"""The page for a causal graph."""

from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import score
from tracetruth.ground_truth.scoring.arrows import edges_as_findings
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.harness.results.tables import TextTable, share
from tracetruth.report.figures.graph_drawing import draw_graph
from tracetruth.report.pages.findings import truth_section
from tracetruth.report.pages.page import Block, Page, Section, image
from tracetruth.support.errors import InputError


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
