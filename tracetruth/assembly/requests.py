"""Pairing the start of each non-blocking call with its completion. A request's id may be used again after that."""

from itertools import pairwise

import numpy as np

from tracetruth.data.columns import NONE, ROWS_AT_ONCE, Ints
from tracetruth.data.events import REQUEST, Events, Kind
from tracetruth.data.grouping import changes, combined
from tracetruth.support.compiled import compiled

ISEND, ISEND_COMPLETE = int(Kind.ISEND), int(Kind.ISEND_COMPLETE)
IRECV_REQUEST, IRECV, CANCELLED = int(Kind.IRECV_REQUEST), int(Kind.IRECV), int(Kind.REQUEST_CANCELLED)


def request_partners(events: Events, rank_of: Ints) -> Ints:
    """For each row of details, the event at the other end of its request: its start, completion or cancellation."""
    partner = np.full(len(events.details), NONE)
    is_request = np.isin(np.arange(max(Kind) + 1), (ISEND, ISEND_COMPLETE, IRECV_REQUEST, IRECV, CANCELLED))
    has_threads = not changes(rank_of).all()
    for begin, end in pairwise(_cuts_between_ranks(events, rank_of)):
        rows = begin + np.flatnonzero(is_request.take(events.detailed_kind[begin:end]))
        location = events.location[events.with_details[rows]]
        key = combined(rank_of.take(location), events.details[:, REQUEST][rows])
        if has_threads:
            key, order = _across_threads(events, rows, location, key)
        else:
            order = np.argsort(key, kind="stable")
        _pair_neighbours(order, key, rows, events.detailed_kind, events.with_details, partner)
    return partner


def _cuts_between_ranks(events: Events, rank_of: Ints) -> list[int]:
    """Rows of details that divide them into parts of whole ranks, of about ROWS_AT_ONCE each."""
    firsts = np.searchsorted(events.with_details, events.starts[:-1][changes(rank_of)])
    return [*firsts[changes(firsts // ROWS_AT_ONCE)].tolist(), len(events.details)]


def _across_threads(events: Events, rows: Ints, location: Ints, key: Ints) -> tuple[Ints, Ints]:
    """Any thread may complete a request, unless two threads hold the same id at once: then each has its own ids."""
    order = np.lexsort((events.time_ns[events.with_details[rows]], key))
    is_start = np.isin(events.detailed_kind[rows], (ISEND, IRECV_REQUEST))
    one, other = order[:-1], order[1:]
    clash = (key[one] == key[other]) & is_start[one] & is_start[other] & (location[one] != location[other])
    key = combined(key, np.where(np.isin(key, key[one[clash]]), location, NONE))
    return key, order[np.argsort(key[order], kind="stable")]


@compiled
def _pair_neighbours(order: Ints, key: Ints, rows: Ints, kind: Ints, event: Ints, partner: Ints) -> None:
    for place in range(1, len(order)):
        start, end = rows[order[place - 1]], rows[order[place]]
        if key[order[place - 1]] == key[order[place]] and (kind[start] == ISEND or kind[start] == IRECV_REQUEST):
            completion = ISEND_COMPLETE if kind[start] == ISEND else IRECV
            if kind[end] == completion or kind[end] == CANCELLED:
                partner[start], partner[end] = event[end], event[start]
