"""Copies of a trace's events with some removed, added or moved in time."""

from dataclasses import replace

import numpy as np

from tracetruth.data.columns import Flags, Ints
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS, Events


def kept(events: Events, keep: Flags) -> Events:
    starts = np.searchsorted(np.flatnonzero(keep), events.starts)
    details = events.details[keep[events.with_details]]
    return Events(starts, events.time_ns[keep], events.kind[keep], events.ref[keep], details)


def inserted(events: Events, after: Ints, time_ns: Ints, kind: Ints, ref: Ints, details: Ints | None = None) -> Events:
    """New events, each on the location of the event `after` and just behind it. `details` has a row for each."""
    if details is None:
        details = np.zeros((len(after), DETAILS_PER_EVENT), np.int64)
    order = np.argsort(after, kind="stable")
    places, kind = after[order] + 1, kind[order]
    detailed = kind >= FIRST_WITH_DETAILS
    rows = np.searchsorted(events.with_details, places[detailed])
    return Events(
        events.starts + np.searchsorted(places, events.starts, side="right"),
        np.insert(events.time_ns, places, time_ns[order]),
        np.insert(events.kind, places, kind),
        np.insert(events.ref, places, ref[order]),
        np.insert(events.details, rows, details[order][detailed], axis=0),
    )


def going_back(events: Events) -> Ints:
    """The events that are earlier than the one before them on their location."""
    earlier = np.flatnonzero(events.time_ns[1:] < events.time_ns[:-1]) + 1
    return earlier[~np.isin(earlier, events.starts)]


def retimed(events: Events, time_ns: Ints) -> Events:
    """The events at other times. One that would be earlier than its predecessor gets that one's time."""
    moved = replace(events, time_ns=time_ns)
    disordered = np.unique(np.searchsorted(events.starts, going_back(moved), side="right") - 1)
    if not len(disordered):
        return moved
    time_ns = time_ns.copy()
    for location in disordered:
        own = time_ns[events.starts[location] : events.starts[location + 1]]
        np.maximum.accumulate(own, out=own)
    return replace(events, time_ns=time_ns)
