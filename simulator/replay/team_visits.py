"""What the threads of a recorded parallel region did, as trees of region visits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.data.grouping import pick
from tracetruth.model.strands import TaskGraph
from tracetruth.simulator.engine.work import Work
from tracetruth.simulator.openmp import plan

_RUNTIMES_OWN = frozenset(
    {Role.BARRIER, Role.IMPLICIT_BARRIER, Role.TASK_WAIT, Role.TASK_CREATE, Role.CRITICAL, Role.SINGLE, Role.WRAPPER}
)
"""The time directly in these constructs is waiting or management, which is simulated anew."""
_TASK_RECORDS = frozenset({Kind.TASK_SWITCH, Kind.TASK_COMPLETE, Kind.TASK_DEPENDS, Kind.TEAM_BEGIN, Kind.TEAM_END})


class CannotRebuildError(Exception):
    """The parallel regions do something that a plan cannot say. The message completes "because ..."."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """By event, what a replay makes of the time until its location's next one."""

    length_ns: Ints
    iteration: Ints
    work: Ints
    """A position in `work_regions`, or NONE."""
    work_regions: Sequence[Region]


@dataclass(eq=False, slots=True)
class Visit:
    region: Region
    start_ns: int
    end_ns: int = 0
    inside: list["Item"] = field(default_factory=list)

    def has_role(self, *roles: Role) -> bool:
        return self.region.paradigm == Paradigm.OPENMP and self.region.role in roles


@dataclass(frozen=True, slots=True)
class LockRecord:
    lock: int
    acquires: bool


@dataclass(frozen=True, slots=True)
class Creation:
    task: int


Item = Visit | LockRecord | Creation | plan.Step


def owners_items(graph: TaskGraph, stretches: Stretches) -> dict[int, list[Item]]:
    """For each explicit and implicit task, numbered as `Strands.owner`, what it did in order."""
    trace, strands = graph.threads.trace, graph.strands
    reader = _Reader(graph, stretches)
    unrecorded = set(graph.after_taskwait[trace.events.kind[strands.first_event[graph.after_taskwait]] != Kind.LEAVE])
    items: dict[int, list[Item]] = {}
    # A task's records include those around its strands, such as the ENTER of a taskwait, which ends one.
    owner = pick(trace.visits.task, trace.running)
    leaves = trace.events.of_kind(Kind.LEAVE)
    owner[leaves] = pick(trace.visits.task, trace.running[leaves - 1])
    owner = np.where(owner == NONE, graph.threads.member + len(trace.tasks), owner)
    events = np.flatnonzero(graph.threads.member != NONE)
    events = events[np.lexsort((trace.events.time_ns[events], owner[events]))]
    resumptions = {int(strands.first_event[strand]) for strand in unrecorded}
    owners, firsts = np.unique(owner[events], return_index=True)
    for number, own in zip(owners.tolist(), np.split(events, firsts[1:]), strict=True):
        items[number] = reader.read(own.tolist(), resumptions)
    return items


class _Reader:
    def __init__(self, graph: TaskGraph, stretches: Stretches) -> None:
        trace = graph.threads.trace
        self._definitions = trace.definitions
        events = trace.events
        self._time_ns, self._kind, self._ref = (each.tolist() for each in (events.time_ns, events.kind, events.ref))
        self._length_ns = stretches.length_ns.tolist()
        self._iteration = stretches.iteration.tolist()
        self._owner = [None if work == NONE else stretches.work_regions[work] for work in stretches.work.tolist()]
        self._created = dict(zip(trace.tasks.create_event.tolist(), count()))
        self._items = count()

    def read(self, events: list[int], resumptions: set[int]) -> list[Item]:
        stack = [Visit(Region("", Paradigm.OPENMP, Role.WRAPPER), 0)]
        for event in events:
            if event in resumptions:
                stack[-1].inside.append(plan.TaskWait(plan.Line("", 0)))
            self._note(event, stack)
            if self._length_ns[event] > 0 and not stack[-1].has_role(*_RUNTIMES_OWN):
                stack[-1].inside.append(self._compute(event))
        return stack[0].inside

    def _compute(self, event: int) -> plan.Compute:
        work = Work(self._length_ns[event] / 1e9)
        return plan.Compute(None, work, next(self._items), self._iteration[event], self._owner[event])

    def _note(self, event: int, stack: list[Visit]) -> None:
        kind, ref, inside = self._kind[event], self._ref[event], stack[-1].inside
        if kind == Kind.ENTER:
            stack.append(Visit(self._definitions.regions[ref], self._time_ns[event]))
            inside.append(stack[-1])
            if stack[-1].region.paradigm == Paradigm.MPI:
                raise CannotRebuildError(f"they call {stack[-1].region.name}")
        elif kind == Kind.LEAVE and len(stack) > 1:
            stack.pop().end_ns = self._time_ns[event]
        elif kind in (Kind.ACQUIRE_LOCK, Kind.RELEASE_LOCK):
            inside.append(LockRecord(ref, kind == Kind.ACQUIRE_LOCK))
        elif kind == Kind.TASK_CREATE and event in self._created:
            inside.append(Creation(self._created[event]))
        elif kind == Kind.PARAMETER:
            inside.append(plan.Parameter(*self._definitions.parameters[ref]))
        elif kind not in _TASK_RECORDS:
            raise CannotRebuildError(f"they hold a record of the kind {Kind(kind).name}")
