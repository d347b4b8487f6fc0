"""Bursts: some iterations in a row whose cost is drawn anew each time, from a range far wider than the noise.

Each iteration is weighed as such a draw, against being what the iterations before it predict plus the noise that was
measured elsewhere, heavy tails included. The evidence is summed over all intervals and a few ranges.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tracetruth.analyzers.signals.noise import Jitter, bends, calm_noise, correlation, log_normal, log_sum, spread
from tracetruth.analyzers.signals.pattern import Bars, Pattern, Shape
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.support.runs import best_run, best_runs

SHORTEST_BURST = 4
_FEWEST_CALM = 5
"""Iterations. With fewer, only other rows can show what calm is."""
_WIDTHS = (0.12, 0.2, 0.33, 0.55, 0.9)
_CENTRES = (0.0, 0.3, 0.6, 1.0, 1.5, 2.2, 3.2)
"""With `_WIDTHS`, the ranges of the draws: normal in the logarithm of the cost over the usual one."""
_MOST_FROM_ONE = 6.0
"""The evidence that one iteration can give, so that it takes several to make a burst."""
_LEAST_UNREST = 0.2
"""The standard deviation of the extra cost over its mean. An even draw has 0.58, and a step none."""
_MOST_IN_ONE_ITERATION = 0.6
"""An interval with more of its excess in one iteration is a stall in noisy company."""
_MOST_TRIALS = 12


@dataclass(frozen=True, eq=False)
class _Noise:
    """What predicts an iteration, and how far off that may be."""

    memory: float
    jitter: Jitter

    @staticmethod
    def of(offsets: Floats, is_calm: Flags) -> "_Noise":
        sample = np.s_[:: len(offsets) // 64 + 1]
        offsets, is_calm = offsets[sample], is_calm[sample]
        limit = 3 * float(spread(offsets[is_calm]))
        memory = correlation(np.where(is_calm, offsets.clip(-limit, limit), 0))
        surprises = (offsets[:, 1:] - memory * offsets[:, :-1])[is_calm[:, 1:] & is_calm[:, :-1]]
        return _Noise(memory, Jitter.of(surprises))

    def log_density(self, offsets: Floats) -> Floats:
        """A spike is forgotten at once and a new level is kept, so neither makes the next iteration a surprise."""
        last, earlier = (np.pad(offsets, [(0, 0), (lag, 0)])[:, :-lag] for lag in (1, 2))
        guesses = ((0.7, self.memory * last), (0.1, last), (0.1, self.memory**2 * earlier), (0.1, 0 * last))
        parts = [np.log(share) + self.jitter.log_density(offsets - guess) for share, guess in guesses]
        density: Floats = np.logaddexp.reduce(parts, axis=0)
        return density


def find_bursts(values: Floats, bars: Bars) -> list[Pattern]:
    """Rows that are erratic at the same time are one pattern."""
    if values.shape[1] < SHORTEST_BURST + _FEWEST_CALM:
        return []
    logs = np.log(values)
    roughness = np.pad(np.abs(bends(logs)), [(0, 0), (1, 1)], mode="edge")
    calm = float(np.min(calm_noise(logs)))
    # This only says where to look. It is bounded, so that it takes many rough iterations and not one giant.
    scores = np.clip(np.log(np.maximum(roughness / max(1.5 * calm, _WIDTHS[0] / 4), 1e-9)), -0.7, 1.0)
    suspicion, patterns, failures = best_runs(scores)[2], list[Pattern](), 0
    is_calm = np.ones(values.shape, dtype=bool)
    while suspicion.max() >= SHORTEST_BURST / 2 and failures < _MOST_TRIALS / 3 and len(patterns) < _MOST_TRIALS:
        row = int(suspicion.argmax())
        first, last, _ = best_run(scores[row])
        rows = np.array([row])
        if pattern := _burst(values, logs, is_calm, row, first, last, bars):
            # The rest of a rough part may hold another burst.
            rows, is_part = pattern.rows, pattern.first <= last and first <= pattern.last
            first, last = (pattern.first, pattern.last) if is_part else (first, last)
            is_calm[rows, pattern.first : pattern.last + 1] = False
            _add(patterns, pattern)
        failures += pattern is None
        scores[rows, max(first - 1, 0) : last + 2] = -values.shape[1]
        suspicion[rows] = best_runs(scores[rows])[2]
    return [each for each in patterns if each.evidence >= bars.evidence]


def _add(patterns: list[Pattern], new: Pattern) -> None:
    """Add a burst, or join it to one at the same time: a row with mild draws is found only after the others."""
    for index, old in enumerate(patterns):
        if 2 * (min(old.last, new.last) - max(old.first, new.first) + 1) >= new.length:
            patterns[index] = replace(old.joined(new), evidence=max(old.evidence, new.evidence))
            return
    patterns.append(new)


def _burst(values: Floats, logs: Floats, is_calm: Flags, row: int, first: int, last: int, bars: Bars) -> Pattern | None:
    """The burst around a rough part of one row. Its rows, its edges and the noise beside it are refined in turns."""
    count, rows = values.shape[1], np.array([row])
    for _ in range(3):
        outside = is_calm.copy()
        outside[rows, first : last + 1] = False
        if (outside[:, 1:] & outside[:, :-1]).sum() < _FEWEST_CALM - 1:
            return None
        offsets = logs - _usual(logs, outside, first, last)[:, None]
        noise = _Noise.of(offsets, outside)
        near = np.s_[max(2 * first - last - 8, 0) : 2 * last - first + 9]
        usual = noise.log_density(offsets[:, near])
        ranges = [each for each in product(_CENTRES, _WIDTHS) if each[1] > 1.5 * noise.jitter.sigmas[0]]
        if not ranges:
            return None
        centres, widths = np.array(ranges).T[:, :, None, None]
        gains = np.minimum(log_normal(offsets[rows, near] - centres, widths) - usual[rows], _MOST_FROM_ONE)
        gains = np.where(is_calm[rows, near], gains, -_MOST_FROM_ONE).sum(axis=1)
        firsts, lasts, totals = best_runs(gains)
        best, before = int(totals.argmax()), (rows.tolist(), first, last)
        first, last = near.start + int(firsts[best]), near.start + int(lasts[best])
        if last - first + 1 < SHORTEST_BURST:
            return None
        inside = np.s_[:, firsts[best] : lasts[best] + 1]
        own = log_normal(offsets[:, near][inside] - centres[best], widths[best]) - usual[inside]
        own = np.minimum(own, _MOST_FROM_ONE).sum(axis=1)
        shares = own > np.log(len(logs) / len(rows)) + 1
        picking = len(rows) * np.log(len(logs) / len(rows)) + len(rows) - 1
        evidence = _over_intervals(gains) - np.log(len(ranges) * count**2 / 2) - picking
        rows = np.union1d(np.flatnonzero(shares & is_calm[:, first : last + 1].all(axis=1)), [row])
        if evidence < -bars.evidence or (rows.tolist(), first, last) == before:
            break
    if evidence < bars.evidence / 3:
        return None
    # On a slope, the iteration after a burst is off the usual level too, but it is like the one that follows it.
    if first + SHORTEST_BURST <= last < count - 1:
        last -= bool(np.abs(logs[rows, last] - logs[rows, last + 1]).max() < 2 * noise.jitter.sigmas[0])
    pattern = _pattern(values, rows, first, last, float(evidence))
    return pattern if _is_erratic(values, pattern, float(noise.jitter.sigmas[0])) else None


def _usual(logs: Floats, outside: Flags, first: int, last: int) -> Floats:
    """Each row's level near an interval. A row that is erratic throughout has that of its lower draws."""
    near = np.s_[:, max(2 * first - last - 16, 0) : 2 * last - first + 17]
    levels: Floats = np.median(logs[near], axis=1)
    for row in np.flatnonzero(~outside[near].all(axis=1)).tolist():
        calm = logs[near][row, outside[near][row]]
        levels[row] = np.median(calm) if len(calm) > 2 else np.quantile(logs[row], 0.1)
    return levels


def _over_intervals(gains: Floats) -> float:
    """The logarithm of the sum, over all rows and intervals, of the exponential of the interval's gains."""
    totals = np.pad(np.cumsum(gains, axis=1), [(0, 0), (1, 0)])
    starts = np.logaddexp.accumulate(-totals[:, :-SHORTEST_BURST], axis=1)
    return log_sum(totals[:, SHORTEST_BURST:] + starts)


def _pattern(values: Floats, rows: Ints, first: int, last: int, evidence: float) -> Pattern:
    own = values[rows]
    sides = [own[:, max(first - _FEWEST_CALM, 0) : first], own[:, last + 1 : last + 1 + _FEWEST_CALM]]
    # A side that the run cuts short may be part of the burst.
    levels = [
        np.median(side, axis=1) for side in sides if side.shape[1] >= max(sides[0].shape[1], sides[1].shape[1], 3)
    ]
    if not levels:
        others = np.median(np.delete(values, rows, axis=0)) if len(rows) < len(values) else 0.0
        levels = [np.clip(others, own.min(axis=1), np.median(own, axis=1))]
    usual = np.linspace(levels[0], levels[-1], last - first + 1, axis=1)
    excess = np.zeros_like(own)
    excess[:, first : last + 1] = own[:, first : last + 1] - usual
    peak = float(np.median(own[:, first : last + 1].max(axis=1)))
    return Pattern(Shape.BURST, rows, first, last, excess, float(np.median(usual)), peak, evidence)


def _is_erratic(values: Floats, pattern: Pattern, noise: float) -> bool:
    """Unlike a stall, a plateau, a warm-up or a sawtooth, which the noise does not explain either."""
    inside = np.s_[:, pattern.first : pattern.last + 1]
    excess, own = pattern.excess[inside], values[pattern.rows][inside]
    sizes, moves = np.abs(excess), np.diff(excess)
    # What lasts to the end of the run is more likely a rise, so a spike or two must not make it erratic.
    is_over = pattern.last < values.shape[1] - SHORTEST_BURST
    move = np.abs(moves).mean() / 1.13 if is_over else min(np.abs(moves).mean() / 1.13, spread(moves.ravel()) / 1.7)
    unrest = np.sqrt(max(move**2 - (noise * own.mean()) ** 2, 0))
    one_way = abs(np.median(moves)) > 3 * spread(moves.ravel())
    is_one_stall = np.median(sizes.max(axis=1) / np.maximum(sizes.sum(axis=1), 1e-18)) > _MOST_IN_ONE_ITERATION
    # And what fills the run is more likely an imbalance, whose extra work has some noise of its own.
    scale = own.mean() if pattern.length > 0.8 * values.shape[1] else (1 if is_over else 1.5) * sizes.mean()
    return bool(unrest > _LEAST_UNREST * scale and not one_way and not is_one_stall)
