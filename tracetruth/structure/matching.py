"""Matching sends with receives, the calls of one collective operation, and a lock's acquisitions with its releases."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import Events, Kind
from tracetruth.data.tables import Collectives, Locks, Messages
from tracetruth.structure.grouping import changes, combined, least, numbered, numbered_by, occurrence, pick
from tracetruth.structure.requests import request_partners
from tracetruth.support.compiled import compiled

PEER, TAG, BYTES = range(3)
OPERATION, ROOT, SENT, RECEIVED = range(4)
UNSENT = "receives without a send"


def match_messages(events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]) -> Messages:
    """Within a communicator, sender, receiver and tag, the n-th send meets the n-th receive to be posted."""
    kinds, partner = events.detailed_kind, request_partners(events, rank_of)
    sends, receives = events.rows_of(Kind.SEND, Kind.ISEND), events.rows_of(Kind.RECV, Kind.IRECV)
    if len(cancelled := events.rows_of(Kind.REQUEST_CANCELLED)):
        sends = sends[~np.isin(events.with_details[sends], partner[cancelled])]
    send, receive, posted = events.with_details[sends], events.with_details[receives], partner[receives]
    done = np.where(kinds[sends] == int(Kind.SEND), send, partner[sends])
    post = np.where(posted == NONE, receive, posted)

    peer, tag, nbytes = (events.details[:, column] for column in (PEER, TAG, BYTES))
    channel = combined(
        np.concatenate([rank_of[events.location[send]], peer[receives]]),
        np.concatenate([peer[sends], rank_of[events.location[receive]]]),
        np.concatenate([events.ref[send], events.ref[receive]]),
        np.concatenate([tag[sends], tag[receives]]),
    )
    send_order, post_order = (_in_order(events, each, rank_of) for each in (send, post))
    met = _first_come(channel[: len(send)], send_order, channel[len(send) :], post_order)
    matched = met != NONE
    skipped["sends without a receive"] = len(send) - int(matched.sum())
    skipped[UNSENT] = len(receive) - int(matched.sum())
    skipped["receives that never complete"] = int(np.sum(partner[events.rows_of(Kind.IRECV_REQUEST)] == NONE))

    if not matched.all():
        sends, send, done, met = sends[matched], send[matched], done[matched], met[matched]
    receive = receive[met]
    return Messages(
        sender=events.location[send].astype(np.int64),
        receiver=events.location[receive].astype(np.int64),
        communicator=events.ref[send].astype(np.int64),
        tag=tag[sends],
        nbytes=nbytes[sends],
        send_ns=events.time_ns[send],
        receive_ns=events.time_ns[receive],
        send_visit=running[send],
        send_done_visit=pick(running, done),
        post_visit=running[post[met]],
        receive_visit=running[receive],
        send_event=send,
        receive_event=receive,
    )


def _in_order(events: Events, event: Ints, rank_of: Ints) -> Ints:
    """An order in which each rank's events go by time, and each thread's as they were recorded."""
    order = np.argsort(event, kind="stable")
    return order if changes(rank_of).all() else order[np.argsort(events.time_ns[event[order]], kind="stable")]


def _first_come(send_channel: Ints, send_order: Ints, receive_channel: Ints, receive_order: Ints) -> Ints:
    """The receive that each send meets."""
    sends = send_order[np.argsort(send_channel[send_order], kind="stable")]
    receives = receive_order[np.argsort(receive_channel[receive_order], kind="stable")]
    met = np.full(len(sends), NONE)
    _merge_queues(send_channel, sends, receive_channel, receives, met)
    return met


@compiled
def _merge_queues(send_channel: Ints, sends: Ints, receive_channel: Ints, receives: Ints, met: Ints) -> None:
    waiting = 0
    for send in sends:
        while waiting < len(receives) and receive_channel[receives[waiting]] < send_channel[send]:
            waiting += 1
        if waiting < len(receives) and receive_channel[receives[waiting]] == send_channel[send]:
            met[send] = receives[waiting]
            waiting += 1


def match_collectives(
    definitions: Definitions, events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]
) -> Collectives:
    """The n-th call of each member on a communicator is one operation, if all made it and agree on what it is."""
    event, details = events.detailed(Kind.COLLECTIVE_END)
    if not len(event):
        return Collectives.empty()
    order = np.argsort(events.time_ns[event], kind="stable")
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
