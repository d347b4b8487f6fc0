"""Where the time in point-to-point calls goes: to the partner, overhead, flight, transfer, or queueing.

This is the attribution that Lemeire, Maes and Dirkx ask for in "Causal Models for Parallel Performance Analysis",
section 3.2. A call should end when its last message could, by the fitted uncontended cost. What it takes beyond that
is queueing if a large message left the node, and otherwise the library's overhead.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import Columns, Flags, Floats, Ints
from tracetruth.model.message_costs import Distance, find_transfers, fit_message_costs
from tracetruth.model.mpi_partners import RENDEZVOUS_BYTES
from tracetruth.model.run import Run

_UNCONTENDED_QUANTILE = 0.1
"""Low enough to see past a link that is busy most of the time, and high enough to ignore a bad time stamp."""


@dataclass(frozen=True, eq=False)
class CallTimes(Columns):
    """One row for each point-to-point call. Its five parts add up to its duration."""

    visit: Ints
    partner_wait_ns: Floats
    overhead_ns: Floats
    flight_ns: Floats
    transfer_ns: Floats
    queueing_ns: Floats
    uncontended_ns: Floats
    """What its last message takes from start to end on a free network."""


@dataclass(frozen=True, eq=False)
class Attribution:
    calls: CallTimes
    large_call: Ints
    """With `large_message`: each call, as a row of `calls`, and each large message off the node that it awaited."""
    large_message: Ints


def attribute(run: Run) -> Attribution:
    trace, transfers = run.trace, find_transfers(run.trace)
    costs = fit_message_costs(trace, transfers, _UNCONTENDED_QUANTILE)
    if costs is None:
        return Attribution(CallTimes.empty(), transfers.message, transfers.message)
    messages, number = trace.messages.take(transfers.message), np.arange(len(transfers))
    holds_sender = transfers.held & are_calls(trace, messages.send_done_visit)
    awaited = np.append(number, number[holds_sender])
    is_involved = np.zeros(len(trace.visits) + 1, dtype=bool)
    for column in (messages.send_visit, messages.send_done_visit, messages.post_visit, messages.receive_visit):
        is_involved[column[are_calls(trace, column)]] = True
    visits, row_of = np.flatnonzero(is_involved), np.cumsum(is_involved) - 1
    waiter = row_of[np.append(messages.receive_visit, messages.send_done_visit[holds_sender])]

    cost_ns = costs.of(transfers)
    due_ns, arrival_ns = np.zeros(len(visits)), (transfers.ready_ns + cost_ns)[awaited]
    np.maximum.at(due_ns, waiter, arrival_ns)
    is_last = arrival_ns == due_ns[waiter]
    last_waiter, last_awaited = waiter[is_last], awaited[is_last]

    def of_last(values: Floats) -> Floats:
        by_call = np.zeros(len(visits))
        by_call[last_waiter] = values[last_awaited]
        return by_call

    leave_ns = trace.visits.leave_ns[visits]
    duration_ns = leave_ns - trace.visits.enter_ns[visits]
    busy_ns = np.clip(run.dependences.cost_ns[trace.visits.leave_event[visits] - 1], 0, duration_ns).astype(float)
    wire_ns = transfers.nbytes * costs.ns_per_byte[transfers.distance]
    own_overhead_ns = costs.overhead_ns[transfers.distance]
    expected_ns = np.clip(due_ns - (leave_ns - busy_ns), 0, busy_ns)
    transfer_ns = np.minimum(expected_ns, of_last(wire_ns))
    flight_ns = np.minimum(expected_ns - transfer_ns, of_last(cost_ns - wire_ns - 2 * own_overhead_ns))
    is_large: Flags = (transfers.distance != Distance.SAME_NODE) & (transfers.nbytes >= RENDEZVOUS_BYTES)
    large = is_large[awaited] & (wire_ns >= cost_ns / 2)[awaited]
    may_queue = np.bincount(waiter[large], minlength=len(visits)) > 0
    queueing_ns = np.where(may_queue, busy_ns - expected_ns, 0.0)
    overhead_ns = busy_ns - transfer_ns - flight_ns - queueing_ns
    parts = duration_ns - busy_ns, overhead_ns, flight_ns, transfer_ns, queueing_ns
    return Attribution(CallTimes(visits, *parts, of_last(cost_ns)), waiter[large], transfers.message[awaited[large]])
