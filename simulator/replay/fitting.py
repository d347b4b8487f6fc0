"""The machine that a trace ran on, as far as the trace shows it."""

from typing import Any

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.definitions import ALL_TO_ALL, Operation
from tracetruth.data.trace import Trace
from tracetruth.model.message_costs import (
    Distance,
    MessageCosts,
    find_transfers,
    fit_message_costs,
    nodes_and_switches,
)
from tracetruth.model.mpi_partners import eager_limit_bytes

_USUAL = 0.5


def fitted_table(trace: Trace) -> dict[str, Any]:
    """A `[machine]` table with the recorded placement and the usual cost of a message. Nothing in it is shared."""
    costs = fit_message_costs(trace, find_transfers(trace), _USUAL) or _from_collectives(trace)
    node, switch = nodes_and_switches(trace)
    node_of_rank = np.zeros(trace.ranks, np.int64)
    table: dict[str, Any] = {}
    if switch.any():
        # Nodes are numbered anew, so that dividing by the switch's width gives the switch.
        nodes_under = [np.unique(node[switch == number]) for number in range(switch.max() + 1)]
        width = max(map(len, nodes_under))
        node = np.array(
            [width * own + nodes_under[own].searchsorted(each) for each, own in zip(node, switch, strict=True)]
        )
        further_ns = costs.fixed_ns[Distance.OTHER_SWITCH] - costs.fixed_ns[Distance.SAME_SWITCH]
        table = {"nodes_per_switch": width, "switch_latency_s": rounded(max(further_ns, 0) / 1e9)}
    node_of_rank[trace.rank_of] = node
    return {
        "placement": node_of_rank.tolist(),
        "eager_limit_bytes": eager_limit_bytes(trace),
        **table,
        "within_node": _loggp(costs, Distance.SAME_NODE),
        "between_nodes": _loggp(costs, Distance.SAME_SWITCH),
    }


def _loggp(costs: MessageCosts, distance: Distance) -> dict[str, float]:
    overhead_ns, ns_per_byte = costs.overhead_ns[distance], costs.ns_per_byte[distance]
    return {
        "latency_s": rounded((costs.fixed_ns[distance] - 2 * overhead_ns) / 1e9),
        "overhead_s": rounded(overhead_ns / 1e9),
        **({"bandwidth": rounded(1e9 / ns_per_byte)} if ns_per_byte else {}),
    }


def _from_collectives(trace: Trace) -> MessageCosts:
    """With no messages to go by, one latency for each doubling of the ranks in a synchronising collective."""
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit))
    rows = rows.take(np.isin(rows.operation, (Operation.BARRIER, *ALL_TO_ALL)))
    latency_ns = 0.0
    if len(rows):
        last_ns = np.zeros(rows.instance.max() + 1, np.int64)
        np.maximum.at(last_ns, rows.instance, trace.visits.enter_ns[rows.visit])
        rounds = np.ceil(np.log2(np.maximum(np.bincount(rows.instance), 2)))[rows.instance]
        latency_ns = max(0.0, np.median((trace.visits.leave_ns[rows.visit] - last_ns[rows.instance]) / rounds))
    return MessageCosts(np.full(len(Distance), latency_ns), np.zeros(len(Distance)), np.zeros(len(Distance)))


def rounded(value: float) -> float:
    return float(f"{value:.4g}")
