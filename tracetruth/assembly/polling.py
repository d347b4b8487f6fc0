"""Polling loops, rewritten as the one waiting call that they stand for."""

from dataclasses import replace

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.editing import kept
from tracetruth.assembly.mpi_calls import is_mpi, mpi_calls, previous_calls
from tracetruth.data.columns import Flags, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.events import FIRST_WITH_DETAILS, Kind
from tracetruth.data.trace import Trace

_TESTS = ("mpi_test", "mpi_testall", "mpi_testany", "mpi_testsome", "mpi_request_get_status")
_PROBES = ("mpi_iprobe", "mpi_improbe")
_RECEIVES = ("mpi_recv", "mpi_irecv", "mpi_mrecv", "mpi_imrecv")
_COLLECTIVES = (
    Role.BARRIER,
    Role.COLL_ONE2ALL,
    Role.COLL_ALL2ONE,
    Role.COLL_ALL2ALL,
    Role.COLL_OTHER,
    Role.COLL_NEIGHBOR,
)

_LONGEST_PAUSE_NS = 2_000_000
"""Between two polls with no region entered. Loops that back off sleep for up to a millisecond."""
_WRAPPER_NS = 50_000
"""Between two polls with regions in between. Anything longer is either filler or work that overlaps the message."""
_LEAST_SHARE_OF_FILLER = 0.95


def without_polling(trace: Trace) -> Trace:
    """The trace with each run of fruitless tests or probes merged into the successful one that ends it.

    That call then begins where the first poll did. A trace that has no such loop is returned as it is.
    """
    first, last = _loops(trace)
    if not len(first):
        return trace
    events = trace.events
    begins, ends = trace.visits.enter_event[first], trace.visits.enter_event[last]
    time_ns = events.time_ns.copy()
    time_ns[ends] = time_ns[begins]
    shorter = kept(replace(events, time_ns=time_ns), ~_from_until(begins, ends, len(events)))
    return replace(assemble(trace.definitions, shorter), skipped=trace.skipped)


def _loops(trace: Trace) -> tuple[Ints, Ints]:
    """The first and last visit of each loop."""
    polls = mpi_calls(trace, *_TESTS, *_PROBES)
    if len(polls) < 2:
        return polls[:0], polls[:0]
    visits, kind = trace.visits, trace.events.kind
    records = np.flatnonzero((kind > Kind.LEAVE) & (kind != Kind.COUNTER))
    completions = records[kind[records] >= FIRST_WITH_DETAILS]
    succeeds = _any_between(completions, visits.enter_event[polls], visits.leave_event[polls])
    is_probe = is_mpi(trace, *_PROBES)[visits.region[polls]]
    succeeds |= is_probe & np.isin(polls, previous_calls(trace, mpi_calls(trace, *_RECEIVES)))

    succeeds |= _end_unrecorded_collectives(trace, polls)

    this, following = polls[:-1], polls[1:]
    caller = trace.callpaths.parent[visits.callpath]
    goes_on = ~succeeds[:-1] & (previous_calls(trace, following) == this) & (caller[this] == caller[following])
    goes_on &= ~_any_between(records, visits.enter_event[this], visits.enter_event[following])
    is_bare = following == this + 1
    is_short = visits.enter_ns[following] - visits.leave_ns[this] <= np.where(is_bare, _LONGEST_PAUSE_NS, _WRAPPER_NS)
    is_filler = _only_between(trace, *_runs(polls, goes_on, succeeds))
    return _runs(polls, goes_on & (is_short | (~is_bare & is_filler[visits.callpath[this + 1]])), succeeds)


def _end_unrecorded_collectives(trace: Trace, polls: Ints) -> Flags:
    """Without records of a non-blocking collective, the last test after it must have completed it, if no wait did."""
    calls = mpi_calls(trace)
    region = trace.visits.region[calls]
    starts = [each.role in _COLLECTIVES and each.name.startswith("MPI_I") for each in trace.definitions.regions]
    is_start, is_test = np.array(starts)[region], is_mpi(trace, *_TESTS)[region]
    if not is_start.any() or len(trace.events.rows_of(Kind.ICOLLECTIVE_REQUEST)):
        return np.zeros(len(polls), dtype=bool)
    goes_on = is_test | is_mpi(trace, "mpi_wait", "mpi_waitall", "mpi_waitany", "mpi_waitsome")[region]
    before_tests = np.maximum.accumulate(np.where(is_test, 0, np.arange(len(calls))))
    return np.isin(polls, calls[is_test & is_start[before_tests] & ~np.append(goes_on[1:], False)])


def _runs(polls: Ints, goes_on: Flags, succeeds: Flags) -> tuple[Ints, Ints]:
    edges = np.diff(goes_on.astype(np.int8), prepend=0, append=0)
    first, last = np.flatnonzero(edges == 1), np.flatnonzero(edges == -1)
    return polls[first[succeeds[last]]], polls[last[succeeds[last]]]


def _only_between(trace: Trace, first: Ints, last: Ints) -> Flags:
    """For each call path, whether it runs only to pass the time in these loops. Real work goes on after them."""
    callpath = trace.visits.callpath
    inside = np.bincount(callpath, _from_until(first, last, len(callpath)), len(trace.callpaths))
    return inside >= _LEAST_SHARE_OF_FILLER * np.bincount(callpath, minlength=len(trace.callpaths))


def _from_until(begins: Ints, ends: Ints, count: int) -> Flags:
    change = np.zeros(count, dtype=np.int8)
    change[begins] = 1
    change[ends] = -1
    return np.cumsum(change, dtype=np.int8) > 0


def _any_between(events: Ints, after: Ints, before: Ints) -> Flags:
    return np.searchsorted(events, after) < np.searchsorted(events, before)
