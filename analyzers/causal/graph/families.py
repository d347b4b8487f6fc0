"""The cost of each variable under the sets of parents tried so far, and the quick screening that picks those sets.

A set of variables is an integer with one bit for each, which is much faster than `set`.
"""

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc

from tracetruth.analyzers.causal.fitting.regression import fit_curve
from tracetruth.analyzers.causal.fitting.variables import NOISE_FLOOR, Column, plane_features, products
from tracetruth.analyzers.causal.table import Knowledge
from tracetruth.data.columns import Floats


def members(variables: int) -> list[int]:
    return [position for position in range(variables.bit_length()) if variables >> position & 1]


def set_of(positions: Iterable[int]) -> int:
    return sum(1 << position for position in positions)


_ROWS = 400
_MOST_TERMS = 80
_MOST_VARIABLES_FOR_TRIPLES = 40


class Screen:
    """Every variable as a polynomial of a set of parents: cubic for a few, and quadratic or linear for more."""

    def __init__(self, targets: Sequence[Column], inputs: Sequence[Column]) -> None:
        self._inputs = inputs
        self._targets = np.array([column.values[:_ROWS] for column in targets])
        self._costs: dict[int, Floats] = {}
        sizes = (1, 2, 3) if len(inputs) <= _MOST_VARIABLES_FOR_TRIPLES else (1, 2)
        self._ranked = [self._rank(size) for size in sizes if size < len(inputs)]

    def cost(self, child: int, parents: int) -> float:
        """Roughly the log of the variance that is left."""
        return float(self._all_costs(parents)[child])

    def best_small_sets(self, child: int, among: int, each: int) -> list[int]:
        """So many of the most promising sets of each size."""
        found = []
        for ranked in self._ranked:
            suitable = (parents for parents in ranked[child] if not parents & ~among)
            found += [parents for _, parents in zip(range(each), suitable, strict=False)]
        return sorted(found, key=lambda parents: self.cost(child, parents))

    def _rank(self, size: int) -> list[list[int]]:
        sets = [set_of(positions) for positions in combinations(range(len(self._inputs)), size)]
        ranks = np.argsort([self._all_costs(parents) for parents in sets], axis=0)
        return [[sets[index] for index in by_child] for by_child in ranks.T]

    def _all_costs(self, parents: int) -> Floats:
        if parents not in self._costs:
            rows = self._targets.shape[1]
            features = np.vstack([np.ones((1, rows)), *(self._inputs[p].straight[:, :rows] for p in members(parents))])
            terms = _polynomial(features, min(_MOST_TERMS, rows // 4))
            self._costs[parents] = np.log(_unexplained(terms, self._targets) + NOISE_FLOOR**2) + 2 * len(terms) / rows
        return self._costs[parents]


def chance_of_no_effect(target: Column, fitted: Floats, parents: Sequence[Column], other: Column) -> float:
    """The p-value of `other` explaining some of a fit's residual, alone or together with a parent.

    It is an F test on ranks, which outliers and uneven noise do not fool.
    """
    rows = len(fitted)
    known = np.vstack([plane_features(parents, rows), fitted])
    ranks = np.argsort(np.argsort(target.values - fitted))[None] / rows
    before = _unexplained(known, ranks)[0]
    alone = np.vstack([other.straight, other.hinges])
    chances = [1.0]
    for new in (other.straight, alone, np.vstack([alone, products(other.straight, known[1:])[:_MOST_TERMS]])):
        after, spare = _unexplained(np.vstack([known, new]), ranks)[0] + 1e-12, rows - len(known) - len(new)
        if spare > 0:
            chances.append(float(fdtrc(len(new), spare, max(before - after, 0) / len(new) / (after / spare))))
    return min(chances)


def explains_differences(target: Column, parents: Sequence[Column], before: Floats, after: Floats) -> bool:
    """Whether a fit with one more parent better explains how runs differ that are alike in all the other `parents`.

    Such runs share their misfit. So a variable that only mends misfit adds noise here, and a cause removes some.
    """
    points = plane_features(parents, len(before)).T
    nearest = KDTree(points).query(points, k=2)[1]
    partner = np.where(nearest[:, 0] == np.arange(len(points)), nearest[:, 1], nearest[:, 0])
    left = np.array([target.values - before, target.values - after])
    sizes = np.abs(left - left[:, partner]).sum(axis=1)
    return bool(sizes[1] < sizes[0])


def _polynomial(features: Floats, most_terms: int) -> Floats:
    terms, lowest = features, np.arange(len(features))
    for _ in range(2):
        term, factor = np.nonzero(lowest[:, None] >= np.arange(len(features)))
        if len(term) > most_terms:
            break
        terms, lowest = terms[term] * features[factor], factor
    return terms


def _unexplained(terms: Floats, targets: Floats) -> Floats:
    """Each target's mean squared residual after least squares."""
    pull = terms @ targets.T
    explained = np.sum(pull * np.linalg.solve(terms @ terms.T + 1e-6 * np.eye(len(terms)), pull), axis=0)
    left: Floats = np.maximum(np.sum(targets**2, axis=1) - explained, 0) / targets.shape[1]
    return left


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
