"""What a message costs when it has the network to itself, fitted from a trace by size and distance.

The time from when a message could leave until its receive returned is an upper bound on that cost. For each distance
the fit is the straight line that lies under a low quantile of these times at every size, and closest to them.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import Columns, Flags, Floats, Ints
from tracetruth.data.tables import Messages
from tracetruth.data.trace import Trace
from tracetruth.model.mpi_partners import RENDEZVOUS_BYTES, needs_receiver

_SIZES_PER_OCTAVE = 4
_MOST_SWITCH_LATENCY_NS = 10_000.0
"""A further switch adds flight time, and no more than this. Anything else on the longer route is queueing."""


class Distance(IntEnum):
    SAME_NODE = 0
    SAME_SWITCH = 1
    OTHER_SWITCH = 2


@dataclass(frozen=True, eq=False)
class Transfers(Columns):
    """The messages that were sent and received in MPI calls."""

    message: Ints
    nbytes: Ints
    distance: Ints
    ready_ns: Ints
    """When it could leave: at the send, or for a rendezvous when both sides were there."""
    received_ns: Ints
    awaited: Flags
    """Whether the receiver was already waiting then, so that the bound is tight."""
    held: Flags
    """Whether the send needed its receiver."""


@dataclass(frozen=True)
class MessageCosts:
    """Each by `Distance`. One at which no message travelled has the costs of the nearest at which some did."""

    fixed_ns: Floats
    """Flight time, and the overhead on both sides."""
    ns_per_byte: Floats
    overhead_ns: Floats
    """On one side."""

    def of(self, transfers: Transfers) -> Floats:
        return self.fixed_ns[transfers.distance] + transfers.nbytes * self.ns_per_byte[transfers.distance]


def nodes_and_switches(trace: Trace) -> tuple[Ints, Ints]:
    """Each location's node, and the node's parent in the system tree, numbered in the order of the ranks."""
    nodes: dict[tuple[str, ...], int] = {}
    switches: dict[tuple[str, ...], int] = {}
    places = [location.place for location in trace.definitions.locations]
    return (
        np.array([nodes.setdefault(place, len(nodes)) for place in places], dtype=np.int64),
        np.array([switches.setdefault(place[:-1], len(switches)) for place in places], dtype=np.int64),
    )


def find_transfers(trace: Trace) -> Transfers:
    visits = trace.visits
    rows = np.flatnonzero(are_calls(trace, trace.messages.send_visit, trace.messages.receive_visit))
    messages = trace.messages.take(rows)
    node, switch = nodes_and_switches(trace)
    distance = (node[messages.sender] != node[messages.receiver]).astype(np.int64)
    distance += switch[messages.sender] != switch[messages.receiver]
    ready_ns = visits.enter_ns[messages.send_visit]
    held = needs_receiver(trace)[rows] & ~were_buffered(trace, messages)
    ready_ns = np.where(held, np.maximum(ready_ns, visits.enter_ns[messages.post_visit]), ready_ns)
    awaited = visits.enter_ns[messages.receive_visit] <= ready_ns
    received_ns = visits.leave_ns[messages.receive_visit]
    return Transfers(rows, messages.nbytes, distance, ready_ns, received_ns, awaited, held)


def were_buffered(trace: Trace, messages: Messages) -> Flags:
    """Whether each send was over before its receive was posted, which proves that it did not need the receiver."""
    known = are_calls(trace, messages.send_done_visit, messages.post_visit)
    return known & (trace.visits.leave_ns[messages.send_done_visit] < trace.visits.enter_ns[messages.post_visit])


def fit_message_costs(trace: Trace, transfers: Transfers, quantile: float) -> MessageCosts | None:
    """None for a trace with no messages. A low quantile gives the uncontended cost, and the median the usual one."""
    points = {
        far: _points(transfers.take(transfers.distance == far), quantile) for far in np.unique(transfers.distance)
    }
    if not points:
        return None
    lines = {far: _line_under(*points[far]) for far in points}
    if Distance.SAME_SWITCH in lines and Distance.OTHER_SWITCH in lines:
        sizes, times_ns = points[Distance.OTHER_SWITCH]
        fixed_ns, ns_per_byte = lines[Distance.SAME_SWITCH]
        if ns_per_byte and (times_ns >= ns_per_byte * sizes).all():
            most_ns = fixed_ns + _MOST_SWITCH_LATENCY_NS
            lines[Distance.OTHER_SWITCH] = min(most_ns, (times_ns - ns_per_byte * sizes).min()), ns_per_byte
    nearest = [min(lines, key=lambda known: (abs(known - far), -known)) for far in Distance]
    fixed, per_byte = np.array([lines[far] for far in nearest], dtype=np.float64).T
    return MessageCosts(
        fixed, per_byte, np.minimum([_overhead_ns(trace, transfers, far) for far in nearest], fixed / 2)
    )


def _points(transfers: Transfers, quantile: float) -> tuple[Floats, Floats]:
    """For each class of sizes, the size and time of the transfer at that quantile."""
    size_class = np.floor(np.log2(transfers.nbytes + 1) * _SIZES_PER_OCTAVE)
    took_ns = np.maximum(transfers.received_ns - transfers.ready_ns, 0)
    chosen = []
    for each in np.unique(size_class):
        rows = np.flatnonzero(size_class == each)
        rows = rows[transfers.awaited[rows]] if transfers.awaited[rows].any() else rows
        position = int(quantile * (len(rows) - 1))
        chosen.append(rows[np.argpartition(took_ns[rows], position)[position]])
    return transfers.nbytes[chosen].astype(np.float64), took_ns[chosen].astype(np.float64)


def _line_under(sizes: Floats, times_ns: Floats) -> tuple[float, float]:
    """The intercept and slope, neither negative. A single size counts as all latency if it is small."""
    lines = [(float(times_ns.min()), 0.0)]
    if sizes.max() >= RENDEZVOUS_BYTES:
        lines.insert(0, (0.0, float((times_ns[sizes > 0] / sizes[sizes > 0]).min())))
    for first, second in combinations(range(len(sizes)), 2):
        slope = (times_ns[second] - times_ns[first]) / (sizes[second] - sizes[first])
        lines.append((times_ns[first] - slope * sizes[first], slope))
    fits = [(line, (line[0] + line[1] * sizes + 1) / (times_ns + 1)) for line in lines if min(line) >= 0]
    return max((fit for fit in fits if fit[1].max() <= 1 + 1e-9), key=lambda fit: round(fit[1].sum(), 9))[0]


def _overhead_ns(trace: Trace, transfers: Transfers, distance: int) -> float:
    """The usual time of a send call that waited for nobody."""
    messages = trace.messages.take(transfers.message[transfers.distance == distance])
    is_local = (messages.send_done_visit != messages.send_visit) | were_buffered(trace, messages)
    is_local |= (messages.nbytes < RENDEZVOUS_BYTES) & ~np.isin(messages.send_visit, trace.messages.receive_visit)
    calls = messages.send_visit[is_local]
    return float(np.median(trace.visits.leave_ns[calls] - trace.visits.enter_ns[calls])) if len(calls) else 0.0
