"""The send records and the receive records of a trace, before they are matched."""

from dataclasses import dataclass, fields

import numpy as np

from tracetruth.data.columns import NONE, Columns, Ints
from tracetruth.data.events import BYTES, PEER, TAG, Events, Kind
from tracetruth.support.compiled import compiled

ISEND = int(Kind.ISEND)


@dataclass(frozen=True, eq=False)
class Ends(Columns):
    """Sends, or receives, in the order of their events."""

    event: Ints
    location: Ints
    time_ns: Ints
    visit: Ints
    communicator: Ints
    peer: Ints
    tag: Ints
    nbytes: Ints
    other_event: Ints
    """Where a send was completed, or -1 if it never was. Where a receive was posted."""
    other_visit: Ints


def ends_at(rows: Ints, events: Events, running: Ints, partner: Ints) -> Ends:
    """From these rows of details, whose requests have their other end at the event `partner`."""
    # One pass into one block: a gather and fresh pages for each column cost more than all the matching.
    block = np.empty((len(fields(Ends)), len(rows)), np.int64)
    columns = events.with_details, events.location, events.time_ns, events.kind, events.ref, events.details
    _gather(rows, *columns, running, partner, block)
    return Ends(*block)


@compiled
def _gather(
    rows: Ints, event_of: Ints, location: Ints, time_ns: Ints, kind: Ints, ref: Ints, details: Ints,
    running: Ints, partner: Ints, block: Ints,
) -> None:  # fmt: skip
    for end, row in enumerate(rows):
        event, other = event_of[row], partner[row]
        if other == NONE and kind[event] != ISEND:
            other = event
        block[0, end], block[1, end], block[2, end] = event, location[event], time_ns[event]
        block[3, end], block[4, end] = running[event], ref[event]
        block[5, end], block[6, end], block[7, end] = details[row, PEER], details[row, TAG], details[row, BYTES]
        block[8, end], block[9, end] = other, NONE if other == NONE else running[other]
