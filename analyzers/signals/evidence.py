"""The evidence that some rows follow a curve, beyond what their noise would make by itself.

Evidence is the logarithm of a Bayes factor. The noise is normal in the logarithm of time. It has a slow part (AR(1))
and a white part, on each row and common to all rows. None of their sizes is assumed: the likelihood is averaged over a
grid of them, so a series that may merely wander gives little evidence, and many calm rows beside it give much.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln

from tracetruth.analyzers.signals.noise import LEAST_NOISE, log_sum
from tracetruth.data.columns import Floats, Ints

MOST_POINTS = 48
"""A longer series is averaged down to this, which also evens out its heavy tails."""
_MEMORIES = [(0.0, 0.0), *((slow, white) for slow in (0.3, 0.5, 0.65, 0.78, 0.88, 0.95) for white in (0.0, 0.2, 0.6))]
"""The slow part's correlation, and the white part's share of the variance."""
_COMMON = np.array([1.0, 2.0, 4.0, 10.0, 30.0, 100.0, 1000.0])
"""The variance of the rows' mean, as a multiple of what their own noise gives it."""
_SLOW, _WHITE = np.array(_MEMORIES).T
_WANDERS = _SLOW > 0.7
_USUAL_WANDER = 0.12
"""The standard deviation of a location's slow noise. A core's speed varies by tens of per cent, not severalfold."""
_TYPICAL_LIFT = 0.5
"""Of a cause, in the logarithm. The prior falls slowly beyond it, and quickly towards 0."""


@lru_cache(maxsize=MOST_POINTS)
def _precisions(count: int) -> tuple[Floats, Floats]:
    """For each memory, the inverse covariance with the row's level projected out, and its log determinant."""
    apart = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    covariances = np.array([(1 - white) * slow**apart + white * (apart == 0) for slow, white in _MEMORIES])
    # Each has the same variance from one iteration to the next.
    covariances /= 1 - covariances[:, :1, 1:2]
    inverse = np.linalg.inv(covariances)
    sums = inverse.sum(axis=2)
    total = sums.sum(axis=1)
    projected = inverse - sums[:, :, None] * sums[:, None, :] / total[:, None, None]
    return projected, np.linalg.slogdet(covariances)[1] + np.log(total)


@dataclass(frozen=True, eq=False)
class Rows:
    """Logarithms by row and point. Grids over the noise are indexed by own memory, common memory and common size."""

    logs: Floats

    @cached_property
    def _mean(self) -> Floats:
        mean: Floats = self.logs.mean(axis=0)
        return mean

    @cached_property
    def _own(self) -> Floats:
        return self.logs - self._mean

    @cached_property
    def _freedom(self) -> int:
        return self.logs.size - len(self.logs)

    @cached_property
    def _squares(self) -> Floats:
        precisions = _precisions(self.logs.shape[1])[0]
        own = np.tensordot(precisions, self._own.T @ self._own)
        common = len(self.logs) * (precisions @ self._mean) @ self._mean
        return np.asarray(own[:, None, None] + common[None, :, None] / _COMMON)

    @cached_property
    def _weights(self) -> Floats:
        rows, count = self.logs.shape
        determinants = _precisions(count)[1]
        weights = (rows - 1) * determinants[:, None, None] + determinants[None, :, None] + (count - 1) * np.log(_COMMON)
        # The common noise most likely has the same memory as the rows' own. In recordings, few regions wander.
        prior = np.log(1 + len(_MEMORIES) * np.eye(len(_MEMORIES))) - _WANDERS[:, None]
        return np.asarray(-weights / 2 + prior[:, :, None])

    def _likelihoods(self, squares: Floats) -> Floats:
        variances = np.maximum(squares / self._freedom, 0) + LEAST_NOISE**2
        slow_share = _WANDERS * (1 - _WHITE) / (1 - (1 - _WHITE) * _SLOW) * (len(self.logs) > 1)
        unusual = 6 * np.log1p(slow_share[:, None, None] * variances / _USUAL_WANDER**2)
        return np.asarray(self._weights - unusual - self._freedom / 2 * np.log(variances))

    def evidence(self, rows: Ints, lift: Floats) -> float:
        """That these rows have a positive multiple of `lift` added. Picking the rows and the lift is not charged."""
        precisions, count, share = _precisions(len(lift))[0], len(rows), len(rows) / len(self.logs)
        weighted = precisions @ lift
        size = weighted @ lift
        own, common = weighted @ self._own[rows].sum(axis=0), count * weighted @ self._mean
        seen = own[:, None, None] + common[None, :, None] / _COMMON
        possible = count * ((1 - share) * size[:, None, None] + share * size[None, :, None] / _COMMON) + 1e-12
        left = self._squares - np.maximum(seen, 0) ** 2 / possible
        height = np.abs(lift).max()
        error = height * np.sqrt((np.maximum(left, 0) / self._freedom + LEAST_NOISE**2) / possible)
        with_lift = self._likelihoods(left) + _log_prior(height * seen / possible, error)
        return log_sum(with_lift) - log_sum(self._likelihoods(self._squares))

    def scan(self, templates: Floats) -> "Scan":
        """Every template on every row, under the likeliest noise that does not wander, and so hides no curve."""
        best = np.argmax(np.where(_WANDERS[:, None, None], -np.inf, self._likelihoods(self._squares)))
        own, common, size = np.unravel_index(best, self._squares.shape)
        variance = self._squares[own, common, size] / self._freedom + LEAST_NOISE**2
        precisions = _precisions(self.logs.shape[1])[0] / variance
        by_own, by_common = templates @ precisions[own], templates @ precisions[common] / _COMMON[size]
        seen = by_own @ self._own.T + (by_common @ self._mean)[:, None]
        return Scan(seen, (by_own * templates).sum(axis=1), (by_common * templates).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Scan:
    seen: Floats
    """By template and row: how much of the template the row has, weighed by the noise."""
    own: Floats
    common: Floats
    """By template: with `own`, how well its height can be told against the common noise and against a row's own."""

    def groups(self, sign: int) -> tuple[Floats, Floats]:
        """By template and size of the group: the evidence and the height for the rows that have most of it.

        The evidence is charged for picking the rows.
        """
        rows = self.seen.shape[1]
        count = np.arange(1, rows + 1)
        seen = np.cumsum(-np.sort(-sign * self.seen, axis=1), axis=1).clip(0)
        possible = count * ((1 - count / rows) * self.own[:, None] + count / rows * self.common[:, None]) + 1e-12
        heights = seen / possible
        return seen * heights / 2 + _log_prior(heights, possible**-0.5) - cost_of_picking(count, rows), heights

    def members(self, template: int, count: int, sign: int) -> Ints:
        return np.sort(np.argsort(-sign * self.seen[template], kind="stable")[:count])


def _log_prior(height: Floats, error: Floats) -> Floats:
    """The prior probability of a height within its error."""
    scaled = np.maximum(height, 1e-9) / _TYPICAL_LIFT
    density = 2 * scaled / (1 + scaled**2) ** 2 / _TYPICAL_LIFT
    chance: Floats = np.log(np.minimum(np.sqrt(2 * np.pi) * error * density, 1))
    return chance


def cost_of_picking(count: Ints | int, rows: int) -> Floats:
    """In evidence, for that many of the rows. One row and all rows are likelier than any number between."""
    sets = gammaln(rows + 1) - gammaln(count + 1) - gammaln(rows - count + 1)
    cost: Floats = sets + np.log(np.where(count == rows, 1, count) * (1 + np.log(rows) + (rows > 1) / 2))
    return cost
