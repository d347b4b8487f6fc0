"""Bursts: a stretch of iterations whose cost is far more erratic than in the rest of the run."""

from collections.abc import Sequence

import numpy as np

from tracetruth.analyzers.dynamics.noise import BEND_TO_SIGMA, MAD_TO_SIGMA, bends, best_stretch, spread
from tracetruth.analyzers.dynamics.pattern import Pattern, Shape
from tracetruth.data.columns import Flags, Floats, Ints

SHORTEST_BURST = 4
FEWEST_CALM = 5
"""Iterations. A series that is erratic throughout has no burst: that is its noise."""
LEAST_BEND = 0.04
BEND_SIGMAS = 2.5
"""A bend above both of these counts for a burst, and one below counts against. This only proposes stretches."""
LEAST_SCORE = 2.5
LEAST_SWING = 0.1
"""A typical iteration of a burst is off by a tenth or more, as a degradation must rise by a tenth."""
SWING_SIGMAS = 3.0
"""And by this many sigmas of the calm iterations; a short burst, which chance makes more easily, by more."""
SHORT_BURST_SIGMAS = 16.0
MOST_IN_ONE_ITERATION = 0.75
"""A stretch with more of its excess in one iteration is a stall in noisy company."""
MOST_TRIALS = 24
"""Stretches examined for one region, the roughest first."""
_NEIGHBOURS = 5


def find_bursts(values: Floats, noise: Floats, least: float, others: Sequence[Floats]) -> list[Pattern]:
    """Stretches in which the finest wavelet detail is large. Rows that are erratic at the same time are one pattern."""
    if values.shape[1] < SHORTEST_BURST + FEWEST_CALM:
        return []
    roughness = np.pad(np.abs(bends(np.log(values))), [(0, 0), (1, 1)], mode="edge")
    threshold = np.maximum(LEAST_BEND, BEND_SIGMAS * noise / BEND_TO_SIGMA)[:, None]
    # Bounded, so that it takes many rough iterations and not one giant. A calm one may be a lucky draw of the burst.
    scores = np.clip(np.log(np.maximum(roughness / threshold, 1e-9)), -0.7, 1.0)
    best = _best_sums(scores)
    patterns = []
    for _ in range(MOST_TRIALS):
        row = int(best.argmax())
        if best[row] < LEAST_SCORE:
            break
        first, last, _ = best_stretch(scores[row])
        examined = np.array([row])
        if pattern := _burst(values, noise, scores, row, first, last):
            examined, first, last = pattern.rows, min(first, pattern.first), max(last, pattern.last)
            if pattern.most_cost >= least and not _is_the_machine(pattern, values, others):
                _add(patterns, pattern)
        scores[examined, max(first - 1, 0) : last + 2] = -values.shape[1]
        best[examined] = _best_sums(scores[examined])
    return patterns


def _add(patterns: list[Pattern], new: Pattern) -> None:
    """Add a burst, or join it to one at the same time: a row with mild draws is found only after the others."""
    for index, old in enumerate(patterns):
        overlap = min(old.last, new.last) - max(old.first, new.first) + 1
        if 2 * overlap >= new.length:
            patterns[index] = old.joined(new)
            return
    patterns.append(new)


def _best_sums(scores: Floats) -> Floats:
    sums = np.cumsum(scores, axis=1)
    best: Floats = (sums - np.minimum(np.minimum.accumulate(sums, axis=1), 0)).max(axis=1)
    return best


def _baseline(values: Floats, first: int, last: int) -> Floats:
    """The line across a stretch, from the level just before it to the level just after."""
    sides = [values[:, max(first - _NEIGHBOURS, 0) : first], values[:, last + 1 : last + 1 + _NEIGHBOURS]]
    # A side of one or two iterations may be part of the burst.
    longest = max(side.shape[1] for side in sides)
    levels = [np.median(side, axis=1) for side in sides if side.shape[1] >= min(longest, 3)]
    return np.linspace(levels[0], levels[-1], last - first + 1, axis=1)


def _offsets(values: Floats, first: int, last: int) -> Floats:
    return np.log(values[:, first : last + 1] / _baseline(values, first, last))


def _unrest(values: Floats, first: int, last: int) -> Floats:
    """The standard deviation within a stretch, from its bends, so that a step or a ramp has none."""
    unrest: Floats = np.median(np.abs(bends(np.log(values[:, first : last + 1]))), axis=1)
    return unrest * MAD_TO_SIGMA * BEND_TO_SIGMA


def _burst(values: Floats, noise: Floats, scores: Floats, row: int, first: int, last: int) -> Pattern | None:
    """The burst in a rough stretch of one row, with the rows that share it; None if it is something else."""
    count = values.shape[1]
    rows = np.array([row])
    span = _edges(values[rows], noise[row], first, last) if count - (last - first + 1) >= FEWEST_CALM else None
    if span is None or (clarity := _clarity(values[row], noise[row], *span)) < 1:
        return None
    rows = _sharing(values, noise, row, *span)
    if len(rows) > 1:
        # Together they show the edges better: one row's first draws may happen to be near its usual cost.
        first, last, _ = best_stretch(scores[rows].mean(axis=0) * _near(count, *span) - ~_near(count, *span))
        if count - (last - first + 1) >= FEWEST_CALM:
            span = _edges(values[rows], noise[row], first, last) or span
    first, last = span
    inside, usual = values[rows, first : last + 1], _baseline(values[rows], first, last)
    excess = np.zeros((len(rows), count))
    excess[:, first : last + 1] = inside - usual
    peak = float(np.median(inside.max(axis=1)))
    return Pattern(Shape.BURST, rows, first, last, excess, float(np.median(usual)), peak, clarity)


def _near(count: int, first: int, last: int) -> Flags:
    reach = last - first + 1
    return np.abs(np.arange(count) - (first + last) / 2) <= 1.5 * reach


def _edges(values: Floats, noise: float, first: int, last: int) -> tuple[int, int] | None:
    """A rough stretch cut down to its iterations that are off the usual cost: a bend also shows in its neighbours."""
    offsets = np.abs(_offsets(values, first, last)).mean(axis=0)
    off = np.flatnonzero(offsets > max(SWING_SIGMAS * noise, np.median(offsets) / 5, LEAST_BEND / 2))
    if len(off) < SHORTEST_BURST:
        return None
    return first + int(off[0]), first + int(off[-1])


def _clarity(values: Floats, noise: float, first: int, last: int) -> float:
    """How erratic a stretch of one row is, as a multiple of the least that counts."""
    offsets = _offsets(values[None], first, last)[0]
    excess = np.maximum(np.expm1(offsets), 0)
    moves = np.diff(np.log(values[max(first - 1, 0) : last + 2]))
    # Warm-up only falls.
    goes_both_ways = min(moves.max(), -moves.min()) > max(LEAST_SWING, SWING_SIGMAS * noise, np.ptp(moves) / 4)
    # A sawtooth goes both ways too, but up in many even steps.
    steps = np.diff(values[max(first - 1, 0) : last + 2])
    is_sawtooth = np.median(steps) > SWING_SIGMAS * spread(steps)
    if is_sawtooth or not goes_both_ways or excess.max() >= MOST_IN_ONE_ITERATION * excess.sum():
        return 0.0
    calm = np.log(np.concatenate([values[:first], values[last + 1 :]]))
    noise = max(noise, float(np.median(np.abs(bends(calm)))) * MAD_TO_SIGMA * BEND_TO_SIGMA)
    # Values between the levels before and after may be a change of level, such as the reset of a sawtooth.
    sides, inside = _baseline(values[None], first, last), values[first : last + 1]
    swing = float(np.quantile(np.abs(np.log(inside / inside.clip(sides.min(), sides.max()))), 2 / 3))
    unrest = float(_unrest(values[None], first, last)[0])
    sigmas = SWING_SIGMAS + SHORT_BURST_SIGMAS / len(offsets)
    # A plateau has the swing, but not the unrest.
    return min(swing / max(LEAST_SWING, sigmas * noise), unrest / max(LEAST_BEND, SWING_SIGMAS * noise, swing / 10))


def _sharing(values: Floats, noise: Floats, row: int, first: int, last: int) -> Ints:
    """The rows that are erratic in the same stretch. That is given, so they need show far less than the first did."""
    swing = np.quantile(np.abs(_offsets(values, first, last)), 0.85, axis=1)
    unrest = np.abs(bends(np.log(values[:, first : last + 1]))).mean(axis=1)
    alike = swing > np.maximum(swing[row] / 3, (SWING_SIGMAS + 1) * noise)
    alike &= unrest > np.maximum(unrest[row] / 6, 2 * noise)
    return np.union1d(np.flatnonzero(alike), [row])


def _is_the_machine(pattern: Pattern, values: Floats, others: Sequence[Floats]) -> bool:
    """Whether most other regions of these locations turn erratic at the same time, as when the node is disturbed."""
    own = np.median(_unrest(values[pattern.rows], pattern.first, pattern.last))
    shared = 0
    for other in others:
        theirs = other[pattern.rows]
        if theirs.min() > 0:
            during = np.median(_unrest(theirs, pattern.first, pattern.last))
            calm = np.delete(theirs, np.s_[pattern.first : pattern.last + 1], axis=1)
            shared += during > max(own / 3, 2 * np.median(_unrest(calm, 0, calm.shape[1] - 1)))
    return shared > max(len(others) / 2, 1)
