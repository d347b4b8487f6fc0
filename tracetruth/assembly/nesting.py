"""Pairing each ENTER with its LEAVE, and mending events in which they do not pair."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.editing import inserted, kept
from tracetruth.assembly.tasking import Spans
from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import changes, combined, count_below, least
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


def nest(events: Events, spans: Spans, regions: int) -> Nesting:
    enter_event = np.flatnonzero(events.kind == ENTER).astype(Row)
    running, stray = np.empty(len(events), Row), np.zeros(len(events), np.bool_)
    leave_event, parent, unclosed = (np.empty(len(enter_event), Row) for _ in range(3))
    exclusive_ns = np.zeros(len(enter_event), np.int64)
    order = spans.by_owner(events)
    begin, first_visit = spans.begin[order], count_below(enter_event, spans.begin)[order]
    is_last = np.diff(spans.owner[order], append=NONE) != 0
    count, depth = _walk(
        events.kind, events.ref, enter_event,
        begin, spans.end[order], first_visit, is_last,
        np.zeros(regions, np.int64), running, stray, leave_event, parent, unclosed,
    )  # fmt: skip
    _add_up_time(events.starts, events.time_ns, running, exclusive_ns)
    return Nesting(running, stray, enter_event, leave_event, parent, unclosed[:count].copy(), depth, exclusive_ns)


@compiled
def _walk(
    kind: Ints, ref: Ints, enter_event: Ints,
    begin: Ints, end: Ints, first_visit: Ints, is_last: Flags,
    times_open: Ints, running: Ints, stray: Flags, leave_event: Ints, parent: Ints, unclosed: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Follow the region stack of one owner after another. The chain of parents from `top` is that stack."""
    top, depth, deepest, count = NONE, 0, 0, 0
    for span in range(len(begin)):
        visit = first_visit[span]
        for event in range(begin[span], end[span]):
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
        while is_last[span] and top != NONE:
            leave_event[top], unclosed[count] = end[span] - 1, top
            times_open[ref[enter_event[top]]] -= 1
            top, depth, count = parent[top], depth - 1, count + 1
    return count, deepest


@compiled
def _add_up_time(starts: Ints, time_ns: Ints, running: Ints, exclusive_ns: Ints) -> None:
    for location in range(len(starts) - 1):
        for event in range(starts[location], starts[location + 1] - 1):
            if running[event] != NONE:
                exclusive_ns[running[event]] += time_ns[event + 1] - time_ns[event]


LEFT_OPEN, NEVER_ENTERED = "regions left open", "regions left but never entered"
MOST_LOST = 0.1
"""A region that is entered while it is open more often than this is recursive, and has not just lost LEAVEs."""


def mended(events: Events, nesting: Nesting, spans: Spans, skipped: Counter[str]) -> Events:
    """The events with fewer stray LEAVEs, or else with none and with a LEAVE for each region that was left open."""
    if nesting.stray.any():
        brackets = events.of_kind(Kind.ENTER, Kind.LEAVE)
        brackets = brackets[spans.task_at(brackets) == NONE]
        if len(strays := _second_leaves(events, brackets)):
            skipped[NEVER_ENTERED] += len(strays)
            return _entered_or_dropped(events, brackets, strays)
    skipped[LEFT_OPEN] += len(nesting.unclosed)
    skipped[NEVER_ENTERED] += int(nesting.stray.sum())
    after = _likely_ends(events, nesting)
    has_next = ~np.isin(after + 1, events.starts)
    regions = events.ref[nesting.enter_event[nesting.unclosed]]
    closed = inserted(events, after, events.time_ns[after + has_next], np.full(len(after), Kind.LEAVE), regions)
    return kept(closed, np.insert(~nesting.stray, after + 1, True))


def _second_leaves(events: Events, brackets: Ints) -> Ints:
    """The positions in `brackets` that leave a region that is not recursive, and that their location has just left.

    Such a LEAVE has lost its ENTER. It must not close an earlier visit that has lost its LEAVE, around all between.
    """
    where = combined(events.location[brackets], events.ref[brackets])
    order = np.argsort(where, kind="stable")
    region, enters = events.ref[brackets[order]], events.kind[brackets[order]] == Kind.ENTER
    repeats = ~changes(where[order]) & ~changes(enters.view(np.int8))
    is_recursive = np.bincount(region, repeats & enters) > MOST_LOST * np.bincount(region, enters)
    positions: Ints = order[repeats & ~enters & ~is_recursive[region]]
    return positions


def _entered_or_dropped(events: Events, brackets: Ints, strays: Ints) -> Events:
    """A region that mostly calls no other is entered at the ENTER or LEAVE before. Other strays are dropped."""
    region, enters = events.ref[brackets], events.kind[brackets] == Kind.ENTER
    calls_another = enters & np.append(enters[1:], False)
    is_leaf = (2 * np.bincount(region, calls_another) < np.bincount(region, enters))[region[strays]]
    keep = np.ones(len(events), np.bool_)
    keep[brackets[strays[~is_leaf]]] = False
    after, region = brackets[strays[is_leaf] - 1], region[strays[is_leaf]]
    entered = inserted(events, after, events.time_ns[after], np.full(len(after), Kind.ENTER), region)
    return kept(entered, np.insert(keep, after + 1, True))


def _likely_ends(events: Events, nesting: Nesting) -> Ints:
    """An unclosed visit ends before the first call that its region's closed visits never make, or else when it must.

    Otherwise one lost LEAVE would put all that follows inside that region. A region that its location never closes,
    such as `main` in a run that was killed, lasts as long as it can.
    """
    region, parent = events.ref[nesting.enter_event], nesting.parent
    is_closed = np.ones(len(region), np.bool_)
    is_closed[nesting.unclosed] = False
    child = np.flatnonzero(parent != NONE)
    call = combined(region[parent[child]], region[child])
    in_closed = is_closed[parent[child]]
    child = child[~in_closed][~np.isin(call[~in_closed], call[in_closed])]
    where = combined(events.location[nesting.enter_event], region)
    child = child[np.isin(where[parent[child]], where[is_closed])]
    foreign = least(parent[child], child, len(region))[nesting.unclosed]
    return np.where(foreign == NONE, nesting.leave_event[nesting.unclosed], nesting.enter_event[foreign] - 1)
