"""The search for the most probable formulas, for many series at once.

With one parameter, every single term is tried. With several, each parameter's factor is first taken from the lines
along it, as Extra-P does; then the ways to combine them and the factors themselves are improved in turn, on all
points. Only a series that this leaves unexplained gets further terms.
"""

from collections.abc import Callable
from itertools import combinations, product

import numpy as np

from tracetruth.analyzers.scaling.evidence import Fit, fit, score
from tracetruth.analyzers.scaling.sample import ROUNDING, Sample
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.measurements import lines

# Hypotheses kept per parameter. Those further down carry next to no weight.
_KEPT = 20
_ROUNDS, _STARTS = 5, 3
# More lines than this add nothing to a first guess.
_LINES_FOR_A_GUESS = 6
# Beyond sums of single parameters, more terms than this are left to the search for further terms.
_TERMS_IN_A_STRUCTURE = 3
# Pairs of unusual terms can be told apart only where a fit is this close.
_CLOSE_FIT = 0.002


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

    def fit(self) -> Fit:
        result = fit(self.sample, self.space, self.hypotheses)
        result.log_evidence[~np.isfinite(self.scores)] = -np.inf
        return result


def exceeds_noise(sample: Sample, residuals: Floats) -> Flags:
    """Whether the residuals are larger than noise makes them about three times in four."""
    spare = max(len(sample.points) - 2, 1)
    expected = (sample.variance + ROUNDING) * (spare + np.sqrt(spare / 2))
    return np.asarray((residuals**2 * sample.weights).sum(axis=1) > expected)


def search(sample: Sample, space: SearchSpace, terms: int) -> Shortlist:
    found = Shortlist(sample, space, terms)
    rows, varying, width = np.arange(len(sample)), sample.varying, sample.points.shape[1]
    found.offer(rows, np.zeros((1, 1, 1, width), np.int16))
    if len(varying) == 1:
        found.offer(rows, sums_of(space.every, 1, varying[0], width))
    elif varying:
        _combine_parameters(found, rows, varying)
    # A further term needs two points to spare, or any would fit.
    if varying and terms > 1 and len(sample.points) >= len(varying) + 4:
        rows = found.unexplained(rows)
        if len(varying) == 1:
            _try_pairs(found, rows, varying[0])
        if len(varying) > 1 or terms > 2:
            found.climb(rows, lambda changed: _vary_terms(found, changed, varying))
    return found


def sums_of(factors: Ints, terms: int, parameter: int = 0, width: int = 1) -> Ints:
    """Every hypothesis that is a sum of so many of one parameter's `factors`."""
    chosen = np.array(list(combinations(factors.tolist(), terms)), np.int16).reshape(-1, terms)
    hypotheses = np.zeros((1, len(chosen), terms, width), np.int16)
    hypotheses[0, :, :, parameter] = chosen
    return hypotheses


def _try_pairs(found: Shortlist, rows: Ints, parameter: int) -> None:
    space, width = found.space, found.best.shape[2]
    found.offer(rows, sums_of(space.textbook if len(space.every) > _KEPT else space.every, 2, parameter, width))
    if len(rows := found.unexplained(rows)):
        found.offer(rows, _with_a_further_term(found.best[rows, :1], space.every, parameter))
        is_close = np.sqrt(np.mean(found.residuals(rows) ** 2, axis=1)) < _CLOSE_FIT
        if len(rows := found.unexplained(rows[is_close])):
            found.offer(rows, sums_of(space.every, 2, parameter, width))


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
    chosen = longest[:: -(-len(longest) // _LINES_FOR_A_GUESS) or 1] or [np.arange(len(sample.points))]
    scores = sum(score(sample.along(line, parameter), space, sums_of(space.every, 1)) for line in chosen)
    return space.every[np.argmax(scores, axis=1)]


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


def _vary_terms(found: Shortlist, rows: Ints, varying: list[int]) -> None:
    """Change one factor of one term, so that a parameter can enter in two ways; or add a term."""
    factors, terms = np.arange(len(found.space.factors)), found.best.shape[1]
    for parameter in varying:
        # The missing term has bent the others, so the runners-up may be the better start.
        for place in range(_STARTS):
            starts = found.hypotheses[:, place]
            has_room = rows[~starts[rows, -1].any(axis=1)]
            found.offer(has_room, _with_a_further_term(starts[has_room, :-1], factors, parameter))
        for term in range(terms):
            using = rows[found.best[rows, term].any(axis=1)]
            hypotheses = np.repeat(found.hypotheses[using, :1], len(factors), axis=1)
            hypotheses[:, :, term, parameter] = factors
            found.offer(using, hypotheses)


def _with_a_further_term(best: Ints, factors: Ints, parameter: int) -> Ints:
    hypotheses = np.zeros((len(best), len(factors), best.shape[1] + 1, best.shape[2]), np.int16)
    hypotheses[:, :, 1:] = best[:, None]
    hypotheses[:, :, 0, parameter] = factors
    return hypotheses


def _trimmed(hypotheses: Ints) -> Ints:
    return hypotheses[:, :, hypotheses.any(axis=(0, 1, 3))]


def _in_order(hypotheses: Ints, factors: int) -> Ints:
    """The terms in one fixed order with the unused ones last, so that equal hypotheses look the same."""
    codes = hypotheses @ factors ** np.arange(hypotheses.shape[3])
    return np.take_along_axis(hypotheses, np.argsort(-codes, axis=2)[..., None], axis=2)


def _keys(hypotheses: Ints) -> Ints:
    """A hash of each hypothesis. The overflow is meant."""
    flat = hypotheses.reshape(*hypotheses.shape[:2], -1)
    keys: Ints = flat @ np.cumprod(np.full(flat.shape[2], 1_000_003))
    return keys
