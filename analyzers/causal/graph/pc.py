"""The PC algorithm (Spirtes, Glymour and Scheines) on conditional mutual information, as the paper proposes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd

from tracetruth.analyzers.causal.fitting.information import IndependenceTester
from tracetruth.analyzers.causal.table import Knowledge
from tracetruth.data.causal_graph import Edge
from tracetruth.support.randomness import Stream

_SIGNIFICANCE = 0.01
_MOST_CONDITIONS = 3

Separators = dict[frozenset[str], tuple[str, ...]]


def pc_edges(table: pd.DataFrame, knowledge: Knowledge, resamples: int) -> list[Edge]:
    """Confidence comes from random halves of the rows, since a repeated row would look like dependence."""
    arrows: Counter[tuple[str, str]] = Counter()
    pairs: Counter[frozenset[str]] = Counter()
    for resample in range(resamples):
        half = np.argsort(Stream("half", resample).uniforms(len(table)))[: len(table) // 2]
        edges = _pc(table.iloc[half], knowledge)
        arrows.update((edge.cause, edge.effect) for edge in edges if edge.directed)
        pairs.update(frozenset((edge.cause, edge.effect)) for edge in edges)

    def with_confidence(edge: Edge) -> Edge:
        ends = (edge.cause, edge.effect)
        return replace(edge, confidence=(arrows[ends] if edge.directed else pairs[frozenset(ends)]) / resamples)

    return [with_confidence(edge) for edge in _pc(table, knowledge)]


def _pc(table: pd.DataFrame, knowledge: Knowledge) -> list[Edge]:
    skeleton, separators = _skeleton(table, knowledge)
    arrows = compelled_arrows(skeleton, lambda a, c, b: c not in separators.get(frozenset((a, b)), (c,)), knowledge)
    place = {name: place for place, name in enumerate(nx.lexicographical_topological_sort(arrows))}
    ordered = (sorted(ends, key=place.__getitem__) for ends in skeleton.edges)
    return [Edge(a, b, arrows.has_edge(a, b)) for a, b in ordered if knowledge.allows(a, b)]


def _skeleton(table: pd.DataFrame, knowledge: Knowledge) -> tuple["nx.Graph", Separators]:
    """Join all pairs, and part those that some of their neighbours make independent, whatever the order of columns.

    The other knobs are always among the conditions. Having no causes they open no path, and without them a small
    effect, such as the element type's, is lost beside a large one.
    """
    tester = IndependenceTester(table)
    graph = nx.Graph()
    graph.add_nodes_from(table.columns)
    graph.add_edges_from(pair for pair in permutations(table.columns, 2) if knowledge.allows(*pair))
    separators: Separators = {}
    knobs = set(knowledge.knobs)
    for size in range(_MOST_CONDITIONS + 1):
        causes = {
            name: [other for other in graph[name] if knowledge.allows(other, name) and other not in knobs]
            for name in graph
        }
        for a, b in list(graph.edges):
            if {(a, b), (b, a)} & knowledge.required:
                continue
            sets = {given: None for end in (a, b) for given in combinations(sorted({*causes[end]} - {a, b}), size)}
            tests = (tester.test(a, b, {*given, *knobs} - {a, b}) for given in sets)
            found = next((test.given for test in tests if test.p_value > _SIGNIFICANCE), None)
            if found is not None:
                graph.remove_edge(a, b)
                separators[frozenset((a, b))] = found
    return graph, separators


def compelled_arrows(
    skeleton: "nx.Graph", is_collider: Callable[[str, str, str], bool], knowledge: Knowledge
) -> "nx.DiGraph":
    """Knowledge first, then each a -> middle <- b whose ends are not joined, then Meek's rules. There is no cycle."""
    arrows = nx.DiGraph(sorted(knowledge.required))
    arrows.add_nodes_from(skeleton)

    def direct(cause: str, effect: str) -> bool:
        is_new = not arrows.has_edge(cause, effect) and not nx.has_path(arrows, effect, cause)
        if is_new := is_new and knowledge.allows(cause, effect):
            arrows.add_edge(cause, effect)
        return is_new

    both_ways = [*skeleton.edges, *((b, a) for a, b in skeleton.edges)]
    for a, b in both_ways:
        if not knowledge.allows(b, a):
            direct(a, b)
    for middle in skeleton:
        for a, b in combinations(skeleton[middle], 2):
            if not skeleton.has_edge(a, b) and is_collider(a, middle, b):
                direct(a, middle)
                direct(b, middle)
    while any(not arrows.has_edge(a, b) and _follows(a, b, skeleton, arrows) and direct(a, b) for a, b in both_ways):
        pass
    return arrows


def _follows(a: str, b: str, skeleton: "nx.Graph", arrows: "nx.DiGraph") -> bool:
    """Whether b -> a would make a cycle, or a collider that is not there."""
    undecided = [c for c in arrows.predecessors(b) if skeleton.has_edge(a, c) and not arrows.has_edge(c, a)]
    return (
        any(not skeleton.has_edge(c, b) for c in arrows.predecessors(a) if c != b)
        or nx.has_path(arrows, a, b)
        or any(not skeleton.has_edge(c, d) for c, d in combinations(undecided, 2))
    )
