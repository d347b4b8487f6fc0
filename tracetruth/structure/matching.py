"""Matching sends with receives, the calls of one collective operation, and a lock's acquisitions with its releases."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import Events, Kind
from tracetruth.data.tables import Collectives, Locks, Messages
from tracetruth.structure.grouping import changes, combined, least, numbered, numbered_by, occurrence, pick

PEER, TAG, BYTES, REQUEST = range(4)
OPERATION, ROOT, SENT, RECEIVED = range(4)
UNSENT = "receives without a send"


def request_partners(events: Events, rank_of: Ints) -> Ints:
    """For each row of details, the event at the other end of its request: its start, completion or cancellation."""
    kinds = events.kind[events.with_details]
    rows = np.flatnonzero((kinds >= Kind.ISEND) & (kinds <= Kind.REQUEST_CANCELLED) & (kinds != Kind.RECV))
    event, request = events.with_details[rows], events.details[rows, REQUEST]
    location, kind = events.location[event], kinds[rows]
    is_start = (kind == Kind.ISEND) | (kind == Kind.IRECV_REQUEST)
    key = combined(rank_of[location], request)
    if changes(rank_of).all():
        order = np.argsort(key, kind="stable")
    else:
        # Any thread may complete a request, unless two threads hold the same id at once: then each has its own ids.
        order = np.lexsort((events.time_ns[event], key))
        one, other = order[:-1], order[1:]
        clash = (key[one] == key[other]) & is_start[one] & is_start[other] & (location[one] != location[other])
        key = combined(key, np.where(np.isin(key, key[one[clash]]), location, NONE))
        order = order[np.argsort(key[order], kind="stable")]
    adjacent = np.flatnonzero(~changes(key[order])[1:] & is_start[order[:-1]] & ~is_start[order[1:]])
    start, end = order[adjacent], order[adjacent + 1]
    fits = kind[end] != np.where(kind[start] == Kind.ISEND, Kind.IRECV, Kind.ISEND_COMPLETE)
    start, end = start[fits], end[fits]
    partner = np.full(len(kinds), NONE)
    partner[rows[start]], partner[rows[end]] = event[end], event[start]
    return partner


def match_messages(events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]) -> Messages:
    """Within a communicator, sender, receiver and tag, the n-th send meets the n-th receive to be posted."""
    kinds, details = events.kind[events.with_details], events.details
    partner = request_partners(events, rank_of)
    sends = np.flatnonzero((kinds == Kind.SEND) | (kinds == Kind.ISEND))
    sends = sends[pick(events.kind, partner[sends]) != Kind.REQUEST_CANCELLED]
    receives = np.flatnonzero((kinds == Kind.RECV) | (kinds == Kind.IRECV))
    send, receive = events.with_details[sends], events.with_details[receives]
    done = np.where(kinds[sends] == Kind.SEND, send, partner[sends])
    post = np.where(partner[receives] == NONE, receive, partner[receives])

    channel = combined(
        np.concatenate([rank_of[events.location[send]], details[receives, PEER]]),
        np.concatenate([details[sends, PEER], rank_of[events.location[receive]]]),
        events.ref[np.concatenate([send, receive])],
        details[np.concatenate([sends, receives]), TAG],
    )
    met = _first_come(channel[: len(send)], _in_order(events, send), channel[len(send) :], _in_order(events, post))
    matched = np.flatnonzero(met != NONE)
    skipped["sends without a receive"] = len(send) - len(matched)
    skipped[UNSENT] = len(receive) - len(matched)
    skipped["receives that never complete"] = int(np.sum((kinds == Kind.IRECV_REQUEST) & (partner == NONE)))

    sends, send, receive, post = sends[matched], send[matched], receive[met[matched]], post[met[matched]]
    return Messages(
        sender=events.location[send].astype(np.int64),
        receiver=events.location[receive].astype(np.int64),
        communicator=events.ref[send].astype(np.int64),
        tag=details[sends, TAG],
        nbytes=details[sends, BYTES],
        send_ns=events.time_ns[send],
        receive_ns=events.time_ns[receive],
        send_visit=running[send],
        send_done_visit=pick(running, done[matched]),
        post_visit=running[post],
        receive_visit=running[receive],
        send_event=send,
        receive_event=receive,
    )


def _in_order(events: Events, event: Ints) -> Ints:
    """An order by time, which keeps each thread's own order."""
    order = np.argsort(event, kind="stable")
    return order[np.argsort(events.time_ns[event[order]], kind="stable")]


def _first_come(send_channel: Ints, send_order: Ints, receive_channel: Ints, receive_order: Ints) -> Ints:
    """The receive that each send meets."""
    sends = send_order[np.argsort(send_channel[send_order], kind="stable")]
    receives = receive_order[np.argsort(receive_channel[receive_order], kind="stable")]
    channel, queues = send_channel[sends], receive_channel[receives]
    place = np.searchsorted(queues, channel) + occurrence(channel)
    place[place >= len(queues)] = NONE
    met = np.empty(len(sends), np.int64)
    met[sends] = np.where(pick(queues, place) == channel, pick(receives, place), NONE)
    return met


def match_collectives(
    definitions: Definitions, events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]
) -> Collectives:
    """The n-th call of each member on a communicator is one operation, if all made it and agree on what it is."""
    event, details = events.detailed(Kind.COLLECTIVE_END)
    if not len(event):
        return Collectives.empty()
    order = _in_order(events, event)
    event, details = event[order], details[order]
    location, communicator = events.location[event].astype(np.int64), events.ref[event].astype(np.int64)
    size = np.array([len(each.members) for each in definitions.communicators])[communicator]
    rank = rank_of[location]
    turn = occurrence(combined(communicator, rank))
    instance = numbered(combined(communicator, np.where(size == 0, rank, NONE), turn, details[:, OPERATION]))
    whole = np.flatnonzero(np.bincount(instance)[instance] >= size)
    skipped["collective calls that lack a member"] = len(event) - len(whole)

    instance = numbered_by(instance[whole], whole)
    by_instance = np.argsort(combined(instance, location[whole]), kind="stable")
    rows = whole[by_instance]
    operation, root, sent, received = (details[rows, column] for column in (OPERATION, ROOT, SENT, RECEIVED))
    return Collectives(
        instance[by_instance], location[rows], running[event[rows]], communicator[rows],
        operation, root, sent, received, event[rows],
    )  # fmt: skip


def match_locks(events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]) -> Locks:
    """A nested lock is held from its first acquisition to its last release, which all carry one order number."""
    event, details = events.detailed(Kind.ACQUIRE_LOCK, Kind.RELEASE_LOCK)
    if not len(event):
        return Locks.empty()
    lock = numbered(combined(rank_of[events.location[event]], details[:, 1], events.ref[event]))
    hold = numbered(combined(lock, details[:, 0]))
    holds, rows, acquires = int(hold.max()) + 1, np.arange(len(event)), events.kind[event] == Kind.ACQUIRE_LOCK
    first, last = least(hold[acquires], rows[acquires], holds), np.full(holds, NONE)
    np.maximum.at(last, hold[~acquires], rows[~acquires])
    whole = (first != NONE) & (last != NONE)
    skipped["lock records without a partner"] = int(np.sum(~whole[hold]))
    acquire, release = event[first[whole]], event[last[whole]]
    return Locks(
        lock[first[whole]], events.location[acquire].astype(np.int64), running[acquire],
        events.time_ns[acquire], events.time_ns[release], acquire, release,
    )  # fmt: skip
