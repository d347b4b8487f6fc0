"""What each MPI call waited for. Every source is the ENTER event of a call, and every target the LEAVE event of one.

MPI itself makes a receive wait for its send, and a collective for the ranks whose data it needs. Real libraries block
more: a send waits until the receiver enters MPI, and a broadcast or reduction for its neighbours in a tree. Traces do
not record that, so it is inferred from when calls return.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import ALL_TO_ALL, FROM_ROOT, TO_ROOT, Operation
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.structure.edges import Edges
from tracetruth.structure.grouping import combined
from tracetruth.structure.hidden_waits import CLOCK_ERROR_NS, Partners, clock_slack_ns, hidden_edges
from tracetruth.structure.mpi_calls import are_calls, is_mpi, mpi_calls, previous_calls

RENDEZVOUS_BYTES = 4096
"""The lowest eager limit in common use. Traces do not record the protocol."""

_BLOCKING_WORDS = ("wait", "test", "recv", "probe", "barrier", "fence", "_all", "create", "split", "dup", "neighbor")
"""In the names of the MPI functions that can wait for another rank."""


@dataclass(frozen=True, eq=False)
class MpiDependences:
    certain: Edges
    """What MPI's semantics demand."""
    inferred: Edges
    """The further blocking that the timing shows, rendezvous included."""


def mpi_dependences(trace: Trace) -> MpiDependences:
    certain = Edges.joined([_message_edges(trace), _collective_edges(trace), _lifetime_edges(trace)])
    partners = [*_message_partners(trace), *_collective_partners(trace), *_unrecorded_partners(trace)]
    return MpiDependences(certain, hidden_edges(trace, certain, partners))


def needs_receiver(trace: Trace) -> Flags:
    """For each message, whether its send is likely to block until the receive is posted."""
    is_synchronous = np.append(is_mpi(trace, "mpi_ssend", "mpi_issend")[trace.visits.region], False)
    return np.asarray(is_synchronous[trace.messages.send_visit] | (trace.messages.nbytes >= RENDEZVOUS_BYTES))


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
    edges = _between(trace, rows.visit[gives], rows.instance[gives], rows.visit[needs], rows.instance[needs])
    return _where_they_held(trace, edges)


def _lifetime_edges(trace: Trace) -> Edges:
    """MPI_Init and MPI_Finalize leave no record of a collective, but most libraries make barriers of them."""
    parts = []
    for functions in (("mpi_init", "mpi_init_thread"), ("mpi_finalize",)):
        calls = mpi_calls(trace, *functions)
        parts.append(_between(trace, calls, np.zeros_like(calls), calls, np.zeros_like(calls)))
    return _where_they_held(trace, Edges.joined(parts))


def _between(trace: Trace, sources: Ints, source_groups: Ints, targets: Ints, target_groups: Ints) -> Edges:
    return Edges(trace.visits.enter_event[sources], source_groups, trace.visits.leave_event[targets], target_groups)


def _where_they_held(trace: Trace, edges: Edges) -> Edges:
    """A call that returned well before its last source did not wait for it: it had no data, or records are lost."""
    time_ns = trace.events.time_ns
    held = edges.release_ns(time_ns) <= time_ns[edges.target_event] + CLOCK_ERROR_NS
    return Edges(edges.source_event, edges.source_group, edges.target_event[held], edges.target_group[held])


def _one_each(trace: Trace, calls: Ints, others: Ints, nbytes: Ints, expected: Flags | None = None) -> Partners:
    edges = Edges.pairs(trace.visits.enter_event[others], trace.visits.leave_event[calls])
    return Partners(edges, calls, nbytes, expected)


def _message_partners(trace: Trace) -> list[Partners]:
    """A send may wait for the receive to be posted, and either side for the other to come back into MPI."""
    messages = trace.messages
    posted, received = messages.post_visit, messages.receive_visit
    sent, done = messages.send_visit, messages.send_done_visit
    partners = []
    for calls, others, differs, rendezvous in (
        (done, posted, True, needs_receiver(trace)),
        (done, received, received != posted, None),
        (received, done, done != sent, None),
    ):
        rows = are_calls(trace, calls, others) & differs & (messages.sender != messages.receiver)
        likely = None if rendezvous is None else rendezvous[rows]
        partners.append(_one_each(trace, calls[rows], others[rows], messages.nbytes[rows], likely))
    return partners


def _collective_partners(trace: Trace) -> list[Partners]:
    """A rank in a collective may wait for the root, for all, or else for whoever came last before it returned."""
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit))
    rows = rows.take(~np.isin(rows.operation, (Operation.BARRIER, Operation.ALLREDUCE)))
    nbytes = np.maximum(rows.sent_bytes, rows.received_bytes)
    is_root = rows.root == trace.rank_of[rows.location]
    partners = []
    for who, sources in ((is_root, np.ones_like(is_root)), (~is_root, np.ones_like(is_root)), (~is_root, is_root)):
        edges = _between(trace, rows.visit[sources], rows.instance[sources], rows.visit[who], rows.instance[who])
        partners.append(Partners(edges, rows.visit[who], nbytes[who]))
    enter_ns = trace.visits.enter_ns[rows.visit]
    latest = _latest_before(rows.instance, enter_ns, rows.instance, _latest_end_ns(trace, rows.visit))
    return [*partners, _one_each(trace, rows.visit, rows.visit[latest], nbytes).as_guess()]


def _unrecorded_partners(trace: Trace) -> list[Partners]:
    """A call with no message or collective on record may wait for a send that has no receive, or for any call."""
    visits, events, messages = trace.visits, trace.events, trace.messages
    calls = mpi_calls(trace)
    on_record = np.zeros(len(visits) + 1, dtype=bool)
    for column in (messages.receive_visit, messages.send_done_visit, trace.collectives.visit):
        on_record[column] = True
    may_block = [any(word in region.name.lower() for word in _BLOCKING_WORDS) for region in trace.definitions.regions]
    blocked = calls[np.array(may_block, dtype=bool)[visits.region[calls]] & ~on_record[calls]]
    if not len(blocked):
        return []
    sent, details = events.detailed(Kind.SEND, Kind.ISEND)
    unmatched = ~np.isin(sent, messages.send_event) & are_calls(trace, trace.running[sent])
    sends, receivers = trace.running[sent[unmatched]], details[unmatched, 0]
    ranks, leave_ns = trace.rank_of[visits.location[blocked]], _latest_end_ns(trace, blocked)
    others = np.append(sends, NONE)[_latest_before(receivers, visits.enter_ns[sends], ranks, leave_ns)]
    anyone = _latest_before(np.zeros_like(calls), visits.enter_ns[calls], np.zeros_like(blocked), leave_ns)
    others = np.where(np.isin(ranks, receivers), others, calls[anyone])
    # A call with no partner is its own, which adds no edge but still shows how long such calls usually take.
    found = (others != NONE) & (visits.location[others] != visits.location[blocked])
    return [_one_each(trace, blocked, np.where(found, others, blocked), np.zeros_like(blocked)).as_guess()]


def _latest_end_ns(trace: Trace, calls: Ints) -> Ints:
    leave_ns = trace.visits.leave_ns[calls]
    return leave_ns + clock_slack_ns(leave_ns - trace.visits.enter_ns[calls])


def _latest_before(groups: Ints, time_ns: Ints, asked_groups: Ints, asked_ns: Ints) -> Ints:
    """For each question, the last row of its group that is no later than its time, or -1."""
    all_groups = np.append(groups, asked_groups)
    order = np.argsort(combined(all_groups, np.append(time_ns, asked_ns)), kind="stable")
    is_row = order < len(groups)
    position = np.maximum.accumulate(np.where(is_row, np.arange(len(order)), NONE))[~is_row]
    row, question = order[position], order[~is_row]
    latest = np.empty(len(asked_groups), dtype=np.int64)
    latest[question - len(groups)] = np.where((position != NONE) & (all_groups[row] == all_groups[question]), row, NONE)
    return latest
