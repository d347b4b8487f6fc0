"""Causal graphs, and the answers of causal models, as text or JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tracetruth.cli.printing import print_json, print_table

if TYPE_CHECKING:
    from tracetruth.data.causal_graph import CausalGraph

ANSWER_FORMAT = 1


def print_answer(**fields: Any) -> None:
    print_json({"format": ANSWER_FORMAT, **fields})


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    def shown(cell: object) -> object:
        return f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else cell

    if rows:
        print_table(headings, [[shown(cell) for cell in row] for row in rows])
    else:
        print(if_none)


def print_graph(graph: "CausalGraph", *, json: bool) -> None:
    from tracetruth.formats.graphs import graph_document

    if json:
        print_json(graph_document(graph))
        return
    rows = [(edge, None if edge.confidence is None else f"{edge.confidence:.2f}") for edge in graph.edges]
    print_rows(["edge", "confidence"], rows, "Nothing in the table affects anything else.")
    linked = {name for edge in graph.edges for name in (edge.cause, edge.effect)}
    linked |= {name for definition in graph.definitions for name in (definition.variable, *definition.powers)}
    notes = [f"A definition, not a cause: {definition}" for definition in graph.definitions]
    if not all(edge.directed for edge in graph.edges):
        notes.append("a -- b: the data cannot decide the direction.")
    if graph.edges and (alone := [name for name in graph.variables if name not in linked]):
        notes.append(f"Linked to nothing: {', '.join(alone)}")
    if notes:
        print("", *notes, sep="\n")
