"""One thread of a team. It takes a task's steps one by one, and looks for another task when that ends or waits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import simpy

from tracetruth.data.events import Kind
from tracetruth.simulator.engine.clock import Program, Steps
from tracetruth.simulator.openmp.plan import Barrier, Step
from tracetruth.simulator.openmp.runtime import Crew
from tracetruth.simulator.openmp.tasks import Task

Handler = Callable[["Worker", Any], Iterable[simpy.Event] | None]
Action = Callable[["Worker"], Iterable[simpy.Event] | None]
"""What is left to do of a construct. It is given the thread, since an untied task may have moved."""


class Worker:
    def __init__(self, crew: Crew, thread: int, steps: Sequence[Step | Action]) -> None:
        self.crew = crew
        self.runtime = crew.runtime
        self.thread = thread
        self.actor = crew.process.threads[thread]
        self.task = Task(list(reversed(steps)), (thread, 0))
        self._suspended: list[Task] = []

    def run(self, handlers: Mapping[type, Handler]) -> Program:
        while True:
            task = self.task
            while task.todo and task.until is None:
                step = task.todo.pop()
                yield from (handlers[type(step)](self, step) if isinstance(step, Step) else step(self)) or ()
            if task.until is None and task.spawn is None:
                return
            yield from self.actor.catch_up()
            if task.until is None:
                self._complete(task)
            elif task.spawn and task.spawn.untied and not task.until():
                task.is_parked = True
                self._switch_to(self._suspended[-1])
            else:
                self._suspended.append(task)
            yield from self._find_task()

    def then(self, *steps: Step | Action) -> None:
        """Let these come next in the running task."""
        self.task.todo.extend(reversed(steps))

    def pay(self, cost: str) -> None:
        self.actor.now_ns += self.runtime.cost_ns[cost]

    def record(self, kind: Kind, ref: int = 0, *details: int) -> None:
        self.actor.log.add(self.actor.now_ns, kind, ref, *details)

    def enter(self, region: str) -> None:
        self.task.regions.append(region)
        self.record(Kind.ENTER, self.runtime.ref(region))

    def leave(self) -> None:
        self.record(Kind.LEAVE, self.runtime.ref(self.task.regions.pop()))

    def wait(self, step: Step, until: Callable[[], bool]) -> None:
        """Suspend the running task at a scheduling point."""
        self.task.until, self.task.waits_at = until, step

    def sleep(self, event: simpy.Event, doing: str) -> Program:
        yield from self.actor.block(event, lambda: doing)
        self.actor.now_ns = max(self.actor.now_ns, int(self.runtime.simulation.clock.now))

    def _complete(self, task: Task) -> None:
        crew = self.crew
        assert task.parent
        self.record(Kind.TASK_COMPLETE, crew.ref, *task.name)
        task.is_done = True
        crew.unfinished -= 1
        task.parent.children -= 1
        if task.member_of:
            task.member_of.unfinished -= 1
        for dependent in task.dependents:
            dependent.blockers -= 1
            if not dependent.blockers:
                crew.ready.put(dependent, self.thread)
        ancestor = task.living_ancestor()
        while ancestor:
            if ancestor.is_parked and ancestor.until and ancestor.until():
                ancestor.is_parked = False
                crew.ready.put(ancestor, self.thread)
            ancestor = ancestor.living_ancestor() if task.member_of else None
        task.ready_descendants.clear()
        crew.open_barrier_if_due()
        crew.wake()

    def _find_task(self) -> Steps[None]:
        crew, waiting = self.crew, self._suspended[-1]
        assert waiting.until
        # Whatever else ends at this moment does so first, so that the choice is among all that is ready.
        yield from self.actor.catch_up()
        while not waiting.until():
            if task := crew.ready.take(self.thread, None if isinstance(waiting.waits_at, Barrier) else waiting):
                break
            crew.sleepers.append(self.runtime.simulation.clock.event())
            yield from self.sleep(crew.sleepers[-1], f"in {waiting.regions[-1]}")
        else:
            task = self._suspended.pop()
        task.until = None
        if task is not self.task:
            if task.spawn and task.spawn.costs:
                self.pay("switch")
            self._switch_to(task)

    def _switch_to(self, task: Task) -> None:
        self.task = task
        self.record(Kind.TASK_SWITCH, self.crew.ref, *task.name)
