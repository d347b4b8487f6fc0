"""Degradation: the cost of some rows rises, as a step, a ramp or a sawtooth, and perhaps several times.

The curve and the rows with the most evidence are fitted and taken off, until none is left. Falls are taken off too, so
that they are neither noise nor a rise of the other rows. Then each rise is judged with all the others gone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from tracetruth.analyzers.signals.curves import (
    SAME_ONSET,
    SHORTEST_CURVE,
    Curve,
    catalogue,
    fit_curve,
    fit_heights,
    lifts,
    sawteeth,
)
from tracetruth.analyzers.signals.evidence import MOST_POINTS, Rows, cost_of_picking
from tracetruth.analyzers.signals.noise import (
    LEAST_NOISE,
    OUTLIER_SIGMAS,
    correlation,
    in_blocks,
    log_sum,
    running_median,
    spread,
)
from tracetruth.analyzers.signals.pattern import Bars, Pattern, Shape
from tracetruth.data.columns import Floats, Ints

FEWEST_ITERATIONS = 8
_LONGEST_WARM_UP = 1 / 3
_LONGEST_SETTLING = 32
_LONGEST_PAUSE = 0.1
"""A step that is over within this share of the run is a long stall."""
_BLURRED_STEP = 0.2
"""A ramp that reaches a lasting level within this share of the run is a step."""
_MOST_CURVES = 8
_LOUD = 0.15
"""From one iteration to the next. In calmer noise, the scale on which it is judged makes no difference."""


@dataclass(frozen=True, eq=False)
class _Trend:
    curve: Curve
    rows: Ints
    lifted: Floats
    """What it adds to the logarithm of each of its rows."""
    height: float
    onset_chance: float
    search_cost: float
    """The evidence that it costs to have picked this curve."""

    def explained(self, logs: Floats) -> float:
        return float((logs[self.rows].var(axis=1) - (logs[self.rows] - self.lifted).var(axis=1)).sum())

    def evidence(self, logs: Floats) -> float:
        lift, period = self.lifted.mean(axis=0), self.curve.period
        # Blocks would flatten short teeth.
        part = np.s_[self.curve.first : self.curve.first + MOST_POINTS] if period and 3 * period < MOST_POINTS else ...
        block = logs.shape[1] // MOST_POINTS
        if block > 2 and not period and self.curve.last - self.curve.first > 4 * block:
            # A block's mean would keep the short stalls that are left in it.
            logs = median_filter(logs, size=(1, min(2 * block + 1, 15)), mode="mirror")
        rows = Rows(in_blocks(logs[:, part], MOST_POINTS))
        seen = rows.evidence(self.rows, in_blocks(lift[part], MOST_POINTS))
        return seen - self.search_cost - float(cost_of_picking(len(self.rows), len(logs)))


def find_trends(values: Floats, bars: Bars, hidden: int = 0) -> list[Pattern]:
    """`values` are free of stalls and bursts. The first `hidden` of them were filled in, and show no trend."""
    count = values.shape[1]
    start = max(_warm_up(np.log(values).mean(axis=0)), _settling(values), hidden) if count >= FEWEST_ITERATIONS else 0
    if count - start < FEWEST_ITERATIONS:
        return []
    pedestal = _pedestal(values)
    least_rise = bars.least_rise * np.median(values) / (np.median(values) + pedestal)
    values, bars = values + pedestal, replace(bars, least_rise=float(least_rise))
    left, trends = np.log(values[:, start:]), list[_Trend]()
    while len(trends) < _MOST_CURVES and (trend := _next_trend(left, bars.evidence / 3, bars.least_rise / 2)):
        left[trend.rows] -= trend.lifted
        trends.append(trend)
    patterns = []
    for trend in reversed(trends):
        left[trend.rows] += trend.lifted
        again = _fitted(left, trend.rows, trend.height, trend.search_cost) if len(trends) > 1 else trend
        evidence = again.evidence(left)
        if evidence >= bars.evidence / 3:
            left[again.rows] -= again.lifted
            if _is_a_rise(again, np.log(values[again.rows, start:]), bars):
                patterns.append(_pattern(values, again, start, hidden, evidence))
    patterns = [replace(each, usual=each.usual - pedestal, peak=each.peak - pedestal) for each in patterns]
    return _joined_by_onset(patterns[::-1], count)


def _pedestal(values: Floats) -> float:
    """What to add so that the noise is alike at all levels. A time slice that is lost does not grow with the work."""
    sample = values[:: len(values) // 64 + 1]
    pedestals = np.median(values) * np.array([0.0, 1.0, 4.0])
    logs = np.log(sample + pedestals[:, None, None])
    misfits = np.log(np.diff(logs).std(axis=(1, 2)) + LEAST_NOISE) + logs.mean(axis=(1, 2))
    is_loud = spread(np.diff(logs[0]).ravel()) > _LOUD and misfits.min() < misfits[0] - 2 / sample.size
    return float(pedestals[misfits.argmin()]) if is_loud else 0.0


def _warm_up(logs: Floats) -> int:
    """How many iterations at the start are on their way down to the usual cost."""
    start = running_median(logs)[: int(len(logs) * _LONGEST_WARM_UP)]
    start[0] = logs[0]
    margin = max(float(spread(np.diff(logs))), 0.01)
    if start[0] - start.min() < 2 * OUTLIER_SIGMAS * margin:
        return 0
    end = int(np.argmax(start <= start.min() + 2 * margin))
    # A warm-up falls from the first. What holds its level and then drops is a step.
    return end if end <= SHORTEST_CURVE or start[0] - start[end // 2] > (start[0] - start[end]) / 4 else 0


def _settling(values: Floats) -> int:
    """How many iterations at the start are cheaper on all rows than the level after them, as while a lattice melts."""
    length = min(values.shape[1] // 8, _LONGEST_SETTLING)
    if length < 2 * SHORTEST_CURVE:
        return 0
    first, then, later = (
        np.median(values[:, at], axis=1)
        for at in (np.s_[:3], np.s_[length : 2 * length], np.s_[2 * length : 3 * length])
    )
    if np.min(then / first) < 1.1 or np.min((later - then) / (then - first)) > 1 / 4:
        return 0
    return length


def _next_trend(logs: Floats, least_evidence: float, least_height: float) -> _Trend | None:
    blocks = in_blocks(logs, MOST_POINTS)
    _, shapes, priors = catalogue(blocks.shape[1])
    scan = Rows(blocks).scan(shapes)
    proposals = []
    for sign in (1, -1):
        evidence, heights = scan.groups(sign)
        by_curve = np.where(heights > least_height, evidence, -np.inf).max(axis=1) + priors
        best = int(by_curve.argmax())
        if (total := log_sum(by_curve)) > 0:
            size = int(np.argmax(np.where(heights[best] > least_height, evidence[best], -np.inf)))
            rows = scan.members(best, size + 1, sign)
            # A row with a curve of its own has some of this one in it too.
            gains = (sign * scan.seen[:, rows]).clip(0) ** 2 / np.maximum(scan.own, 1e-12)[:, None]
            misfit = gains.max(axis=0) - 1.2 * gains[best]
            rows = rows[misfit <= max(np.median(misfit), 0) + 20]
            proposals.append((rows, sign * float(heights[best, size]), float(evidence[best, size]) - total))
    proposals += _toothed(logs)
    trends = [_fitted(logs, *proposal) for proposal in proposals]
    likely = [each for each in trends if abs(each.height) > least_height and each.evidence(logs) >= least_evidence]
    # A sharp edge gives more evidence than a slope, however little of the series it explains.
    return max(likely, key=lambda each: each.explained(logs), default=None)


def _toothed(logs: Floats) -> list[tuple[Ints, float, float]]:
    """The rows that climb in many small steps and drop in a few large ones, which no curve of the catalogue shows."""
    moves = np.diff(logs)
    skew = -(moves**3).mean(axis=1)
    leader = int(skew.argmax())
    if skew[leader] < moves[leader].std() ** 3 or not (curves := sawteeth(np.exp(logs[leader]))):
        return []
    rows = np.flatnonzero(moves @ moves[leader] >= moves[leader] @ moves[leader] / 3)
    return [(rows, float(np.ptp(logs[leader])), -curves[0].log_prior(logs.shape[1]))]


def _fitted(logs: Floats, rows: Ints, height: float, search_cost: float) -> _Trend:
    series, others = logs[rows].mean(axis=0), np.delete(logs, rows, axis=0)
    if len(others) > 2:
        # What the other rows have in common, less what is only the mean of their own noise.
        common = np.median(others, axis=0)
        noise = np.diff(others - common).var() * 1.5 / len(others)
        series = series - max(1 - noise / max(np.diff(common).var(), 1e-12), 0) * common
    elif len(others):
        # A few others add their own noise, so they serve only if they plainly share the slow course of these rows.
        apart = series - others.mean(axis=0)
        series = apart if 2 * _misfit(apart, height) < _misfit(series, height) else series
    memory = correlation(others) if len(others) > 2 else 0.5
    fit = fit_curve(series, memory, height)
    shape = fit.curve.template(len(series))[None]
    if len(others) <= 2:
        memory = correlation(np.vstack([others, logs[rows] - lifts(np.array([fit.height]), shape)]))
        fit = fit_curve(series, memory, fit.height) if memory < 0.25 or memory > 0.75 else fit
        shape = fit.curve.template(len(series))[None]
    heights = fit_heights(logs[rows] - logs[rows].mean(axis=0) + series, shape, memory, fit.height)[0]
    cost = -fit.curve.log_prior(len(series)) if fit.curve.shape is Shape.SAWTOOTH else search_cost
    return _Trend(fit.curve, rows, lifts(heights, shape), fit.height, fit.onset_chance, cost)


def _misfit(series: Floats, height: float) -> float:
    """The variance that the best curve of the catalogue leaves."""
    points = in_blocks(series[None], MOST_POINTS)
    return float(fit_heights(points, catalogue(points.shape[1])[1], 0.0, height)[1].min())


def _is_a_rise(trend: _Trend, logs: Floats, bars: Bars) -> bool:
    """Coming back from a dip is no rise, and neither is staying level while the other rows fall."""
    series, shape = logs.mean(axis=0), trend.curve.template(logs.shape[1])
    before = np.median(series[: max(trend.curve.first, 2)])
    top = shape >= min(0.75, shape.max())
    return bool(
        trend.height >= np.log1p(bars.least_rise)
        and np.median(series[top]) - before >= np.median(trend.lifted[:, top]) / 3
    )


def _pattern(values: Floats, trend: _Trend, start: int, hidden: int, evidence: float) -> Pattern:
    curve, count = trend.curve.shifted(start), values.shape[1]
    # As a share of each value, so that fixing the rise leaves the noise in.
    usual = values[trend.rows] / np.exp(np.pad(trend.lifted.clip(0), [(0, 0), (start, 0)]))
    is_over_soon = curve.ending == "returns" and curve.last - curve.first < _LONGEST_PAUSE * count
    shape = Shape.STALL if curve.shape is Shape.STEP and is_over_soon else curve.shape
    # What rose all through a warm-up most likely ran from the start.
    first, last = 0 if trend.curve.first == 0 else curve.first, curve.last
    if curve.ending == "holds" and last - curve.first < _BLURRED_STEP * count:
        shape, first, last = Shape.STEP, (curve.first + last + 1) // 2, count - 1
    level = float(np.median(usual[:, curve.first : curve.last + 1]))
    peak = level * float(np.exp(trend.height))
    if first == 0 and shape is Shape.RAMP:
        # It had been rising at the same rate under the hidden start.
        share = max(1 - np.expm1(trend.height) * hidden / (curve.last - curve.first), 0.5)
        usual, level = usual * share, level * share
    excess = values[trend.rows] - usual
    return Pattern(shape, trend.rows, first, last, excess, level, peak, evidence, trend.onset_chance, curve.period)


def _joined_by_onset(patterns: list[Pattern], count: int) -> list[Pattern]:
    joined: list[Pattern] = []
    for pattern in patterns:
        for index, other in enumerate(joined):
            is_remainder = np.isin(pattern.rows, other.rows).all() and pattern.most_cost < other.most_cost / 3
            is_remainder &= other.first <= pattern.last and pattern.first <= other.last
            if is_remainder or max(abs(pattern.first - other.first), abs(pattern.last - other.last) / 2) <= (
                SAME_ONSET * count
            ):
                joined[index] = replace(other.joined(pattern), evidence=max(other.evidence, pattern.evidence))
                break
        else:
            joined.append(pattern)
    return joined
