"""Degradation: the cost rises, by a tenth or more, well beyond the series' own wander and the machine's drift."""

from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.dynamics.curves import SHORTEST_RAMP, Curve, fit_curve
from tracetruth.analyzers.dynamics.machine import MOST_DRIFT, Machine
from tracetruth.analyzers.dynamics.noise import block_medians, running_median, spread, typical
from tracetruth.analyzers.dynamics.pattern import Pattern, Shape
from tracetruth.analyzers.dynamics.rises import fit_rise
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
PASSING_RISE = 1.5
"""A rise that goes away again is what wander looks like, so it must be this much clearer."""
LEAST_MEMBER_SHARE = 0.3
"""A row that rises by less than this share of the leader's rise is not part of the same cause."""
SHORTEST_USUAL = 0.05
"""The share of the run that must come before the rise. A shorter cheap start is the program getting under way."""
LONGEST_WARM_UP = 1 / 3
SAME_ONSET = 0.1
"""Rises in one region that begin within this share of the run are one cause."""
LONGEST_PAUSE = 0.1
"""A step that is over within this share of the run is a long stall."""
MOST_TRENDS, MOST_FAILURES = 16, 4
"""The rows are tried from the most promising down, so after a few failures the rest will fail too."""
_BLOCKS = 16


@dataclass(frozen=True)
class _Proposal:
    start: int
    """The first iteration after the warm-up."""
    curve: Curve
    template: Floats
    clarity: float


def find_trends(values: Floats, noise: Floats, trusted: Flags, machine: Machine) -> list[Pattern]:
    """Rising curves. The row that rises most proposes one, and the rows that follow it refine it and join it.

    `trusted` is false where a burst hides the level.
    """
    if values.shape[1] < FEWEST_ITERATIONS:
        return []
    search = _Search(values, np.maximum(trusted, 1e-6), machine, np.ones(len(values), dtype=bool))
    promise = _promise(values, noise)
    patterns: list[Pattern] = []
    failures = 0
    while promise.max() >= 1 and failures < MOST_FAILURES and len(patterns) < MOST_TRENDS:
        leader = promise.argmax()
        pattern = search.trend(np.array([leader]))
        patterns += [pattern] if pattern else []
        failures += pattern is None
        promise[leader] = 0
        promise *= search.free
    # A rise that all the other rows share may be lost in the noise of each.
    rest = np.flatnonzero(search.free)
    if len(rest) > 1 and _promise(typical(values[rest])[None], np.zeros(1))[0] >= 1 and (pattern := search.trend(rest)):
        patterns.append(pattern)
    return _join_same_onset(patterns, values.shape[1])


def _promise(values: Floats, noise: Floats) -> Floats:
    """A quick and generous measure of each row's rise. A row below 1 has none that could pass the tests."""
    blocks = block_medians(values, _BLOCKS)
    lasting = (blocks / np.minimum.accumulate(blocks, axis=1)).max(axis=1) - 1
    # Blocks longer than its teeth flatten a sawtooth.
    low, high = np.quantile(running_median(values), [0.05, 0.95], axis=1)
    falls = np.maximum(blocks[:, 0] / blocks[:, -1] - 1, 0)
    promise: Floats = np.maximum(lasting, high / low - 1 - falls) / np.maximum(0.7 * LEAST_RISE, 3 * noise)
    return promise


def _warm_up(series: Floats) -> int:
    """How many iterations at the start are on their way down to the usual cost."""
    start = np.log(running_median(series)[: int(len(series) * LONGEST_WARM_UP)])
    start[0] = np.log(series[0])
    margin = float(spread(np.diff(np.log(series))))
    if start[0] - start.min() < max(LEAST_RISE, LEAST_RISE_SIGMAS * margin):
        return 0
    end = int(np.argmax(start <= start.min() + max(2 * margin, LEAST_RISE / 2)))
    # A warm-up falls from the first. What holds its level and then drops is a dip.
    return end if end <= SHORTEST_RAMP or start[0] - start[end // 2] > (start[0] - start[end]) / 4 else 0


@dataclass(frozen=True)
class _Search:
    values: Floats
    weights: Floats
    machine: Machine
    free: Flags
    """The rows that are in no trend yet."""

    def trend(self, leaders: Ints) -> Pattern | None:
        proposal = self._propose(leaders)
        # One row need only come near: its followers will add their evidence.
        if proposal is None or proposal.clarity < 0.5:
            return None
        rows = self._members(leaders, proposal)
        if len(rows) and not np.array_equal(rows, leaders):
            proposal = self._propose(rows)
        if not len(rows) or proposal is None or proposal.clarity < 1:
            return None
        pattern = self._pattern(rows, proposal)
        self.free[rows] = pattern is None
        return pattern

    def _propose(self, rows: Ints) -> _Proposal | None:
        pace, others_noise = self.machine.pace(rows)
        series, weight = typical(self.values[rows]) / pace, self.weights[rows].mean(axis=0)
        start = _warm_up(series)
        curve = fit_curve(series[start:], weight[start:])
        if curve is None:
            return None
        curve = curve.shifted(start)
        template = curve.template(len(series))
        if np.sum(1 - template[: curve.last + 1]) < max(2.0, SHORTEST_USUAL * len(series)):
            return None
        # Coming back from a dip is no rise.
        before = np.median(series[: max(curve.first, 1)])
        if curve.first > 2 * start and np.median(series[template >= 0.9]) < before * (1 + LEAST_RISE / 2):
            return None
        fit = fit_rise(series[None, start:], weight[None, start:], template[start:])
        # A curve that was fitted to a wander hides much of it; the other regions show how large it is.
        hidden = np.clip(others_noise / fit.noise[0], 1, 2)
        least = max(LEAST_RISE, hidden * LEAST_SIGNIFICANCE * fit.error[0], hidden * LEAST_RISE_SIGMAS * fit.noise[0])
        least *= PASSING_RISE if template[-1] == 0 and not curve.resets else 1
        return _Proposal(start, curve, template, float(fit.rise[0] / least))

    def _members(self, leaders: Ints, proposal: _Proposal) -> Ints:
        """The free rows that rise about as the leaders do, once the machine's drift is taken off."""
        rows, start = np.flatnonzero(self.free), proposal.start
        fit = fit_rise(self.values[rows, start:], self.weights[rows, start:], proposal.template[start:])
        leads = np.isin(rows, leaders)
        sure = leads | (fit.rise > MEMBER_SIGNIFICANCE * fit.error)
        # A row with a rise of its own, at another time, also has some of this template in it, but fits it badly.
        follows = fit.noise < np.maximum(3 * np.median(fit.noise[leads]), np.log1p(fit.rise.clip(0)) / 10)
        likely = sure & follows & (fit.rise > LEAST_MEMBER_SHARE * max(np.median(fit.rise[leads]), LEAST_RISE))
        if not (likely & leads).any():
            return rows[:0]
        drift = self.machine.drift(rows[likely], proposal.template, start)
        own = (1 + fit.rise[likely]) / (1 + drift) - 1
        # Regions differ in how much a drift slows them, so a small one is allowed for twice.
        least = np.maximum(np.minimum(drift, MOST_DRIFT / 2), LEAST_MEMBER_SHARE * np.median(own[leads[likely]]))
        members: Ints = rows[likely][own > least]
        return members

    def _pattern(self, rows: Ints, proposal: _Proposal) -> Pattern | None:
        start, curve, template, count = proposal.start, proposal.curve, proposal.template, self.values.shape[1]
        fit = fit_rise(self.values[rows, start:], self.weights[rows, start:], template[start:])
        own = np.maximum((1 + fit.rise) / (1 + self.machine.drift(rows, template, start)) - 1, 0)
        if np.median(own) < LEAST_RISE or np.median(fit.rise) < LEAST_RISE / 2:
            return None
        # As a share of each value, so that fixing the rise leaves the noise in.
        excess = self.values[rows] * (1 - 1 / (1 + own[:, None] * template))
        is_over_soon = curve.last < count - 1 and curve.last - curve.first < LONGEST_PAUSE * count
        shape = Shape.STALL if curve.shape is Shape.STEP and is_over_soon else curve.shape
        usual, peak = float(np.median(fit.level)), float(np.median(fit.level * (1 + own)))
        return Pattern(shape, rows, curve.first, curve.last, excess, usual, peak, proposal.clarity, curve.period)


def _join_same_onset(patterns: list[Pattern], count: int) -> list[Pattern]:
    joined: list[Pattern] = []
    for pattern in patterns:
        for index, other in enumerate(joined):
            if max(abs(pattern.first - other.first), abs(pattern.last - other.last) / 2) <= SAME_ONSET * count:
                joined[index] = other.joined(pattern)
                break
        else:
            joined.append(pattern)
    return joined
