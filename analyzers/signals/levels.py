"""Rows that are steadily higher than the others.

Each row's level is the median of its means in a few blocks of iterations, so that neither a stall nor a slow spell
counts. The levels are split into two classes, which are held against the noise with its correlation.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.signals.evidence import cost_of_picking
from tracetruth.analyzers.signals.noise import LEAST_NOISE, correlation, in_blocks, spread
from tracetruth.analyzers.signals.pattern import Bars
from tracetruth.data.columns import Flags, Floats, Ints

FEWEST_FOR_NOISE = 4
"""Iterations in which a region runs."""
_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Levels:
    heavy: Flags
    level_s: Floats
    evidence: float
    active: Ints
    """The iterations in which the region runs."""

    @property
    def shows_noise(self) -> bool:
        return len(self.active) >= FEWEST_FOR_NOISE

    @property
    def factor(self) -> float:
        light_s = self.level_s[~self.heavy].mean()
        return float(self.level_s[self.heavy].mean() / light_s) if light_s > 0 else np.inf


def uneven_levels(work_s: Floats, bars: Bars, paced_s: Floats | None = None) -> Levels | None:
    """`paced_s` is the same work without its cores' changes of speed, which may show the difference more clearly."""
    active = np.flatnonzero(work_s.any(axis=0))
    if not len(active):
        return None
    blocks_s = _blocks(work_s[:, active])
    level_s = np.median(in_blocks(blocks_s, _BLOCKS), axis=1)
    heavy = _upper_class(level_s)
    if not heavy.any():
        return None
    evidence = _evidence(blocks_s, level_s, heavy) if len(active) >= FEWEST_FOR_NOISE else np.inf
    if paced_s is not None and evidence > 0:
        blocks_s = _blocks(paced_s[:, active])
        evidence = max(evidence, _evidence(blocks_s, np.median(in_blocks(blocks_s, _BLOCKS), axis=1), heavy))
    return Levels(heavy, level_s, evidence, active) if evidence >= bars.evidence else None


def _blocks(work_s: Floats) -> Floats:
    """What all rows do alike, such as a costlier phase of the run, is no noise between them."""
    blocks_s = in_blocks(work_s, 4 * _BLOCKS)
    common_s = blocks_s.mean(axis=0)
    scaled_s, shifted_s = blocks_s * common_s.mean() / common_s, np.maximum(blocks_s + common_s.mean() - common_s, 0)
    # Extra work may grow with the common work, or stay as it is.
    return np.asarray(scaled_s if scaled_s.std(axis=1).sum() <= 1.2 * shifted_s.std(axis=1).sum() else shifted_s)


def _upper_class(levels: Floats) -> Flags:
    """The split that leaves the least variance within the two classes (Otsu's method)."""
    ordered = np.sort(levels)
    lower = np.arange(1, len(levels))
    below = np.cumsum(ordered - ordered.mean())[:-1]
    upper: Flags = levels > ordered[np.argmax(below**2 / (lower * (len(levels) - lower)))]
    return upper


def _evidence(blocks_s: Floats, level_s: Floats, heavy: Flags) -> float:
    (rows, count), light_s = blocks_s.shape, level_s[~heavy].mean()
    if light_s <= 0:
        return np.inf
    offsets = (blocks_s / np.maximum(level_s, 1e-18)[:, None] - 1)[level_s > 0]
    limit = 4 * max(float(spread(offsets.ravel())), LEAST_NOISE)
    offsets = offsets.clip(-limit, limit)
    memory = correlation(offsets)
    independent = max(count * (1 - memory) / (1 + memory), 2)
    # A median errs a little more than a mean. The rows were taken against their own mean, which hid one of them.
    error = 1.1 * max(offsets.std(), LEAST_NOISE) * np.sqrt(rows / (rows - 1) / (independent - 1))
    sigmas = np.log(level_s[heavy].mean() / light_s) / error / np.sqrt(1 / heavy.sum() + 1 / (~heavy).sum())
    freedom = max((rows - 1) * independent, 4)
    return float((freedom + 1) / 2 * np.log1p(sigmas**2 / freedom) - 1 - cost_of_picking(int(heavy.sum()), rows))
