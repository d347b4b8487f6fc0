"""Matching a lock's acquisitions with its releases."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import combined, least, numbered
from tracetruth.data.tables import Locks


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
