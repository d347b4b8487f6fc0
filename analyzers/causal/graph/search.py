"""Discovery by the cost of describing the table.

The best graph is the one whose mechanisms describe the rows most briefly. Unlike tests of independence, this keeps
working when relations are nearly exact, and the shape of a relation can decide its direction.

Noise may be passed on from cause to effect, or lie in the measurements alone. In the second case no measured cause
screens its own causes off, so the search is repeated on values with the noise removed. The cheaper account wins.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
import pandas as pd

from tracetruth.analyzers.causal.fitting.regression import fit_curve
from tracetruth.analyzers.causal.fitting.variables import Column, column_of
from tracetruth.analyzers.causal.graph.families import Families, members, set_of
from tracetruth.analyzers.causal.graph.pc import compelled_arrows
from tracetruth.analyzers.causal.table import Knowledge
from tracetruth.data.causal_graph import Edge
from tracetruth.support.randomness import Stream

# An edge has a direction if this share of the resamples that join its ends agree on it.
_DECISIVE_SHARE = 0.8
_DECISIVE_SHARE_FOR_SHAPES = 0.9
# Differences of cost that decide nothing: in nats, and for a direction from shape alone, times the root of the rows.
_DOUBT = 1.5
_DOUBT_IN_SHAPES = 0.7
_DENOISING_ROUNDS = 2
# Searching without noise is worth its time if the first graph, so refitted, loses less than this many nats per row.
_PROMISING_LOSS = 0.25
# Without its noise, an effect of one cause predicts whatever that cause does, so a fork ties with a chain. The search
# without noise must therefore win by the price of this many edges.
_EDGES_TO_WIN_BY = 2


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
    best_cost = _cost(families, order) - _EDGES_TO_WIN_BY * np.log(len(columns[0].values))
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


Options = list[list[tuple[float, int]]]
"""By variable: the cost and the parents of each family, cheapest first."""

_MOST_ROUNDS = 8
_RESTARTS = 6
_IMPOSSIBLE = 1e12


def best_order(families: Families, start: Sequence[int]) -> list[int]:
    """Alternate between ordering by the families tried so far, and trying those that nearby orders would need."""
    everything = set_of(start)
    for child in start:
        families.improve(child, everything)
    order, stream = list(start), Stream("orders")
    for _ in range(_MOST_ROUNDS):
        tried = sum(map(len, families.tried))
        _explore(families, order)
        options = [[(family.cost, family.parents) for family in known] for known in families.tried]
        starts = [order, *(stream.shuffled(order) for _ in range(_RESTARTS))]
        found = min((_climb(options, start) for start in starts), key=lambda found: round(_total(options, found), 6))
        if found == order and tried == sum(map(len, families.tried)):
            break
        order = found
    return order


def parents_in(families: Families, order: Sequence[int]) -> dict[int, int]:
    return {child: families.best(child, set_of(order[:place])).parents for place, child in enumerate(order)}


def resampled_arrows(
    families: Families, order: Sequence[int], resamples: int, doubt: float
) -> Counter[tuple[int, int]]:
    """How many bootstrap resamples have each arrow. Rows are reweighted in the families, which are not fitted again.

    About `doubt` nats are added to each family at random, so that graphs closer than that turn up equally often.
    """
    rows = len(families.targets[0].values)
    stream = Stream("bootstrap")
    extra = np.array([np.bincount(stream.integers(rows, 0, rows - 1), minlength=rows) - 1.0 for _ in range(resamples)])
    costs = [
        np.array([family.cost + extra @ family.row_costs + doubt * stream.normals(resamples) for family in known])
        for known in families.tried
    ]
    arrows: Counter[tuple[int, int]] = Counter()
    for resample in range(resamples):
        options = [
            sorted(zip(cost[:, resample].tolist(), (family.parents for family in known), strict=True))
            for cost, known in zip(costs, families.tried, strict=True)
        ]
        found = _climb(options, order)
        for place, child in enumerate(found):
            arrows.update((parent, child) for parent in members(_cheapest(options[child], set_of(found[:place]))[1]))
    return arrows


def _explore(families: Families, order: Sequence[int]) -> None:
    """Improve each variable among all its possible parents, and both ends of each edge as if it were reversed."""
    for place, child in enumerate(order):
        families.improve(child, set_of(order[:place]))
    parents = parents_in(families, order)
    ancestors: dict[int, int] = {}
    for child in order:
        ancestors[child] = parents[child]
        for parent in members(parents[child]):
            ancestors[child] |= ancestors.get(parent, 0)
    for child in order:
        no_effects = set_of([other for other in order if not ancestors[other] >> child & 1])
        families.improve(child, no_effects)
        for parent in members(parents[child]):
            if families.allowed[parent] >> child & 1:
                families.improve(child, no_effects & ~(1 << parent))
                families.improve(parent, ancestors[parent] | parents[child] | 1 << child)


def _cheapest(options: list[tuple[float, int]], among: int) -> tuple[float, int]:
    for option in options:
        if not option[1] & ~among:
            return option
    return _IMPOSSIBLE, 0  # A required parent comes later.


def _total(options: Options, order: Sequence[int]) -> float:
    return sum(_cheapest(options[child], set_of(order[:place]))[0] for place, child in enumerate(order))


def _climb(options: Options, start: Sequence[int]) -> list[int]:
    """Move one variable at a time to its best place, until none gains. Variables without a choice go first."""
    fixed = [child for child in start if len(options[child]) == 1 and not options[child][0][1]]
    order = [child for child in start if child not in fixed]
    moved = True
    while moved:
        moved = False
        for variable in list(order):
            others = [other for other in order if other != variable]
            costs = _costs_by_place(options, variable, others, set_of(fixed))
            if min(costs) < costs[order.index(variable)] - 1e-3:
                others.insert(costs.index(min(costs)), variable)
                order, moved = others, True
    return fixed + order


def _costs_by_place(options: Options, variable: int, others: list[int], before: int) -> list[float]:
    """The total cost, up to a constant, with `variable` at each place among the others."""
    costs, passed = [_cheapest(options[variable], before)[0]], 0.0
    for other in others:
        cost, parents = _cheapest(options[other], before | 1 << variable)
        if parents >> variable & 1:
            passed += _cheapest(options[other], before)[0] - cost
        before |= 1 << other
        costs.append(passed + _cheapest(options[variable], before)[0])
    return costs
