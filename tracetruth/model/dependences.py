"""A trace as a graph of events, and when they would happen if some of the work took another time.

A *stretch* is the time from an event to its location's next, and has that event's number. Its *cost* is its length
without the waiting. An event happens when the one before it and all its sources have happened, plus that cost.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.assembly.mpi_calls import inside_calls
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.trace import Trace
from tracetruth.model.edges import Edges
from tracetruth.model.mpi_dependences import mpi_edges
from tracetruth.model.thread_dependences import thread_edges
from tracetruth.support.compiled import compiled

_NEVER = np.iinfo(np.int64).min // 2


@dataclass(frozen=True, eq=False)
class Dependences:
    starts: Ints
    """As `Events.starts`."""
    time_ns: Ints
    """As recorded, but with the events inside an MPI call moved to its start: its last stretch is the whole call."""
    order: Ints
    """Every event after its sources. Where bad clocks made a cycle, the earliest event in it goes first."""
    released_by: Ints
    """For each event that waited, the source that came last; else -1."""
    cost_ns: Ints
    """For each stretch. What is left of an MPI call after its waiting is `cost_ns[leave_event - 1]`."""
    last_events: Ints
    """Of each rank's main thread, and of any plain thread that outlives it. They end the run."""
    _waits_for: tuple[Ints, Ints]
    _feeds: tuple[Ints, Ints]
    _groups: int

    @cached_property
    def is_first(self) -> Flags:
        """For each event, whether it is its location's first."""
        first = np.zeros(len(self.time_ns) + 1, dtype=bool)
        first[self.starts] = True
        return first[:-1]

    @property
    def edges(self) -> Edges:
        """The edges between locations, sorted by event."""
        columns = []
        for starts, groups in (self._feeds, self._waits_for):
            columns += [np.repeat(np.arange(len(self.time_ns)), np.diff(starts)), groups.astype(np.int64)]
        return Edges(*columns)

    def retimed(self, cost_ns: Ints) -> Ints:
        """The time of every event if the stretches had these costs: the longest path to it."""
        graph = (self.order, self.is_first, *self._waits_for, *self._feeds, self._groups)
        return _longest_paths(self.time_ns, self.released_by, cost_ns.astype(np.int64, copy=False), *graph)

    def end_ns(self, time_ns: Ints) -> int:
        return int(time_ns[self.last_events].max()) if len(self.last_events) else 0

    def critical_path(self) -> tuple[Ints, Ints]:
        """The chain of work that never waits: pieces from a first to a last event of one location, in time order.

        A piece whose first event waited begins with what is left of that wait, `cost_ns[first - 1]`.
        """
        if not len(self.last_events):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        breaks = np.flatnonzero(self.is_first | (self.released_by != NONE))
        event = int(self.last_events[np.argmax(self.time_ns[self.last_events])])
        firsts, lasts = [], []
        while event != NONE:
            lasts.append(event)
            firsts.append(int(breaks[breaks.searchsorted(event, side="right") - 1]))
            event = int(self.released_by[firsts[-1]])
        return np.array(firsts[::-1]), np.array(lasts[::-1])


def find_dependences(trace: Trace, edges: Edges | None = None) -> Dependences:
    """The graph of program order, messages, collectives and threads; or of program order and `edges`, if given."""
    edges = all_edges(trace) if edges is None else edges
    starts, count = trace.events.starts.astype(np.int64), len(trace.events)
    time_ns = _with_whole_calls(trace)
    waits_for = _by_event(edges.target_event, edges.target_group, count)
    feeds = _by_event(edges.source_event, edges.source_group, count)
    missing = np.bincount(edges.source_group, minlength=edges.groups)
    order, released_by = _sort_events(starts, time_ns, *waits_for, *feeds, missing)

    cost_ns = np.diff(time_ns, append=0)
    waited = np.flatnonzero(released_by != NONE)
    cost_ns[waited - 1] = time_ns[waited] - time_ns[released_by[waited]]
    has_events = np.diff(starts) > 0
    cost_ns[starts[1:][has_events] - 1] = 0
    last_events = starts[1:][_end_the_run(trace)] - 1
    return Dependences(starts, time_ns, order, released_by, cost_ns, last_events, waits_for, feeds, edges.groups)


def _end_the_run(trace: Trace) -> Flags:
    """For each location, whether it is a main thread, or a plain thread that outlives its rank's main thread."""
    events = trace.events
    if not len(events):
        return trace.is_main
    end_ns, main_end_ns = events.time_ns[events.starts[1:] - 1], np.zeros(trace.ranks, np.int64)
    main_end_ns[trace.rank_of[trace.is_main]] = end_ns[trace.is_main]
    is_plain = (np.diff(events.starts) > 0) & ~trace.is_stream & ~np.isin(np.arange(len(end_ns)), trace.teams.location)
    ends: Flags = trace.is_main | (is_plain & (end_ns > main_end_ns[trace.rank_of]))
    return ends


def all_edges(trace: Trace) -> Edges:
    return Edges.joined([mpi_edges(trace), thread_edges(trace)])


def _with_whole_calls(trace: Trace) -> Ints:
    # Tracers stamp a call's receives when it returns, so these times do not tell which one it was waiting for.
    kept = np.arange(len(trace.events))
    kept[inside_calls(trace)] = 0
    time_ns: Ints = trace.events.time_ns[np.maximum.accumulate(kept, out=kept)]
    return time_ns


def _by_event(events: Ints, groups: Ints, count: int) -> tuple[Ints, Ints]:
    """Event `e` has the groups from `starts[e]` up to `starts[e + 1]`."""
    starts = np.zeros(count + 1, dtype=np.int32)
    np.cumsum(np.bincount(events, minlength=count), out=starts[1:])
    return starts, groups[np.argsort(events, kind="stable")].astype(np.int32)


@compiled
def _sort_events(  # noqa: C901 (one loop, because each compiled function adds to the first run's time)
    starts: Ints,
    time_ns: Ints,
    wait_starts: Ints,
    wait_groups: Ints,
    feed_starts: Ints,
    feed_groups: Ints,
    missing: Ints,
) -> tuple[Ints, Ints]:
    """Run each location until it needs a group with sources still `missing`, and wake it when the last one comes."""
    locations = len(starts) - 1
    order, released_by = np.empty(len(time_ns), np.int32), np.full(len(time_ns), NONE, np.int32)
    last_source, first_sleeper = np.full(len(missing), NONE), np.full(len(missing), NONE)
    next_sleeper, sleeps_on = np.full(locations, NONE), np.full(locations, NONE)
    position, awake, awake_count = starts[:-1].copy(), np.arange(locations), locations
    done = 0
    while done < len(time_ns):
        forced = NONE
        if awake_count:
            awake_count -= 1
            location = awake[awake_count]
        else:
            for sleeper in range(locations):
                if sleeps_on[sleeper] != NONE and (forced == NONE or time_ns[position[sleeper]] < time_ns[forced]):
                    location, forced = sleeper, position[sleeper]
            group = sleeps_on[location]
            if first_sleeper[group] == location:
                first_sleeper[group] = next_sleeper[location]
            for sleeper in range(locations):
                if sleeps_on[sleeper] == group and next_sleeper[sleeper] == location:
                    next_sleeper[sleeper] = next_sleeper[location]
        sleeps_on[location] = NONE
        for event in range(position[location], starts[location + 1]):
            ready_ns = _NEVER if event == starts[location] else time_ns[event - 1]
            for row in range(wait_starts[event], wait_starts[event + 1]):
                group = wait_groups[row]
                if missing[group] and event != forced:
                    sleeps_on[location] = group
                elif last_source[group] != NONE and time_ns[last_source[group]] > ready_ns:
                    released_by[event], ready_ns = last_source[group], time_ns[last_source[group]]
            if sleeps_on[location] != NONE:
                next_sleeper[location] = first_sleeper[sleeps_on[location]]
                first_sleeper[sleeps_on[location]], position[location] = location, event
                break
            order[done] = event
            done += 1
            for row in range(feed_starts[event], feed_starts[event + 1]):
                group = feed_groups[row]
                if last_source[group] == NONE or time_ns[event] > time_ns[last_source[group]]:
                    last_source[group] = event
                missing[group] -= 1
                while not missing[group] and first_sleeper[group] != NONE:
                    awake[awake_count] = first_sleeper[group]
                    first_sleeper[group] = next_sleeper[awake[awake_count]]
                    awake_count += 1
    return order, released_by


@compiled
def _longest_paths(
    recorded_ns: Ints,
    released_by: Ints,
    cost_ns: Ints,
    order: Ints,
    is_first: Flags,
    wait_starts: Ints,
    wait_groups: Ints,
    feed_starts: Ints,
    feed_groups: Ints,
    groups: int,
) -> Ints:
    time_ns, release_ns = np.empty(len(order), np.int64), np.full(groups, _NEVER)
    for event in order:
        ready_ns = _NEVER
        for row in range(wait_starts[event], wait_starts[event + 1]):
            ready_ns = max(ready_ns, release_ns[wait_groups[row]])
        if not is_first[event]:
            time_ns[event] = max(time_ns[event - 1], max(ready_ns, time_ns[event - 1]) + cost_ns[event - 1])
        elif released_by[event] == NONE:
            time_ns[event] = recorded_ns[event]
        else:
            time_ns[event] = ready_ns + recorded_ns[event] - recorded_ns[released_by[event]]
        for row in range(feed_starts[event], feed_starts[event + 1]):
            release_ns[feed_groups[row]] = max(release_ns[feed_groups[row]], time_ns[event])
    return time_ns
