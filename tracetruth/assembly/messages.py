"""Matching sends with receives, and the start of each non-blocking call with its completion."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracetruth.assembly.lost_messages import Side, aligned, calls_without_record
from tracetruth.data.columns import NONE, ROWS_AT_ONCE, Columns, Ints, Row
from tracetruth.data.events import BYTES, PEER, REQUEST, TAG, Events, Kind
from tracetruth.data.grouping import changes, combined, pick
from tracetruth.data.tables import Messages, Visits
from tracetruth.support.compiled import compiled

ISEND, ISEND_COMPLETE = int(Kind.ISEND), int(Kind.ISEND_COMPLETE)
IRECV_REQUEST, IRECV, CANCELLED = int(Kind.IRECV_REQUEST), int(Kind.IRECV), int(Kind.REQUEST_CANCELLED)
UNSENT = "receives without a send"
NEVER_COMPLETE = "receives that never complete"


@dataclass(frozen=True, eq=False)
class Ends(Columns):
    """Sends, or receives, in the order of their events."""

    location: Ints
    time_ns: Ints
    tag: Ints
    nbytes: Ints
    event: Ints
    visit: Ints
    communicator: Ints
    peer: Ints
    other_event: Ints
    """Where a send was completed, or -1 if it never was. Where a receive was posted."""
    other_visit: Ints


class _Queues(NamedTuple):
    """The sends or the receives, by channel: communicator, sender, receiver and tag."""

    ends: Ends
    begun: Ints
    """The event at which each was sent or posted."""
    channel: Ints
    order: Ints
    """The rows of one channel after another, each channel's as they were begun."""


def match_messages(events: Events, running: Ints, visits: Visits, rank_of: Ints, skipped: Counter[str]) -> Messages:
    """Within a channel, the n-th send meets the n-th receive to be posted, unless records were evidently lost."""
    partner = request_partners(events, rank_of)
    sends = ends_at(events.rows_of(Kind.SEND, Kind.ISEND), events, running, partner)
    receives = ends_at(events.rows_of(Kind.RECV, Kind.IRECV), events, running, partner)
    if len(cancelled := events.rows_of(Kind.REQUEST_CANCELLED)):
        sends = sends.take(~np.isin(sends.event, partner[cancelled]))
    posts = events.rows_of(Kind.IRECV_REQUEST)
    never_complete = events.with_details[posts[partner[posts] == NONE]]

    sent, posted = _queued(sends, receives, events, rank_of)
    met = np.full(len(sends), NONE)
    _merge_queues(sent.channel, sent.order, posted.channel, posted.order, met)
    if np.count_nonzero(met != NONE) < max(len(sends), len(receives)):
        blocking = receives.visit[events.kind[receives.event] == Kind.RECV]
        send_holes = visits.enter_event[calls_without_record(visits, sends.visit)]
        receive_holes = np.append(visits.enter_event[calls_without_record(visits, blocking)], never_complete)
        _realign(_sides(sent, send_holes, events, rank_of), _sides(posted, receive_holes, events, rank_of), met)

    matched = met != NONE
    skipped["sends without a receive"] = len(sends) - int(matched.sum())
    skipped[UNSENT] = len(receives) - int(matched.sum())
    skipped[NEVER_COMPLETE] = len(never_complete)
    return _table(sends, receives, met) if matched.all() else _table(sends.take(matched), receives, met[matched])


def _table(sends: Ends, receives: Ends, met: Ints) -> Messages:
    return Messages(
        sender=sends.location,
        receiver=receives.location[met],
        communicator=sends.communicator,
        tag=sends.tag,
        nbytes=sends.nbytes,
        send_ns=sends.time_ns,
        receive_ns=receives.time_ns[met],
        send_visit=sends.visit,
        send_done_visit=sends.other_visit,
        post_visit=receives.other_visit[met],
        receive_visit=receives.visit[met],
        send_event=sends.event,
        receive_event=receives.event[met],
    )


def _queued(sends: Ends, receives: Ends, events: Events, rank_of: Ints) -> tuple[_Queues, _Queues]:
    """A rank's events go by time, and each thread's as they were recorded."""
    channel = np.append(rank_of[sends.location], receives.peer)
    channel = combined(channel, np.append(sends.peer, rank_of[receives.location]))
    channel = combined(channel, np.append(sends.communicator, receives.communicator))
    send_channel, receive_channel = np.split(combined(channel, np.append(sends.tag, receives.tag)), [len(sends)])

    def queues(ends: Ends, begun: Ints, channel: Ints) -> _Queues:
        order = np.argsort(begun, kind="stable")
        if not changes(rank_of).all():
            order = order[np.argsort(events.time_ns[begun[order]], kind="stable")]
        return _Queues(ends, begun, channel, order[np.argsort(channel[order], kind="stable")])

    return queues(sends, sends.event, send_channel), queues(receives, receives.other_event, receive_channel)


@compiled
def _merge_queues(send_channel: Ints, sends: Ints, receive_channel: Ints, receives: Ints, met: Ints) -> None:
    """Fill `met` with the receive that each send meets."""
    waiting = 0
    for send in sends:
        while waiting < len(receives) and receive_channel[receives[waiting]] < send_channel[send]:
            waiting += 1
        if waiting < len(receives) and receive_channel[receives[waiting]] == send_channel[send]:
            met[send] = receives[waiting]
            waiting += 1


def _sides(queues: _Queues, holes: Ints, events: Events, rank_of: Ints) -> dict[int, tuple[Ints, Side]]:
    """Each channel's rows, and what an alignment needs of them. `holes` are events."""
    ends, sides = queues.ends, {}
    rank, time_ns = rank_of[events.location[holes]], events.time_ns[holes]
    holes_ns = np.split(time_ns[np.lexsort((time_ns, rank))], np.bincount(rank, minlength=len(rank_of)).cumsum())
    for rows in np.split(queues.order, np.flatnonzero(changes(queues.channel[queues.order])))[1:]:
        own_holes_ns = holes_ns[rank_of[ends.location[rows[0]]]]
        side = Side(ends.time_ns[rows], ends.nbytes[rows], events.time_ns[queues.begun[rows]], own_holes_ns)
        sides[int(queues.channel[rows[0]])] = rows, side
    return sides


def _realign(sends: dict[int, tuple[Ints, Side]], receives: dict[int, tuple[Ints, Side]], met: Ints) -> None:
    for channel in sends.keys() & receives.keys():
        (send_rows, sent), (receive_rows, received) = sends[channel], receives[channel]
        if (positions := aligned(sent, received)) is not None:
            met[send_rows] = pick(receive_rows, positions)


def ends_at(rows: Ints, events: Events, running: Ints, partner: Ints) -> Ends:
    """From these rows of details, whose requests have their other end at the event `partner`."""
    # One pass fills all columns: a gather for each would cost more than the matching.
    wide, narrow = np.empty((4, len(rows)), np.int64), np.empty((6, len(rows)), Row)
    columns = events.with_details, events.location, events.time_ns, events.kind, events.ref, events.details
    _gather(rows, *columns, running, partner, wide, narrow)
    return Ends(*wide, *narrow)


@compiled
def _gather(
    rows: Ints, event_of: Ints, location: Ints, time_ns: Ints, kind: Ints, ref: Ints, details: Ints,
    running: Ints, partner: Ints, wide: Ints, narrow: Ints,
) -> None:  # fmt: skip
    for end, row in enumerate(rows):
        event, other = event_of[row], partner[row]
        if other == NONE and kind[event] != ISEND:
            other = event
        wide[0, end], wide[1, end] = location[event], time_ns[event]
        wide[2, end], wide[3, end] = details[row, TAG], details[row, BYTES]
        narrow[0, end], narrow[1, end], narrow[2, end] = event, running[event], ref[event]
        narrow[3, end], narrow[4, end] = details[row, PEER], other
        narrow[5, end] = NONE if other == NONE else running[other]


def request_partners(events: Events, rank_of: Ints) -> Ints:
    """For each row of details, the event at the other end of its request. An id may be used again after that."""
    partner = np.full(len(events.details), NONE, Row)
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
