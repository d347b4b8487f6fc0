"""Causal graphs as JSON, and as the lines `a -> b` that people type, Graphviz reads and TETRAD writes."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from tracetruth.data.causal_graph import CausalGraph, Definition, Edge
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, check_format, parse_json, plain_keys, read_text, validate

GRAPH_FORMAT = 1

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ARROW = re.compile(rf"({_QUOTED})|([-=\u2013\u2014]+>|[→⟶⇒←]|<-+|--+)")
_NO_SUCH_ARROW = re.compile(r"<-+>|\so-+[o>]|<-+o\s|\s[<>]=?\s")
_ATTRIBUTES = re.compile(r"\[[^\[\]]*=[^\[\]]*\]\s*$")
_STATEMENT = re.compile(rf"(?:{_QUOTED}|[^;{{}}])+")


class _Entry(Settings):
    model_config = ConfigDict(extra="ignore")


class _Edge(_Entry):
    cause: str = Field(alias="from")
    effect: str = Field(alias="to")
    directed: bool = True
    confidence: float | None = None


class _Definition(_Entry):
    variable: str
    powers: dict[str, float]
    factor: float = 1.0


class _Graph(_Entry):
    edges: list[_Edge]
    variables: list[str] = Field(default_factory=list)
    knobs: list[str] = Field(default_factory=list)
    definitions: list[_Definition] = Field(default_factory=list)


def graph_document(graph: CausalGraph) -> dict[str, Any]:
    return {
        "format": GRAPH_FORMAT,
        "variables": list(graph.variables),
        "knobs": list(graph.knobs),
        "edges": [
            {"from": edge.cause, "to": edge.effect, "directed": edge.directed, "confidence": edge.confidence}
            for edge in graph.edges
        ],
        "definitions": [
            {"variable": entry.variable, "formula": str(entry), "powers": entry.powers, "factor": entry.factor}
            for entry in graph.definitions
        ],
    }


def parse_graph(document: Any, source: str) -> CausalGraph:
    """The graph in a JSON document with `edges`, such as an experiment's truth, or in a bare list of edges."""
    document = {"edges": document} if isinstance(document, list) else document
    if not isinstance(document, Mapping) or "edges" not in (document := plain_keys(document)):
        raise InputError(f'{source} holds no graph. It should look like {{"edges": [{{"from": "n", "to": "time"}}]}}.')
    check_format(document, GRAPH_FORMAT, source)
    entry = validate(_Graph, document, source)
    edges = [Edge(edge.cause, edge.effect, edge.directed, edge.confidence) for edge in entry.edges]
    definitions = tuple(Definition(found.variable, found.powers, found.factor) for found in entry.definitions)
    defined = (name for found in definitions for name in (*found.powers, found.variable))
    return CausalGraph(_names([*entry.variables, *defined], edges), tuple(edges), tuple(entry.knobs), definitions)


def read_graph(path: str | Path) -> CausalGraph:
    """The graph in a JSON, DOT or text file, or in the `truth.json` of a folder."""
    path = Path(path) / "truth.json" if Path(path).is_dir() else Path(path)
    text = read_text(path)
    if text.lstrip().startswith(("{", "[")):
        return parse_graph(parse_json(text, str(path)), str(path))
    edges = [
        edge
        for number, line in enumerate(text.splitlines(), 1)
        if not line.lstrip().startswith(("# ", "//"))
        for statement in _STATEMENT.findall(re.sub(r"^\s*(\d+\.|[-*])\s|\s(# |//).*", "", line))
        if "style=dotted" not in statement
        for edge in parse_edges(statement, f"{path}, line {number}")
    ]
    if not edges and "digraph" not in text:
        raise InputError(f"{path} holds no edges. Write one a line, such as: n -> seconds")
    return CausalGraph(_names([], edges), tuple(edges))


def parse_edges(text: str, source: str) -> list[Edge]:
    """The edges in `a -> b`, `a -- b` or `a, b -> c -> d`; none if there is no arrow."""
    undecided = "dir=none" in text
    text = _ATTRIBUTES.sub("", text)
    if wrong := _NO_SUCH_ARROW.search(re.sub(_QUOTED, "", text)):
        raise InputError(
            f"{source}: {wrong[0].strip()!r} is not an arrow. Write a -> b, or a -- b for an undecided direction, "
            "and put a name with such a sign in double quotes."
        )
    arrows = [match for match in _ARROW.finditer(text) if match[2]]
    bounds = [0, *(position for arrow in arrows for position in arrow.span()), len(text)]
    groups = [_listed(text[start:end]) for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    if arrows and not all(groups):
        raise InputError(f"{source}: {text.strip()!r} needs a name on each side of the arrow.")
    edges = []
    for arrow, (left, right) in zip(arrows, pairwise(groups), strict=True):
        causes, effects = (right, left) if arrow[2].startswith(("<", "←")) else (left, right)
        directed = bool(arrow[2].strip("-")) and not undecided
        edges += [Edge(cause, effect, directed) for cause in causes for effect in effects]
    return edges


def _listed(text: str) -> list[str]:
    names = (name.strip() for name in re.findall(rf"\s*{_QUOTED}|[^,]+", text))
    return [re.sub(r"\\(.)", r"\1", name[1:-1]) if name.startswith('"') else name for name in names if name]


def _names(listed: Iterable[str], edges: Iterable[Edge]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*listed, *(name for edge in edges for name in (edge.cause, edge.effect))]))
