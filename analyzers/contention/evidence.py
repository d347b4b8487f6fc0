"""What a trace says about its links: communication that was slow or on time, and the links that it went over."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tracetruth.analyzers.contention.attribution import attribute
from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import Columns, Flags, Floats, Ints
from tracetruth.data.grouping import combined, numbered, quantile_by
from tracetruth.model.message_costs import nodes_and_switches
from tracetruth.model.mpi_partners import RENDEZVOUS_BYTES
from tracetruth.model.run import Run

_SLOW = 0.3
"""Queueing, as a share of the uncontended time. Two flows on one link give 1; noise on a free link stays well below."""
_USUAL_QUANTILE = 0.2


class Link(IntEnum):
    """Where the evidence fits several equally well, the first is named."""

    INTO_NODE = 0
    OUT_OF_NODE = 1
    OF_NODE = 2
    OF_SWITCH = 3


@dataclass(frozen=True, eq=False)
class Calls(Columns):
    """The calls of one collective operation are one observation, and each point-to-point call is its own."""

    observation: Ints
    visit: Ints
    queueing_ns: Floats
    uncontended_ns: Floats


@dataclass(frozen=True, eq=False)
class Passages(Columns):
    """Each link that an observation's data went over."""

    observation: Ints
    link: Ints
    """The number of its node or switch, times the sorts of `Link`, plus its sort."""
    rank: Ints
    """The one behind the link."""


@dataclass(frozen=True, eq=False)
class Evidence:
    calls: Calls
    passages: Passages
    is_slow: Flags
    """By observation."""


def link_evidence(run: Run) -> Evidence:
    calls, passages = _of_messages(run)
    more_calls, more_passages = _of_collectives(run, first=len(calls))
    calls = Calls(*map(np.append, calls.columns().values(), more_calls.columns().values()))
    passages = Passages(*map(np.append, passages.columns().values(), more_passages.columns().values()))
    queueing_ns = np.bincount(calls.observation, calls.queueing_ns)
    uncontended_ns = np.bincount(calls.observation, calls.uncontended_ns)
    # Bad clocks or lost records can make a transfer seem to cost nothing, and beside that every call is slow.
    return Evidence(calls, passages, (queueing_ns > _SLOW * uncontended_ns) & (uncontended_ns > 0))


def _of_messages(run: Run) -> tuple[Calls, Passages]:
    trace, found = run.trace, attribute(run)
    node, switch = nodes_and_switches(trace)
    messages = trace.messages.take(found.large_message)
    crosses, every = switch[messages.sender] != switch[messages.receiver], np.ones(len(messages), dtype=bool)
    parts = [
        (found.large_call[rows], owner[end[rows]] * len(Link) + link, trace.rank_of[end[rows]])
        for link, owner, ends, rows in (
            (Link.INTO_NODE, node, [messages.receiver], every),
            (Link.OUT_OF_NODE, node, [messages.sender], every),
            (Link.OF_NODE, node, [messages.sender, messages.receiver], every),
            (Link.OF_SWITCH, switch, [messages.sender, messages.receiver], crosses),
        )
        for end in ends
    ]
    times = found.calls
    calls = Calls(np.arange(len(times)), times.visit, times.queueing_ns, times.uncontended_ns)
    return calls, Passages(*map(np.concatenate, zip(*parts, strict=True)))


def _of_collectives(run: Run, first: int) -> tuple[Calls, Passages]:
    """The algorithm is not on record, so a collective is held against itself at other times."""
    trace = run.trace
    node, _ = nodes_and_switches(trace)
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit))
    nbytes = rows.sent_bytes + rows.received_bytes
    members = np.bincount(rows.instance)[rows.instance]
    on_other_node = node[rows.location] != node[rows.location[np.searchsorted(rows.instance, rows.instance)]]
    is_large = np.bincount(rows.instance, nbytes)[rows.instance] >= RENDEZVOUS_BYTES * members**2
    chosen = is_large & (np.bincount(rows.instance, on_other_node)[rows.instance] > 0)
    rows, nbytes = rows.take(chosen), nbytes[chosen]
    busy_ns = np.maximum(run.dependences.cost_ns[trace.visits.leave_event[rows.visit] - 1], 0).astype(np.float64)
    sort = numbered(combined(trace.visits.callpath[rows.visit], rows.communicator, rows.location, nbytes))
    usual_ns = quantile_by(sort, busy_ns, _USUAL_QUANTILE)
    observation = first + np.unique(rows.instance, return_inverse=True)[1]
    calls = Calls(observation, rows.visit, np.maximum(busy_ns - usual_ns, 0), usual_ns)
    return calls, Passages(observation, node[rows.location] * len(Link) + Link.OF_NODE, trace.rank_of[rows.location])
