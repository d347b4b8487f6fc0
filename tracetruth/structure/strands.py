"""The task graph of a trace. Its nodes are strands: creating a task, waiting or being switched out splits a task."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from tracetruth.data.columns import NONE, Columns, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.events import Kind
from tracetruth.structure.grouping import pick
from tracetruth.structure.hidden_edges import hidden_edges
from tracetruth.structure.threads import Threads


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
class Edges(Columns):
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
    def edges(self) -> Edges:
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
        return Edges(before, after, why).take((before != NONE) & (after != NONE))

    def _joins(self) -> Ints:
        """For each explicit task, the strand that begins once a taskwait or taskgroup has waited for it."""
        threads, trace, strands = self.threads, self.threads.trace, self.strands
        joins = np.full(len(trace.tasks), NONE, dtype=np.int32)
        place = np.empty(len(strands), dtype=np.int32)
        place[self.by_owner] = np.arange(len(strands))
        waits = threads.waits([Role.TASK_WAIT])
        is_group = np.array(["taskgroup" in region.name.lower() for region in trace.definitions.regions] + [False])
        grouped = is_group[trace.visits.region[waits]]

        def next_wait(chosen: Ints, creator: Ints) -> tuple[Ints, Ints]:
            resumes = self.strand_at(trace.visits.leave_event[chosen])
            order = np.flatnonzero(resumes != NONE)
            order = order[np.argsort(place[resumes[order]])]
            found = np.append(order, NONE)[np.searchsorted(place[resumes[order]], place[creator], side="right")]
            strand = pick(resumes, found)
            same = pick(strands.owner, strand) == strands.owner[creator]
            return np.where(same, strand, NONE), pick(chosen, found)

        tasks = np.flatnonzero((self.creator != NONE) & (self.ends[1] != NONE))
        joins[tasks] = next_wait(waits[~grouped], self.creator[tasks])[0]
        ancestors = tasks
        # A taskgroup also waits for the descendants of the tasks that were created inside it.
        while grouped.any() and len(tasks):
            strand, wait = next_wait(waits[grouped], self.creator[ancestors])
            group = pick(trace.visits.parent, wait)
            opened_ns = np.where(is_group[pick(trace.visits.region, group)], trace.visits.enter_ns[group], NONE)
            inside = (strand != NONE) & (trace.events.time_ns[trace.tasks.create_event[ancestors]] >= opened_ns)
            inside &= strands.end_ns[self.ends[1][tasks]] <= strands.start_ns[strand]
            sooner = inside & ((joins[tasks] == NONE) | ((tasks == ancestors) & (place[strand] < place[joins[tasks]])))
            joins[tasks[sooner]] = strand[sooner]
            parents = trace.tasks.parent[ancestors]
            climbs = (joins[tasks] == NONE) & (pick(self.creator, parents) != NONE)
            tasks, ancestors = tasks[climbs], parents[climbs]
        return joins

    @cached_property
    def inferred(self) -> tuple[Ints, Ints]:
        """Pairs of tasks that a `depend` clause must have ordered, in a trace that records none."""
        return hidden_edges(self)
