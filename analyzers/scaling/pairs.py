"""The pairs of terms that fit best, out of all pairs, from the angles between single terms."""

import numpy as np

from tracetruth.analyzers.scaling.sample import Sample
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.formula import factor_values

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
