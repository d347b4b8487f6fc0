"""All patterns in one matrix of locations by iterations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.dynamics.bursts import find_bursts
from tracetruth.analyzers.dynamics.hot_spots import find_hot_spot
from tracetruth.analyzers.dynamics.interruptions import Interruptions
from tracetruth.analyzers.dynamics.machine import Machine
from tracetruth.analyzers.dynamics.noise import calm_noise, pooled
from tracetruth.analyzers.dynamics.pattern import TRENDS, Pattern, Shape
from tracetruth.analyzers.dynamics.stalls import find_periodic_stalls, find_stalls, stall_heights
from tracetruth.analyzers.dynamics.trends import find_trends
from tracetruth.data.columns import Flags, Floats, Ints

FEWEST_ITERATIONS = 3


def find_patterns(values: Floats, least: float = 0.0, others: Sequence[Floats] = ()) -> list[Pattern]:
    """The stalls, bursts, rises and drifting hot spot that add `least` or more to `values`.

    A value that is not positive means that the code did not run, and says nothing about its cost: a checkpoint in
    every tenth iteration is compared with the other checkpoints. `others` are the other regions of the same
    locations; what they all share is the machine's doing.
    """
    ran = values > 0
    rows, columns = np.flatnonzero(ran.sum(axis=1) >= FEWEST_ITERATIONS), np.flatnonzero(ran.any(axis=0))
    if not len(rows) or np.where(ran, values, 0).max(axis=0).sum() < least:
        return []
    if ran.all():
        return _peel(values.astype(float), least, others)
    kept = np.ix_(rows, columns)
    patterns = _peel(_filled(values[kept], ran[kept]), least, [other[kept] for other in others])
    patterns = [_put_back(pattern, rows, columns, ran) for pattern in patterns]
    # One that lay only in the filled gaps has nothing left.
    return [pattern for pattern in patterns if pattern.most_cost > 0]


def _peel(values: Floats, least: float, others: Sequence[Floats]) -> list[Pattern]:
    """Find each sort of pattern and take it off `values`, so that no later search sees it or is misled by it."""
    noise = pooled(calm_noise(np.log(values)))
    floor = values.min() / 2
    interruptions = Interruptions(others)
    found: list[Pattern] = []

    def take_off(patterns: list[Pattern]) -> None:
        for pattern in patterns:
            values[pattern.rows] = np.maximum(values[pattern.rows] - pattern.excess, floor)
        found.extend(patterns)

    spikes = interruptions.heights(values, noise)
    values -= spikes
    if hot_spot := find_hot_spot(values, noise):
        take_off([hot_spot])
    take_off(periodic := find_periodic_stalls(values, noise, least))
    bursts = [burst for burst in find_bursts(values, noise, least, others) if not interruptions.explain(burst)]
    for pattern in periodic:
        spikes[pattern.rows] += pattern.excess * _is_within(pattern, bursts)
    bursts = [_restored(burst, values, spikes) for burst in bursts]
    take_off(bursts)
    stalls = find_stalls(values, noise, least)
    values -= stall_heights(values, noise)
    trusted = np.ones(values.shape, dtype=bool)
    for burst in bursts:
        # The edges of a burst are uncertain by an iteration.
        trusted[burst.rows, max(burst.first - 1, 0) : burst.last + 2] = False
    found += stalls + find_trends(values, noise, trusted, Machine(others))
    costly = [pattern for pattern in found if pattern.most_cost >= least and not _is_within(pattern, bursts)]
    return [pattern for pattern in costly if not interruptions.explain(pattern)]


def _restored(burst: Pattern, values: Floats, spikes: Floats) -> Pattern:
    """What was taken off as spikes within a burst is mostly its own draws. It goes back into `values` and the burst."""
    inside = np.s_[burst.first : burst.last + 1]
    excess = burst.excess.copy()
    excess[:, inside] += spikes[burst.rows, inside]
    values[burst.rows, inside] += spikes[burst.rows, inside]
    spikes[burst.rows, inside] = 0
    return replace(burst, excess=excess)


def _is_within(pattern: Pattern, bursts: list[Pattern]) -> bool:
    """Among many erratic values, some look like stalls or like a moving spot by chance."""
    return pattern.shape not in (Shape.BURST, *TRENDS) and any(
        burst.first <= pattern.first and pattern.last <= burst.last and np.isin(pattern.rows, burst.rows).all()
        for burst in bursts
    )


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
