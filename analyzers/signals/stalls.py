"""Stalls: the cost jumps up, and within a few iterations falls back by as much. They come alone or with a period."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.signals.noise import evidence_of
from tracetruth.analyzers.signals.pattern import Pattern, Shape
from tracetruth.data.columns import Floats, Ints
from tracetruth.support.runs import runs

LONGEST_STALL = 3
"""Iterations. From four on there is enough to tell a burst from a step."""
LEAST_JUMP = np.log(1.15)
JUMP_SIGMAS = 5.0
"""Well into the tail of normal noise. Heavy tails pass it, and are then left out because they cost too little."""
PERIODIC_LENIENCE = 0.6
"""Stalls that keep a beat prove each other, so each need be only this share as clear."""
LEAST_SYMMETRY = 0.6
"""The smaller of the rise and the fall over the larger. The tip of a sawtooth has at most a half."""
ALIKE = 3.0
"""Stalls whose sizes differ by more than this factor have different causes."""
TWIN_TOLERANCE = 0.15
"""Two stalls are too few to show a period, so they are one cause only if their sizes agree this well."""
FEWEST_REPEATS, SURE_REPEATS = 3, 8
LEAST_EXPLAINED = 2 / 3
"""Fewer than `SURE_REPEATS` can line up by chance, so they must be this share of the row's stalls of their size."""
MOST_REPORTED = 16
"""For one region. More stalls than this that are each worth reporting are the program's nature."""


def stall_heights(values: Floats, noise: Floats) -> Floats:
    """How far each stalled iteration lies above the iterations around it; 0 elsewhere."""
    count = values.shape[1]
    least_ratio = np.exp(np.maximum(LEAST_JUMP, JUMP_SIGMAS * noise))[:, None]
    # Where noise multiplies the cost many times over, its largest moves are a better measure than its ratios.
    sure_jump = JUMP_SIGMAS * np.quantile(np.abs(np.diff(values[:: len(values) // 64 + 1])), 0.9)
    heights = np.zeros_like(values)
    for width in range(1, min(LONGEST_STALL, (count - 1) // 2) + 1):
        # At either end of the run the one neighbour stands for both.
        before = np.concatenate([values[:, width : width + 1], values[:, : count - width]], axis=1)
        after = np.concatenate([values[:, width:], values[:, count - width - 1 : count - width]], axis=1)
        inside = [values[:, offset : count - width + 1 + offset] for offset in range(width)]
        rise, fall = inside[0] - before, inside[-1] - after
        higher = np.maximum(before, after)
        stalled = np.minimum.reduce(inside) > np.minimum(least_ratio * higher, np.exp(LEAST_JUMP) * higher + sure_jump)
        stalled &= np.minimum(rise, fall) >= LEAST_SYMMETRY * np.maximum(rise, fall)
        if count > width + 1:
            # Nor is the end of a steep ramp a stall, or the start of a steep descent.
            stalled[:, -1] &= rise[:, -1] > ALIKE * np.abs(before[:, -1] - values[:, -width - 2])
            stalled[:, 0] &= fall[:, 0] > ALIKE * np.abs(after[:, 0] - values[:, width + 1])
        rows, starts = np.nonzero(stalled)
        around = (before[rows, starts] + after[rows, starts]) / 2
        for offset in range(width):
            heights[rows, starts + offset] = values[rows, starts + offset] - around
    return heights


def find_periodic_stalls(values: Floats, noise: Floats, least: float) -> list[Pattern]:
    """Stalls of like size at equal distances. Rows with the same period and phase are one pattern."""
    heights = stall_heights(values, noise * PERIODIC_LENIENCE)
    suspicious = ((heights > 0).sum(axis=1) >= FEWEST_REPEATS) & (heights.sum(axis=1) >= least)
    groups: dict[tuple[int, int], dict[int, Ints]] = defaultdict(dict)
    for row in np.flatnonzero(suspicious).tolist():
        if found := _beat(values[row], heights[row], noise[row]):
            period, beats = found
            groups[period, beats[0] % period][row] = beats
    patterns = []
    for (period, _), beats_by_row in groups.items():
        beats = np.unique(np.concatenate(list(beats_by_row.values())))
        size = np.median([np.median(heights[row, own]) for row, own in beats_by_row.items()])
        beats = _extended(values[list(beats_by_row)], beats, period, size)
        # A row whose stalls are partly lost in its noise still belongs, if it is raised on most beats.
        lifts = _lifts(values, beats)
        rows = np.union1d(list(beats_by_row), np.flatnonzero(np.median(lifts, axis=1) > size / 2))
        excess = np.zeros((len(rows), values.shape[1]))
        excess[:, beats] = np.clip(lifts[rows], 0, ALIKE * size)
        patterns.append(replace(_stall(values, noise, rows, excess), shape=Shape.PERIODIC_STALL, period=period))
    return patterns


def _extended(values: Floats, beats: Ints, period: int, size: float) -> Ints:
    """The beats, and those before and after them for as long as the rows are raised there too."""
    grid = np.arange(beats[0] % period or period, values.shape[1], period)
    raised = np.isin(grid, beats) | (np.median(_lifts(values, grid), axis=0) > size / 2)
    return np.union1d(beats, np.concatenate([run for run in runs(grid[raised], period) if np.isin(run, beats).any()]))


def _lifts(values: Floats, beats: Ints) -> Floats:
    last = values.shape[-1] - 1
    before, after = np.abs(beats - 1), last - np.abs(last - beats - 1)
    return values[..., beats] - (values[..., before] + values[..., after]) / 2


def _beat(values: Floats, heights: Floats, noise: float) -> tuple[int, Ints] | None:
    """The period of one row's stalls, and the iterations on its beat."""
    ranked = np.sort(heights[heights > 0])[::-1]
    # The size that explains most stalled time; one giant stall or many small ones must not set it.
    explained = ranked * np.arange(1, len(ranked) + 1)
    explained[: FEWEST_REPEATS - 1] = 0
    size = ranked[explained.argmax()]
    stalls = np.flatnonzero((heights > size / 2) & (heights < size * ALIKE))
    gaps = np.diff(stalls)
    if len(stalls) < FEWEST_REPEATS or gaps.max() < 2:
        return None
    period = int(np.bincount(gaps[gaps > 1]).argmax())
    on_beat = stalls[stalls % period == np.bincount(stalls % period).argmax()]
    # Noise may hide one stall, but not two in a row.
    chain = max(runs(on_beat, 2 * period), key=len)
    if len(chain) < FEWEST_REPEATS or (len(chain) < SURE_REPEATS and len(chain) < LEAST_EXPLAINED * len(stalls)):
        return None
    beats = np.arange(chain[0], chain[-1] + 1, period)
    if len(chain) < LEAST_EXPLAINED * len(beats):
        return None
    # The highs of a burst may fall on a beat too, but then the iterations between them are not calm.
    between = np.delete(values[beats[0] : beats[-1] + 1], beats - beats[0])
    unrest = np.quantile(np.abs(np.diff(between)), 0.75)
    uneven = np.std(heights[chain]) > np.mean(heights[chain]) / ALIKE
    calm = unrest <= max(size / 10 / (ALIKE if uneven else 1), JUMP_SIGMAS * noise * np.median(between))
    return (period, beats) if calm and not (uneven and period <= LONGEST_STALL) else None


def find_stalls(values: Floats, noise: Floats, least: float) -> list[Pattern]:
    """Single stalls, the largest first. Rows that stall alike in the same iteration are one pattern."""
    heights = stall_heights(values, noise)
    _forgive_warm_up(heights)
    patterns: list[Pattern] = []
    while len(patterns) < MOST_REPORTED and heights.max() > 0:
        row, top = np.unravel_index(heights.argmax(), heights.shape)
        size = heights[row, top]
        if size * LONGEST_STALL < least:
            break
        span = next(run for run in runs(np.flatnonzero(heights[row] > size / ALIKE)) if top in run)
        rows = np.flatnonzero(heights[:, span].max(axis=1) > size / ALIKE)
        excess = np.zeros((len(rows), values.shape[1]))
        excess[:, span] = heights[np.ix_(rows, span)]
        heights[rows] -= excess
        patterns.append(_stall(values, noise, rows, excess))
    return _join_recurring(patterns)


def _forgive_warm_up(heights: Floats) -> None:
    """A slow start that half of the locations share is cold caches and first touches."""
    if np.median(heights[:, 0]) > heights[:, 0].max() / ALIKE**2:
        start = heights[:, :LONGEST_STALL]
        start[np.cumprod(start > 0, axis=1) > 0] = 0


def _join_recurring(patterns: list[Pattern]) -> list[Pattern]:
    joined: list[Pattern] = []
    for pattern in patterns:
        for index, other in enumerate(joined):
            size, other_size = pattern.peak - pattern.usual, other.peak - other.usual
            if np.array_equal(pattern.rows, other.rows) and abs(size - other_size) <= TWIN_TOLERANCE * other_size:
                first, last = min(pattern.first, other.first), max(pattern.last, other.last)
                joined[index] = replace(other, first=first, last=last, excess=pattern.excess + other.excess)
                break
        else:
            joined.append(pattern)
    return joined


def _stall(values: Floats, noise: Floats, rows: Ints, excess: Floats) -> Pattern:
    stalled = excess > 0
    iterations = np.flatnonzero(stalled.any(axis=0))
    peak, usual = float(np.median(values[rows][stalled])), float(np.median((values[rows] - excess)[stalled]))
    evidence = evidence_of((peak / usual - 1) / float(np.median(noise[rows])) * np.sqrt(len(iterations)))
    return Pattern(Shape.STALL, rows, int(iterations[0]), int(iterations[-1]), excess, usual, peak, evidence)
