"""A user's own graph against the data."""

import warnings
from dataclasses import dataclass
from itertools import combinations

from tracetruth.analyzers.causal.discovery import MOST_ROWS
from tracetruth.analyzers.causal.information import IndependenceTest, IndependenceTester
from tracetruth.analyzers.causal.knowledge import graph_in_columns
from tracetruth.analyzers.causal.model import causes_first
from tracetruth.analyzers.causal.preparation import TableSource, as_experiment, prepared, shuffled
from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.experiment import Experiment
from tracetruth.support.errors import TracetruthWarning

# The chance of rejecting a right graph, shared among all its tests.
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class GraphCheck:
    """What the data says about a graph, after `tested` tests of independence."""

    tested: int
    failed: tuple[IndependenceTest, ...]
    """Independences that the graph implies and the data denies, strongest first. Each points to a missing edge."""
    unsupported: tuple[Edge, ...]
    """Edges whose cause says nothing about the effect once its other causes are known. They fail nothing."""


def check_graph(table: TableSource, graph: CausalGraph) -> GraphCheck:
    """Test that each variable is independent of the earlier ones, given its causes. All else in a graph follows."""
    frame = as_experiment(table).table
    graph = graph_in_columns(graph, list(frame.columns))
    if unnamed := [name for name in frame.columns if name not in graph.variables]:
        message = f"The graph does not name {', '.join(unnamed)}, so nothing about that was tested."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    defined = {definition.variable for definition in graph.definitions}
    names = [name for name in causes_first(graph) if name not in defined]
    tester = IndependenceTester(shuffled(prepared(Experiment(frame[names]), keep_all=True).table, MOST_ROWS))
    tests = [
        tester.test(later, earlier, graph.parents(later))
        for earlier, later in combinations(names, 2)
        if earlier not in graph.parents(later) and not {earlier, later} <= set(graph.knobs)
    ]
    failed = sorted((test for test in tests if test.p_value < _SIGNIFICANCE / len(tests)), key=lambda test: -test.bits)
    unsupported = [
        edge
        for edge in graph.edges
        if tester.test(edge.effect, edge.cause, set(graph.parents(edge.effect)) - {edge.cause}).p_value > _SIGNIFICANCE
    ]
    return GraphCheck(len(tests), tuple(failed), tuple(unsupported))
