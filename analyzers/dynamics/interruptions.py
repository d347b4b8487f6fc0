"""Interruptions: a busy node takes the core away for a time slice, from whatever code happens to be running.

Each one is a real stall, and a few in a row look like a burst. But they are no fault of the region that they hit, and
the other regions show how long they last and how often they come.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d, grey_opening, maximum_filter1d
from scipy.special import gammainc

from tracetruth.analyzers.dynamics.noise import calm_noise, pooled
from tracetruth.analyzers.dynamics.pattern import Pattern, Shape
from tracetruth.analyzers.dynamics.stalls import FEWEST_REPEATS, JUMP_SIGMAS, LEAST_JUMP, stall_heights
from tracetruth.data.columns import Flags, Floats

LEAST_CHANCE = 1e-4
"""A pattern is the best of some hundred stretches and rows, so this lets about one region in a hundred by."""
_FEWEST_WITNESSES = 2
"""The stalls of a single other region may be its own."""
_SAMPLE_ROWS, _SAMPLE_ITERATIONS = 64, 512
"""Of each witness: enough for a size and a rate, however large the run."""
_MOST_IN_A_ROW = 4
"""Iterations. A cost that stays up for longer is a level of its own."""
_NEARBY = 15
"""Iterations: about the length of a burst."""
_LONGEST = 1.3
"""As a multiple of the usual interruption."""


@dataclass(frozen=True)
class Interruptions:
    others: Sequence[Floats]
    """The other regions, each by location and iteration."""

    @cached_property
    def _size_and_share(self) -> tuple[float, float]:
        """How long one lasts, and the share that they add to the time, as most of the other regions have it."""
        samples = [other[:: len(other) // _SAMPLE_ROWS + 1, -_SAMPLE_ITERATIONS:] for other in self.others]
        witnessed = [_witnessed(rows[ran]) for rows in samples if (ran := rows.min(axis=1) > 0).any()]
        if len(witnessed) < _FEWEST_WITNESSES:
            return 0.0, 0.0
        size, share = np.quantile(witnessed, 0.5, axis=0, method="lower")
        return float(size), float(share)

    def heights(self, values: Floats, noise: Floats) -> Floats:
        """What they seem to add to each value. Spikes that are denser than chance makes them are the region's own."""
        size, share = self._size_and_share
        if not size:
            return np.zeros_like(values)
        floor = grey_opening(values, size=(1, _MOST_IN_A_ROW + 1), mode="nearest")
        heights: Floats = values - floor
        heights *= (heights > JUMP_SIGMAS * noise[:, None] * floor) & (heights < _LONGEST * size)
        in_run = _is_likely(heights.sum(axis=1) / size, share * floor.sum(axis=1) / size)
        # However slight, a clear spike takes a whole interruption to explain.
        counts = np.maximum(heights / size, heights > np.expm1(LEAST_JUMP) * floor)
        nearby = _is_likely(_sums_nearby(counts), share * _sums_nearby(floor) / size)
        heights *= in_run[:, None] & ~maximum_filter1d(~nearby, _NEARBY // 2)
        return heights

    def explain(self, pattern: Pattern) -> bool:
        """Whether interruptions that come at random could well add up to this stall or burst."""
        excess = np.maximum(pattern.excess, 0)
        if pattern.shape is Shape.BURST:
            # One large stall among interruptions does not make a burst of them.
            excess = np.sort(excess, axis=1)[:, :-1]
        elif pattern.shape not in (Shape.STALL, Shape.PERIODIC_STALL):
            return False
        size, share = self._size_and_share
        exposed = pattern.usual * pattern.length
        return bool(size and _is_likely(excess.sum(axis=1) / size, share * exposed / size).all())


def _sums_nearby(values: Floats) -> Floats:
    sums: Floats = convolve1d(values, np.ones(_NEARBY), mode="constant")
    return sums


def _is_likely(count: Floats, expected: Floats | float) -> Flags:
    """Whether that many or more can well come by chance, under a Poisson distribution."""
    likely: Flags = (count <= expected) | (gammainc(count, expected) > LEAST_CHANCE)
    return likely


def _witnessed(values: Floats) -> tuple[float, float]:
    heights = stall_heights(values, pooled(calm_noise(np.log(values))))
    worst = heights.max(axis=0)
    if np.count_nonzero(worst) < FEWEST_REPEATS:
        return 0.0, 0.0
    # The median by time lost, since the many slight stalls add up to little. The largest may be a cause of its own.
    ranked = np.sort(worst)[: 1 - FEWEST_REPEATS]
    size = ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)]
    return float(size), float(np.minimum(heights, size).sum() / (values - heights).sum())
