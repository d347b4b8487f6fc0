"""Which links were congested, and when.

A link is blamed for the span of iterations in which the slow communication over it most outnumbers that which was on
time. Links are picked greedily, each explaining away its slow calls, so the neighbours of a congested node go free.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tracetruth.analyzers.diagnosis.claims import Claim, Unexplained
from tracetruth.analyzers.waits.transfers import attribute
from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import NONE, Columns, Flags, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.grouping import combined, quantile_by
from tracetruth.data.region_names import short_name
from tracetruth.model.message_costs import nodes_and_switches
from tracetruth.model.mpi_partners import RENDEZVOUS_BYTES
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run
from tracetruth.support.wording import numbered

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
    sort = np.unique(
        combined(trace.visits.callpath[rows.visit], rows.communicator, rows.location, nbytes), return_inverse=True
    )[1]
    usual_ns = quantile_by(sort, busy_ns, _USUAL_QUANTILE)
    observation = first + np.unique(rows.instance, return_inverse=True)[1]
    calls = Calls(observation, rows.visit, np.maximum(busy_ns - usual_ns, 0), usual_ns)
    return calls, Passages(observation, node[rows.location] * len(Link) + Link.OF_NODE, trace.rank_of[rows.location])


_FEWEST_ITERATIONS = 3
"""A shorter slow spell is as likely an interruption of the waiting rank."""
_MOST_ROUNDS = 200

_WHERE = {
    Link.INTO_NODE: ("the link into the node", "Stagger the senders, or gather through a tree."),
    Link.OUT_OF_NODE: ("the link out of the node", "Stagger the sends, or spread these ranks over more nodes."),
    Link.OF_NODE: ("the link of the node", "Look for another job on these nodes, or put fewer ranks on each."),
    Link.OF_SWITCH: ("the uplink of the switch", "Place the ranks that exchange most under one switch."),
}


@dataclass(frozen=True, eq=False)
class _Jam:
    region: int
    links: frozenset[int]
    first: int
    last: int
    observations: Ints
    ranks: frozenset[int]
    queueing_ns: float

    def belongs_with(self, other: "_Jam") -> bool:
        shared = min(self.last, other.last) - max(self.first, other.first) + 1
        at_once = 2 * shared >= min(self.last - self.first, other.last - other.first) + 1
        return at_once and (self.region == other.region or bool(self.ranks & other.ranks))


def network_contention(left: Unexplained) -> Iterator[Claim]:
    run = left.run
    if not nodes_and_switches(run.trace)[0].any():
        return
    evidence = link_evidence(run)
    if not evidence.is_slow.any():
        return
    leave = np.zeros(len(evidence.is_slow), np.int64)
    leave[evidence.calls.observation] = run.trace.visits.leave_event[evidence.calls.visit]
    region, iteration = run.work.of_stretch[leave], run.iterations.of_event[leave - 1]
    passages = evidence.passages.take(iteration[evidence.passages.observation] != NONE)
    jams = [
        jam
        for number in np.unique(region[evidence.is_slow]).tolist()
        for jam in _jams(evidence, passages.take(region[passages.observation] == number), number, iteration)
    ]
    groups: list[list[_Jam]] = []
    for jam in sorted(jams, key=lambda jam: -jam.queueing_ns):
        if group := next((group for group in groups if any(map(jam.belongs_with, group))), None):
            group.append(jam)
        else:
            groups.append([jam])
    yield from (_claim(run, evidence, group) for group in groups)


def _jams(evidence: Evidence, passages: Passages, region: int, iteration: Ints) -> Iterator[_Jam]:
    if not len(passages):
        return
    once = passages.take(np.unique(combined(passages.observation, passages.link), return_index=True)[1])
    links, row = np.unique(once.link, return_inverse=True)
    iterations = int(iteration.max()) + 1
    cell = row * iterations + iteration[once.observation]
    vote = np.where(evidence.is_slow, 1, -1)
    queueing_ns = np.bincount(evidence.calls.observation, evidence.calls.queueing_ns)
    for _ in range(_MOST_ROUNDS):
        votes = np.bincount(cell, vote[once.observation], len(links) * iterations).reshape(-1, iterations)
        # `gain[link, i]` is the largest lead of slow calls over timely ones in a span that ends just before i.
        totals = np.pad(votes.cumsum(axis=1), ((0, 0), (1, 0)))
        gain = totals - np.minimum.accumulate(totals, axis=1)
        if gain.max() < min(_FEWEST_ITERATIONS, iterations):
            return
        best = np.flatnonzero(gain.max(axis=1) == gain.max())
        best = best[links[best] % len(Link) == (links[best] % len(Link)).min()]
        last = int(gain[best[0]].argmax()) - 1
        first = int(np.flatnonzero(gain[best[0], : last + 1] == 0)[-1])
        when = iteration[passages.observation]
        own: Flags = np.isin(passages.link, links[best[gain[best, last + 1] == gain.max()]])
        own &= (first <= when) & (when <= last) & evidence.is_slow[passages.observation]
        explained = np.unique(passages.observation[own])
        explained = explained[vote[explained] > 0]
        vote[explained] = 0
        if last - first + 1 >= min(_FEWEST_ITERATIONS, iterations):
            blamed, ranks = (frozenset(column[own].tolist()) for column in (passages.link, passages.rank))
            yield _Jam(region, blamed, first, last, explained, ranks, float(queueing_ns[explained].sum()))


def _claim(run: Run, evidence: Evidence, jams: list[_Jam]) -> Claim:
    """`jams` are one cause, the costliest first."""
    calls = evidence.calls.take(np.isin(evidence.calls.observation, np.concatenate([jam.observations for jam in jams])))
    by_region = np.bincount([jam.region + 1 for jam in jams], [jam.queueing_ns for jam in jams])
    main = [jam for jam in jams if jam.region + 1 == by_region.argmax()]
    ranks = sorted(frozenset().union(*(jam.ranks for jam in main)))
    first, last = min(jam.first for jam in main), max(jam.last for jam in main)
    region = None if main[0].region == NONE else run.work.names[main[0].region]
    where, advice = _WHERE[Link(min(main[0].links) % len(Link))]
    slowdown = 1 + calls.queueing_ns.sum() / calls.uncontended_ns.sum()
    when = "" if last - first + 1 == run.iterations.count else f" in {numbered('iteration', range(first, last + 1))}"
    finding = Finding(
        kind="contention",
        resource="network",
        region=region,
        ranks=tuple(ranks),
        iterations=(first, last),
        confidence=round(min(0.99, 1 - 1 / (1 + len(calls))), 2),
        explanation=(
            f"Messages in {short_name(region or 'the program')} queue for {where} of {numbered('rank', ranks)}"
            f"{when}, and take {slowdown:.2g} times as long as their size and distance explain."
        ),
        advice=advice,
        evidence={"slowdown": round(slowdown, 3), "queueing_rank_s": round(calls.queueing_ns.sum() / 1e9, 9)},
    )
    return Claim(finding, Change(run.trace.visits.leave_event[calls.visit] - 1, calls.queueing_ns))
