"""Inferring the completions of non-blocking calls, for tracers that record none, such as EZTrace 2.0.

MPI_Waitall is taken to complete every open request and MPI_Wait the oldest. The sends to a rank that no receive
accounts for are then dealt out to its receives, if they are as many and each can have arrived in time. Receives that
were cancelled, or are from MPI_PROC_NULL, get none.
"""

from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.clocks import TOLERANCE_NS, estimate
from tracetruth.assembly.editing import inserted, kept
from tracetruth.assembly.messages import NEVER_COMPLETE, UNSENT
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import PEER, REQUEST, Kind
from tracetruth.data.trace import Trace

COMPLETES_ALL = ("MPI_Waitall",)
COMPLETES_ONE = ("MPI_Wait", "MPI_Waitany")
MAY_COMPLETE = ("MPI_Waitsome", "MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome")
CANCEL = "MPI_Cancel"
CLOCK_DOUBTS_NS = (TOLERANCE_NS, 1_000_000, 5_000_000)
"""The clocks are known from collectives alone, from which a rank may return a scheduler's time slice late."""


class Request(NamedTuple):
    start: int
    """An event, as is `end`, which leaves the call that completed the request."""
    end: int
    id: int
    batch: int
    """Requests that were started with no wait between them share a number."""
    is_cancelled: bool = False


class Send(NamedTuple):
    time_ns: int
    channel: tuple[int, int, int]
    """Communicator, sender and tag."""
    nbytes: int


def lacks_completions(trace: Trace) -> bool:
    events = trace.events
    return not len(events.of_kind(Kind.IRECV, Kind.ISEND_COMPLETE)) and bool(len(events.of_kind(Kind.IRECV_REQUEST)))


def without_false_completions(trace: Trace) -> Trace:
    """The few that EZTrace records may hold uninitialised memory. Unless all make sense, none is believed."""
    if not len(trace.events.of_kind(Kind.IRECV)) or not {UNSENT, NEVER_COMPLETE} & trace.skipped.keys():
        return trace
    events = kept(trace.events, ~np.isin(trace.events.kind, (Kind.IRECV, Kind.ISEND_COMPLETE)))
    return assemble(trace.definitions, events, trace.skipped)


def with_completions(trace: Trace) -> Trace:
    events, time_ns = trace.events, estimate(trace).times(trace)
    rows, posted = [], defaultdict(list)
    sent, details = events.detailed(Kind.SEND, Kind.ISEND)
    is_null = np.zeros(len(events), np.bool_)
    is_null[sent[details[:, PEER] == NONE]] = True
    has_null_peers = is_null.any()
    for request in _requests(trace):
        if is_null[request.start]:
            continue
        if request.is_cancelled:
            rows.append((request.end, Kind.REQUEST_CANCELLED, 0, 0, 0, 0, request.id))
        elif events.kind[request.start] == Kind.ISEND:
            rows.append((request.end, Kind.ISEND_COMPLETE, 0, 0, 0, 0, request.id))
        else:
            posted[int(trace.rank_of[events.location[request.start]])].append(request)
    inferred = 0
    for rank, sends in _unmatched_sends(trace, time_ns).items():
        receives = sorted(posted[rank])
        if has_null_peers:
            receives = _from_real_peers(receives, len(sends))
        if len(receives) != len(sends):
            continue
        orders = _in_turns(sends), sends
        attempts = (_deal(receives, order, time_ns, doubt_ns) for doubt_ns in CLOCK_DOUBTS_NS for order in orders)
        dealt = next(filter(None, attempts), [])
        rows += [(each.end, Kind.IRECV, *send.channel, send.nbytes, each.id) for each, send in dealt]
        inferred += len(dealt)
        if dealt:
            is_null[[request.start for request in set(posted[rank]) - set(receives)]] = True
    table = np.array(rows, np.int64).reshape(-1, 7)
    events = inserted(events, table[:, 0] - 1, events.time_ns[table[:, 0]], table[:, 1], table[:, 2], table[:, 3:])
    events = kept(events, np.insert(~is_null, table[:, 0], True))
    return assemble(trace.definitions, events, {**trace.skipped, "receives whose sender was inferred": inferred})


def _requests(trace: Trace) -> list[Request]:
    """Those for which there is a call that may have completed them. A test counts if it is the last chance."""
    names = np.array([region.name for region in trace.definitions.regions])
    calls = trace.visits.take(
        np.isin(names, (*COMPLETES_ALL, *COMPLETES_ONE, *MAY_COMPLETE, CANCEL))[trace.visits.region]
    )
    call_at = dict(zip(calls.leave_event.tolist(), names[calls.region].tolist(), strict=True))
    starts, details = trace.events.detailed(Kind.ISEND, Kind.IRECV_REQUEST)
    id_at = dict(zip(starts.tolist(), details[:, REQUEST].tolist(), strict=True))
    done: list[Request] = []
    for _, own in groupby(sorted(call_at | id_at), lambda event: trace.events.location[event]):
        pending: dict[int, Request] = {}
        last_call = NONE
        for event in own:
            if event in id_at:
                if (reused := pending.pop(id_at[event], None)) and reused.start < last_call:
                    done.append(reused._replace(end=last_call))
                pending[id_at[event]] = Request(event, NONE, id_at[event], last_call)
                continue
            if call_at[event] == CANCEL:
                _cancel_newest_receive(trace, pending)
                continue
            last_call = event
            count = len(pending) if call_at[event] in COMPLETES_ALL else int(call_at[event] in COMPLETES_ONE)
            done += [pending.pop(each)._replace(end=event) for each in list(pending)[:count]]
        done += [request._replace(end=last_call) for request in pending.values() if request.start < last_call]
    return done


def _cancel_newest_receive(trace: Trace, pending: dict[int, Request]) -> None:
    for request in reversed(pending.values()):
        if trace.events.kind[request.start] == Kind.IRECV_REQUEST and not request.is_cancelled:
            pending[request.id] = request._replace(is_cancelled=True)
            return


def _from_real_peers(receives: list[Request], count: int) -> list[Request]:
    """`count` of the receives, if each waiting call can have had the same share of them from MPI_PROC_NULL."""
    calls = Counter(request.end for request in receives)
    if count >= len(receives) or any(size * count % len(receives) for size in calls.values()):
        return receives
    real, taken = [], Counter[int]()
    for request in receives:
        taken[request.end] += 1
        if taken[request.end] <= calls[request.end] * count // len(receives):
            real.append(request)
    return real


def _unmatched_sends(trace: Trace, time_ns: Ints) -> dict[int, list[Send]]:
    """By receiver, in the order of time."""
    event, details = trace.events.detailed(Kind.SEND, Kind.ISEND)
    unmatched = np.flatnonzero(~np.isin(event, trace.messages.send_event))
    unmatched = unmatched[np.argsort(time_ns[event[unmatched]], kind="stable")]
    event, sends = event[unmatched], defaultdict(list)
    columns = time_ns[event], trace.events.ref[event], trace.rank_of[trace.events.location[event]], details[unmatched]
    for sent_ns, communicator, sender, (receiver, tag, nbytes, _) in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        sends[receiver].append(Send(sent_ns, (communicator, sender, tag), nbytes))
    return sends


def _in_turns(sends: list[Send]) -> list[Send]:
    """The order of a program that repeats one exchange: a partner that runs ahead does not jump the queue."""
    channels = defaultdict(list)
    for send in sends:
        channels[send.channel].append(send)
    turns = [((index + 0.5) / len(own), send) for own in channels.values() for index, send in enumerate(own)]
    return [send for _, send in sorted(turns, key=lambda turn: turn[0])]


def _deal(receives: list[Request], sends: list[Send], time_ns: Ints, doubt_ns: int) -> list[tuple[Request, Send]]:
    """Each batch of receives gets the next sends. Nothing if a receive would end before its send.

    A wait takes the latest send of the batch that it can have seen, since that is what explains its end.
    """
    dealt: list[tuple[Request, Send]] = []
    for _, members in groupby(receives, lambda request: request.batch):
        batch = list(members)
        offered = sends[len(dealt) : len(dealt) + len(batch)]
        for request in batch:
            next_in_channel = {send.channel: send for send in reversed(offered)}.values()
            arrived = [send for send in next_in_channel if send.time_ns <= time_ns[request.end] + doubt_ns]
            if not arrived:
                return []
            dealt.append((request, max(arrived)))
            offered.remove(max(arrived))
    return dealt
