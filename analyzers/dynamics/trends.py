"""Degradation: the cost rises, by a tenth or more, well beyond the series' own wander and the machine's drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.analyzers.dynamics.curves import Curve, fit_curve, regress
from tracetruth.analyzers.dynamics.noise import LEAST_NOISE, block_medians, running_median, spread
from tracetruth.analyzers.dynamics.pattern import Pattern, Shape
from tracetruth.data.columns import Flags, Floats, Ints

FEWEST_ITERATIONS = 8
LEAST_RISE = 0.1
"""Periscope's threshold. On real noise a test of significance alone raises an alarm on most steady series."""
LEAST_SIGNIFICANCE = 8.0
"""Standard errors, allowing for correlation. It is high because the onset, the shape and the row were all chosen."""
MEMBER_SIGNIFICANCE = 3.0
"""The same for a further row, once the curve is fixed."""
LEAST_RISE_SIGMAS = 3.0
"""A wander slower than the run is long passes any test of significance, but not this one against its own size."""
LEAST_MEMBER_SHARE = 0.3
"""A row that rises by less than this share of the leader's rise is not part of the same cause."""
MOST_DRIFT = 0.5
"""Clocks and neighbours slow all code alike by up to this much. A larger shared rise is reported all the same."""
SHORTEST_USUAL = 0.05
"""The share of the run that must show the usual cost. A shorter cheap start is the program getting under way."""
LONGEST_WARM_UP = 1 / 3
SAME_ONSET = 0.1
"""Rises in one region that begin within this share of the run are one cause."""
LONGEST_PAUSE = 0.1
"""A step that is over within this share of the run is a long stall."""
MOST_TRIALS = 12
_MOST_CORRELATION = 0.95
_BLOCKS = 16


@dataclass(frozen=True)
class _Fit:
    """One template in each of several rows."""

    level: Floats
    rise: Floats
    """As a share of the level."""
    noise: Floats
    error: Floats
    """The standard error of `rise`."""


def find_trends(values: Floats, trusted: Flags, least: float, others: Sequence[Floats]) -> list[Pattern]:
    """Rising curves. The row that rises most proposes one, and the rows that follow it refine it and join it.

    `trusted` is false where a burst hides the level. `others` are the other regions of the same locations.
    """
    if values.shape[1] < FEWEST_ITERATIONS:
        return []
    smooth = running_median(values, 3)
    weights = np.maximum(trusted, 1e-6)
    promise = _promise(values, smooth)
    free = np.ones(len(values), dtype=bool)
    patterns: list[Pattern] = []
    for trial in range(MOST_TRIALS + 1):
        # Last, all that are left together: a rise that they share may be lost in the noise of each.
        together = trial == MOST_TRIALS or promise.max() < LEAST_RISE / 2
        leaders = np.flatnonzero(free) if together else np.array([promise.argmax()])
        if len(leaders) > together and (pattern := _trend(values, weights, leaders, free, others)):
            leaders = np.union1d(leaders, pattern.rows)
            free[pattern.rows] = False
            patterns.append(pattern)
        if together:
            break
        promise[leaders] = 0
    return [pattern for pattern in _join_same_onset(patterns, values.shape[1]) if pattern.most_cost >= least]


def _promise(values: Floats, smooth: Floats) -> Floats:
    """A quick measure of each row's rise, to try the likely rows first and the flat ones never."""
    blocks = block_medians(values, _BLOCKS)
    lasting = (blocks / np.minimum.accumulate(blocks, axis=1)).max(axis=1)
    # Blocks longer than its teeth flatten a sawtooth.
    low, high = np.quantile(smooth, [0.1, 0.9], axis=1)
    promise: Floats = np.maximum(lasting, high / low) - 1
    return promise


def _typical(values: Floats) -> Floats:
    """The course that several rows share, whatever their levels."""
    typical: Floats = np.mean(values / np.median(values, axis=1, keepdims=True), axis=0)
    return typical


def _warm_up(series: Floats) -> int:
    """How many iterations at the start are on their way down to the usual cost."""
    start = np.log(running_median(series, 3)[: int(len(series) * LONGEST_WARM_UP)])
    start[0] = np.log(series[0])
    margin = float(spread(np.diff(np.log(series))))
    if start[0] - start.min() < max(LEAST_RISE, LEAST_RISE_SIGMAS * margin):
        return 0
    return int(np.argmax(start <= start.min() + 2 * margin))


def _trend(values: Floats, weights: Floats, leaders: Ints, free: Flags, others: Sequence[Floats]) -> Pattern | None:
    proposal = _propose(values[leaders], weights[leaders])
    if proposal is None:
        return None
    start, curve, _ = proposal
    template = curve.template(values.shape[1])
    if _significance(_typical(values[leaders]), weights[leaders].mean(axis=0), template, start) < 0.5:
        return None
    rows = _members(values, weights, leaders, free, template, start, others)
    if len(rows) and not np.array_equal(rows, leaders):
        proposal = _propose(values[rows], weights[rows])
    if not len(rows) or proposal is None or proposal[2] < 1:
        return None
    return _pattern(values, weights, rows, *proposal, others)


def _propose(values: Floats, weights: Floats) -> tuple[int, Curve, float] | None:
    """Where the warm-up of these rows ends, their curve, and its clarity."""
    series, weight = _typical(values), weights.mean(axis=0)
    start = _warm_up(series)
    curve = fit_curve(series[start:], weight[start:])
    if curve is None:
        return None
    curve = curve.shifted(start)
    template = curve.template(len(series))
    if np.sum(1 - template[start:]) < max(2.0, SHORTEST_USUAL * len(series)):
        return None
    # Coming back from a dip is no rise.
    before = np.median(series[: max(curve.first, 1)])
    if start and np.median(series[template >= 0.9]) < before * (1 + LEAST_RISE) and curve.first > 2 * start:
        return None
    return start, curve, _significance(series, weight, template, start)


def _significance(series: Floats, weight: Floats, template: Floats, start: int) -> float:
    fit = _fit(series[None, start:], weight[None, start:], template[start:])
    least = max(LEAST_RISE, LEAST_SIGNIFICANCE * fit.error[0], LEAST_RISE_SIGMAS * fit.noise[0])
    return float(fit.rise[0] / least)


def _fit(values: Floats, weights: Floats, template: Floats) -> _Fit:
    floor = values.min(axis=1, keepdims=True) / 2
    robust = weights / running_median(values, 3) ** 2
    for _ in range(2):
        level, height = regress(values, robust, template)
        fitted = np.maximum(level[:, None] + height[:, None] * template, floor)
        misses = np.log(values / fitted) * weights
        noise = np.maximum(spread(misses), LEAST_NOISE)
        limit = LEAST_RISE_SIGMAS * noise[:, None]
        robust = weights / fitted**2 * limit / np.maximum(np.abs(misses), limit)
    misses = np.clip(misses, -limit, limit)
    misses -= misses.mean(axis=1, keepdims=True)
    correlation = (misses[:, 1:] * misses[:, :-1]).sum(axis=1) / np.maximum((misses**2).sum(axis=1), 1e-12)
    # Fitting takes some of the slow noise with it, so the residuals of a short series look less correlated than it is.
    correlation = np.clip(correlation + (2 + 4 * correlation) / len(template), 0, _MOST_CORRELATION)
    long_run_noise = noise * np.sqrt((1 + correlation) / (1 - correlation))
    level = np.maximum(level, floor[:, 0])
    error = long_run_noise / max(np.sqrt(np.sum((template - template.mean()) ** 2)), 1e-9)
    return _Fit(level, height / level, noise, error)


def _drift(others: Sequence[Floats], rows: Ints, template: Floats, start: int) -> Floats:
    """For each row, the rise along `template` that most of its other regions show too."""
    rises = np.full((max(len(others), 1), len(rows)), np.inf)
    for index, other in enumerate(others):
        theirs = other[rows, start:]
        present = theirs.min(axis=1) > 0
        if present.any():
            rises[index, present] = _fit(theirs[present], np.ones_like(theirs[present]), template[start:]).rise
    # The lower median, so that a second cause in one of two other regions is not taken for the machine.
    middle = np.maximum(np.isfinite(rises).sum(axis=0) - 1, 0) // 2
    shared = np.sort(rises, axis=0)[middle, np.arange(len(rows))]
    return np.clip(np.where(np.isfinite(shared), shared, 0), 0, MOST_DRIFT)


def _members(
    values: Floats, weights: Floats, leaders: Ints, free: Flags, template: Floats, start: int, others: Sequence[Floats]
) -> Ints:
    """The free rows that rise along `template` about as the leaders do, once the machine's drift is taken off."""
    rows = np.flatnonzero(free)
    fit = _fit(values[rows, start:], weights[rows, start:], template[start:])
    leading = np.median(fit.rise[np.isin(rows, leaders)])
    # Where all lead, a row needs no significance of its own.
    sure = (fit.rise > MEMBER_SIGNIFICANCE * fit.error) | (len(leaders) > 1)
    # A row with a rise of its own, at another time, also has some of this template in it, but fits it badly.
    follows = fit.noise < np.maximum(3 * np.median(fit.noise[np.isin(rows, leaders)]), np.log1p(fit.rise.clip(0)) / 10)
    likely = sure & follows & (fit.rise > LEAST_MEMBER_SHARE * leading)
    rows, rise = rows[likely], fit.rise[likely]
    drift = _drift(others, rows, template, start)
    own = (1 + rise) / (1 + drift) - 1
    members: Ints = rows[own > np.maximum(drift, LEAST_MEMBER_SHARE * max(leading - MOST_DRIFT, LEAST_RISE))]
    return members


def _pattern(
    values: Floats, weights: Floats, rows: Ints, start: int, curve: Curve, clarity: float, others: Sequence[Floats]
) -> Pattern | None:
    count = values.shape[1]
    template = curve.template(count)
    fit = _fit(values[rows, start:], weights[rows, start:], template[start:])
    own = np.maximum((1 + fit.rise) / (1 + _drift(others, rows, template, start)) - 1, 0)
    if np.median(own) < LEAST_RISE:
        return None
    # As a share of each value, so that fixing the rise leaves the noise in.
    excess = values[rows] * (1 - 1 / (1 + own[:, None] * template))
    is_pause = curve.shape is Shape.STEP and curve.last < count - 1 and curve.last - curve.first < LONGEST_PAUSE * count
    usual, peak = float(np.median(fit.level)), float(np.median(fit.level * (1 + own)))
    shape = Shape.STALL if is_pause else curve.shape
    return Pattern(shape, rows, curve.first, curve.last, excess, usual, peak, clarity, curve.period)


def _join_same_onset(patterns: list[Pattern], count: int) -> list[Pattern]:
    joined: list[Pattern] = []
    for pattern in patterns:
        for index, other in enumerate(joined):
            if max(abs(pattern.first - other.first), abs(pattern.last - other.last) / 2) <= SAME_ONSET * count:
                rows, excess = np.concatenate([other.rows, pattern.rows]), np.vstack([other.excess, pattern.excess])
                joined[index] = replace(other, rows=np.sort(rows), excess=excess[np.argsort(rows)])
                break
        else:
            joined.append(pattern)
    return joined
