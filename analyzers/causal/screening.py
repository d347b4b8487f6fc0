"""Quick linear looks at sets of parents, to choose those that are worth a real fit."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc

from tracetruth.analyzers.causal.variable_sets import members, set_of
from tracetruth.analyzers.causal.variables import NOISE_FLOOR, Column, plane_features, products
from tracetruth.data.columns import Floats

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
