"""Fitting hypotheses, and how probable each makes the data.

A hypothesis is an array of factor indices, by term and parameter; a term of zeros is unused. Errors are relative,
as timing noise is. They come either from the noise that the repetitions show, or from misfit as well; the variance
is integrated out under each, which leaves Student's t. The coefficients are integrated out around their best values.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr

from tracetruth.analyzers.scaling.sample import ROUNDING, Sample
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.formula import factor_values

# The prior probabilities that a formula holds up to noise, and that it holds roughly. The rest goes to `trend`.
NOISE_ALONE, MISFIT = 0.7, 0.1
# Real runs stray from any formula by a few percent, and often by much more: hence so few degrees of freedom.
_TYPICAL_MISFIT, _MISFIT_FREEDOM = 0.03, 1.0
# Without repetitions, every size of noise down to rounding is about as likely as any other.
_UNKNOWN_FREEDOM = 0.1
# Prior odds that a parameter plays a part, and that it does so in one more term.
_PARAMETER_ODDS, _FURTHER_TERM_ODDS = 3.0, 0.15
# Costs add up, so a negative coefficient is rare. The constant has one more often, as in log2(p/4).
_NEGATIVE_CONSTANT_ODDS, _NEGATIVE_TERM_ODDS = 0.05, 0.03
# The constant's share of the values is more often small than large: its prior density falls from here on.
_SMALL_SHARE = 0.02
# Past this error, relative errors differ enough from logarithmic ones for the fit to be repeated with new weights.
_ROUGH, _REFITS = 0.1, 3
# Arrays of about this many numbers stay in the processor's cache.
_BATCH = 60_000


# A column of which less than this is left after removing the earlier ones adds nothing to them.
_DEPENDENT = 1e-7


class Solution(NamedTuple):
    coefficients: Floats
    """By column, series and hypothesis."""
    root: Floats
    """By column, column, series and hypothesis. Times its transpose, it is the coefficients' covariance."""
    lengths: Floats
    """Of the columns; 0 for an unused one."""
    log_volume: Floats
    """Spanned by the used columns, each scaled to length 1. NaN where they depend on each other."""


def _dot(left: Floats, right: Floats) -> Floats:
    product: Floats = np.einsum("p...,p...->...", left, right)
    return product


def solve(columns: list[Floats], target: Floats) -> Solution:
    """Many small least-squares problems at once, by modified Gram-Schmidt on whole arrays.

    Arrays run by point, series and hypothesis; an axis of length 1 is shared. A column of zeros gets the coefficient 0.
    """
    count = len(columns)
    shape = np.broadcast_shapes(target.shape, *(column.shape for column in columns))[1:]
    root, lengths, coefficients = np.zeros((count, count, *shape)), np.zeros((count, *shape)), np.zeros((count, *shape))
    log_volume = np.zeros(shape)
    directions: list[Floats] = []
    for index, column in enumerate(columns):
        lengths[index] = length = np.sqrt(_dot(column, column))
        root[index, index] = 1
        for earlier, direction in enumerate(directions):
            overlap = _dot(direction, column)
            column = column - overlap * direction
            root[: earlier + 1, index] -= overlap * root[: earlier + 1, earlier]
        left = np.sqrt(_dot(column, column))
        is_new = left > _DEPENDENT * length
        log_volume += np.where(length == 0, 0, np.log(np.where(is_new, left / length, np.nan)))
        inverse = np.where(is_new, 1 / left, 0)
        root[: index + 1, index] *= inverse
        directions.append(column * inverse)
        share = _dot(directions[-1], target)
        coefficients[: index + 1] += share * root[: index + 1, index]
        if index + 1 < count:
            target = target - share * directions[-1]
    return Solution(coefficients, root, lengths, log_volume)


class Fit(NamedTuple):
    """Arrays by series and hypothesis."""

    coefficients: Floats
    covariance: Floats
    residuals: Floats
    """Also by point: about the logarithm of the formula over the value."""
    log_evidence: Floats
    """Also by kind of error, as are the next two. It includes the hypothesis's prior."""
    variance: Floats
    freedom: Floats


def log_sum(log_values: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    top = np.nan_to_num(log_values.max(axis=axis, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        total: Floats = np.log(np.exp(log_values - top).sum(axis=axis)) + np.squeeze(top, axis)
    return total


def score(sample: Sample, space: SearchSpace, hypotheses: Ints) -> Floats:
    """The log evidence by series and hypothesis. `hypotheses` has a row per series, or one row for all."""
    return np.concatenate([log_sum(part[2], axis=0) for part in _in_batches(sample, space, hypotheses)])


def fit(sample: Sample, space: SearchSpace, hypotheses: Ints) -> Fit:
    parts = [
        (solution.coefficients, np.einsum("ik...,jk...->ij...", solution.root, solution.root), *rest)
        for solution, *rest in _in_batches(sample, space, hypotheses)
    ]
    joined = (np.concatenate(arrays, axis=-2) for arrays in zip(*parts, strict=True))
    return Fit(*(np.moveaxis(array, (-2, -1), (0, 1)) for array in joined))


def _in_batches(
    sample: Sample, space: SearchSpace, hypotheses: Ints
) -> Iterator[tuple[Solution, Floats, Floats, Floats, Floats]]:
    size = max(1, _BATCH // (len(sample.points) * hypotheses.shape[1]))
    table = factor_values(sample.points.T[:, :, None], *space.exponents.T)
    for start in range(0, len(sample), size):
        part = sample.rows(slice(start, start + size))
        own = hypotheses if len(hypotheses) == 1 else hypotheses[start : start + size]
        with np.errstate(all="ignore"):
            solution, residuals = _solve(part, _columns(table, own))
            weighed = _weigh(part, solution, residuals, _log_prior(space, own))
        yield solution, residuals, *weighed


def _columns(table: Floats, hypotheses: Ints) -> list[Floats]:
    columns = [np.ones((table.shape[1], 1, 1))]
    for term in np.moveaxis(hypotheses, 2, 0):
        column = term.any(axis=-1)[None].astype(float)
        for parameter, values in enumerate(table):
            column = column * values[:, term[..., parameter]]
        columns.append(column)
    return columns


def _solve(sample: Sample, columns: list[Floats]) -> tuple[Solution, Floats]:
    values, scale, weights = (array.T[:, :, None] for array in (sample.values, sample.scale, sample.weights**0.5))
    is_positive = sample.is_positive[:, None]
    around, target = scale, values / scale
    for _ in range(1 + _REFITS):
        solution = solve([column * (weights / around) for column in columns], target * weights)
        errors = (sum(map(np.multiply, solution.coefficients, columns)) - values) / scale
        residuals = np.where(is_positive, np.log1p(np.maximum(errors, -0.999)), errors)
        least = np.fmin.reduce(np.mean((residuals * weights) ** 2, axis=0), axis=1, keepdims=True)
        is_rough = is_positive & (least > _ROUGH**2)
        if not is_rough.any():
            break
        # A Gauss-Newton step towards the least squares of the logarithms.
        step = np.where(is_rough, np.clip(residuals, -4, 3), 0)
        around, target = scale * np.exp(step), values / scale - step
    return solution, residuals


def _weigh(sample: Sample, solution: Solution, residuals: Floats, log_prior: Floats) -> tuple[Floats, Floats, Floats]:
    points = len(sample.points)
    squares = np.einsum("psh,psh,sp->sh", residuals, residuals, sample.weights)
    used = np.count_nonzero(solution.lengths, axis=0)
    spare = points - used
    prior_freedom = np.stack([np.maximum(sample.freedom, _UNKNOWN_FREEDOM), np.full(len(sample), _MISFIT_FREEDOM)])
    prior_variance = np.stack([sample.variance + ROUNDING, sample.variance + _TYPICAL_MISFIT**2])
    before, prior_squares = prior_freedom[..., None], (prior_freedom * prior_variance)[..., None]
    freedom = before + spare
    variance = (prior_squares + squares) / freedom
    log_evidence = (
        np.log([[[NOISE_ALONE]], [[MISFIT]]])
        + np.take_along_axis(gammaln((before + points - np.arange(len(solution.lengths) + 1)) / 2), used[None], 2)
        - gammaln(before / 2)
        + (before * np.log(prior_squares) - freedom * np.log(prior_squares + squares) - spare * np.log(np.pi)) / 2
    )
    likely_variance = np.where(log_evidence[0] > log_evidence[1], *variance)
    log_evidence += log_prior + _log_coefficient_prior(solution, likely_variance, points)
    log_evidence -= solution.log_volume + used * np.log(points) / 2
    return np.where(np.isfinite(log_evidence) & (spare >= 0), log_evidence, -np.inf), variance, freedom


def _log_coefficient_prior(solution: Solution, variance: Floats, points: int) -> Floats:
    """In terms of each coefficient's share of the values, which makes it independent of units."""
    to_share = solution.lengths / np.sqrt(points)
    share = solution.coefficients * to_share
    doubt = np.sqrt(variance * np.einsum("ik...,ik...->i...", solution.root, solution.root)) * to_share
    negative_odds = np.array([_NEGATIVE_CONSTANT_ODDS] + [_NEGATIVE_TERM_ODDS] * (len(share) - 1))[:, None, None]
    sign = negative_odds + (1 - negative_odds) * ndtr(share / doubt)
    # Shares above 1 arise only where terms cancel. One that the data leaves open costs no more than its range.
    density = sign / np.maximum(1, share**2) / np.sqrt(1 + 2 * np.pi * doubt**2)
    density[0] /= (np.abs(share[0]) + doubt[0] + _SMALL_SHARE) * np.log1p(1 / _SMALL_SHARE)
    log_density = np.log(np.where(to_share > 0, density, 1)).sum(axis=0)
    return np.where(to_share[1:].any(axis=0), log_density, 0)


def _log_prior(space: SearchSpace, hypotheses: Ints) -> Floats:
    """A factor that several terms share is paid for once."""
    uses = np.count_nonzero(hypotheses, axis=2)
    total = np.where(uses, np.log(_PARAMETER_ODDS) + (uses - 1) * np.log(_FURTHER_TERM_ODDS), 0).sum(axis=-1)
    for term in range(hypotheses.shape[2]):
        is_new = (hypotheses[:, :, :term] != hypotheses[:, :, term, None]).all(axis=2)
        total = total + (space.log_prior[hypotheses[:, :, term]] * is_new).sum(axis=-1)
    log_prior: Floats = total - hypotheses.shape[3] * np.log(1 + _PARAMETER_ODDS)
    return log_prior
