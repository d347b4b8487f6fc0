"""Bursts: a stretch of iterations whose cost is far more erratic than in the rest of the run."""

from collections.abc import Sequence

import numpy as np

from tracetruth.analyzers.dynamics.baselines import baseline, offsets_in, steadiness_of, unrest_in
from tracetruth.analyzers.dynamics.noise import BEND_TO_SIGMA, LEAST_NOISE, MAD_TO_SIGMA, bends, block_medians
from tracetruth.analyzers.dynamics.pattern import Pattern, Shape
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.support.runs import best_run, best_runs, runs

SHORTEST_BURST = 4
LONGEST_LULL = 6
"""More calm iterations than this in a row lie between two bursts."""
FEWEST_CALM = 5
"""Iterations. With fewer, only other rows can show what calm is."""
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
_MARGIN = 2
_CALM_BLOCK = 8


def find_bursts(values: Floats, noise: Floats, least: float, others: Sequence[Floats]) -> list[Pattern]:
    """Stretches in which the finest wavelet detail is large. Rows that are erratic at the same time are one pattern."""
    if values.shape[1] < SHORTEST_BURST + FEWEST_CALM:
        return []
    roughness = np.pad(np.abs(bends(np.log(values))), [(0, 0), (1, 1)], mode="edge")
    throughout = _erratic_throughout(values, noise, roughness)
    noise = _calmest(noise, roughness)
    threshold = np.maximum(LEAST_BEND, BEND_SIGMAS * noise / BEND_TO_SIGMA)[:, None]
    # Bounded, so that it takes many rough iterations and not one giant. A calm one may be a lucky draw of the burst.
    scores = np.clip(np.log(np.maximum(roughness / threshold, 1e-9)), -0.7, 1.0)
    best = best_runs(scores)[2]
    patterns = []
    if throughout and not _is_the_machine(throughout, values, others):
        patterns.append(throughout)
        best[throughout.rows] = 0
    for _ in range(MOST_TRIALS):
        row = int(best.argmax())
        if best[row] < LEAST_SCORE:
            break
        first, last, _ = best_run(scores[row])
        examined = np.array([row])
        if pattern := _burst(values, noise, scores, row, first, last):
            examined, first, last = pattern.rows, pattern.first, pattern.last
            if pattern.most_cost >= least and not _is_the_machine(pattern, values, others):
                _add(patterns, pattern)
        scores[examined, max(first - 1, 0) : last + 2] = -values.shape[1]
        best[examined] = best_runs(scores[examined])[2]
    return patterns


def _calmest(noise: Floats, roughness: Floats) -> Floats:
    """The noise of a row's calmest part, where a burst has left so little calm that `noise` is too high."""
    blocks = block_medians(roughness, max(roughness.shape[1] // _CALM_BLOCK, 1)) * MAD_TO_SIGMA * BEND_TO_SIGMA
    calmest = np.sort(blocks, axis=1)[:, blocks.shape[1] // 16]
    calmest = np.maximum(calmest, np.quantile(calmest, 0.5, method="lower"))
    # The least of several blocks is about half the truth.
    return np.clip(2 * calmest, LEAST_NOISE, noise)


def _erratic_throughout(values: Floats, noise: Floats, roughness: Floats) -> Pattern | None:
    """Rows without any calm part, beside calm ones. Only those show that it is not the code's nature."""
    if len(values) < 2:
        return None
    calm = float(np.quantile(noise, 0.5, method="lower") if len(values) > 2 else np.median(roughness, axis=1).min())
    least = max(LEAST_SWING, 2 * SWING_SIGMAS * calm)
    unrest = np.median(roughness, axis=1) * MAD_TO_SIGMA * BEND_TO_SIGMA
    is_erratic = (np.minimum(unrest, 2 * noise) > least) & (block_medians(roughness, 6).min(axis=1) > least / 2)
    rows = np.flatnonzero(is_erratic & (steadiness_of(values) < SWING_SIGMAS))
    if not 0 < len(rows) < len(values):
        return None
    low, high = np.quantile(values[rows], [0.0, 0.5], axis=1, keepdims=True)
    usual = np.clip(np.median(np.delete(values, rows, axis=0)), low, high)
    peak, clarity = float(np.median(values[rows].max(axis=1))), float(np.median(unrest[rows])) / least
    return Pattern(
        Shape.BURST, rows, 0, values.shape[1] - 1, values[rows] - usual, float(np.median(usual)), peak, clarity
    )


def _add(patterns: list[Pattern], new: Pattern) -> None:
    """Add a burst, or join it to one at the same time: a row with mild draws is found only after the others."""
    for index, old in enumerate(patterns):
        overlap = min(old.last, new.last) - max(old.first, new.first) + 1
        if 2 * overlap >= new.length:
            patterns[index] = old.joined(new)
            return
    patterns.append(new)


def _burst(values: Floats, noise: Floats, scores: Floats, row: int, first: int, last: int) -> Pattern | None:
    """The burst in a rough stretch of one row, with the rows that share it; None if it is something else."""
    count = values.shape[1]
    first, last = _until_back(values[row], noise[row], first, last)
    span = _edges(values[[row]], noise[row], first, last) if count - (last - first + 1) >= FEWEST_CALM else None
    if span is None or (clarity := _clarity(values[row], noise[row], *span)) < 1:
        return None
    rows = _sharing(values, noise, row, *span)
    if len(rows) > 1:
        # Together they show the edges better: one row's first draws may happen to be near its usual cost.
        first, last, _ = best_run(np.where(_near(count, *span), scores[rows].mean(axis=0), -1))
        if count - (last - first + 1) >= FEWEST_CALM:
            shared = _edges(values[rows], noise[row], first, last)
            span = shared if shared and shared[0] <= span[1] and span[0] <= shared[1] else span
    first, last = span
    inside, usual = values[rows, first : last + 1], baseline(values[rows], first, last)
    excess = np.zeros((len(rows), count))
    excess[:, first : last + 1] = inside - usual
    peak = float(np.median(inside.max(axis=1)))
    return Pattern(Shape.BURST, rows, first, last, excess, float(np.median(usual)), peak, clarity)


def _until_back(values: Floats, noise: float, first: int, last: int) -> tuple[int, int]:
    """A rough stretch, widened to where the cost is back to usual: several high draws in a row may be alike.

    A cost that stays high for longer than the stretch is another level, and is left out.
    """
    outside = np.delete(values, np.s_[first : last + 1])
    if len(outside) < FEWEST_CALM:
        return first, last
    is_back = values < np.median(outside) * (1 + max(2 * LEAST_SWING, 2 * SWING_SIGMAS * noise))
    before, after = is_back[:first][::-1][: last - first + 1], is_back[last + 1 :][: last - first + 1]
    return first - (int(before.argmax()) if before.any() else 0), last + (int(after.argmax()) if after.any() else 0)


def _near(count: int, first: int, last: int) -> Flags:
    reach = last - first + 1
    near: Flags = np.abs(np.arange(count) - (first + last) / 2) <= 1.5 * reach
    return near


def _edges(values: Floats, noise: float, first: int, last: int) -> tuple[int, int] | None:
    """A rough stretch fitted to the iterations that are off the usual cost.

    A bend also shows in its neighbours, and three draws that happen to lie on a line have none.
    """
    start, end = max(first - _MARGIN, 0), min(last + _MARGIN, values.shape[1] - 1)
    usual = np.pad(baseline(values, first, last), [(0, 0), (first - start, end - last)], mode="edge")
    offsets = np.abs(np.log(values[:, start : end + 1] / usual)).mean(axis=0)
    size = np.quantile(offsets[first - start : last - start + 1], 0.75)
    is_margin = np.pad(np.zeros(last - first + 1), (first - start, end - last), constant_values=1)
    least = max(SWING_SIGMAS * noise, size / 6, LEAST_BEND / 2)
    off = np.flatnonzero(offsets > np.maximum(least, is_margin * size / 2))
    off = max(runs(off, LONGEST_LULL + 1), key=lambda part: offsets[part].sum(), default=off)
    if len(off) < SHORTEST_BURST or values.shape[1] - np.ptp(off) <= FEWEST_CALM:
        return None
    return start + int(off[0]), start + int(off[-1])


def _clarity(values: Floats, noise: float, first: int, last: int) -> float:
    """How erratic a stretch of one row is, as a multiple of the least that counts."""
    offsets = offsets_in(values[None], first, last)[0]
    excess = np.maximum(np.expm1(offsets), 0)
    moves = np.diff(np.log(values[max(first - 1, 0) : last + 2]))
    # Warm-up only falls, but for the odd spike.
    large = moves[np.abs(moves) > max(LEAST_SWING, SWING_SIGMAS * noise)]
    turns = min((large > 0).sum(), (large < 0).sum())
    goes_both_ways = turns > 1 or (turns == 1 and min(moves.max(), -moves.min()) > np.ptp(moves) / 4)
    is_sawtooth = steadiness_of(values[max(first - 1, 0) : last + 2]) > SWING_SIGMAS
    if is_sawtooth or not goes_both_ways or excess.max() >= MOST_IN_ONE_ITERATION * excess.sum():
        return 0.0
    calm = np.log(np.concatenate([values[:first], values[last + 1 :]]))
    noise = max(noise, float(np.median(np.abs(bends(calm)))) * MAD_TO_SIGMA * BEND_TO_SIGMA)
    # Values between the levels before and after may be a change of level, such as the reset of a sawtooth.
    sides, inside = baseline(values[None], first, last), values[first : last + 1]
    swing = float(np.quantile(np.abs(np.log(inside / inside.clip(sides.min(), sides.max()))), 2 / 3))
    unrest = float(unrest_in(values[None], first, last)[0])
    sigmas = SWING_SIGMAS + SHORT_BURST_SIGMAS / len(offsets)
    # A plateau has the swing, but not the unrest.
    return min(swing / max(LEAST_SWING, sigmas * noise), unrest / max(LEAST_BEND, SWING_SIGMAS * noise, swing / 10))


def _sharing(values: Floats, noise: Floats, row: int, first: int, last: int) -> Ints:
    """The rows that are erratic in the same stretch. That is given, so they need show far less than the first did."""
    swing = np.quantile(np.abs(offsets_in(values, first, last)), 0.85, axis=1)
    unrest = np.abs(bends(np.log(values[:, first : last + 1]))).mean(axis=1)
    alike = swing > np.maximum(swing[row] / 3, (SWING_SIGMAS + 1) * noise)
    alike &= unrest > np.maximum(unrest[row] / 6, 2 * noise)
    return np.union1d(np.flatnonzero(alike), [row])


def _is_the_machine(pattern: Pattern, values: Floats, others: Sequence[Floats]) -> bool:
    """Whether most other regions of these locations turn erratic at the same time, as when the node is disturbed."""
    own = np.median(unrest_in(values[pattern.rows], pattern.first, pattern.last))
    own_share = _added_share(values[pattern.rows], pattern)
    shared = 0
    for other in others:
        theirs = other[pattern.rows]
        if theirs.min() > 0:
            during = np.median(unrest_in(theirs, pattern.first, pattern.last))
            calm = np.delete(theirs, np.s_[pattern.first : pattern.last + 1], axis=1)
            usually = np.median(unrest_in(calm, 0, calm.shape[1] - 1)) if calm.size else 0.0
            # A few spikes make as much unrest as a burst, but add far less.
            shared += bool(during > max(own / 3, 2 * usually) and _added_share(theirs, pattern) > own_share / 3)
    return shared > max(len(others) / 2, 1)


def _added_share(values: Floats, pattern: Pattern) -> float:
    """How far the rows are off their calm cost during the pattern, on average and as a share of that cost."""
    calm = np.quantile(values, 0.25, axis=1, keepdims=True)
    return float(np.abs(values[:, pattern.first : pattern.last + 1] / calm - 1).mean())
