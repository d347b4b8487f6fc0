"""The search for the most probable formulas, for many series at once.

With one parameter, every single term is tried. With several, each parameter's factor is first taken from the lines
along it, as Extra-P does; then the ways to combine them and the factors themselves are improved in turn, on all
points. Only a series that this leaves unexplained gets further terms.
"""

from collections.abc import Callable
from itertools import combinations, product
from math import ceil
from typing import TypeVar

import numpy as np

from tracetruth.analyzers.scaling.evidence import Fit, fit, log_sum, score
from tracetruth.analyzers.scaling.sample import ROUNDING, Sample
from tracetruth.analyzers.scaling.space import MOST_PARAMETERS, SearchSpace
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.formula import factor_values
from tracetruth.data.measurements import lines

# Hypotheses kept per parameter. Those further down carry next to no weight.
_KEPT = 20
_ROUNDS = 5
# In log evidence, below the best. Generous, since predictions may learn to trust a rough fit more than an exact one.
_NEGLIGIBLE = 14.0
# In variances of the noise. A further term that explains less than this is less probable than none.
_ROOM = 4.0
# The constant is one hypothesis against many terms that each fit a little better. It wins from this probability.
_CONSTANT_WINS = 0.3
# Where no formula fits, the evidence favours the simplest. But a series that strays this far is not constant.
_NOT_FLAT, _CLEARLY_BETTER = 0.5, 0.7


class Shortlist:
    """The best hypotheses so far for each series, best first."""

    def __init__(self, sample: Sample, space: SearchSpace, terms: int) -> None:
        self.sample, self.space = sample, space
        width = sample.points.shape[1]
        self.kept = _KEPT * min(width, 2)
        self.hypotheses: Ints = np.zeros((len(sample), self.kept, terms, width), np.int16)
        self.scores = np.full((len(sample), self.kept), -np.inf)

    @property
    def best(self) -> Ints:
        return self.hypotheses[:, 0]

    def offer(self, rows: Ints, hypotheses: Ints) -> None:
        """Score `hypotheses`, one set for all `rows` or a set for each, and keep the best."""
        if not len(rows) or not hypotheses.shape[1]:
            return
        scores = score(self.sample.rows(rows), self.space, _trimmed(hypotheses))
        top = np.argsort(-scores, axis=1, kind="stable")[:, : self.kept]
        new = np.zeros((*top.shape, *self.best.shape[1:]), np.int16)
        new[:, :, : hypotheses.shape[2]] = hypotheses[np.arange(len(hypotheses))[:, None], top]
        both = np.concatenate([self.hypotheses[rows], _in_order(new, len(self.space.factors))], axis=1)
        scores = np.concatenate([self.scores[rows], np.take_along_axis(scores, top, 1)], axis=1)
        keys = _keys(both)
        # Equal hypotheses end up side by side, with the one that has a score first.
        order = np.lexsort((-scores, keys), axis=1)
        row, place = np.nonzero(np.diff(np.take_along_axis(keys, order, 1), axis=1) == 0)
        scores[row, order[row, place + 1]] = -np.inf
        kept = np.arange(len(rows))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, : self.kept]
        self.hypotheses[rows], self.scores[rows] = both[kept], scores[kept]

    def climb(self, rows: Ints, step: Callable[[Ints], None]) -> None:
        """Repeat `step` on the rows whose best hypothesis it changes."""
        for _ in range(_ROUNDS):
            if not len(rows):
                return
            before = self.best[rows]
            step(rows)
            rows = rows[(self.best[rows] != before).any(axis=(1, 2))]

    def residuals(self, rows: Ints) -> Floats:
        return fit(self.sample.rows(rows), self.space, _trimmed(self.hypotheses[rows, :1])).residuals[:, 0]

    def unexplained(self, rows: Ints) -> Ints:
        return rows[exceeds_noise(self.sample.rows(rows), self.residuals(rows))] if len(rows) else rows

    def demote_doubtful_constants(self) -> None:
        rows = np.flatnonzero(~self.best.any(axis=(1, 2)) & np.isfinite(self.scores[:, 1]))
        if not len(rows):
            return
        residuals = fit(self.sample.rows(rows), self.space, self.hypotheses[rows, :2]).residuals
        constant, runner_up = np.sqrt(np.mean(residuals**2, axis=2)).T
        is_improbable = self.scores[rows, 0] - log_sum(self.scores[rows]) < np.log(_CONSTANT_WINS)
        is_doubtful = rows[is_improbable | ((constant > _NOT_FLAT) & (runner_up < _CLEARLY_BETTER * constant))]
        for array in (self.hypotheses, self.scores):
            array[is_doubtful, :2] = array[is_doubtful, 1::-1]

    def fit(self) -> Fit:
        """Only the hypotheses that could sway a prediction are fitted again; the others get no evidence."""
        rows, places = np.nonzero(np.isfinite(self.scores) & (self.scores >= self.scores[:, :1] - _NEGLIGIBLE))
        fitted = fit(self.sample.rows(rows), self.space, self.hypotheses[rows, places, None])
        result = Fit(*(np.zeros((*self.scores.shape, *array.shape[2:])) for array in fitted))
        result.log_evidence[:] = -np.inf
        for whole, part in zip(result, fitted, strict=True):
            whole[rows, places] = part[:, 0]
        return result


def exceeds_noise(sample: Sample, residuals: Floats) -> Flags:
    """Whether the residuals leave room for a further term to pay for itself."""
    spare = max(len(sample.points) - 2, 1)
    expected = (sample.variance + ROUNDING) * (spare + _ROOM)
    return np.asarray((residuals**2 * sample.weights).sum(axis=1) > expected)


def _trimmed(hypotheses: Ints) -> Ints:
    is_used = hypotheses.any(axis=(0, 1, 3))
    return hypotheses[:, :, is_used] if is_used.any() else hypotheses[:, :, :1]


def _in_order(hypotheses: Ints, factors: int) -> Ints:
    """The terms in one fixed order with the unused ones last, so that equal hypotheses look the same."""
    codes = hypotheses @ factors ** np.arange(hypotheses.shape[3])
    return np.take_along_axis(hypotheses, np.argsort(-codes, axis=2)[..., None], axis=2)


def _keys(hypotheses: Ints) -> Ints:
    """A hash of each hypothesis. The overflow is meant."""
    flat = hypotheses.reshape(*hypotheses.shape[:2], -1)
    keys: Ints = flat @ np.cumprod(np.full(flat.shape[2], 1_000_003))
    return keys


T = TypeVar("T")

# How many of the best hypotheses a further search starts from.
_STARTS = 3
# More lines than this add nothing to a first guess.
_LINES_FOR_A_GUESS = 6
# Beyond sums of single parameters, more terms than this are left to the search for further terms.
_TERMS_IN_A_STRUCTURE = 3


def search(sample: Sample, space: SearchSpace, terms: int) -> Shortlist:
    found = Shortlist(sample, space, terms)
    rows, varying, width = np.arange(len(sample)), sample.varying, sample.points.shape[1]
    found.offer(rows, np.zeros((1, 1, 1, width), np.int16))
    if len(varying) == 1:
        found.offer(rows, single_terms(space.every, varying[0], width))
    elif varying:
        _combine_parameters(found, rows, varying)
    # A further term needs two points to spare, or any would fit.
    if varying and terms > 1 and len(sample.points) >= len(varying) + 4:
        rows = found.unexplained(rows)
        if len(varying) == 1:
            _try_pairs(found, rows, varying[0])
        else:
            _try_product_and_overhead(found, rows, varying)
        if len(varying) > 1 or terms > 2:
            found.climb(rows, lambda changed: _change_factors(found, changed, varying))
            found.climb(found.unexplained(rows), lambda changed: _add_term(found, changed, varying))
    found.demote_doubtful_constants()
    return found


def single_terms(factors: Ints, parameter: int = 0, width: int = 1) -> Ints:
    """A hypothesis for each of one parameter's `factors`."""
    hypotheses: Ints = factors[None, :, None, None] * (np.arange(width) == parameter)
    return hypotheses


def spread_out(items: list[T], most: int) -> list[T]:
    """At most so many of them, at equal distances."""
    return items[:: ceil(len(items) / most) or 1]


def _try_pairs(found: Shortlist, rows: Ints, parameter: int) -> None:
    pairs = best_pairs(found.sample.rows(rows), found.space, parameter)
    found.offer(rows, pairs[..., None] * (np.arange(found.best.shape[2]) == parameter))


def _combine_parameters(found: Shortlist, rows: Ints, varying: list[int]) -> None:
    terms, width = found.best.shape[1:]
    factors = np.zeros((len(rows), width), np.int16)
    for parameter in varying:
        factors[:, parameter] = _first_guess(found.sample, found.space, parameter)
    structures = _structures(varying, terms, width)

    def improve(changed: Ints) -> None:
        chosen = found.best[changed].max(axis=1)
        factors[changed] = np.where(chosen, chosen, factors[changed])
        found.offer(changed, structures[None] * factors[changed, None, None])
        for parameter in varying:
            found.offer(changed, _with_each_factor(found.best[changed], found.space.every, parameter))

    def scan_from(starts: Ints) -> None:
        for start, parameter in product(np.moveaxis(starts, 1, 0), varying):
            found.offer(rows, _with_each_factor(start, found.space.every, parameter))

    # A richer structure can make up for a wrong factor, so the plain product and the plain sum get their own scan.
    is_plain = (structures.sum(axis=1)[:, varying] == 1).all(axis=1)
    is_plain &= np.isin(structures.any(axis=2).sum(axis=1), (1, len(varying)))
    if len(varying) < MOST_PARAMETERS and not all(lines(found.sample.points, one, shortest=3) for one in varying):
        # Scattered points give no first guess worth the name.
        grid = np.zeros((len(found.space.usual) ** len(varying), width), np.int16)
        grid[:, varying] = list(product(found.space.usual, repeat=len(varying)))
        for structure in structures[is_plain]:
            found.offer(rows, (structure * grid[:, None])[None])
    found.offer(rows, structures[None] * factors[:, None, None])
    scan_from(structures[None, is_plain] * factors[:, None, None])
    found.climb(rows, improve)
    # So can another wrong factor, which changing one at a time from the best formula does not show.
    scan_from(found.hypotheses[:, 1:_STARTS].copy())


def _with_each_factor(start: Ints, factors: Ints, parameter: int) -> Ints:
    hypotheses = np.repeat(start[:, None], len(factors), axis=1)
    slots = hypotheses[..., parameter] > 0
    # A parameter that the formula lacks is tried in its first term.
    slots[:, :, 0] |= ~slots.any(axis=2)
    hypotheses[..., parameter] = slots * factors[:, None]
    return hypotheses


def _first_guess(sample: Sample, space: SearchSpace, parameter: int) -> Ints:
    along = lines(sample.points, parameter, shortest=3)
    longest = [line for line in along if len(line) == len(along[0])]
    chosen = spread_out(longest, _LINES_FOR_A_GUESS) or [np.arange(len(sample.points))]
    scores = sum(score(sample.along(line, parameter), space, single_terms(space.every)) for line in chosen)
    guess: Ints = space.every[np.argmax(scores, axis=1)]
    return guess


def _structures(varying: list[int], terms: int, width: int) -> Ints:
    """The ways to add and multiply the parameters: by structure, term and parameter, 1 where it takes part."""
    options = [(0, 1) if parameter in varying else (0,) for parameter in range(width)]
    products = [term for term in product(*options) if any(term)]
    sums = [
        chosen
        for count in range(1, min(terms, len(products)) + 1)
        for chosen in combinations(products, count)
        if count <= _TERMS_IN_A_STRUCTURE or np.sum(chosen) == count
    ]
    return np.array([[*chosen, *[(0,) * width] * (terms - len(chosen))] for chosen in sums], np.int16)


def _try_product_and_overhead(found: Shortlist, rows: Ints, varying: list[int]) -> None:
    """The shape of `n / p + log2(p)`, which no single change leads to from the best product."""
    factors = found.best[rows].max(axis=1)
    pairs = np.array(list(product(found.space.usual, repeat=2)), np.int16)
    for parameter in varying:
        hypotheses = np.zeros((len(rows), len(pairs), 2, factors.shape[1]), np.int16)
        hypotheses[:, :, 0] = factors[:, None]
        hypotheses[..., parameter] = pairs
        found.offer(rows, hypotheses)


def _change_factors(found: Shortlist, rows: Ints, varying: list[int]) -> None:
    """One factor of one term at a time, so that a parameter can enter in two ways."""
    factors = np.arange(len(found.space.factors))
    for parameter, term in product(varying, range(found.best.shape[1])):
        using = rows[found.best[rows, term].any(axis=1)]
        hypotheses = np.repeat(found.hypotheses[using, :1], len(factors), axis=1)
        hypotheses[:, :, term, parameter] = factors
        found.offer(using, hypotheses)


def _add_term(found: Shortlist, rows: Ints, varying: list[int]) -> None:
    before = found.best[rows]
    # The missing term has bent the others, so the runners-up may be the better start.
    for starts, parameter in product(np.moveaxis(found.hypotheses[rows, :_STARTS], 1, 0), varying):
        has_room = ~starts[:, -1].any(axis=1)
        found.offer(rows[has_room], _with_a_further_term(starts[has_room, :-1], found.space.every, parameter))
    changed = rows[(found.best[rows] != before).any(axis=(1, 2))]
    found.climb(changed, lambda again: _change_factors(found, again, varying))


def _with_a_further_term(best: Ints, factors: Ints, parameter: int) -> Ints:
    hypotheses = np.zeros((len(best), len(factors), best.shape[1] + 1, best.shape[2]), np.int16)
    hypotheses[:, :, 1:] = best[:, None]
    hypotheses[:, :, 0, parameter] = factors
    return hypotheses


_BEST = 20
# Terms that cancel can mimic anything, so their pair must fit this many times better to be considered.
_NEGATIVE_PENALTY = 10.0
# Series at a time: their tables of all pairs then stay in the processor's cache.
_BATCH = 32


def best_pairs(sample: Sample, space: SearchSpace, parameter: int) -> Ints:
    """By series, pair and term: an index of a factor."""
    table = factor_values(sample.points[:, parameter], *space.exponents.T[..., None])
    first, second = np.triu_indices(len(space.every), 1)
    count = min(_BEST, len(first))
    best = np.zeros((len(sample), count), int)
    for start in range(0, len(sample) if count else 0, _BATCH):
        with np.errstate(all="ignore"):
            squares = _residual_squares(sample.rows(slice(start, start + _BATCH)), table, first, second)
        best[start : start + _BATCH] = np.argpartition(squares, count - 1, axis=1)[:, :count]
    return np.stack([space.every[first[best]], space.every[second[best]]], axis=-1)


def _residual_squares(sample: Sample, table: Floats, first: Ints, second: Ints) -> Floats:
    """Relative to those of the constant, which is row 0 of `table`."""
    weights = np.sqrt(sample.weights) / sample.scale
    vectors = np.concatenate([table * weights[:, None], (sample.values * weights)[:, None]], axis=1)
    constant = vectors[:, :1] / np.linalg.norm(vectors[:, :1], axis=2, keepdims=True)
    vectors = vectors[:, 1:] - (vectors[:, 1:] @ constant.swapaxes(1, 2)) * constant
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    cosines = vectors @ vectors.swapaxes(1, 2)
    between, one, other = cosines[:, first, second], cosines[:, -1, first], cosines[:, -1, second]
    # The two coefficients, times `apart`.
    of_one, of_other, apart = one - between * other, other - between * one, 1 - between**2
    squares = np.abs(1 - (of_one * one + of_other * other) / apart)
    penalised: Floats = np.where(np.minimum(of_one, of_other) < 0, _NEGATIVE_PENALTY * squares, squares)
    return penalised
