"""A trace as a graph of events, and when they would happen if some of the work took another time.

A *stretch* is the time from an event to its location's next, and has that event's number. Its *cost* is its length
without the waiting. An event happens when the one before it and all its sources have happened, plus that cost.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.assembly.mpi_calls import inside_calls
from tracetruth.data.columns import NONE, Flags, Ints, Row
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
    released_by: Ints
    """For each event that waited, the source that came last; else -1."""
    cost_ns: Ints
    """For each stretch. What is left of an MPI call after its waiting is `cost_ns[leave_event - 1]`."""
    last_events: Ints
    """Of each rank's main thread, and of any plain thread that outlives it. They end the run."""
    edges: Edges
    """Those between locations, sorted by event."""
    _turns: Ints
    """The locations take turns, so that every event comes after its sources. A row has a location, and the event before
    which its turn ends. Where bad clocks made a cycle, the earliest event in it goes first."""

    @cached_property
    def is_first(self) -> Flags:
        """For each event, whether it is its location's first."""
        first = np.zeros(len(self.time_ns) + 1, dtype=bool)
        first[self.starts] = True
        return first[:-1]

    @property
    def order(self) -> Ints:
        """Every event after its sources."""
        order = np.empty(len(self.time_ns), Row)
        _spell_out(self._turns, self.starts[:-1].copy(), order)
        return order

    def retimed(self, cost_ns: Ints) -> Ints:
        """The time of every event if the stretches had these costs: the longest path to it."""
        time_ns, release_ns = np.empty_like(self.time_ns), np.full(self.edges.groups, _NEVER)
        costs = self.time_ns, self.released_by, cost_ns.astype(np.int64, copy=False)
        _longest_paths(*costs, self._turns, *_walkable(self.starts, self.edges), release_ns, time_ns)
        return time_ns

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
    edges = (all_edges(trace) if edges is None else edges).by_event()
    starts, time_ns = trace.events.starts.astype(np.int64), _with_whole_calls(trace)
    missing = np.bincount(edges.source_group, minlength=edges.groups).astype(Row)
    # A turn ends at a target, or with its location.
    turns, released_by = np.empty((len(edges.target_event) + len(starts), 2), Row), np.full(len(time_ns), NONE, Row)
    turns = turns[: _sort_events(time_ns, *_walkable(starts, edges), missing, turns, released_by)].copy()

    cost_ns = np.empty_like(time_ns)
    np.subtract(time_ns[1:], time_ns[:-1], out=cost_ns[:-1])
    waited = np.flatnonzero(released_by != NONE)
    cost_ns[waited - 1] = time_ns[waited] - time_ns[released_by[waited]]
    cost_ns[starts[1:][np.diff(starts) > 0] - 1] = 0
    last_events = starts[1:][_end_the_run(trace)] - 1
    return Dependences(starts, time_ns, released_by, cost_ns, last_events, edges, turns)


def _end_the_run(trace: Trace) -> Flags:
    """For each location, whether it is a main thread, or a plain thread that outlives its rank's main thread."""
    events = trace.events
    if not len(events):
        return trace.is_main
    end_ns, main_end_ns = events.time_ns[events.starts[1:] - 1], np.zeros(trace.ranks, np.int64)
    main_end_ns[trace.rank_of[trace.is_main]] = end_ns[trace.is_main]
    is_plain = (np.diff(events.starts) > 0) & trace.is_plain_thread
    ends: Flags = trace.is_main | (is_plain & (end_ns > main_end_ns[trace.rank_of]))
    return ends


def all_edges(trace: Trace) -> Edges:
    return Edges.joined([mpi_edges(trace), thread_edges(trace)])


def _with_whole_calls(trace: Trace) -> Ints:
    # Tracers stamp a call's receives when it returns, so these times do not tell which one it was waiting for.
    kept = np.arange(len(trace.events), dtype=Row)
    kept[inside_calls(trace)] = 0
    time_ns: Ints = trace.events.time_ns[np.maximum.accumulate(kept, out=kept)]
    return time_ns


def _walkable(starts: Ints, edges: Edges) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]:
    """What a walk through the graph needs. Its second part has each location's next event, target and source."""
    firsts, targets, sources = starts[:-1].astype(Row), edges.target_event, edges.source_event
    cursors = np.column_stack([firsts, targets.searchsorted(firsts), sources.searchsorted(firsts)])
    return starts, cursors, targets, edges.target_group, sources, edges.source_group


@compiled
def _sort_events(  # noqa: C901 (one loop, because each compiled function adds to the first run's time)
    time_ns: Ints,
    starts: Ints, cursors: Ints, targets: Ints, target_groups: Ints, sources: Ints, source_groups: Ints,
    missing: Ints, turns: Ints, released_by: Ints,
) -> int:  # fmt: skip
    """Run each location until it needs a group with sources still `missing`, and wake it when the last one comes.

    Fills `released_by` and `turns`, and returns the number of turns.
    """
    locations, position = len(cursors), cursors[:, 0]
    last_source, first_sleeper = np.full(len(missing), NONE, Row), np.full(len(missing), NONE, Row)
    next_sleeper, sleeps_on = np.full(locations, NONE, Row), np.full(locations, NONE, Row)
    awake, awake_count, done, turn = np.arange(locations), locations, 0, 0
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
        event, target, source = cursors[location, 0], cursors[location, 1], cursors[location, 2]
        while event < starts[location + 1]:
            ready_ns, row = _NEVER if event == starts[location] else time_ns[event - 1], target
            while row < len(targets) and targets[row] == event:
                group, row = target_groups[row], row + 1
                if missing[group] and event != forced:
                    sleeps_on[location] = group
                elif last_source[group] != NONE and time_ns[last_source[group]] > ready_ns:
                    released_by[event], ready_ns = last_source[group], time_ns[last_source[group]]
            if sleeps_on[location] != NONE:
                next_sleeper[location] = first_sleeper[sleeps_on[location]]
                first_sleeper[sleeps_on[location]] = location
                break
            while source < len(sources) and sources[source] == event:
                group, source = source_groups[source], source + 1
                if last_source[group] == NONE or time_ns[event] > time_ns[last_source[group]]:
                    last_source[group] = event
                missing[group] -= 1
                while not missing[group] and first_sleeper[group] != NONE:
                    awake[awake_count] = first_sleeper[group]
                    first_sleeper[group] = next_sleeper[awake[awake_count]]
                    awake_count += 1
            event, target = event + 1, row
        if event > position[location]:
            turns[turn, 0], turns[turn, 1] = location, event
            done, turn = done + event - position[location], turn + 1
        cursors[location, 0], cursors[location, 1], cursors[location, 2] = event, target, source
    return turn


@compiled
def _longest_paths(
    recorded_ns: Ints, released_by: Ints, cost_ns: Ints, turns: Ints,
    starts: Ints, cursors: Ints, targets: Ints, target_groups: Ints, sources: Ints, source_groups: Ints,
    release_ns: Ints, time_ns: Ints,
) -> None:  # fmt: skip
    for turn in range(len(turns)):
        location, end = turns[turn, 0], turns[turn, 1]
        target, source = cursors[location, 1], cursors[location, 2]
        for event in range(cursors[location, 0], end):
            ready_ns = _NEVER
            while target < len(targets) and targets[target] == event:
                ready_ns, target = max(ready_ns, release_ns[target_groups[target]]), target + 1
            if event != starts[location]:
                time_ns[event] = max(time_ns[event - 1], max(ready_ns, time_ns[event - 1]) + cost_ns[event - 1])
            elif released_by[event] == NONE:
                time_ns[event] = recorded_ns[event]
            else:
                time_ns[event] = ready_ns + recorded_ns[event] - recorded_ns[released_by[event]]
            while source < len(sources) and sources[source] == event:
                release_ns[source_groups[source]] = max(release_ns[source_groups[source]], time_ns[event])
                source += 1
        cursors[location, 0], cursors[location, 1], cursors[location, 2] = end, target, source


@compiled
def _spell_out(turns: Ints, position: Ints, order: Ints) -> None:
    done = 0
    for turn in range(len(turns)):
        location, end = turns[turn, 0], turns[turn, 1]
        for event in range(position[location], end):
            order[done], done = event, done + 1
        position[location] = end
