"""All patterns in one matrix of locations by iterations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.signals.bursts import find_bursts
from tracetruth.analyzers.signals.hot_spots import find_hot_spot
from tracetruth.analyzers.signals.noise import OUTLIER_SIGMAS, calm_noise
from tracetruth.analyzers.signals.pace import interruption, pace
from tracetruth.analyzers.signals.pattern import TRENDS, Bars, Pattern, Shape
from tracetruth.analyzers.signals.stalls import (
    ALIKE,
    find_periodic_stalls,
    find_stalls,
    stall_heights,
)
from tracetruth.analyzers.signals.trends import find_trends
from tracetruth.data.columns import Flags, Floats, Ints

FEWEST_ITERATIONS = 3
_MOST_BY_CHANCE = 0.75


def find_patterns(values: Floats, bars: Bars, others: Sequence[Floats] = ()) -> list[Pattern]:
    """The stalls, bursts, rises and drifting hot spot in `values`. Their excesses do not overlap.

    A value that is not positive means that the code did not run, and says nothing about its cost: a checkpoint in
    every tenth iteration is compared with the other checkpoints. `others` are the witnesses among the other regions of
    the same locations; what they share with this one is the machine's doing.
    """
    ran = values > 0
    rows, columns = np.flatnonzero(ran.sum(axis=1) >= FEWEST_ITERATIONS), np.flatnonzero(ran.any(axis=0))
    if not len(rows) or np.where(ran, values, 0).max(axis=0).sum() < bars.least_cost:
        return []
    if ran.all():
        patterns = _peel(values.astype(float), bars, others)
    else:
        kept = np.ix_(rows, columns)
        patterns = _peel(_filled(values[kept], ran[kept]), bars, [other[kept] for other in others])
        patterns = [_put_back(pattern, rows, columns, ran) for pattern in patterns]
    return [each for each in patterns if each.most_cost > bars.least_cost and each.evidence >= bars.evidence]


def _peel(values: Floats, bars: Bars, others: Sequence[Floats]) -> list[Pattern]:
    """Find each sort of pattern and take it off, so that no later search sees it or is misled by it."""
    slowed = pace(values, others)
    left = values / slowed
    noise, floor = calm_noise(np.log(left)), left.min() / 2
    found: list[Pattern] = []

    def take_off(patterns: list[Pattern]) -> list[Pattern]:
        for pattern in patterns:
            left[pattern.rows] = np.maximum(left[pattern.rows] - pattern.excess, floor)
        found.extend(patterns)
        return patterns

    take_off([hot_spot] if (hot_spot := find_hot_spot(left, noise)) else [])
    bursts = find_bursts(left, bars)
    if take_off([each for each in find_periodic_stalls(left, noise, bars.least_cost) if not _is_chance(each, bursts)]):
        bursts = find_bursts(left, bars)
    take_off(bursts)
    stalls = find_stalls(left, noise, bars.least_cost)
    least = ALIKE * interruption(others) if stalls else 0.0
    found += [stall for stall in stalls if stall.excess.max() > least]
    left -= stall_heights(left, noise)
    filled = _without_dips(left, noise)
    hidden = max((each.last + 1 for each in bursts if each.first == 0 and each.last < left.shape[1] / 4), default=0)
    found += [
        replace(each, excess=each.excess * (left / filled)[each.rows]) for each in find_trends(filled, bars, hidden)
    ]
    recorded = left * slowed
    found = [
        replace(each, excess=each.excess * slowed[each.rows])
        for each in found
        if not _is_within(each, bursts) and _shows_in(recorded, each)
    ]
    return [each for each in found if not _catches_up(recorded, each, found, bars)]


def _without_dips(values: Floats, noise: Floats) -> Floats:
    """One short iteration between two that are alike is no problem, but it would pass for loud noise."""
    padded = np.concatenate([values[:, :1], values, values[:, -2:-1]], axis=1)
    lower, higher = np.sort([padded[:, :-2], padded[:, 2:]], axis=0)
    return np.where(lower / values > np.maximum(higher / lower, np.exp(OUTLIER_SIGMAS * noise)[:, None]), lower, values)


def _is_chance(periodic: Pattern, bursts: list[Pattern]) -> bool:
    """Among many erratic values some keep a period, but they are only a part of the burst."""
    for burst in bursts:
        _, own, same = np.intersect1d(periodic.rows, burst.rows, return_indices=True)
        inside = periodic.excess[own, burst.first : burst.last + 1].sum()
        if periodic.excess.sum() / 2 < inside < _MOST_BY_CHANCE * burst.excess[same].sum():
            return True
    return False


def _is_within(pattern: Pattern, bursts: list[Pattern]) -> bool:
    return pattern.shape not in (Shape.BURST, *TRENDS) and any(
        burst.first <= pattern.first and pattern.last <= burst.last and np.isin(pattern.rows, burst.rows).all()
        for burst in bursts
    )


def _shows_in(values: Floats, pattern: Pattern) -> bool:
    """A region that stays as it was, while the witnesses get faster, has not risen."""
    if pattern.shape not in TRENDS:
        return True
    shares = (pattern.excess / values[pattern.rows]).mean(axis=0)
    logs, is_high = np.log(values[pattern.rows]).mean(axis=0), shares > shares.max() / 2
    return bool(
        is_high.all() or logs[is_high].mean() - logs[~is_high].mean() > np.log(pattern.peak / pattern.usual) / 6
    )


def _catches_up(values: Floats, pattern: Pattern, found: list[Pattern], bars: Bars) -> bool:
    """A short cheap start is not what a row usually costs, if it rises no higher than the other rows are."""
    peers = np.delete(values, pattern.rows, axis=0)
    if pattern.shape not in TRENDS or not 0 < pattern.first <= values.shape[1] / 8 or not len(peers):
        return False
    own, rise = values.copy(), pattern.excess.mean(axis=0)
    for other in (each for each in found if each.shape in TRENDS and each is not pattern):
        own[other.rows] -= other.excess
    is_high = rise > rise.max() / 2
    return bool(np.median(own[pattern.rows][:, is_high]) < (1 + bars.least_rise / 2) * np.median(peers[:, is_high]))


def _filled(values: Floats, ran: Flags) -> Floats:
    """Gaps take the lower of the values on either side, which repeats no stall."""
    at = np.arange(values.shape[1])
    before = np.maximum.accumulate(np.where(ran, at, ran.argmax(axis=1)[:, None]), axis=1)
    last_run = at[-1] - ran[:, ::-1].argmax(axis=1)[:, None]
    after = np.minimum.accumulate(np.where(ran, at, last_run)[:, ::-1], axis=1)[:, ::-1]
    filled: Floats = np.minimum(np.take_along_axis(values, before, 1), np.take_along_axis(values, after, 1))
    return filled.astype(float)


def _put_back(pattern: Pattern, rows: Ints, columns: Ints, ran: Flags) -> Pattern:
    rows = rows[pattern.rows]
    excess = np.zeros((len(rows), ran.shape[1]))
    excess[:, columns] = pattern.excess
    return replace(pattern.renumbered(columns.tolist()), rows=rows, excess=excess * ran[rows])
