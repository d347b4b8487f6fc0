"""What MPI's semantics say about clocks: pairs of events on different ranks of which one must come first."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Columns, Flags, Ints
from tracetruth.data.definitions import Operation
from tracetruth.data.events import PEER, Kind
from tracetruth.data.tables import Collectives, Messages
from tracetruth.data.trace import Trace
from tracetruth.structure.grouping import changes
from tracetruth.structure.messages import UNSENT

# The operations with a count for each member are left out: with a count of 0, a member need not wait.
SYNCHRONISING = (Operation.BARRIER, Operation.ALLREDUCE, Operation.ALLGATHER, Operation.ALLTOALL)
SPREADING = (Operation.BCAST, Operation.SCATTER)
GATHERING = (Operation.REDUCE, Operation.GATHER)


@dataclass(frozen=True, eq=False)
class Bounds(Columns):
    before: Ints
    after: Ints
    visit: Ints
    """The call that cannot end without `before`."""


def binding_calls(trace: Trace, operations: tuple[Operation, ...]) -> Collectives:
    """The instances of these operations that are barriers or move data."""
    calls = trace.collectives.take(np.isin(trace.collectives.operation, operations))
    moved = np.bincount(calls.instance, (calls.sent_bytes > 0) | (calls.received_bytes > 0))
    return calls.take((moved[calls.instance] > 0) | (calls.operation == Operation.BARRIER))


def find_bounds(trace: Trace, time_ns: Ints) -> Bounds:
    """Of a collective's many pairs, only those of the member that comes last by `time_ns` are given."""
    messages = _trusted_messages(trace)
    calls = binding_calls(trace, SYNCHRONISING + SPREADING + GATHERING)
    begin = np.where(calls.visit == NONE, calls.end_event, np.append(trace.visits.enter_event, NONE)[calls.visit])
    is_root = trace.rank_of[calls.location] == calls.root
    is_awaited = is_root | ~np.isin(calls.operation, SPREADING)
    waits = is_root | ~np.isin(calls.operation, GATHERING)
    last = _last_of_instance(calls.instance, time_ns[begin], is_awaited)
    waits &= is_awaited[last] & (calls.visit[last] != NONE)
    return Bounds(
        np.concatenate([messages.send_event, begin[last[waits]]]),
        np.concatenate([messages.receive_event, calls.end_event[waits]]),
        np.concatenate([messages.receive_visit, calls.visit[waits]]),
    )


def _trusted_messages(trace: Trace) -> Messages:
    """After a lost send record, receives are matched with later sends, which would pass for a bad clock."""
    messages = trace.messages
    if UNSENT not in trace.skipped:
        return messages
    event, details = trace.events.detailed(Kind.RECV, Kind.IRECV)
    unsent = ~np.isin(event, messages.receive_event)
    doubtful = details[unsent, PEER] * trace.ranks + trace.rank_of[trace.events.location[event[unsent]]]
    pairs = trace.rank_of[messages.sender] * trace.ranks + trace.rank_of[messages.receiver]
    return messages.take(~np.isin(pairs, doubtful))


def _last_of_instance(instance: Ints, time_ns: Ints, eligible: Flags) -> Ints:
    """For each row, the eligible row of its instance that has the latest time."""
    if not len(instance):
        return instance
    is_first = changes(instance)
    group, time_ns = np.cumsum(is_first) - 1, np.where(eligible, time_ns, np.iinfo(np.int64).min)
    is_last = time_ns == np.maximum.reduceat(time_ns, np.flatnonzero(is_first))[group]
    last = np.empty(group[-1] + 1, np.int64)
    last[group[is_last]] = np.flatnonzero(is_last)
    return last.take(group)
