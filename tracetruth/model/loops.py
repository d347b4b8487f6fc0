"""The loops of a run, found from its calls alone, and which of them is the application's time step.

A *marker* is a call that comes once in each iteration of some loop. Markers that span the same part of the run form a
nest, with one *level* for each count. The time step of a nest is its outermost level that is not occasional work, such
as output on every tenth step. Nests are sought one after the other, the busiest first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tracetruth.assembly.mpi_calls import INITS, mpi_calls
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.trace import Trace

FEWEST_REPEATS = 3
"""Twice is usually once before a loop and once after it."""
COUNT_TOLERANCE = 0.05
"""How far a rank's count may be from the usual one, when records are lost, and still be of the same loop."""
_MOST = 0.7
"""The share of ranks, calls or iterations that must agree. A few may be cut short or have extra duties."""
_LEAST_SHARE_OF_RUN = 0.02
"""A shorter loop is a detail of the start-up or the shutdown."""
_ALIKE = 1.5
"""A time step usually takes within this factor of the one before it."""
_MOST_STAGES = 4
"""A time step has up to this many like stages, as in a Runge-Kutta method. Work that is rarer is occasional."""
_MANY_STEPS = 24
"""A level with this many iterations is the time step, if what it holds could be its stages."""
_ROUND = 5
"""People print after a multiple of this many steps. Another fixed count is more likely a solver's."""
_MOST_WARM_UP = 3
_MOST_NESTS = 8

_TASKS = (Role.TASK, Role.TASK_UNTIED)
_CHUNKED = (Role.LOOP, Role.SECTIONS)
_MEETINGS = (Role.BARRIER, Role.COLL_ONE2ALL, Role.COLL_ALL2ONE, Role.COLL_ALL2ALL, Role.COLL_OTHER, Role.TASK_WAIT)


class Calls:
    """The calls that drive each rank, in order: its first thread's, and those of a task or block that runs once."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        visits, regions = trace.visits, [trace.definitions.regions[each] for each in trace.callpaths.region.tolist()]
        self.is_users = np.array([_is_users(region) for region in regions], dtype=bool)
        self.synchronises = np.array([_synchronises(region) for region in regions], dtype=bool)
        self.is_barrier = np.array([each.role is Role.BARRIER and each.paradigm is Paradigm.MPI for each in regions])
        per_rank = np.bincount(visits.callpath, minlength=len(regions)) / max(trace.ranks, 1)
        self.in_driver, is_piece = _settings(trace, regions, per_rank < FEWEST_REPEATS)
        drives = trace.is_main[visits.location] | self.in_driver[visits.callpath]
        own = np.flatnonzero(drives & ~is_piece[visits.callpath])
        rank = trace.rank_of[visits.location[own]]
        self.visits = own[np.lexsort((visits.enter_ns[own], rank))] if self.in_driver.any() else own
        self.starts = np.searchsorted(rank, np.arange(trace.ranks + 1))

    def of_rank(self, rank: int) -> Ints:
        return self.visits[self.starts[rank] : self.starts[rank + 1]]

    @cached_property
    def is_in_step(self) -> Flags:
        """For each call path, whether the ranks that visit it do so about equally often."""
        paths = len(self.trace.callpaths)
        by_rank = (self.trace.visits.callpath[self.of_rank(rank)] for rank in range(self.trace.ranks))
        counts = np.array([np.bincount(own, minlength=paths) for own in by_rank], dtype=np.int32)
        ranks = np.count_nonzero(counts, axis=0)
        usual = np.sort(counts, axis=0)[np.minimum(len(counts) - (ranks + 1) // 2, len(counts) - 1), np.arange(paths)]
        agrees: Flags = (np.abs(counts - usual) <= COUNT_TOLERANCE * usual).sum(axis=0) >= _MOST * ranks
        return agrees


def _is_users(region: Region) -> bool:
    return region.role in (Role.PARALLEL, Role.LOOP) or (
        region.paradigm is Paradigm.USER and region.role is not Role.PROGRAM
    )


def _synchronises(region: Region) -> bool:
    if region.paradigm is not Paradigm.MPI:
        return region.role is Role.TASK_WAIT
    return region.role in _MEETINGS or any(word in region.name.lower() for word in ("send", "recv", "wait", "fence"))


def _settings(trace: Trace, regions: list[Region], runs_once: Flags) -> tuple[Flags, Flags]:
    """For each call path: whether it is in a task or block that runs once, and whether it is a piece of shared work."""
    in_driver, is_piece = np.zeros((2, len(regions) + 1), dtype=bool)
    for path, parent in enumerate(trace.callpaths.parent.tolist()):
        role = regions[path].role
        in_driver[path] = in_driver[parent] or (role in (*_TASKS, Role.SINGLE_SBLOCK) and runs_once[path])
        is_piece[path] = is_piece[parent] or (parent != NONE and regions[parent].role in _CHUNKED)
        is_piece[path] |= role is Role.TASK_CREATE or (role in _TASKS and not runs_once[path])
    return in_driver[:-1], is_piece[:-1]


@dataclass(frozen=True, eq=False)
class Marker:
    path: int
    at: Ints
    """Positions in a rank's calls."""
    weight_ns: int
    """The time in these calls."""
    in_bursts: bool = False
    """Whether the call is made several times in a row, and only the first of each row marks."""

    @property
    def count(self) -> int:
        return len(self.at)


@dataclass(frozen=True, eq=False)
class Nest:
    levels: list[Marker]
    """The most typical marker of each, outermost first."""
    spans_ns: list[tuple[int, int]]
    step: Marker
    begin_ns: int
    end_ns: int
    has_steps: bool
    """Whether its iterations are alike and keep the ranks together, unlike those of a loop over a mesh's zones."""


class RankCalls:
    """One rank's calls between two times."""

    def __init__(self, calls: Calls, visits: Ints) -> None:
        table = calls.trace.visits
        self.calls, self.visits = calls, visits
        self.path, self.enter_ns, self.leave_ns = table.callpath[visits], table.enter_ns[visits], table.leave_ns[visits]
        self.counts = np.bincount(self.path, minlength=len(calls.trace.callpaths))
        self._order, self._ends = np.argsort(self.path, kind="stable"), np.cumsum(self.counts)

    def marker(self, path: int) -> Marker:
        at = self._order[self._ends[path] - self.counts[path] : self._ends[path]]
        return Marker(path, at, int((self.leave_ns[at] - self.enter_ns[at]).sum()))

    def bursts(self, marker: Marker) -> Marker | None:
        """A loop with no call of its own shows as longer gaps between the calls of an inner loop."""
        parents = self.calls.trace.callpaths.parent
        gaps = np.diff(np.cumsum(parents[self.path] == parents[marker.path])[marker.at])
        firsts = np.append(0, np.flatnonzero(gaps > gaps.min()) + 1)
        lengths = np.diff(firsts, append=marker.count)
        if len(firsts) < FEWEST_REPEATS or np.median(lengths) < 2 or np.mean(lengths == np.median(lengths)) < _MOST:
            return None
        return Marker(marker.path, marker.at[firsts], 0, in_bursts=True)

    def markers(self) -> Iterator[Marker]:
        calls, parents = self.calls, self.calls.trace.callpaths.parent
        around = np.zeros(len(parents) + 1, dtype=np.int64)
        for path in np.flatnonzero(self.counts).tolist():
            around[path] = max(around[parents[path]], self.counts[path])
            if self.counts[path] >= FEWEST_REPEATS and (calls.is_users[path] or calls.synchronises[path]):
                plain = self.marker(path)
                # A call within a region that is entered more often is occasional work of that region.
                yield from (
                    each for each in (plain, self.bursts(plain)) if each and each.count >= around[parents[path]]
                )

    def without_warm_up(self, marker: Marker) -> Marker:
        """Benchmarks run a step, and then set up again or meet at a barrier before the timed loop."""
        at = marker.at
        for first in range(min(_MOST_WARM_UP, marker.count // 5), 0, -1):
            later = self.path[at[first] : at[-1]]
            unusual = np.setdiff1d(self.path[at[first - 1] : at[first]], later)
            if (self.calls.is_barrier[unusual] | np.isin(unusual, self.path[: at[0]])).any():
                return Marker(marker.path, at[first:], marker.weight_ns, marker.in_bursts)
        return marker

    def share_with(self, marker: Marker, is_wanted: Flags) -> float:
        """The share of a marker's iterations that visit one of these call paths."""
        return float(np.mean(np.diff(np.cumsum(is_wanted[self.path])[marker.at]) > 0))

    def lengths(self, marker: Marker) -> tuple[Floats, Floats]:
        """Of a marker's iterations, in time and in calls."""
        return np.diff(self.enter_ns[marker.at]).astype(float), np.diff(marker.at).astype(float)


def find_nests(calls: Calls) -> list[Nest]:
    """The busiest first."""
    trace, sizes = calls.trace, np.diff(calls.starts)
    if not len(calls.visits):
        return []
    nests: list[Nest] = []
    typical = np.argsort(sizes, kind="stable")[len(sizes) - (np.count_nonzero(sizes) + 1) // 2]
    parts, least_ns = [calls.of_rank(int(typical))], _LEAST_SHARE_OF_RUN * _working_ns(trace)
    while parts and len(nests) < _MOST_NESTS:
        own = RankCalls(calls, parts.pop(0))
        if nest := _busiest_nest(own, least_ns):
            nests += [nest] if nest.has_steps or not nests else []
            parts += [own.visits[own.leave_ns <= nest.begin_ns], own.visits[own.enter_ns >= nest.end_ns]]
    return nests


def _working_ns(trace: Trace) -> float:
    """The length of the run after MPI_Init."""
    inits, time_ns = mpi_calls(trace, *INITS), trace.events.time_ns
    return float(time_ns.max() - (trace.visits.leave_ns[inits].min() if len(inits) else time_ns.min()))


def _busiest_nest(own: RankCalls, least_ns: float) -> Nest | None:
    calls = own.calls
    markers = [each for each in own.markers() if _is_regular(own, each) and np.ptp(_span_ns(own, each)) >= least_ns]
    # A task that only creates others in a row has no steps: they would all run at once.
    markers = [
        each for each in markers if not calls.in_driver[each.path] or own.share_with(each, calls.synchronises) > _MOST
    ]
    in_step = [each for each in markers if calls.is_in_step[each.path] or each.in_bursts]
    if not in_step:
        return None
    anchor = max(markers, key=lambda each: (bool(calls.is_users[each.path]), each.weight_ns))
    together = [each for each in in_step if min(_covered(each, anchor), _covered(anchor, each)) >= _MOST]
    levels = _levels(own, together or [max(in_step, key=lambda each: each.weight_ns)])
    *occasional, step = _down_to_time_step(own, levels)
    shown = [level[0] for level in (*occasional, step)]
    for marker, *_ in levels[levels.index(step) + 1 :]:
        if marker.count >= 2 * shown[-1].count and marker.weight_ns >= least_ns and calls.is_users[marker.path]:
            shown.append(marker)
    spans_ns = [_span_ns(own, each) for each in shown]
    whole = [_span_ns(own, own.marker(each.path)) for each in step if abs(each.count - step[0].count) <= 1]
    is_regular = _are_alike(own, step[0]) and (
        calls.trace.ranks == 1 or own.share_with(step[0], calls.synchronises) > 0
    )
    return Nest(shown, spans_ns, step[0], min(each[0] for each in whole), max(each[1] for each in whole), is_regular)


def _span_ns(own: RankCalls, marker: Marker) -> tuple[int, int]:
    return int(own.enter_ns[marker.at[0]]), int(own.leave_ns[marker.at[-1]])


def _is_regular(own: RankCalls, marker: Marker) -> bool:
    """Barriers that bunch before and after a loop are repeated too, but most of their gaps are nearly empty."""
    in_time, in_calls = (np.mean(each > each.mean() / 5) for each in own.lengths(marker))
    return bool(max(in_time, in_calls) >= _MOST)


def _covered(marker: Marker, by: Marker) -> float:
    """The share of a marker's calls that lie in another's iterations."""
    gap = (by.at[-1] - by.at[0]) / (by.count - 1)
    return float(np.mean((marker.at >= by.at[0] - gap) & (marker.at <= by.at[-1] + gap)))


def _levels(own: RankCalls, markers: list[Marker]) -> list[list[Marker]]:
    """The markers that take turns are one level. The outermost comes first, and in each the most typical marker."""

    def take_turns(one: Marker, other: Marker) -> bool:
        is_near = min(one.count, other.count) >= _MOST * _MOST * max(one.count, other.count)
        return is_near and bool(np.mean(np.diff(np.searchsorted(one.at, other.at)) == 1) >= _MOST)

    levels: list[list[Marker]] = []
    for marker in sorted(markers, key=lambda each: (not own.calls.is_users[each.path], -each.weight_ns, each.at[0])):
        if level := next((level for level in levels if take_turns(level[0], marker)), None):
            level.append(marker)
        else:
            levels.append([marker])
    for level in levels:
        # A call that is also made in the set-up or for output has a count of its own.
        counts = [each.count for each in level]
        level.sort(key=lambda each: (not own.calls.is_users[each.path], -counts.count(each.count)))
    return sorted(levels, key=lambda level: level[0].count)


def _down_to_time_step(own: RankCalls, levels: list[list[Marker]]) -> list[list[Marker]]:
    """The levels of occasional work, and then the time step."""
    likely = [levels[0], *(level for level in levels[1:] if _could_be_step(own, level[0], levels[0][0]))]
    for place, level in enumerate(likely):
        if not any(_is_occasional(own, level, inner[0]) for inner in likely[place + 1 :]):
            return likely[: place + 1]
    return likely


def _could_be_step(own: RankCalls, marker: Marker, outer: Marker) -> bool:
    """Time steps are alike, hold a good part of the work, and communicate if the outer level does.

    The zones of a mesh, the planes of a sweep and the neighbours of an exchange each fail one of these.
    """
    calls = own.calls
    if own.share_with(marker, calls.synchronises) < _MOST <= own.share_with(outer, calls.synchronises):
        return False
    return _share_of_work(own, marker, outer) >= 1 - _MOST and _are_alike(own, marker)


def _share_of_work(own: RankCalls, marker: Marker, outer: Marker) -> float:
    """Of the work in the outer marker's iterations, that in calls which come as often as the inner one, or more."""
    inside = np.s_[outer.at[0] : outer.at[-1]]
    paths = own.path[inside]
    work_ns = own.calls.trace.visits.exclusive_ns[own.visits[inside]] * own.calls.is_users[paths]
    return float(work_ns[own.counts[paths] >= _MOST * marker.count].sum() / work_ns.sum()) if work_ns.any() else 1.0


def _are_alike(own: RankCalls, marker: Marker) -> bool:
    """Whether each iteration is about as long as its neighbours, and no other loop runs between them."""
    lengths = own.lengths(marker)
    usual = [pd.Series(each).rolling(2 * _MOST_STAGES + 1, 1, center=True).median() for each in lengths]
    pauses = min((each - level).clip(0).sum() / max(each.sum(), 1) for each, level in zip(lengths, usual, strict=True))
    moves = np.abs(np.diff(np.log(np.maximum(lengths[0], 1))))
    return bool(pauses < 1 - _MOST and np.quantile(moves, 0.3, method="lower") < np.log(_ALIKE))


def _is_occasional(own: RankCalls, level: list[Marker], inner: Marker) -> bool:
    """Whether a level's calls are only made on every nth iteration of the inner one."""
    markers = [each for each in level if each.count == level[0].count and not each.in_bursts] or level[:1]
    rounds = [np.diff(np.searchsorted(inner.at, each.at), prepend=0, append=inner.count) for each in markers]
    opens, closes = (any(each[end] == 0 for each in rounds) for end in (0, -1))
    each_time, count = int(np.median(rounds[0][1:-1])), level[0].count
    is_rare = each_time > _MOST_STAGES
    if each_time < 2 or (count >= _MANY_STEPS and not is_rare):
        return False
    # Lost records may spoil a round or two.
    if np.count_nonzero(rounds[0][1:-1] != each_time) > min((1 - _MOST) * (count - 1), 2 + 2 * COUNT_TOLERANCE * count):
        # A solver runs until it converges, and its step has a call before it or after it.
        return is_rare and not (opens or closes)
    # An outer loop's own calls come before or after whole rounds of the inner one.
    is_amid = [sorted(each[[0, -1]]) != [0, each_time] for each in rounds]
    is_slight = _share_of_work(own, inner, level[0]) > (1 + _MOST) / 2
    if (is_rare and all(is_amid)) or (is_slight and any(is_amid)):
        return True
    if not opens or all(each[-1] == 0 for each in rounds):
        return is_rare or is_slight or (closes and count <= 2 * each_time)
    if count >= _MANY_STEPS and each_time % _ROUND:
        return False
    lengths_ns = own.lengths(inner)[0]
    is_last = np.diff(np.searchsorted(level[0].at, inner.at)) > 0
    own_share = (np.median(lengths_ns[is_last]) / max(np.median(lengths_ns[~is_last]), 1) - 1) / each_time
    return is_rare and bool(own_share < _LEAST_SHARE_OF_RUN or (not closes and count < each_time))
