"""Measures of noise, for all rows of a matrix at once. Timing noise is relative, so most take logarithms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tracetruth.data.columns import Floats

MAD_TO_SIGMA = 1.4826
LEAST_NOISE = 1e-3
"""Timers and exact counts can repeat to the last digit; nothing is taken to be steadier than this."""
OUTLIER_SIGMAS = 3.0
MOST_CORRELATION = 0.95

# A low quantile stays among the calm iterations even when a burst covers most of the run.
_CALM_QUANTILE, _CALM_QUANTILE_TO_SIGMA = 0.3, 1 / 0.3853
_FEWEST_BENDS = 8
_MOST_SAMPLES = 4096


def bends(values: Floats, lag: int = 1) -> Floats:
    """Each value less the mean of its two neighbours, scaled as white noise is. A ramp has no bends."""
    bent: Floats = (values[..., lag:-lag] - (values[..., : -2 * lag] + values[..., 2 * lag :]) / 2) / np.sqrt(1.5)
    return bent


def calm_noise(logs: Floats) -> Floats:
    """Each row's standard deviation from one iteration to the next, where it is calm.

    None is below the typical row's, since of many estimates some are low by chance.
    """
    if logs.shape[-1] < _FEWEST_BENDS:
        # One stall would set a short row's own noise, so the rows are pooled.
        pooled = np.quantile(np.abs(np.diff(logs)), _CALM_QUANTILE, method="lower") / np.sqrt(2)
        return np.full(logs.shape[:-1], max(pooled * _CALM_QUANTILE_TO_SIGMA, LEAST_NOISE))
    # What repeats every 2 or 3 iterations disturbs every bend at lag 1, and none at its own lag.
    lags = [lag for lag in (1, 2, 3) if lag == 1 or logs.shape[-1] - 2 * lag >= _FEWEST_BENDS]
    # A stall bends three iterations but moves only two steps, which counts in a short run and where stalls are many.
    details = [bends(logs, lag) for lag in lags] + [np.diff(logs) / np.sqrt(2)]
    calm = np.array([np.quantile(np.abs(detail), _CALM_QUANTILE, axis=-1) for detail in details])
    # The least of several estimates is too low, so the others count only where they are far calmer than the first.
    own = np.maximum(np.minimum(calm[0], 1.5 * calm.min(axis=0)) * _CALM_QUANTILE_TO_SIGMA, LEAST_NOISE)
    noise: Floats = np.maximum(own, np.median(own))
    return noise


def spread(values: Floats) -> Floats:
    """The standard deviation along the last axis, from the median absolute deviation."""
    deviation: Floats = np.median(np.abs(values - np.median(values, axis=-1, keepdims=True)), axis=-1)
    return MAD_TO_SIGMA * deviation


def correlation(residuals: Floats) -> float:
    """Of each iteration with the next, over all rows."""
    centred = residuals - residuals.mean(axis=-1, keepdims=True)
    seen = float((centred[..., 1:] * centred[..., :-1]).sum() / max((centred**2).sum(), 1e-18))
    # Fitting takes some of the slow noise with it, so the residuals of a short series look less correlated than it is.
    return float(np.clip(seen + (2 + 4 * seen) / residuals.shape[-1], 0, MOST_CORRELATION))


def running_median(values: Floats) -> Floats:
    """The median of each value and its two neighbours. It keeps steps and ramps, and drops spikes."""
    padded = np.concatenate([values[..., 1:2], values, values[..., -2:-1]], axis=-1)
    before, after = padded[..., :-2], padded[..., 2:]
    return np.clip(values, np.minimum(before, after), np.maximum(before, after))


def in_blocks(values: Floats, most: int) -> Floats:
    """The means of at most that many blocks along the last axis."""
    count = values.shape[-1]
    starts = np.arange(min(most, count)) * count // min(most, count)
    means: Floats = np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=count)
    return means


@dataclass(frozen=True)
class Jitter:
    """A heavy-tailed distribution of noise: a mixture of normal ones, from the calm core to the rare outlier."""

    shares: Floats
    sigmas: Floats

    @classmethod
    def of(cls, samples: Floats) -> Self:
        """Fitted by expectation maximisation, from a prior that leaves some room for outliers where none were seen."""
        samples = samples[:: len(samples) // _MOST_SAMPLES + 1]
        core = max(float(np.quantile(np.abs(samples), _CALM_QUANTILE)) * _CALM_QUANTILE_TO_SIGMA, LEAST_NOISE)
        widths, prior = np.array([1.0, 3.0, 10.0]), np.array([4.0, 0.6, 0.15])
        widest = max(float(np.abs(samples).max()) / 2, core * widths[-1])
        fitted = cls(prior / prior.sum(), np.append(core * widths[:-1], widest))
        for _ in range(8):
            parts = fitted._log_parts(samples)
            weights = np.exp(parts - np.logaddexp.reduce(parts, axis=0))
            counts = weights.sum(axis=1) + prior
            variances = (weights @ samples**2 + prior * (fitted.sigmas[0] * widths) ** 2) / counts
            fitted = cls(counts / counts.sum(), np.maximum(np.sqrt(variances), LEAST_NOISE))
        return fitted

    def _log_parts(self, values: Floats) -> Floats:
        column = (slice(None), *[None] * values.ndim)
        return np.log(self.shares)[column] + log_normal(values, self.sigmas[column])

    def log_density(self, values: Floats) -> Floats:
        density: Floats = np.logaddexp.reduce(self._log_parts(values), axis=0)
        return density


def log_normal(values: Floats, sigma: Floats | float) -> Floats:
    """The logarithm of the normal density about 0."""
    density: Floats = -((values / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))
    return density


def log_sum(logs: Floats) -> float:
    """The logarithm of the sum of what these are the logarithms of."""
    top = float(logs.max())
    return top + float(np.log(np.exp(logs - top).sum())) if np.isfinite(top) else top


def evidence_of(sigmas: float) -> float:
    """That a deviation of this size is no noise, if noise has the tails of Student's t with 8 degrees of freedom."""
    return float(4.5 * np.log1p(sigmas**2 / 8))
