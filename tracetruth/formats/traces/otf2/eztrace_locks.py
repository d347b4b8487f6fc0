"""Locks for the critical sections of EZTrace's `openmp` module, which records waiting and work as one visit.

It gives all sections one name, so they are taken to share a lock, as unnamed ones do. A thread then gets the lock when
the one that left before it did.
"""

from dataclasses import replace

import numpy as np

from tracetruth.assembly.editing import inserted
from tracetruth.data.definitions import Definitions, Paradigm, Region, Role
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.data.grouping import changes
from tracetruth.formats.traces.otf2.eztrace_teams import enters_or_leaves

CRITICAL = "OpenMP critical"
BODY = Region("OpenMP critical sblock", Paradigm.OPENMP, Role.CRITICAL_SBLOCK)


def with_locks(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    marks = np.flatnonzero(enters_or_leaves(definitions, events, CRITICAL))
    enter, leave = marks[:-1], marks[1:]
    is_visit = (events.kind[enter] == Kind.ENTER) & (events.kind[leave] == Kind.LEAVE)
    is_visit &= events.location[enter] == events.location[leave]
    if not is_visit.any() or len(events.of_kind(Kind.ACQUIRE_LOCK)):
        return definitions, events
    enter, leave = enter[is_visit], leave[is_visit]
    rank = definitions.rank_of[events.location[enter]]
    order = np.lexsort((events.time_ns[leave], rank))
    enter, leave = enter[order], leave[order]
    release_ns = events.time_ns[leave]
    free_ns = np.where(changes(rank[order]), 0, np.roll(release_ns, 1))
    acquire_ns = np.clip(free_ns, events.time_ns[enter], events.time_ns[enter + 1])

    count, body = len(enter), len(definitions.regions)
    after = np.concatenate([enter, enter, leave - 1, leave - 1])
    time_ns = np.concatenate([acquire_ns, acquire_ns, release_ns, release_ns])
    kind = np.repeat([Kind.ACQUIRE_LOCK, Kind.ENTER, Kind.LEAVE, Kind.RELEASE_LOCK], count)
    details = np.zeros((len(after), DETAILS_PER_EVENT), np.int64)
    details[:, 0] = np.tile(np.arange(count), 4)
    events = inserted(events, after, time_ns, kind, np.repeat([0, body, body, 0], count), details)
    return replace(definitions, regions=(*definitions.regions, BODY)), events
