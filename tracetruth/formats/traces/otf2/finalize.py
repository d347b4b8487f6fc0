"""A simulated MPI_Finalize takes no time. Scalasca takes it for a barrier, and early exits for clock errors.

So in a file it lasts until the last rank enters. The region's description says so, and reading takes it back.
"""

from dataclasses import replace

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Definitions, Paradigm, Region
from tracetruth.data.events import Events, Kind


def is_finalize(region: Region) -> bool:
    return region.paradigm is Paradigm.MPI and region.name == "MPI_Finalize"


def with_held_finalize(definitions: Definitions, events: Events) -> Events:
    """`events` itself, unless nothing takes any time from each rank's MPI_Finalize on."""
    enters, ends = _tails(definitions, events)
    enter_ns = events.time_ns[enters]
    if len(np.unique(enter_ns)) < 2 or (events.time_ns[ends - 1] != enter_ns).any():
        return events
    return _with_tails_at(events, enters, ends, np.full(len(enters), enter_ns.max()))


def without_held_finalize(definitions: Definitions, events: Events) -> Events:
    enters, ends = _tails(definitions, events)
    return _with_tails_at(events, enters, ends, events.time_ns[enters])


def _tails(definitions: Definitions, events: Events) -> tuple[Ints, Ints]:
    """Each ENTER of MPI_Finalize, and the end of its location's events."""
    numbers = [number for number, region in enumerate(definitions.regions) if is_finalize(region)]
    named = np.flatnonzero(events.ref == numbers[0]) if numbers else np.empty(0, np.int64)
    enters = named[events.kind[named] == Kind.ENTER]
    return enters, events.starts[np.searchsorted(events.starts, enters, "right")]


def _with_tails_at(events: Events, enters: Ints, ends: Ints, tail_ns: Ints) -> Events:
    time_ns = events.time_ns.copy()
    for enter, end, at_ns in zip(enters.tolist(), ends.tolist(), tail_ns.tolist(), strict=True):
        time_ns[enter + 1 : end] = at_ns
    return replace(events, time_ns=time_ns)
