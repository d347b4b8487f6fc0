"""The six textbook wait states of MPI, as Scalasca defines them, but for an early reduce ending at the last sender."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import Columns, Ints
from tracetruth.data.definitions import ALL_TO_ALL, FROM_ROOT, TO_ROOT, Operation
from tracetruth.data.grouping import changes, combined
from tracetruth.data.trace import Trace
from tracetruth.model.mpi_partners import needs_receiver


class WaitState(IntEnum):
    LATE_SENDER = 0
    LATE_RECEIVER = 1
    WAIT_AT_BARRIER = 2
    WAIT_AT_NXN = 3
    LATE_BROADCAST = 4
    EARLY_REDUCE = 5

    @property
    def metric(self) -> str:
        return self.name.lower()

    @property
    def label(self) -> str:
        return self.metric.replace("_", " ").replace("nxn", "NxN")


@dataclass(frozen=True, eq=False)
class Waits(Columns):
    """Each interval in which a location waited in an MPI call. No two on one location overlap."""

    state: Ints
    """A `WaitState`."""
    location: Ints
    visit: Ints
    """The call that waited."""
    begin_ns: Ints
    end_ns: Ints
    cause_visit: Ints
    """The call, on another location, that came late."""

    @property
    def duration_ns(self) -> Ints:
        return self.end_ns - self.begin_ns


def find_waits(trace: Trace) -> Waits:
    late_senders = _late_senders(trace)
    parts = [late_senders, _late_receivers(trace, late_senders), *_collective_waits(trace)]
    return Waits(*map(np.concatenate, zip(*(part.columns().values() for part in parts), strict=True)))


def _waits(trace: Trace, state: WaitState, calls: Ints, causes: Ints, begin_ns: Ints | None = None) -> Waits:
    """Each call waits until its cause is entered, but not beyond its own end, which bad clocks could suggest."""
    visits = trace.visits
    begin_ns = visits.enter_ns[calls] if begin_ns is None else begin_ns
    end_ns = np.minimum(visits.enter_ns[causes], visits.leave_ns[calls])
    waits = Waits(np.full(len(calls), int(state)), visits.location[calls], calls, begin_ns, end_ns, causes)
    return waits.take(end_ns > begin_ns)


def _last_to_enter(trace: Trace, groups: Ints, calls: Ints) -> tuple[Ints, Ints]:
    """The distinct groups in ascending order, and of each the one of `calls` that was entered last."""
    order = np.argsort(combined(groups, -trace.visits.enter_ns[calls]), kind="stable")
    rows = order[changes(groups[order])]
    return groups[rows], calls[rows]


def _late_senders(trace: Trace) -> Waits:
    messages = trace.messages
    rows = are_calls(trace, messages.receive_visit, messages.send_visit)
    calls, causes = _last_to_enter(trace, messages.receive_visit[rows], messages.send_visit[rows])
    return _waits(trace, WaitState.LATE_SENDER, calls, causes)


def _late_receivers(trace: Trace, late_senders: Waits) -> Waits:
    """A call that both sends and receives counts its late sender in full, and only the rest as a late receiver."""
    messages, visits = trace.messages, trace.visits
    done, posted = messages.send_done_visit, messages.post_visit
    rows = are_calls(trace, done, posted) & needs_receiver(trace)
    rows[rows] = visits.enter_ns[posted[rows]] < visits.leave_ns[done[rows]]
    calls, causes = _last_to_enter(trace, done[rows], posted[rows])
    begin_ns = visits.enter_ns.copy()
    begin_ns[late_senders.visit] = late_senders.end_ns
    return _waits(trace, WaitState.LATE_RECEIVER, calls, causes, begin_ns[calls])


def _collective_waits(trace: Trace) -> list[Waits]:
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit))
    is_root = rows.root == trace.rank_of[rows.location]
    from_root = np.isin(rows.operation, FROM_ROOT)
    awaited = is_root | ~from_root
    instances, latest = _last_to_enter(trace, rows.instance[awaited], rows.visit[awaited])
    has_cause = np.isin(rows.instance, instances)
    waiting = {
        WaitState.WAIT_AT_BARRIER: rows.operation == Operation.BARRIER,
        WaitState.WAIT_AT_NXN: np.isin(rows.operation, ALL_TO_ALL),
        WaitState.LATE_BROADCAST: from_root & has_cause,
        WaitState.EARLY_REDUCE: np.isin(rows.operation, TO_ROOT) & is_root,
    }
    return [
        _waits(trace, state, rows.visit[who], latest[np.searchsorted(instances, rows.instance[who])])
        for state, who in waiting.items()
    ]
