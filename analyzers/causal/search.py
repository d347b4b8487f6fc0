"""Discovery by the cost of describing the table.

The best graph is the one whose mechanisms describe the rows most briefly. Unlike tests of independence, this keeps
working when relations are nearly exact, and the shape of a relation can decide its direction.

Noise may be passed on from cause to effect, or lie in the measurements alone. In the second case no measured cause
screens its own causes off, so the search is repeated on values with the noise removed. The cheaper account wins.
"""

from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
import pandas as pd

from tracetruth.analyzers.causal.families import Families
from tracetruth.analyzers.causal.knowledge import Knowledge
from tracetruth.analyzers.causal.orders import best_order, parents_in, resampled_arrows
from tracetruth.analyzers.causal.orientation import compelled_arrows
from tracetruth.analyzers.causal.regression import fit_curve
from tracetruth.analyzers.causal.variable_sets import members, set_of
from tracetruth.analyzers.causal.variables import Column, column_of
from tracetruth.data.causal_graph import Edge

# An edge has a direction if this share of the resamples that join its ends agree on it.
_DECISIVE_SHARE = 0.8
_DECISIVE_SHARE_FOR_SHAPES = 0.9
# Differences of cost that decide nothing: in nats, and for a direction from shape alone, times the root of the rows.
_DOUBT = 1.5
_DOUBT_IN_SHAPES = 0.7
_DENOISING_ROUNDS = 2
# Searching without noise is worth its time if the first graph, so refitted, loses less than this many nats per row.
_PROMISING_LOSS = 0.25


def search_edges(table: pd.DataFrame, knowledge: Knowledge, resamples: int) -> list[Edge]:
    names, columns = list(table.columns), [column_of(values) for _, values in table.items()]
    known = nx.DiGraph(sorted(knowledge.required))
    known.add_nodes_from(names)
    start = nx.lexicographical_topological_sort(known, key=lambda name: (name not in knowledge.knobs, name))
    families = Families(columns, columns, knowledge)
    order = best_order(families, [names.index(name) for name in start])
    families, order = _with_noise_in_measurements(families, order, knowledge)
    _add_small_effects(families, order, set_of([names.index(knob) for knob in knowledge.knobs]))
    return _edges(families, order, knowledge, resamples)


def _edges(families: Families, order: Sequence[int], knowledge: Knowledge, resamples: int) -> list[Edge]:
    """An arrow that no collider or knowledge compels rests on the shape of its relation, and has to be clearer."""
    names = [column.variable.name for column in families.targets]
    arrows = [(parent, child) for child, parents in parents_in(families, order).items() for parent in members(parents)]
    graph = nx.DiGraph((names[parent], names[child]) for parent, child in arrows)
    compelled = compelled_arrows(graph.to_undirected(), lambda a, c, b: {a, b} <= set(graph.pred[c]), knowledge)
    counts = strict = resampled_arrows(families, order, resamples, _DOUBT)
    if len(compelled.edges) < len(arrows):
        strict = resampled_arrows(families, order, resamples, _DOUBT_IN_SHAPES * len(families.targets[0].values) ** 0.5)
    edges = []
    for parent, child in arrows:
        is_compelled = compelled.has_edge(names[parent], names[child])
        votes, needed = (counts, _DECISIVE_SHARE) if is_compelled else (strict, _DECISIVE_SHARE_FOR_SHAPES)
        directed = votes[parent, child] >= needed * (votes[parent, child] + votes[child, parent])
        support = counts[parent, child] + (0 if directed else counts[child, parent])
        edges.append(Edge(names[parent], names[child], directed, support / resamples))
    return edges


def without_noise(columns: Sequence[Column], parents: Mapping[int, Sequence[int]]) -> tuple[list[Column], float]:
    """Each column as its causes alone would make it, and the nats that this saves. `parents` lists causes first."""
    clean, saved = list(columns), 0.0
    for child, causes in parents.items():
        fit = fit_curve(columns[child], [clean[cause] for cause in causes])
        if any(clean[cause] is not columns[cause] for cause in causes):
            saved += fit_curve(columns[child], [columns[cause] for cause in causes]).cost - fit.cost
        if causes and not columns[child].variable.levels:
            clean[child] = Column(columns[child].variable, fit.fitted)
    return clean, saved


def _with_noise_in_measurements(
    families: Families, order: list[int], knowledge: Knowledge
) -> tuple[Families, list[int]]:
    """The search on values without noise if that describes the table better, or else the given one."""
    columns = families.targets
    best = families, order
    best_cost = _cost(families, order)
    for _ in range(_DENOISING_ROUNDS):
        parents = parents_in(families, order)
        clean, saved = without_noise(columns, {child: members(causes) for child, causes in parents.items()})
        if saved < -_PROMISING_LOSS * len(columns[0].values):
            break
        # What has no causes keeps its noise, and would be explained perfectly by its own effects.
        roots = tuple(columns[child].variable.name for child, causes in parents.items() if not causes)
        families = Families(columns, clean, Knowledge(roots, knowledge.forbidden, knowledge.required))
        order = best_order(families, order)
        if _cost(families, order) < best_cost:
            best, best_cost = (families, order), _cost(families, order)
        if parents_in(families, order) == parents:
            break
    return best


def _add_small_effects(families: Families, order: Sequence[int], knobs: int) -> None:
    """A knob with no other path to a variable cannot be mending misfit, so even a small effect of it is real."""
    upstream: dict[int, int] = {}
    for place, child in enumerate(order):
        parents = families.best(child, set_of(order[:place])).parents
        reached = 0
        for parent in members(parents):
            reached |= upstream[parent]
        families.trust(child, knobs & ~reached)
        families.improve(child, parents | knobs & ~reached)
        upstream[child] = reached | families.best(child, set_of(order[:place])).parents


def _cost(families: Families, order: Sequence[int]) -> float:
    return float(np.sum([families.best(child, set_of(order[:place])).cost for place, child in enumerate(order)]))
