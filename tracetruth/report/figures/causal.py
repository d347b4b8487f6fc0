"""The causal graph as a figure."""

from collections.abc import Iterable

from matplotlib.figure import Figure

from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.analyzers.causal.table import TableSource
from tracetruth.data.causal_graph import CausalGraph
from tracetruth.report.figures.graph_drawing import draw_graph


def causal_graph(source: CausalGraph | TableSource, *, knobs: Iterable[str] = ()) -> Figure:
    """A graph, or the one that is found in a table of runs. Knobs are grey, and undecided edges dashed."""
    return draw_graph(source if isinstance(source, CausalGraph) else discover(source, knobs=knobs))
