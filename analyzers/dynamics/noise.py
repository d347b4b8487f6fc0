"""Robust measures of series, for all rows of a matrix at once. Timing noise is relative, so most take logarithms."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracetruth.data.columns import Floats

MAD_TO_SIGMA = 1.4826
LEAST_NOISE = 1e-3
"""Timers and exact counts can repeat to the last digit; nothing is taken to be steadier than this."""
BEND_TO_SIGMA = 1.5**-0.5
"""A bend of white noise has 1.5 times its variance."""

# A low quantile stays among the calm iterations even when a burst covers most of the run.
_CALM_QUANTILE, _CALM_QUANTILE_TO_SIGMA = 0.3, 1 / 0.3853
# What repeats every 2 or 3 iterations disturbs every bend at lag 1, and none at its own lag.
_LAGS = (1, 2, 3)
_FEWEST_BENDS = 8


def bends(values: Floats, lag: int = 1) -> Floats:
    """Each value less the mean of its two neighbours: the finest detail of the 5/3 wavelet, blind to any ramp."""
    return values[..., lag:-lag] - (values[..., : -2 * lag] + values[..., 2 * lag :]) / 2


def calm_noise(logs: Floats) -> Floats:
    """Each row's standard deviation from one iteration to the next, in its calm stretches."""
    count = logs.shape[-1]
    lags = [lag for lag in _LAGS if lag == 1 or count - 2 * lag >= _FEWEST_BENDS]
    calm = np.array([np.quantile(np.abs(bends(logs, lag)), _CALM_QUANTILE, axis=-1) for lag in lags])
    # The least of several estimates is too low, so a longer lag counts only where it is far calmer.
    best = np.minimum(calm[0], 2 * calm.min(axis=0))
    if count < _FEWEST_BENDS:
        # One stall bends three iterations, which may be all there are, but it leaves most steps alone.
        best = np.minimum(best, np.quantile(np.abs(np.diff(logs)), _CALM_QUANTILE, axis=-1))
    noise: Floats = np.maximum(best * _CALM_QUANTILE_TO_SIGMA * BEND_TO_SIGMA, LEAST_NOISE)
    return noise


def pooled(noise: Floats) -> Floats:
    """Each row's noise, raised to that of the typical row: of many estimates, some are low by chance."""
    raised: Floats = np.maximum(noise, np.median(noise))
    return raised


def spread(values: Floats) -> Floats:
    """The standard deviation along the last axis, from the median absolute deviation."""
    deviation: Floats = np.median(np.abs(values - np.median(values, axis=-1, keepdims=True)), axis=-1)
    return MAD_TO_SIGMA * deviation


def running_median(values: Floats, width: int) -> Floats:
    """The median of an odd number of neighbours along the last axis. It keeps steps and ramps, and drops spikes."""
    margins = [(0, 0)] * (values.ndim - 1) + [(width // 2, width // 2)]
    windows = sliding_window_view(np.pad(values, margins, mode="reflect"), width, axis=-1)
    return np.sort(windows, axis=-1)[..., width // 2].copy()


def block_medians(values: Floats, blocks: int) -> Floats:
    """The last axis cut into nearly equal blocks, and the median of each."""
    parts = np.array_split(values, min(blocks, values.shape[-1]), axis=-1)
    return np.stack([np.median(part, axis=-1) for part in parts], axis=-1)


def best_stretch(scores: Floats) -> tuple[int, int, float]:
    """The first and last position of the stretch with the largest sum, and that sum."""
    sums = np.concatenate([[0.0], np.cumsum(scores)])
    gains = sums[1:] - np.minimum.accumulate(sums[:-1])
    last = int(gains.argmax())
    return last - int(sums[last::-1].argmin()), last, float(gains[last])
