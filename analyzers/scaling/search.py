"""The search for the most probable formulas, for many series at once.

With one parameter, every single term is tried. With several, each parameter's factor is first taken from the lines
along it, as Extra-P does; then the ways to combine them and the factors themselves are improved in turn, on all
points. Only a series that this leaves unexplained gets further terms.
"""

from itertools import combinations, product
from math import ceil
from typing import TypeVar

import numpy as np

from tracetruth.analyzers.scaling.evidence import score
from tracetruth.analyzers.scaling.pairs import best_pairs
from tracetruth.analyzers.scaling.sample import Sample
from tracetruth.analyzers.scaling.shortlist import Shortlist
from tracetruth.analyzers.scaling.space import MOST_PARAMETERS, SearchSpace
from tracetruth.data.columns import Ints
from tracetruth.data.measurements import lines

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
