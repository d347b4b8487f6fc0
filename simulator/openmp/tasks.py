"""Tasks while they run: what each waits for, and the queue of those that are ready."""

from collections import deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import Any

from tracetruth.simulator.openmp.plan import Spawn, Step
from tracetruth.simulator.openmp.policy import Scheduler

Ticket = list[Any]
"""What orders a ready task, then the task. It stands in several queues, so taking it sets the task to None."""


@dataclass(eq=False, slots=True)
class Group:
    unfinished: int = 0


@dataclass(eq=False, slots=True)
class Task:
    todo: list[Any]
    """Its steps, and what the runtime must do between them; the next one is last."""
    name: tuple[int, int]
    """In the trace: the creating thread and a generation number, which is 0 for an implicit task."""
    spawn: Spawn | None = None
    parent: "Task | None" = None
    elder: "Task | None" = None
    """Its nearest ancestor that has not finished, as last looked up."""
    member_of: Group | None = None
    group: Group | None = None
    """The taskgroup that its children join."""
    regions: list[str] = field(default_factory=list)
    children: int = 0
    blockers: int = 0
    dependents: list["Task"] = field(default_factory=list)
    accesses: dict[Hashable, tuple["Task | None", list["Task"]]] = field(default_factory=dict)
    """For each name in its children's depend clauses: the last writer, and the readers since."""
    until: Callable[[], bool] | None = None
    """What it is waiting for."""
    waits_at: Step | None = None
    is_parked: bool = False
    """Whether it is untied, waiting, and on no thread."""
    is_done: bool = False
    ready_descendants: list[Ticket] = field(default_factory=list)

    def add_child(self, child: "Task", spawn: Spawn) -> list["Task"]:
        """Returns the elder siblings that it depends on."""
        before: dict[Task | None, None] = {}
        for name in spawn.writes:
            writer, readers = self.accesses.get(name, (None, []))
            before |= dict.fromkeys(readers) if readers else {writer: None}
            self.accesses[name] = child, []
        for name in spawn.reads:
            writer, readers = self.accesses.setdefault(name, (None, []))
            if writer is not child:
                before[writer] = None
                readers.append(child)
        siblings = [sibling for sibling in before if sibling is not None and sibling is not child]
        for sibling in siblings:
            if not sibling.is_done:
                sibling.dependents.append(child)
                child.blockers += 1
        self.children += 1
        if self.group:
            self.group.unfinished += 1
        return siblings

    def living_ancestor(self) -> "Task | None":
        while self.elder and self.elder.is_done:
            self.elder = self.elder.elder
        return self.elder


class ReadyTasks:
    """Higher priorities go first, except under critical-path-first, which knows better."""

    def __init__(self, scheduler: Scheduler, threads: int, chain_s: Mapping[Step, float]) -> None:
        self._scheduler = scheduler
        self._chain_s = chain_s
        self._shared: list[Ticket] = []
        self._own: list[deque[Ticket]] = [deque() for _ in range(threads if scheduler == "work-stealing" else 0)]
        self._arrivals = count()

    def put(self, task: Task, thread: int) -> None:
        assert task.spawn
        arrival = next(self._arrivals)
        if self._scheduler == "critical-path-first":
            ticket = [-self._chain_s[task.waits_at or task.spawn], arrival, task]
        else:
            ticket = [-task.spawn.priority, arrival if self._scheduler == "fifo" else -arrival, task]
        if self._own and not task.spawn.priority:
            self._own[thread].append(ticket)
        else:
            heappush(self._shared, ticket)
        ancestor = task.living_ancestor()
        while ancestor:
            heappush(ancestor.ready_descendants, ticket)
            ancestor = ancestor.living_ancestor()

    def take(self, thread: int, waiting: Task | None) -> Task | None:
        """While a tied task is `waiting` outside a barrier, OpenMP lets its thread run only its descendants."""
        if waiting:
            return _first(waiting.ready_descendants)
        urgent = _first(self._shared, least_priority=1) if self._own else None
        return urgent or self._own_or_stolen(thread) or _first(self._shared)

    def _own_or_stolen(self, thread: int) -> Task | None:
        """The thread's newest task, or else the oldest of the next thread that has any."""
        for distance in range(len(self._own)):
            tickets = self._own[(thread + distance) % len(self._own)]
            while tickets:
                if task := _redeem(tickets.popleft() if distance else tickets.pop()):
                    return task
        return None


def _first(tickets: list[Ticket], least_priority: float = float("-inf")) -> Task | None:
    while tickets and -tickets[0][0] >= least_priority:
        if task := _redeem(heappop(tickets)):
            return task
    return None


def _redeem(ticket: Ticket) -> Task | None:
    task: Task | None = ticket[2]
    ticket[2] = None
    return task
