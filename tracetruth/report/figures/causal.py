"""The causal graph as a figure."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Outline

from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.analyzers.causal.table import TableSource
from tracetruth.data.causal_graph import CausalGraph
from tracetruth.report import colours
from tracetruth.report.figures import style


def causal_graph(source: CausalGraph | TableSource, *, knobs: Iterable[str] = ()) -> Figure:
    """A graph, or the one that is found in a table of runs. Knobs are grey, and undecided edges dashed."""
    return draw_graph(source if isinstance(source, CausalGraph) else discover(source, knobs=knobs))


_INCHES_PER_LETTER = 0.085
_GAP_INCHES = 1.1
_ROW_INCHES = 0.55
_SWEEPS = 8
_SURE = 0.995


def draw_graph(graph: CausalGraph) -> Figure:
    """Knobs are grey. An undecided edge is dashed and a definition dotted; an edge in doubt shows its confidence."""
    links = [(edge.cause, edge.effect) for edge in graph.edges]
    links += [(name, definition.variable) for definition in graph.definitions for name in definition.powers]
    labels = {name: name for name in graph.variables} | {entry.variable: str(entry) for entry in graph.definitions}
    layers, routes = _layers(graph.variables, links)
    half_widths = {name: len(label) * _INCHES_PER_LETTER / 2 + 0.12 for name, label in labels.items()}
    places: dict[Any, tuple[float, float]] = {}
    left = 0.0
    for layer in layers:
        width = 2 * max(half_widths.get(node, 0.0) for node in layer)
        places |= {
            node: (left + width / 2, ((len(layer) - 1) / 2 - row) * _ROW_INCHES) for row, node in enumerate(layer)
        }
        half_widths |= {node: width / 2 for node in layer if node not in labels}
        left += width + _GAP_INCHES
    height = max(map(len, layers)) * _ROW_INCHES + 0.2
    figure = style.new_figure(height, left - _GAP_INCHES + 0.4)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.2, left - _GAP_INCHES + 0.2), ylim=(-height / 2, height / 2))
    axes.set_axis_off()
    for name, label in labels.items():
        x, y = places[name]
        colour, line = "#d5dae0" if name in graph.knobs else "white", "-" if label == name else ":"
        box = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": colours.INK, "linestyle": line}
        axes.text(x, y, label, ha="center", va="center", family="monospace", size=10, bbox=box, parse_math=False)
    edges = {(edge.cause, edge.effect): edge for edge in graph.edges}
    for link, route in routes.items():
        points = [(places[node][0] + side * half_widths[node], places[node][1]) for node in route for side in (-1, 1)]
        edge = edges.get(link)
        if edge is None:
            _draw_link(axes, points[1:-1], ":", None)
        else:
            _draw_link(axes, points[1:-1], "-" if edge.directed else "--", edge.confidence)
    return figure


def _layers(
    names: tuple[str, ...], links: list[tuple[str, str]]
) -> tuple[list[list[Any]], dict[tuple[str, str], list[Any]]]:
    """Sugiyama's layout. A long link gets a place of its own in each layer that it crosses, so that it hits no box."""
    graph = nx.DiGraph(links)
    graph.add_nodes_from(names)
    groups = nx.condensation(graph)  # A user's graph may have cycles.
    depth_of_group = {group: depth for depth, row in enumerate(nx.topological_generations(groups)) for group in row}
    depth: dict[Any, int] = {name: depth_of_group[groups.graph["mapping"][name]] for name in names}
    routes, joined = {}, nx.Graph()
    for cause, effect in links:
        between = {(cause, effect, layer): layer for layer in range(depth[cause] + 1, depth[effect])}
        depth |= between
        routes[cause, effect] = [cause, *between, effect]
        nx.add_path(joined, routes[cause, effect])
    layers = [[node for node in depth if depth[node] == layer] for layer in range(max(depth.values()) + 1)]
    for sweep in range(_SWEEPS):
        for fixed, moving in pairwise(layers if sweep % 2 else layers[::-1]):
            moving[:] = _untangled(moving, fixed, joined)
    return layers, routes


def _untangled(layer: list[Any], beside: list[Any], joined: nx.Graph) -> list[Any]:
    """Each node moves to the mean row of its neighbours in the layer beside it."""
    rows = {node: row - len(each) / 2 for each in (beside, layer) for row, node in enumerate(each)}

    def pull(node: Any) -> float:
        neighbours = [rows[other] for other in beside if joined.has_edge(node, other)]
        return float(np.mean(neighbours or rows[node]))

    return sorted(layer, key=pull)


def _draw_link(axes: Axes, points: list[tuple[float, float]], line: str, confidence: float | None) -> None:
    vertices = [points[0]]
    for (x0, y0), (x1, y1) in pairwise(points):
        # The last stretch arrives at a slant, so that arrowheads at one box do not hide each other.
        slant = (y0 - y1) if (x1, y1) == points[-1] else 0.0
        y1 += float(np.clip(slant / 6, -0.1, 0.1))
        vertices += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1 + slant / 4), (x1, y1)]
    outline = Outline(vertices, [Outline.MOVETO] + [Outline.CURVE4] * (len(vertices) - 1))
    head = "-|>" if line == "-" else "-"
    axes.add_patch(
        FancyArrowPatch(path=outline, arrowstyle=head, linestyle=line, mutation_scale=11, color=colours.INK, lw=1)
    )
    if confidence is not None and confidence < _SURE:
        middle = np.mean(points[-2:], axis=0)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(middle[0], middle[1], f"{confidence:.2f}", ha="center", va="center", size=8, bbox=box)
