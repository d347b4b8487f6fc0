"""Matching sends with receives."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Events, Kind
from tracetruth.data.tables import Messages, Visits
from tracetruth.structure.grouping import changes, combined
from tracetruth.structure.message_ends import Ends, ends_at
from tracetruth.structure.requests import request_partners
from tracetruth.support.compiled import compiled

UNSENT = "receives without a send"


def match_messages(events: Events, running: Ints, visits: Visits, rank_of: Ints, skipped: Counter[str]) -> Messages:
    """Within a channel (communicator, sender, receiver and tag), the n-th send meets the n-th receive to be posted."""
    partner = request_partners(events, rank_of)
    sends = ends_at(events.rows_of(Kind.SEND, Kind.ISEND), events, running, partner)
    receives = ends_at(events.rows_of(Kind.RECV, Kind.IRECV), events, running, partner)
    if len(cancelled := events.rows_of(Kind.REQUEST_CANCELLED)):
        sends = sends.take(~np.isin(sends.event, partner[cancelled]))
    posts = events.rows_of(Kind.IRECV_REQUEST)
    never_complete = events.with_details[posts[partner[posts] == NONE]]

    send_channel, receive_channel = _channels(sends, receives, rank_of)
    send_queue = _queued(send_channel, sends.event, events, rank_of)
    receive_queue = _queued(receive_channel, receives.other_event, events, rank_of)
    met = np.full(len(sends), NONE)
    _merge_queues(send_channel, send_queue, receive_channel, receive_queue, met)

    matched = int(np.count_nonzero(met != NONE))
    skipped["sends without a receive"] = len(sends) - matched
    skipped[UNSENT] = len(receives) - matched
    skipped["receives that never complete"] = len(never_complete)
    if matched < len(sends):
        sends, met = sends.take(met != NONE), met[met != NONE]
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


def _channels(sends: Ends, receives: Ends, rank_of: Ints) -> tuple[Ints, Ints]:
    block = np.empty((4, len(sends) + len(receives)), np.int64)
    block[:, : len(sends)] = rank_of[sends.location], sends.peer, sends.communicator, sends.tag
    block[:, len(sends) :] = receives.peer, rank_of[receives.location], receives.communicator, receives.tag
    channel = combined(*block)
    return channel[: len(sends)], channel[len(sends) :]


def _queued(channel: Ints, event: Ints, events: Events, rank_of: Ints) -> Ints:
    """The rows by channel. Within one, a rank's events go by time, and each thread's as they were recorded."""
    order = np.argsort(event, kind="stable")
    if not changes(rank_of).all():
        order = order[np.argsort(events.time_ns[event[order]], kind="stable")]
    return order[np.argsort(channel[order], kind="stable")]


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
