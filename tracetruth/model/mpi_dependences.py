"""What each MPI call waited for. Every source is the ENTER event of a call, and every target the LEAVE event of one.

MPI itself makes a receive wait for its send, and a collective for the ranks whose data it needs. Real libraries block
more: a send waits until the receiver enters MPI, and a broadcast or reduction for its neighbours in a tree. Traces do
not record that, so it is inferred from when calls return.
"""

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, are_calls, mpi_calls, previous_calls
from tracetruth.data.definitions import ALL_TO_ALL, FROM_ROOT, TO_ROOT, Operation
from tracetruth.data.trace import Trace
from tracetruth.model.edges import Edges
from tracetruth.model.hidden_waits import CLOCK_ERROR_NS, hidden_edges
from tracetruth.model.mpi_partners import between_calls, possible_partners


def certain_edges(trace: Trace) -> Edges:
    """What MPI's semantics demand."""
    return Edges.joined([_message_edges(trace), _collective_edges(trace), _lifetime_edges(trace)])


def mpi_edges(trace: Trace) -> Edges:
    """The certain edges, and the further blocking that the timing shows, rendezvous included."""
    certain = certain_edges(trace)
    return Edges.joined([certain, hidden_edges(trace, certain, possible_partners(trace))])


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
    return _where_they_held(trace, Edges.pairs(visits.enter_event[sends], visits.leave_event[receives]))


def _collective_edges(trace: Trace) -> Edges:
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit))
    is_root = rows.root == trace.rank_of[rows.location]
    from_root = np.isin(rows.operation, FROM_ROOT)
    gives = ~from_root | is_root
    needs = np.isin(rows.operation, (Operation.BARRIER, *ALL_TO_ALL))
    needs |= (from_root & ~is_root) | (np.isin(rows.operation, TO_ROOT) & is_root)
    edges = between_calls(trace, rows.visit[gives], rows.instance[gives], rows.visit[needs], rows.instance[needs])
    return _where_they_held(trace, edges)


def _lifetime_edges(trace: Trace) -> Edges:
    """MPI_Init and MPI_Finalize leave no record of a collective, but most libraries make barriers of them."""
    parts = []
    for functions in (INITS, ("mpi_finalize",)):
        calls = mpi_calls(trace, *functions)
        parts.append(between_calls(trace, calls, np.zeros_like(calls), calls, np.zeros_like(calls)))
    return _where_they_held(trace, Edges.joined(parts))


def _where_they_held(trace: Trace, edges: Edges) -> Edges:
    """A call that returned well before its last source did not wait for it: it had no data, or records are lost."""
    time_ns = trace.events.time_ns
    held = edges.release_ns(time_ns) <= time_ns[edges.target_event] + CLOCK_ERROR_NS
    return Edges(edges.source_event, edges.source_group, edges.target_event[held], edges.target_group[held])
