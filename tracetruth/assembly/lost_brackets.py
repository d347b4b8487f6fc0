"""Mending events whose ENTERs and LEAVEs do not pair."""

from collections import Counter

import numpy as np

from tracetruth.assembly.editing import inserted, kept
from tracetruth.assembly.nesting import Nesting
from tracetruth.assembly.tasking import Stretches
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import changes, combined, least

LEFT_OPEN, NEVER_ENTERED = "regions left open", "regions left but never entered"
MOST_LOST = 0.1
"""A region that is entered while it is open more often than this is recursive, and has not just lost LEAVEs."""


def mended(events: Events, nesting: Nesting, stretches: Stretches, skipped: Counter[str]) -> Events:
    """The events with fewer stray LEAVEs, or else with none and with a LEAVE for each region that was left open."""
    if nesting.stray.any():
        brackets = events.of_kind(Kind.ENTER, Kind.LEAVE)
        brackets = brackets[stretches.task_at(brackets) == NONE]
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
