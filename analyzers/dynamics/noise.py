"""Robust measures of series, for all rows of a matrix at once. Timing noise is relative, so most take logarithms."""

import numpy as np

from tracetruth.data.columns import Floats

MAD_TO_SIGMA = 1.4826
LEAST_NOISE = 1e-3
"""Timers and exact counts can repeat to the last digit; nothing is taken to be steadier than this."""
OUTLIER_SIGMAS = 3.0
BEND_TO_SIGMA = 1.5**-0.5
"""A bend of white noise has 1.5 times its variance."""

# A low quantile stays among the calm iterations even when a burst covers most of the run.
_CALM_QUANTILE, _CALM_QUANTILE_TO_SIGMA = 0.3, 1 / 0.3853
# What repeats every 2 or 3 iterations disturbs every bend at lag 1, and none at its own lag.
_LAGS = (1, 2, 3)
_FEWEST_BENDS = 8
_MOST_CORRELATION = 0.95


def bends(values: Floats, lag: int = 1) -> Floats:
    """Each value less the mean of its two neighbours: the finest detail of the 5/3 wavelet, blind to any ramp."""
    return values[..., lag:-lag] - (values[..., : -2 * lag] + values[..., 2 * lag :]) / 2


def calm_noise(logs: Floats) -> Floats:
    """Each row's standard deviation from one iteration to the next, in its calm stretches."""
    lags = [lag for lag in _LAGS if lag == 1 or logs.shape[-1] - 2 * lag >= _FEWEST_BENDS]
    # A stall bends three iterations but moves only two steps, which counts in a short run and where stalls are many.
    details = [bends(logs, lag) * BEND_TO_SIGMA for lag in lags] + [np.diff(logs) / np.sqrt(2)]
    calm = np.array([np.quantile(np.abs(detail), _CALM_QUANTILE, axis=-1) for detail in details])
    # The least of several estimates is too low, so the others count only where they are far calmer than the first.
    noise: Floats = np.maximum(np.minimum(calm[0], 1.5 * calm.min(axis=0)) * _CALM_QUANTILE_TO_SIGMA, LEAST_NOISE)
    return noise


def pooled(noise: Floats) -> Floats:
    """Each row's noise, raised to that of the typical row: of many estimates, some are low by chance."""
    raised: Floats = np.maximum(noise, np.median(noise))
    return raised


def spread(values: Floats) -> Floats:
    """The standard deviation along the last axis, from the median absolute deviation."""
    deviation: Floats = np.median(np.abs(values - np.median(values, axis=-1, keepdims=True)), axis=-1)
    return MAD_TO_SIGMA * deviation


def long_run_factor(residuals: Floats) -> Floats:
    """How many correlated iterations say as much as one independent one, taking the noise to be AR(1)."""
    centred = residuals - residuals.mean(axis=-1, keepdims=True)
    correlation = (centred[..., 1:] * centred[..., :-1]).sum(axis=-1) / np.maximum((centred**2).sum(axis=-1), 1e-18)
    # Fitting takes some of the slow noise with it, so the residuals of a short series look less correlated than it is.
    correlation = np.clip(correlation + (2 + 4 * correlation) / residuals.shape[-1], 0, _MOST_CORRELATION)
    factor: Floats = (1 + correlation) / (1 - correlation)
    return factor


def typical(values: Floats) -> Floats:
    """The course that several rows share, whatever their levels."""
    course: Floats = np.mean(values / np.median(values, axis=1, keepdims=True), axis=0)
    return course


def running_median(values: Floats) -> Floats:
    """The median of each value and its two neighbours. It keeps steps and ramps, and drops spikes."""
    padded = np.concatenate([values[..., 1:2], values, values[..., -2:-1]], axis=-1)
    before, after = padded[..., :-2], padded[..., 2:]
    return np.clip(values, np.minimum(before, after), np.maximum(before, after))


def block_medians(values: Floats, blocks: int) -> Floats:
    """The medians of about that many equal blocks of each row, counted from its end."""
    size = max(values.shape[1] // blocks, 1)
    medians: Floats = np.median(values[:, values.shape[1] % size :].reshape(len(values), -1, size), axis=2)
    return medians
