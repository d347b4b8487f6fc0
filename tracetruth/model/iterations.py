"""The iterations of a run's main loop, whether or not a region marks them.

Call paths that every rank visits equally often, all through the busiest part of the run, belong to the loop. Their
counts propose levels, such as every step, twice per step, or every tenth step. The outermost level wins, unless it
looks like occasional output: an inner level has twice its regions, and it lies on one side of that level only. Each
rank's calls are then cut where the pattern of the chosen level repeats.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, mpi_calls
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.model.loop_level import COUNT_TOLERANCE, Level, main_loop
from tracetruth.support.errors import unknown_name

_BEFORE_A_PARALLEL_REGION = (Kind.FORK, Kind.TEAM_BEGIN, Kind.COUNTER)


@dataclass(frozen=True, eq=False)
class Iterations:
    count: int
    """A run with no loop is one iteration, from the end of MPI_Init to the start of MPI_Finalize."""
    of_event: Ints
    """The iteration of each event and of the stretch that it begins, from 0; -1 in start-up and shutdown."""
    start_ns: int
    """When the first location begins its first iteration."""
    end_ns: int
    """When the last location ends its last."""

    @property
    def span_s(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


def find_iterations(trace: Trace, region: str | None = None) -> Iterations:
    """The iterations that the calls show, or those that each begin when `region` is entered."""
    if region is not None:
        cuts = _cuts_at_region(trace, region)
    elif level := main_loop(trace):
        cuts = _cuts_at_level(trace, level)
    else:
        cuts = _cuts_without_loop(trace)
    return _numbered(trace, cuts)


Cuts = dict[int, Ints]
"""By location: the event that begins each iteration, and then the one that ends the last."""


def _by_location(trace: Trace, visits: Ints) -> dict[int, Ints]:
    locations, firsts = np.unique(trace.visits.location[visits], return_index=True)
    return dict(zip(locations.tolist(), np.split(visits, firsts[1:]), strict=False))


def _cuts_at_region(trace: Trace, name: str) -> Cuts:
    visits = trace.visits
    names = np.array([region.name for region in trace.definitions.regions], dtype=object)
    visited = set(names[np.unique(visits.region)])
    matches = [name] if name in visited else [known for known in visited if known.lower() == name.strip().lower()]
    if not matches:
        raise unknown_name("region", name, visited)
    marks = np.flatnonzero(np.isin(names, matches)[visits.region])
    is_outermost = visits.leave_event[marks] >= np.maximum.accumulate(visits.leave_event[marks])
    return {
        location: np.append(visits.enter_event[own], visits.leave_event[own[-1]])
        for location, own in _by_location(trace, marks[is_outermost]).items()
    }


def _cuts_at_level(trace: Trace, level: Level) -> Cuts:
    visits, cuts = trace.visits, {}
    for location, own in _by_location(trace, level.visits).items():
        paths = visits.callpath[own]
        counts = np.bincount(paths)[paths] * level.is_marker[paths]
        count = int(counts[np.argmin(np.abs(counts - level.count))])
        if abs(count / level.count - 1) <= COUNT_TOLERANCE:
            firsts, last = _first_calls(paths, np.flatnonzero(counts == count), count)
            cuts[location] = np.append(visits.enter_event[own[firsts[: level.count]]], visits.leave_event[own[last]])
    return cuts


def _first_calls(paths: Ints, marks: Ints, count: int) -> tuple[Ints, int]:
    """In one location's calls, where each iteration begins and where the last ends.

    `marks` are the calls that come once per iteration. Those between two iterations' marks are split as the calls
    before the first mark and after the last suggest.
    """
    opening = np.flatnonzero(paths == paths[marks[0]])
    closing = np.flatnonzero(paths == paths[marks[-1]])
    if np.any(closing[:-1] >= opening[1:]) or np.any(closing < opening):
        closing = opening
    is_between = np.zeros(paths.max() + 1, dtype=bool)
    is_between[paths[opening[0] : closing[-1]]] = True
    widest = int((opening[1:] - closing[:-1]).max()) - 1 if count > 1 else 0
    before = min(widest, _leading(is_between[paths[: opening[0]][::-1]]))
    after = min(widest, _leading(is_between[paths[closing[-1] + 1 :]]))
    later = np.minimum(closing[:-1] + 1 + after, opening[1:]) if before else opening[1:]
    return np.append(opening[0] - min(before, widest - after), later), int(closing[-1]) + after


def _leading(flags: Flags) -> int:
    return int(np.argmin(np.append(flags, False)))


def _cuts_without_loop(trace: Trace) -> Cuts:
    visits, starts = trace.visits, trace.events.starts
    begin, end = starts[:-1].copy(), starts[1:] - 1
    inits, finalizes = mpi_calls(trace, *INITS), mpi_calls(trace, "mpi_finalize")
    begin[visits.location[inits]] = visits.leave_event[inits]
    end[visits.location[finalizes]] = visits.enter_event[finalizes]
    return {
        index: np.array([begin[index], end[index]])
        for index, location in enumerate(trace.definitions.locations)
        if location.thread == 0 and begin[index] <= end[index]
    }


def _forked_ns(trace: Trace, cuts: Ints) -> Ints:
    """The times of one location's cuts. A parallel region counts from its fork, since a worker may enter it first."""
    events = trace.events
    first = events.starts[events.location[cuts[0]]]
    while (goes_back := (cuts > first) & np.isin(events.kind[cuts - 1], _BEFORE_A_PARALLEL_REGION)).any():
        cuts = cuts - goes_back
    return events.time_ns[cuts]


def _numbered(trace: Trace, cuts: Cuts) -> Iterations:
    """Locations with no cuts of their own follow their rank's first thread by time, or else the best-marked one."""
    time_ns, starts = trace.events.time_ns, trace.events.starts
    of_event = np.full(len(time_ns), NONE, dtype=np.int32)
    if not cuts:
        return Iterations(1, of_event, 0, 0)
    fullest = max(cuts, key=lambda location: len(cuts[location]))
    of_rank = {int(trace.rank_of[location]): location for location in sorted(cuts, reverse=True)}
    for location, rank in enumerate(trace.rank_of.tolist()):
        own = cuts.get(location)
        if own is None:
            first, end = starts[location : location + 2]
            own = first + np.searchsorted(time_ns[first:end], _forked_ns(trace, cuts[of_rank.get(rank, fullest)]))
        of_event[own[0] : own[-1]] = np.repeat(np.arange(len(own) - 1), np.diff(own))
    start_ns = min(int(time_ns[own[0]]) for own in cuts.values())
    end_ns = max(int(time_ns[own[-1]]) for own in cuts.values())
    return Iterations(len(cuts[fullest]) - 1, of_event, start_ns, end_ns)
