"""What the causal commands share: their options, and how they print."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.analyzers.causal.advice import Upgrade
    from tracetruth.analyzers.causal.model import CausalModel
    from tracetruth.data.causal_graph import CausalGraph

ANSWER_FORMAT = 1

Table = Annotated[Path, typer.Argument(help="A CSV file with one row per run, or a simulated experiment's folder.")]
Knobs = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that were set rather than measured.")]


def names(options: list[str] | None) -> list[str]:
    """From options that may be repeated or hold a list. A name with a comma goes in double quotes."""
    found = (name.strip().strip('"') for option in options or () for name in re.findall(r'\s*"[^"]*"|[^,]+', option))
    return [name for name in found if name]


def arrows(options: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """An edge without a direction, `a--b`, stands for both arrows."""
    from tracetruth.formats.graphs import parse_edges

    found = []
    for option in options or ():
        for part in re.split("[,;]", option) if re.search(">.*[,;].*>", option) else [option]:
            edges = parse_edges(part, flag)
            if not edges:
                raise InputError(f"{flag} {part!r} is not an edge. Write it in quotes, such as {flag} 'n->seconds'.")
            found += [(edge.cause, edge.effect) for edge in edges]
            found += [(edge.effect, edge.cause) for edge in edges if not edge.directed]
    return found


def values(options: list[str] | None) -> dict[str, str]:
    found = {}
    for option in options or ():
        for part in re.split(r",(?=[^,=]+=)", option):
            name, _, value = (side.strip() for side in part.partition("="))
            if not name or not value:
                raise InputError(f"{part!r} is not a setting. Write it as NAME=VALUE, such as n=5000.")
            found[name] = value
    return found


def upgrade(option: str) -> "Upgrade":
    from tracetruth.analyzers.causal.advice import Upgrade
    from tracetruth.analyzers.causal.model import Scaled

    number = r"\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)\s*"
    match = re.fullmatch(rf"([^=]+?)(?:\*{number}|=([^@]+))(?:@{number})?", option)
    if match is None:
        raise InputError(f"{option!r} is not an upgrade. Write it like 'bandwidth*2', type=float or 'bandwidth*2@500'.")
    name, factor, value, cost = match.groups()
    return Upgrade(name.strip(), Scaled(float(factor)) if factor else value.strip(), float(cost or 1))


def model_in(path: Path, knobs: list[str] | None) -> "CausalModel":
    from tracetruth.analyzers.causal.model import fit_model
    from tracetruth.analyzers.causal.model_files import load_model
    from tracetruth.support.text import first_text

    if not first_text(path).lstrip().startswith("{"):
        return fit_model(path, names(knobs))
    if knobs:
        raise InputError(f"--knobs is for a table, and {path} is a saved model, which knows its knobs.")
    return load_model(path)


def print_answer(**fields: Any) -> None:
    from tracetruth.cli.printing import print_json

    print_json({"format": ANSWER_FORMAT, **fields})


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    from tracetruth.cli.printing import print_table

    def shown(cell: object) -> object:
        return f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else cell

    if rows:
        print_table(headings, [[shown(cell) for cell in row] for row in rows])
    else:
        print(if_none)


def print_graph(graph: "CausalGraph", *, json: bool) -> None:
    from tracetruth.cli.printing import print_json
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
