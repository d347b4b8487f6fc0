"""What a thread does for each sort of step, and the records that Score-P would write for it."""

from collections.abc import Iterable
from functools import partial

import simpy

from tracetruth.data.events import Kind
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.openmp import plan
from tracetruth.simulator.openmp.chunks import shared_chunks, static_share
from tracetruth.simulator.openmp.runtime import Lock
from tracetruth.simulator.openmp.tasks import Group, Task
from tracetruth.simulator.openmp.worker import Action, Handler, Worker

leave: Action = Worker.leave


def enter(word: str, line: plan.Line | None) -> Action:
    return lambda worker: worker.enter(worker.runtime.construct(word, line))


def _compute(worker: Worker, step: plan.Compute) -> Program:
    actor = worker.actor
    if step.iteration is not None and step.iteration != actor.iteration:
        actor.move_to_iteration(step.iteration)
    if step.region:
        worker.enter(step.region)
    actor.open_scopes.append(actor.region(step.region or step.owner or worker.task.regions[-1]))
    yield from actor.work(step.work, step.item)
    actor.open_scopes.pop()
    if step.region:
        worker.leave()


def _parameter(worker: Worker, step: plan.Parameter) -> None:
    worker.record(Kind.PARAMETER, worker.runtime.simulation.recorder.parameter(step.name, step.value))


def _call(worker: Worker, step: plan.Call) -> Iterable[simpy.Event]:
    return step.function(worker.actor)


def _block(worker: Worker, step: plan.Block) -> None:
    worker.then(*step.body)


def _inside(worker: Worker, step: plan.Inside) -> None:
    worker.enter(step.region)
    worker.then(*step.body, leave)


def _on_thread(worker: Worker, step: plan.OnThread) -> None:
    if worker.thread == step.thread:
        worker.then(*((enter("master", step.line), *step.body, leave) if step.line else step.body))


def _barrier(worker: Worker, step: plan.Barrier) -> Program:
    crew = worker.crew
    enter("implicit barrier" if step.implicit else "barrier", step.line)(worker)
    yield from worker.actor.catch_up()
    opened = crew.barriers_opened
    crew.in_barrier += 1
    crew.open_barrier_if_due()
    worker.wait(step, lambda: crew.barriers_opened > opened)
    worker.then(lambda worker: worker.pay("barrier"), leave)


def _share_work(worker: Worker, word: str, step: plan.Single | plan.Loop) -> None:
    enter(word, step.line)(worker)
    worker.then(*(() if step.nowait else (plan.Barrier(step.line, implicit=True),)), leave)


def _single(worker: Worker, step: plan.Single) -> Program:
    _share_work(worker, "single", step)
    yield from worker.actor.catch_up()
    if step not in worker.crew.singles_taken:
        worker.crew.singles_taken.add(step)
        worker.then(enter("single sblock", step.line), *step.body, leave)


def _loop(worker: Worker, step: plan.Loop) -> None:
    crew, count = worker.crew, len(step.body)
    _share_work(worker, "sections" if step.is_sections else "for", step)
    if step.schedule == "static":
        worker.then(*(step.body[index] for index in static_share(step, worker.thread, crew.size)))
    else:
        worker.runtime.simulation.order_matters = True
        crew.chunks.setdefault(step, shared_chunks(count, step.schedule, step.chunk, crew.size))
        worker.then(partial(_next_chunk, step))


def _next_chunk(step: plan.Loop, worker: Worker) -> Program:
    yield from worker.actor.catch_up()
    if chunk := next(worker.crew.chunks[step], None):
        worker.pay("chunk")
        body = step.body[chunk.start : chunk.stop]
        steps = (enter("section", step.line), *body, leave) if step.is_sections else body
        worker.then(*steps, partial(_next_chunk, step))


def _locked(worker: Worker, step: plan.Locked) -> Program:
    locks = worker.crew.process.locks
    lock = locks.setdefault(object() if step.lock is None else step.lock, Lock(len(locks)))
    enter("critical" if step.line else "omp_set_lock", step.line)(worker)
    yield from worker.actor.catch_up()
    if lock.is_held:
        worker.runtime.simulation.order_matters = True
        lock.queue.append(worker.runtime.simulation.clock.event())
        yield from worker.sleep(lock.queue[-1], f"waiting for a lock in {worker.task.regions[-1]}")
    lock.is_held = True
    lock.acquisitions += 1
    worker.pay("lock")
    worker.record(Kind.ACQUIRE_LOCK, lock.number, lock.acquisitions)
    if step.line:
        worker.then(enter("critical sblock", step.line), *step.body, leave, partial(_release, lock), leave)
    else:
        worker.then(leave, *step.body, enter("omp_unset_lock", None), partial(_release, lock), leave)


def _release(lock: Lock, worker: Worker) -> Program:
    yield from worker.actor.catch_up()
    worker.record(Kind.RELEASE_LOCK, lock.number, lock.acquisitions)
    if lock.queue:
        lock.queue.popleft().succeed()
    else:
        lock.is_held = False


def _spawn(worker: Worker, step: plan.Spawn) -> Program:
    crew, parent = worker.crew, worker.task
    worker.runtime.simulation.order_matters = True
    enter("create task", step.line)(worker)
    if step.costs:
        worker.pay("create")
    yield from worker.actor.catch_up()
    todo = [leave, *reversed(step.body), enter("untied task" if step.untied else "task", step.line)]
    name = worker.thread, next(crew.process.generations[worker.thread])
    task = Task(todo, name, step, parent, elder=parent, member_of=parent.group, group=parent.group)
    worker.record(Kind.TASK_CREATE, crew.ref, *task.name)
    for sibling in parent.add_child(task, step):
        if worker.runtime.policy.record_depends:
            worker.record(Kind.TASK_DEPENDS, crew.ref, *sibling.name)
    worker.leave()
    crew.unfinished += 1
    if not task.blockers:
        crew.ready.put(task, worker.thread)
        crew.wake()


def _taskwait(worker: Worker, step: plan.TaskWait) -> None:
    task = worker.task
    enter("taskwait", step.line)(worker)
    worker.wait(step, lambda: not task.children)
    worker.then(leave)


def _taskgroup(worker: Worker, step: plan.TaskGroup) -> None:
    task, outer = worker.task, worker.task.group
    task.group = group = Group()

    def join(worker: Worker) -> None:
        task.group = outer
        worker.wait(step, lambda: not group.unfinished)

    worker.then(enter("taskgroup", step.line), *step.body, enter("taskgroup wait", step.line), join, leave, leave)


HANDLERS: dict[type, Handler] = {
    plan.Compute: _compute,
    plan.Parameter: _parameter,
    plan.Call: _call,
    plan.Block: _block,
    plan.Inside: _inside,
    plan.OnThread: _on_thread,
    plan.Barrier: _barrier,
    plan.Single: _single,
    plan.Loop: _loop,
    plan.Locked: _locked,
    plan.Spawn: _spawn,
    plan.TaskWait: _taskwait,
    plan.TaskGroup: _taskgroup,
}
