"""The best hypotheses so far, for many series at once."""

from collections.abc import Callable

import numpy as np

from tracetruth.analyzers.scaling.evidence import Fit, fit, log_sum, score
from tracetruth.analyzers.scaling.sample import ROUNDING, Sample
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.columns import Flags, Floats, Ints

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
