"""Pairing each ENTER with its LEAVE."""

from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.tasking import Stretches
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import count_below
from tracetruth.support.compiled import compiled

ENTER, LEAVE = int(Kind.ENTER), int(Kind.LEAVE)


@dataclass(frozen=True)
class Nesting:
    running: Ints
    stray: Flags
    """For each event, whether it leaves a region that is not open."""
    enter_event: Ints
    leave_event: Ints
    """For a visit in `unclosed`, the event behind which it has to end."""
    parent: Ints
    unclosed: Ints
    """The visits without a LEAVE, inner ones first."""
    depth: int
    exclusive_ns: Ints

    @property
    def is_sound(self) -> bool:
        return not len(self.unclosed) and not self.stray.any()


def nest(events: Events, stretches: Stretches, regions: int) -> Nesting:
    enter_event = np.flatnonzero(events.kind == ENTER)
    running, stray = np.empty(len(events), np.int64), np.zeros(len(events), np.bool_)
    leave_event, parent, unclosed = (np.empty(len(enter_event), np.int64) for _ in range(3))
    exclusive_ns = np.zeros(len(enter_event), np.int64)
    order = stretches.by_owner(events)
    begin, first_visit = stretches.begin[order], count_below(enter_event, stretches.begin)[order]
    is_last = np.diff(stretches.owner[order], append=NONE) != 0
    count, depth = _walk(
        events.kind, events.ref, enter_event,
        begin, stretches.end[order], first_visit, is_last,
        np.zeros(regions, np.int64), running, stray, leave_event, parent, unclosed,
    )  # fmt: skip
    _add_up_time(events.starts, events.time_ns, running, exclusive_ns)
    return Nesting(running, stray, enter_event, leave_event, parent, unclosed[:count], depth, exclusive_ns)


@compiled
def _walk(
    kind: Ints, ref: Ints, enter_event: Ints,
    begin: Ints, end: Ints, first_visit: Ints, is_last: Flags,
    times_open: Ints, running: Ints, stray: Flags, leave_event: Ints, parent: Ints, unclosed: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Follow the region stack of one owner after another. The chain of parents from `top` is that stack."""
    top, depth, deepest, count = NONE, 0, 0, 0
    for stretch in range(len(begin)):
        visit = first_visit[stretch]
        for event in range(begin[stretch], end[stretch]):
            if kind[event] == ENTER:
                parent[visit], top = top, visit
                times_open[ref[event]] += 1
                visit += 1
                depth += 1
                deepest = max(deepest, depth)
            elif kind[event] == LEAVE:
                stray[event] = found = times_open[ref[event]] == 0
                while not found:
                    region = ref[enter_event[top]]
                    found = region == ref[event]
                    leave_event[top] = event if found else event - 1
                    if not found:
                        unclosed[count] = top
                        count += 1
                    times_open[region] -= 1
                    top, depth = parent[top], depth - 1
            running[event] = top
        while is_last[stretch] and top != NONE:
            leave_event[top], unclosed[count] = end[stretch] - 1, top
            times_open[ref[enter_event[top]]] -= 1
            top, depth, count = parent[top], depth - 1, count + 1
    return count, deepest


@compiled
def _add_up_time(starts: Ints, time_ns: Ints, running: Ints, exclusive_ns: Ints) -> None:
    for location in range(len(starts) - 1):
        for event in range(starts[location], starts[location + 1] - 1):
            if running[event] != NONE:
                exclusive_ns[running[event]] += time_ns[event + 1] - time_ns[event]
