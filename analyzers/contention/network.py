"""Which links were congested, and when.

A link is blamed for the span of iterations in which the slow communication over it most outnumbers that which was on
time. Links are picked greedily, each explaining away its slow calls, so the neighbours of a congested node go free.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.contention.evidence import Evidence, Link, Passages, link_evidence
from tracetruth.analyzers.stage import Change, Claim
from tracetruth.analyzers.study import Study
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.grouping import combined
from tracetruth.model.message_costs import nodes_and_switches
from tracetruth.support.wording import numbered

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


def find_network_contention(study: Study) -> Iterator[Claim]:
    if not nodes_and_switches(study.trace)[0].any():
        return
    evidence = link_evidence(study)
    if not evidence.is_slow.any():
        return
    leave = np.zeros(len(evidence.is_slow), np.int64)
    leave[evidence.calls.observation] = study.trace.visits.leave_event[evidence.calls.visit]
    region, iteration = study.work.of_stretch[leave], study.iterations.of_event[leave - 1]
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
    yield from (_claim(study, evidence, group) for group in groups)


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


def _claim(study: Study, evidence: Evidence, jams: list[_Jam]) -> Claim:
    """`jams` are one cause, the costliest first."""
    calls = evidence.calls.take(np.isin(evidence.calls.observation, np.concatenate([jam.observations for jam in jams])))
    by_region = np.bincount([jam.region + 1 for jam in jams], [jam.queueing_ns for jam in jams])
    main = [jam for jam in jams if jam.region + 1 == by_region.argmax()]
    ranks = sorted(frozenset().union(*(jam.ranks for jam in main)))
    first, last = min(jam.first for jam in main), max(jam.last for jam in main)
    region = None if main[0].region == NONE else study.work.names[main[0].region]
    where, advice = _WHERE[Link(min(main[0].links) % len(Link))]
    slowdown = 1 + calls.queueing_ns.sum() / calls.uncontended_ns.sum()
    when = "" if last - first + 1 == study.iterations.count else f" in {numbered('iteration', range(first, last + 1))}"
    finding = Finding(
        kind="contention",
        resource="network",
        region=region,
        ranks=tuple(ranks),
        iterations=(first, last),
        confidence=round(min(0.99, 1 - 1 / (1 + len(calls))), 2),
        explanation=(
            f"Messages in {region or 'the program'} queue for {where} of {numbered('rank', ranks)}{when}, "
            f"and take {slowdown:.2g} times as long as their size and distance explain."
        ),
        advice=advice,
        evidence={"slowdown": round(slowdown, 3), "queueing_rank_s": round(calls.queueing_ns.sum() / 1e9, 9)},
    )
    return Claim(finding, Change(study.trace.visits.leave_event[calls.visit] - 1, calls.queueing_ns))
