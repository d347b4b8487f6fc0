"""The cost of each variable under the sets of parents that the search has tried."""

from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.causal.knowledge import Knowledge
from tracetruth.analyzers.causal.regression import fit_curve
from tracetruth.analyzers.causal.screening import Screen, chance_of_no_effect, explains_differences
from tracetruth.analyzers.causal.variable_sets import members, set_of
from tracetruth.analyzers.causal.variables import Column
from tracetruth.data.columns import Floats

# No curve fits perfectly, and any related variable mends a little of the misfit. So besides being significant, an edge
# has to save this many nats per row, which is 6% of the variance that is left.
_EDGE_COST_PER_ROW = 0.03
# A measured time seldom causes a count, so such an edge has to save this many times as much again.
_TIMING_TO_COUNT_DOUBT = 3
# How many moves of each sort get a real fit.
_PROPOSALS = 3
# A set is not fitted if the screen leaves e to this power times the variance that it leaves for the best set so far.
_HOPELESS = 1.0
# A parent's p-value must be below this over the number of rows: strict for a large table, and possible for a small one.
_SIGNIFICANCE = 0.05


@dataclass(eq=False)
class Family:
    """One variable with one set of parents."""

    parents: int
    cost: float
    row_costs: Floats
    fitted: Floats


class Families:
    """`targets` are explained from `inputs`, which are the same columns, or their values without noise."""

    def __init__(self, targets: Sequence[Column], inputs: Sequence[Column], knowledge: Knowledge) -> None:
        self.targets, self._inputs = targets, inputs
        names = [column.variable.name for column in targets]
        self.allowed = [set_of(names.index(a) for a in names if knowledge.allows(a, b)) for b in names]
        self._required = [set_of(names.index(a) for a in names if (a, b) in knowledge.required) for b in names]
        self.tried: list[list[Family]] = [[] for _ in names]
        """By variable, cheapest first."""
        self._rows = len(targets[0].values)
        self._screen = Screen(targets, inputs)
        # Without their noise the candidates tie, and this doubt alone would decide among them.
        is_real = [inputs is targets and not c.variable.is_count and not c.variable.levels for c in targets]
        self._timings = set_of(position for position, causes in enumerate(self.allowed) if causes and is_real[position])
        self._trusted = [0 for _ in names]
        self._fitted: dict[tuple[int, int], Family] = {}
        self._chances: dict[tuple[int, int, int], float] = {}
        self._improved: set[tuple[int, int]] = set()
        for child in range(len(names)):
            self._family(child, 0)

    def best(self, child: int, among: int) -> Family:
        """The cheapest family tried so far whose parents are `among` these, or are required."""
        excluded = ~(among | self._required[child])
        return next(family for family in self.tried[child] if not family.parents & excluded)

    def improve(self, child: int, among: int) -> None:
        """Try promising parents from `among`, and then add, drop and swap them until nothing is cheaper."""
        among &= self.allowed[child]
        if (child, among) in self._improved:
            return
        self._improved.add((child, among))
        for parents in self._screen.best_small_sets(child, among, _PROPOSALS):
            self._try_if_promising(child, parents, among)
        current = None
        while (best := self.best(child, among)) is not current:
            current = best
            if any(self._is_idle(child, current, p) for p in members(current.parents & ~self._required[child])):
                self.tried[child].remove(current)
                continue
            for parents in self._additions(child, current, among):
                self._family(child, parents)
            for parents in self._swaps(child, current, among):
                self._try_if_promising(child, parents, among)

    def trust(self, child: int, parents: int) -> None:
        """From now on these parents need only be significant, however small their effect."""
        self._trusted[child] = parents
        for family in self.tried[child]:
            family.cost -= (family.parents & parents).bit_count() * _EDGE_COST_PER_ROW * self._rows
        self.tried[child].sort(key=lambda family: family.cost)
        self._improved.clear()

    def _family(self, child: int, parents: int) -> Family:
        parents |= self._required[child]
        if (child, parents) not in self._fitted:
            fit = fit_curve(self.targets[child], self._columns(parents))
            doubted = (parents & ~self._trusted[child]).bit_count()
            if self.targets[child].variable.is_count:
                doubted += _TIMING_TO_COUNT_DOUBT * (parents & self._timings).bit_count()
            cost = fit.cost + parents.bit_count() * np.log(self._rows) + doubted * _EDGE_COST_PER_ROW * self._rows
            self._fitted[child, parents] = family = Family(parents, float(cost), fit.row_costs, fit.fitted)
            insort(self.tried[child], family, key=lambda family: family.cost)
        return self._fitted[child, parents]

    def _columns(self, parents: int) -> list[Column]:
        return [self._inputs[parent] for parent in members(parents)]

    def _try_if_promising(self, child: int, parents: int, among: int) -> None:
        if self._screen.cost(child, parents) < self._screen.cost(child, self.best(child, among).parents) + _HOPELESS:
            self._family(child, parents)

    def _chance_of_no_effect(self, child: int, family: Family, other: int) -> float:
        if self.targets[child].variable.levels:
            return 0.0  # A category has no residual to test, so its cost alone decides.
        key = (child, family.parents, other)
        if key not in self._chances:
            parents = self._columns(family.parents)
            self._chances[key] = chance_of_no_effect(self.targets[child], family.fitted, parents, self._inputs[other])
        return self._chances[key]

    def _is_idle(self, child: int, family: Family, parent: int) -> bool:
        """Whether the parent lowers the cost only by luck in the fitting, or by mending the others' misfit."""
        without = self._family(child, family.parents & ~(1 << parent))
        if self._chance_of_no_effect(child, without, parent) > _SIGNIFICANCE / self._rows:
            return True
        is_knob = not self.allowed[parent]
        if is_knob or not without.parents or self.targets[child].variable.levels:
            return False
        return not explains_differences(
            self.targets[child], self._columns(without.parents), without.fitted, family.fitted
        )

    def _additions(self, child: int, family: Family, among: int) -> list[int]:
        ranked = sorted(
            (self._chance_of_no_effect(child, family, other), self._screen.cost(child, larger), larger)
            for other in members(among & ~family.parents)
            for larger in [family.parents | 1 << other]
        )
        return [larger for chance, _, larger in ranked[:_PROPOSALS] if chance <= _SIGNIFICANCE / self._rows]

    def _swaps(self, child: int, family: Family, among: int) -> Iterator[int]:
        """One parent for another variable, and several parents for a variable that they cause."""
        inside, outside = members(family.parents), members(among & ~family.parents)
        if len(inside) <= 4:
            swapped = [family.parents & ~(1 << parent) | 1 << other for parent in inside for other in outside]
            yield from sorted(swapped, key=lambda parents: self._screen.cost(child, parents))[:_PROPOSALS]
        for other in outside if len(inside) > 3 else ():
            shared = self.best(other, among & ~(1 << other)).parents & family.parents
            if shared.bit_count() > 1:
                yield family.parents & ~shared | 1 << other
