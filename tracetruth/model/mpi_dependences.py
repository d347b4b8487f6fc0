"""What each MPI call waited for. Every source is the ENTER event of a call, and every target the LEAVE event of one.

MPI itself makes a receive wait for its send, and a collective for the ranks whose data it needs. Real libraries block
more: a send waits until the receiver enters MPI, and a broadcast or reduction for its neighbours in a tree. Traces do
not record that, so it is inferred from when calls return.
"""

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, are_calls, is_mpi, mpi_calls, previous_calls
from tracetruth.data.definitions import ALL_TO_ALL, FROM_ROOT, SCANS, TO_ROOT, Operation
from tracetruth.data.grouping import changes, combined, occurrence
from tracetruth.data.tables import Collectives
from tracetruth.data.trace import Trace
from tracetruth.data.wait_states import WaitState
from tracetruth.model.device_dependences import device_wait_edges
from tracetruth.model.edges import Edges
from tracetruth.model.hidden_waits import CLOCK_ERROR_NS, hidden_edges
from tracetruth.model.mpi_partners import FILE_COLLECTIVES, WINDOW_COLLECTIVES, between_calls, possible_partners

EdgesByState = dict[WaitState, Edges]


def edges_by_state(trace: Trace) -> EdgesByState:
    """What ends each waiting call: the certain edges, and the further blocking that the timing shows."""
    certain = certain_by_state(trace)
    parts = [*certain.items(), *hidden_edges(trace, Edges.joined(certain.values()), possible_partners(trace))]
    edges = {state: Edges.joined(each for own, each in parts if own is state) for state in WaitState}
    late, sent = edges[WaitState.LATE_RECEIVER], edges[WaitState.LATE_SENDER]
    entered_ns = trace.visits.enter_ns[trace.running[sent.target_event - 1]]
    had_late_sender = sent.release_ns(trace.events.time_ns) > entered_ns
    sendrecvs = trace.visits.leave_event[mpi_calls(trace, "mpi_sendrecv", "mpi_sendrecv_replace")]
    in_exchange = np.isin(late.target_event, np.append(sendrecvs, sent.target_event[had_late_sender]))
    edges[WaitState.LATE_RECEIVER] = late.with_targets(~in_exchange)
    edges[WaitState.LATE_RECEIVER_IN_EXCHANGE] = late.with_targets(in_exchange)
    return edges


def mpi_edges(trace: Trace) -> Edges:
    """All of `edges_by_state` together."""
    return Edges.joined(edges_by_state(trace).values())


def certain_edges(trace: Trace) -> Edges:
    """What MPI's semantics demand."""
    return Edges.joined(certain_by_state(trace).values())


def certain_by_state(trace: Trace) -> EdgesByState:
    """`certain_edges`, by the state of the calls that they end."""
    edges = _collective_edges(trace) | {
        WaitState.LATE_SENDER: _message_edges(trace),
        WaitState.WAIT_AT_INIT_OR_FINALIZE: _lifetime_edges(trace),
        WaitState.WAIT_AT_FENCE: _meeting_edges(trace, Operation.WINDOW, WINDOW_COLLECTIVES),
        WaitState.WAIT_AT_COLLECTIVE_IO: _meeting_edges(trace, Operation.FILE, FILE_COLLECTIVES),
    }
    held = {state: _where_they_held(trace, each) for state, each in edges.items()}
    return held | {WaitState.WAIT_FOR_DEVICE: device_wait_edges(trace)}


def _message_edges(trace: Trace) -> Edges:
    messages, visits = trace.messages, trace.visits
    known = are_calls(trace, messages.send_visit, messages.receive_visit)
    sends, receives = messages.send_visit[known], messages.receive_visit[known]
    probes = mpi_calls(trace, "mpi_probe", "mpi_mprobe", "mpi_iprobe", "mpi_improbe")
    if len(probes):
        # The probe just before a receive is where the rank waited for that message.
        before = previous_calls(trace, np.maximum(messages.post_visit[known], 0))
        probed = np.isin(before, probes) & (visits.enter_ns[sends] <= visits.leave_ns[before])
        sends, receives = np.append(sends, sends[probed]), np.append(receives, before[probed])
    return Edges.pairs(visits.enter_event[sends], visits.leave_event[receives])


def _collective_edges(trace: Trace) -> EdgesByState:
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit, trace.collectives.start_visit))
    is_root = rows.root == trace.rank_of[rows.location]
    from_root, to_root = np.isin(rows.operation, FROM_ROOT), np.isin(rows.operation, TO_ROOT)
    barrier, all_to_all = rows.operation == Operation.BARRIER, np.isin(rows.operation, ALL_TO_ALL)
    starts = rows.start_visit
    who_gives_and_needs = {
        WaitState.WAIT_AT_BARRIER: (barrier, barrier),
        WaitState.WAIT_AT_NXN: (all_to_all, all_to_all),
        WaitState.LATE_BROADCAST: (from_root & is_root, from_root & ~is_root),
        WaitState.EARLY_REDUCE: (to_root, to_root & is_root),
    }
    return {
        state: between_calls(trace, starts[gives], rows.instance[gives], rows.visit[needs], rows.instance[needs])
        for state, (gives, needs) in who_gives_and_needs.items()
    } | {WaitState.EARLY_SCAN: _scan_edges(trace, rows.take(np.isin(rows.operation, SCANS)))}


def _scan_edges(trace: Trace, rows: Collectives) -> Edges:
    """A rank needs all before it in the communicator. To stay linear, it is tied to the one that came last."""
    visits, members = trace.visits, [each.members for each in trace.definitions.communicators]
    place = np.zeros(len(rows), np.int64)
    for number in np.unique(rows.communicator):
        own, ranks = rows.communicator == number, np.array(members[number] or range(trace.ranks))
        order = np.argsort(ranks)
        place[own] = order[np.searchsorted(ranks[order], trace.rank_of[rows.location[own]])]
    rows = rows.take(np.lexsort((place, rows.instance)))
    key = combined(rows.instance, visits.enter_ns[rows.start_visit])
    latest = np.maximum.accumulate(np.where(key == np.maximum.accumulate(key), np.arange(len(rows)), 0))
    follows = ~changes(rows.instance)
    sources = rows.start_visit[np.roll(latest, 1)[follows]]
    return Edges.pairs(visits.enter_event[sources], visits.leave_event[rows.visit[follows]])


def _meeting_edges(trace: Trace, operation: Operation, functions: tuple[str, ...]) -> Edges:
    """Calls that all members of a window or file make. One without records is on all ranks if they make it as often."""
    rows = trace.collectives
    rows = rows.take((rows.operation == operation) & are_calls(trace, rows.visit))
    parts = [between_calls(trace, rows.visit, rows.instance, rows.visit, rows.instance)]
    visits, recorded = trace.visits, np.unique(trace.visits.region[rows.visit])
    for region in np.setdiff1d(np.flatnonzero(is_mpi(trace, *functions)), recorded):
        calls = np.flatnonzero(visits.region == region)
        rank = trace.rank_of[visits.location[calls]]
        if not np.ptp(np.bincount(rank, minlength=trace.ranks)):
            parts.append(between_calls(trace, calls, occurrence(rank), calls, occurrence(rank)))
    return Edges.joined(parts)


def _lifetime_edges(trace: Trace) -> Edges:
    """MPI_Init and MPI_Finalize leave no record of a collective, but most libraries make barriers of them."""
    parts = []
    for functions in (INITS, ("mpi_finalize",)):
        calls = mpi_calls(trace, *functions)
        parts.append(between_calls(trace, calls, np.zeros_like(calls), calls, np.zeros_like(calls)))
    return Edges.joined(parts)


def _where_they_held(trace: Trace, edges: Edges) -> Edges:
    """A call that returned well before its last source did not wait for it: it had no data, or records are lost."""
    time_ns = trace.events.time_ns
    held = edges.release_ns(time_ns) <= time_ns[edges.target_event] + CLOCK_ERROR_NS
    return edges.with_targets(held)
