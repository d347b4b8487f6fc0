"""Matching the calls of one collective operation, and a lock's acquisitions with its releases."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import OPERATION, RECEIVED, ROOT, SENT, Events, Kind
from tracetruth.data.tables import Collectives, Locks
from tracetruth.structure.grouping import combined, least, numbered, numbered_by, occurrence

INCOMPLETE = "collective calls that lack a member"


def match_collectives(
    definitions: Definitions, events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]
) -> Collectives:
    """The n-th call of each member on a communicator is one operation, if all made it and agree on what it is."""
    event, details = events.detailed(Kind.COLLECTIVE_END)
    if not len(event):
        return Collectives.empty()
    order = np.argsort(events.time_ns[event], kind="stable")
    event, details = event[order], details.take(order, axis=0)
    location, communicator = events.location[event].astype(np.int64), events.ref[event].astype(np.int64)
    size = np.array([len(each.members) for each in definitions.communicators])[communicator]
    rank = rank_of[location]
    turn = occurrence(combined(communicator, rank))
    instance = numbered(combined(communicator, np.where(size == 0, rank, NONE), turn, details[:, OPERATION]))
    whole = np.flatnonzero(np.bincount(instance)[instance] >= size)
    skipped[INCOMPLETE] = len(event) - len(whole)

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
