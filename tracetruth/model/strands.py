"""The task graph of a trace. Its nodes are strands: creating a task, waiting or being switched out splits a task."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from tracetruth.data.columns import NONE, Columns, Flags, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.events import Kind
from tracetruth.data.grouping import combined, least, numbered, pick
from tracetruth.model.threads import BARRIERS, Threads, constructs


class Why(IntEnum):
    """Why one strand must follow another."""

    SEQUENCE = 0
    CREATE = 1
    DEPEND = 2
    TASKWAIT = 3
    INFERRED = 4


@dataclass(frozen=True, eq=False)
class Strands(Columns):
    """Each uninterrupted run of an implicit or explicit task, in the order of events."""

    member: Ints
    """The row of `trace.teams` of the thread that ran it."""
    owner: Ints
    """Its explicit task, or the number of those plus `member` for an implicit task."""
    first_event: Ints
    last_event: Ints
    start_ns: Ints
    """On the teams' clock (`Threads.team_time_ns`), as is `end_ns`."""
    end_ns: Ints


@dataclass(frozen=True, eq=False)
class StrandEdges(Columns):
    before: Ints
    after: Ints
    why: Ints


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """Strands and the edges between them. Barriers, which order all strands of a team, have no edges here."""

    threads: Threads

    @cached_property
    def strands(self) -> Strands:
        threads, trace = self.threads, self.threads.trace
        owner = np.append(trace.visits.task, NONE).astype(np.int32)[trace.running]
        np.add(threads.member, len(trace.tasks), out=owner, where=owner == NONE)
        owner[threads.blocked | (threads.member == NONE)] = NONE
        splits = trace.events.kind == Kind.TASK_CREATE
        splits[1:] |= owner[1:] != owner[:-1]
        splits[:1] = True
        cuts = np.flatnonzero(splits)
        runs = owner[cuts[:-1]] != NONE
        first, last = cuts[:-1][runs], cuts[1:][runs]
        member = threads.member[first]
        start_ns, end_ns = threads.team_time_ns(first, member), threads.team_time_ns(last, member)
        return Strands(member, owner[first], first, last, start_ns, end_ns)

    def strand_at(self, stretches: Ints) -> Ints:
        """The strand that runs from each of these events to the next."""
        found = np.searchsorted(self.strands.first_event, stretches, side="right") - 1
        return np.where(stretches < pick(self.strands.last_event, found), found, NONE)

    @cached_property
    def by_owner(self) -> Ints:
        """The strands task by task, each task's in the order in which they ran."""
        strands = self.strands
        return np.lexsort((strands.end_ns, strands.start_ns, strands.owner)).astype(np.int32)

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The first and the last strand of each explicit task."""
        owner, tasks = self.strands.owner[self.by_owner], np.arange(len(self.threads.trace.tasks))
        begin, end = np.searchsorted(owner, tasks), np.searchsorted(owner, tasks, side="right")
        ran = begin < end
        return pick(self.by_owner, np.where(ran, begin, NONE)), pick(self.by_owner, np.where(ran, end - 1, NONE))

    @cached_property
    def creator(self) -> Ints:
        """For each explicit task, the strand that ends by creating it."""
        created = self.threads.trace.tasks.create_event
        return self.strand_at(np.where(created == NONE, NONE, created - 1))

    @cached_property
    def edges(self) -> StrandEdges:
        order, owner, recorded = self.by_owner, self.strands.owner, self.threads.trace.task_edges
        first, last = self.ends
        continues = owner[order[1:]] == owner[order[:-1]]
        pairs = {
            Why.SEQUENCE: (order[:-1][continues], order[1:][continues]),
            Why.CREATE: (self.creator, first),
            Why.DEPEND: (last[recorded.before], first[recorded.after]),
            Why.TASKWAIT: (last, self._joins()),
            Why.INFERRED: (last[self.inferred[0]], first[self.inferred[1]]),
        }
        before, after = (np.concatenate(side, dtype=np.int32) for side in zip(*pairs.values(), strict=True))
        why = np.repeat(np.array(list(pairs), dtype=np.int8), [len(pair[0]) for pair in pairs.values()])
        return StrandEdges(before, after, why).take((before != NONE) & (after != NONE))

    @cached_property
    def after_taskwait(self) -> Ints:
        """The strands that follow a taskwait. EZTrace records none, but a task that lets others run must be in one."""
        trace, strands, order = self.threads.trace, self.strands, self.by_owner
        waits = self.threads.waits([Role.TASK_WAIT])
        recorded = self.strand_at(trace.visits.leave_event[waits[~self._is_group(waits)]])
        stopped = strands.last_event[order[:-1]]
        pauses = (trace.events.kind[stopped] == Kind.TASK_SWITCH) & (np.diff(strands.owner[order]) == 0)
        creating = constructs(trace, [Role.TASK_CREATE])[trace.visits.region[trace.running[stopped[pauses] - 1]]]
        return np.concatenate([recorded[recorded != NONE], order[1:][pauses][~creating]])

    @cached_property
    def _place(self) -> Ints:
        """Each strand's position in `by_owner`."""
        place = np.empty(len(self.strands), dtype=np.int32)
        place[self.by_owner] = np.arange(len(place))
        return place

    def _is_group(self, visits: Ints) -> Flags:
        trace = self.threads.trace
        is_group = np.array(["taskgroup" in region.name.lower() for region in trace.definitions.regions] + [False])
        found: Flags = is_group[pick(trace.visits.region, visits)]
        return found

    def _next_of_owner(self, candidates: Ints, after: Ints) -> Ints:
        """For each strand of `after`, the position in `candidates` of the first that follows it in the same task."""
        order = np.argsort(self._place[candidates])
        found = np.append(order, NONE)[np.searchsorted(self._place[candidates[order]], self._place[after], "right")]
        return np.where(pick(self.strands.owner, pick(candidates, found)) == self.strands.owner[after], found, NONE)

    def _joins(self) -> Ints:
        """For each explicit task, the strand that begins once a taskwait or taskgroup has waited for it."""
        strands, last = self.strands, self.ends[1]
        joins = np.full(len(last), NONE, dtype=np.int32)
        tasks = np.flatnonzero((self.creator != NONE) & (last != NONE))
        resumes = pick(self.after_taskwait, self._next_of_owner(self.after_taskwait, self.creator[tasks]))
        joins[tasks] = np.where(strands.end_ns[last[tasks]] <= strands.start_ns[resumes], resumes, NONE)
        self._join_groups(joins, tasks)
        return joins

    def _join_groups(self, joins: Ints, tasks: Ints) -> None:
        """A taskgroup waits for the tasks that were created inside it, and for their descendants."""
        trace, strands = self.threads.trace, self.strands
        waits = self.threads.waits([Role.TASK_WAIT])
        waits = waits[self._is_group(waits) & (self.strand_at(trace.visits.leave_event[waits]) != NONE)]
        resumes, group = self.strand_at(trace.visits.leave_event[waits]), trace.visits.parent[waits]
        opened_ns = np.where(self._is_group(group), trace.visits.enter_ns[group], NONE)
        ancestors = tasks
        while len(waits) and len(tasks):
            wait = self._next_of_owner(resumes, self.creator[ancestors])
            inside = (wait != NONE) & (trace.events.time_ns[trace.tasks.create_event[ancestors]] >= opened_ns[wait])
            inside &= strands.end_ns[self.ends[1][tasks]] <= strands.start_ns[resumes[wait]]
            inside &= (joins[tasks] == NONE) | (self._place[resumes[wait]] < self._place[joins[tasks]])
            joins[tasks[inside]] = resumes[wait[inside]]
            parents = trace.tasks.parent[ancestors]
            climbs = (joins[tasks] == NONE) & (pick(self.creator, parents) != NONE)
            tasks, ancestors = tasks[climbs], parents[climbs]

    @cached_property
    def inferred(self) -> tuple[Ints, Ints]:
        """Pairs of tasks that a `depend` clause must have ordered, in a trace that records none."""
        return inferred_task_edges(self)


IDLE_SHARE = 0.5
"""A thread that idles for this share of a task's run while another task seems ready shows that it was not ready."""
SLOWEST_WAKE_UP_NS = 100_000
"""Idling for less than this shows nothing: a sleeping thread may take that long to pick up a task."""


def inferred_task_edges(graph: TaskGraph) -> tuple[Ints, Ints]:
    """The `depend` edges that Score-P does not record, as far as the threads give them away. The earlier task first."""
    tasks = np.flatnonzero((graph.creator != NONE) & (graph.ends[0] != NONE))
    if len(graph.threads.trace.task_edges) or not len(tasks):
        return tasks[:0], tasks[:0]
    before, after = _held_back(graph, tasks)
    if not len(after):
        return before, after
    waited_for = np.full(len(graph.creator), NONE)
    waited_for[after] = before
    earlier = waited_for.copy()
    # The narrowest first, so that a chain which alternates between two regions keeps its own order.
    for family in reversed(_families(graph, tasks)):
        before, after = _whole_chains(graph, tasks, family, waited_for)
        earlier[after] = before
    after = np.flatnonzero(earlier != NONE)
    return earlier[after], after


def _held_back(graph: TaskGraph, tasks: Ints) -> tuple[Ints, Ints]:
    """A runtime leaves no thread idle in a barrier while a task is ready.

    So a task that was left waiting beside an idle thread, and started once an elder sibling had completed, depended
    on that sibling.
    """
    strands, (first, last) = graph.strands, graph.ends
    by_end = tasks[np.argsort(strands.end_ns[last[tasks]], kind="stable")]
    latest = np.searchsorted(strands.end_ns[last[by_end]], strands.start_ns[first[tasks]], side="right") - 1
    before, after = by_end[latest[latest != NONE]], tasks[latest != NONE]
    done_ns = strands.end_ns[last[before]]
    long_ns = np.maximum(IDLE_SHARE * (done_ns - strands.start_ns[last[before]]), SLOWEST_WAKE_UP_NS)
    since_ns = done_ns - long_ns.astype(np.int64)
    created_ns = strands.end_ns[graph.creator]
    siblings = strands.owner[graph.creator[before]] == strands.owner[graph.creator[after]]
    held = siblings & (before != after) & (created_ns[before] <= created_ns[after]) & (created_ns[after] < since_ns)
    held &= _idle_until(graph, since_ns) >= done_ns
    return before[held], after[held]


def _idle_until(graph: TaskGraph, moments_ns: Ints) -> Ints:
    """When the longest stay in a barrier without a task ends, of those that had begun by each moment."""
    strands, trace = graph.strands, graph.threads.trace
    in_barrier = np.zeros(len(trace.visits) + 1, dtype=bool)
    in_barrier[graph.threads.waits(BARRIERS)] = True
    # Score-P goes from task to task without a return to the barrier, so ask where the thread's own task stopped.
    implicit = strands.owner >= len(trace.tasks)
    own = np.maximum.accumulate(np.where(implicit, np.arange(len(strands)), 0))[:-1]
    goes_on = strands.member[1:] == strands.member[:-1]
    idles = np.flatnonzero(in_barrier[trace.running[strands.last_event[own]]] & goes_on)
    idles = idles[np.argsort(strands.end_ns[idles])]
    until_ns = np.maximum.accumulate(strands.start_ns[idles + 1])
    return pick(until_ns, np.searchsorted(strands.end_ns[idles], moments_ns, side="right") - 1)


def _families(graph: TaskGraph, tasks: Ints) -> list[Ints]:
    """Siblings from one construct; those of them that first enter the same region; and with the same parameter too."""
    trace = graph.threads.trace
    visits, count = trace.visits, len(trace.tasks)
    inner = np.flatnonzero((visits.task != NONE) & (visits.parent != NONE))
    inner = inner[visits.parent[inner] == trace.tasks.visit[visits.task[inner]]]
    given = trace.events.of_kind(Kind.PARAMETER)
    given = given[pick(visits.task, trace.running[given]) != NONE]
    traits = (
        pick(visits.region, trace.tasks.visit),
        pick(visits.region, least(visits.task[inner], inner, count)),
        pick(trace.events.ref, least(visits.task[trace.running[given]], given, count)),
    )
    families = [graph.strands.owner[graph.creator[tasks]]]
    for trait in traits:
        families.append(numbered(combined(families[-1], trait[tasks])))
    return families[1:]


def _whole_chains(graph: TaskGraph, tasks: Ints, family: Ints, waited_for: Ints) -> tuple[Ints, Ints]:
    """While all threads are busy, a dependence does not show.

    But the tasks of a family that ran strictly one after another, and of which one is known to have waited for the
    one before, are taken to be one chain.
    """
    strands, (first, last) = graph.strands, graph.ends
    order = np.lexsort((strands.end_ns[graph.creator[tasks]], family))
    tasks, family = tasks[order], family[order]
    follows = family[1:] == family[:-1]
    before, after, family = tasks[:-1][follows], tasks[1:][follows], family[1:][follows]
    overlaps = strands.end_ns[last[before]] > strands.start_ns[first[after]]
    is_chain = np.isin(family, family[waited_for[after] == before]) & ~np.isin(family, family[overlaps])
    return before[is_chain], after[is_chain]
