"""The search over orders of the variables: each takes its cheapest parents from those before it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tracetruth.analyzers.causal.families import Families
from tracetruth.analyzers.causal.variable_sets import members, set_of
from tracetruth.support.randomness import Stream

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
