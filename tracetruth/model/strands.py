"""The task graph of a trace. Its nodes are strands: creating a task, waiting or being switched out splits a task."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from tracetruth.data.columns import NONE, Columns, Flags, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.events import Kind
from tracetruth.data.grouping import pick
from tracetruth.model.inferred_task_edges import inferred_task_edges
from tracetruth.model.threads import Threads, constructs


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
