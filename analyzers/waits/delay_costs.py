"""Waiting, charged to the excess work that caused it.

After "Identifying the Root Causes of Wait States in Large-Scale Parallel Applications", ACM TOPC 3(2).

For each wait, from the last to the first, the two locations are compared since they last synchronised. The wait is
shared between the call paths in which the late one spent more time, and the late one's own waits. Those pass their
share on to what caused them. So the direct and propagated costs add up to all the waiting.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, mpi_calls
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import ALL_TO_ALL, Operation
from tracetruth.data.grouping import changes, combined, pick
from tracetruth.data.trace import Trace
from tracetruth.model.run import Run
from tracetruth.model.waits import Waits
from tracetruth.support.compiled import compiled

_LONGEST_INTERVAL = 2000
"""In events. It keeps the time linear when two ranks seldom synchronise."""


@dataclass(frozen=True, eq=False)
class DelayCosts:
    """Seconds of other locations' waiting, by the call path and location that caused it."""

    direct_s: Floats
    propagated_s: Floats
    """The waiting that the direct waits caused in turn."""


def delay_costs(run: Run) -> DelayCosts:
    trace, visits = run.trace, run.trace.visits
    waits = run.waits.take(np.argsort(trace.events.time_ns[run.waits.cause_event], kind="stable"))
    own_stretch = visits.leave_event[waits.visit] - 1
    waiting_ns = np.bincount(own_stretch, waits.duration_ns, len(trace.events)).astype(np.float64)
    early_start, late_start = _interval_starts(trace, waits)
    late_location = visits.location[waits.cause_visit]
    early_end, late_end = visits.enter_event[waits.visit], waits.cause_event
    rows = np.column_stack([early_start, early_end, late_start, late_end, late_location, own_stretch])
    # The extra last row takes the time outside every region.
    costs_ns = np.zeros((2, len(trace.callpaths) + 1, len(trace.definitions.locations)))
    paths = pick(visits.callpath, trace.running)
    _charge(rows, waits.duration_ns, run.dependences.time_ns, waiting_ns, paths, costs_ns)
    return DelayCosts(*(costs_ns[:, :-1] / 1e9))


def _interval_starts(trace: Trace, waits: Waits) -> tuple[Ints, Ints]:
    """For the waiting and the late location of each wait: the event at which the two last synchronised."""
    visits = trace.visits
    early, late = waits.location, visits.location[waits.cause_visit]
    pair = combined(np.minimum(early, late), np.maximum(early, late))
    order = np.argsort(pair, kind="stable")
    previous = np.empty_like(order)
    previous[order] = np.where(changes(pair[order]), NONE, np.roll(order, 1))
    same_way = early[previous] == early
    marks, instances = _synchronisations(trace)
    ends = visits.enter_event[waits.visit], waits.cause_event
    latest = [np.searchsorted(marks, end) - 1 for end in ends]
    together = instances[latest[0]] == instances[latest[1]]
    # A wait ends for the one that waited when it leaves its call, and for the late one when it enters its own.
    wait_ends = visits.leave_event[waits.visit], waits.cause_event
    starts = []
    for end, own, other, mark in zip(ends, wait_ends, wait_ends[::-1], latest, strict=True):
        last_wait = np.where(previous == NONE, 0, np.where(same_way, own[previous], other[previous]))
        bounds = [last_wait, np.where(together, marks[mark], 0), trace.events.starts[trace.events.location[end]]]
        starts.append(np.minimum(np.maximum.reduce([*bounds, end - _LONGEST_INTERVAL]), end))
    return starts[0], starts[1]


def _synchronisations(trace: Trace) -> tuple[Ints, Ints]:
    """The LEAVE events, in order, of the calls that all members leave together, and a number for each such meeting."""
    rows = trace.collectives.take(trace.collectives.visit == trace.collectives.start_visit)
    rows = rows.take(np.isin(rows.operation, (Operation.BARRIER, *ALL_TO_ALL)) & (rows.visit != NONE))
    inits = mpi_calls(trace, *INITS)
    events = np.append(NONE, trace.visits.leave_event[np.append(inits, rows.visit)])
    instances = np.append(np.full(len(inits) + 1, NONE), rows.instance)
    order = np.argsort(events)
    return events[order], instances[order]


@compiled
def _charge(rows: Ints, wait_ns: Ints, time_ns: Ints, waiting_ns: Floats, paths: Ints, costs_ns: Floats) -> None:
    """`waiting_ns` is used up on the way, so that nothing is passed on to a wait that has been settled."""
    excess_ns, passed_on_ns = np.zeros(costs_ns.shape[1]), np.zeros(len(time_ns))
    busy_ns = time_ns[1:] - time_ns[:-1] - waiting_ns[:-1]
    for wait in range(len(rows) - 1, -1, -1):
        early_start, early_end, late_start, late_end, location, own = rows[wait]
        carried_ns = passed_on_ns[own] * wait_ns[wait] / waiting_ns[own]
        passed_on_ns[own] -= carried_ns
        waiting_ns[own] -= wait_ns[wait]
        total_ns = 0.0
        for event in range(early_start, early_end):
            excess_ns[paths[event]] -= busy_ns[event]
        for event in range(late_start, late_end):
            before_ns = max(excess_ns[paths[event]], 0.0)
            excess_ns[paths[event]] += busy_ns[event]
            total_ns += max(excess_ns[paths[event]], 0.0) - before_ns + waiting_ns[event]
        if total_ns < 1:
            # Neither did more than the other, so the late call itself is all that there is to blame.
            costs_ns[0, paths[late_end], location] += wait_ns[wait]
            costs_ns[1, paths[late_end], location] += carried_ns
            total_ns = np.inf
        for event in range(late_start, late_end):
            share = max(excess_ns[paths[event]], 0.0) / total_ns
            excess_ns[paths[event]] = 0.0
            costs_ns[0, paths[event], location] += share * wait_ns[wait]
            costs_ns[1, paths[event], location] += share * carried_ns
            passed_on_ns[event] += (wait_ns[wait] + carried_ns) * waiting_ns[event] / total_ns
        for event in range(early_start, early_end):
            excess_ns[paths[event]] = 0.0
