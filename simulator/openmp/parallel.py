"""Forking a team, and joining it again."""

import inspect
from collections.abc import Callable
from typing import Any

from tracetruth.data.events import Kind
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.source import program_line
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.constructs import HANDLERS, enter, leave
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.plan import Barrier, Block, Line, Loop, Step, walk
from tracetruth.simulator.openmp.policy import Policy
from tracetruth.simulator.openmp.runtime import Crew, Runtime
from tracetruth.simulator.openmp.worker import Action, Worker
from tracetruth.support.errors import InputError


def parallel(mpi: Rank, body: Callable[..., None], *arguments: Any, threads: int | None = None) -> Program:
    """`omp parallel`: run `body(omp, *arguments)` on a team of the rank's threads, or of `threads` of them.

    def sweep(omp):
        for row in omp.loop(64, schedule="dynamic"):
            omp.compute("relax", 0.001)

    yield from parallel(mpi, sweep)
    """
    cores = mpi.simulation.setup.threads
    if threads is not None and not 1 <= threads <= cores:
        raise InputError(f"A team can have 1 to {cores} threads, not {threads}. Set `threads` under [program].")
    if inspect.isgeneratorfunction(body):
        raise InputError("The body of a parallel region must not yield. For MPI calls in it, use omp.call().")
    runtime = mpi.simulation.part(Runtime)
    team = Team(mpi, threads or cores, runtime.process(mpi).items)
    body(team, *arguments)
    runtime.most_steps = max(runtime.most_steps, team.steps)
    mpi.announce("parallel")
    return parallel_region(mpi, team.plan, team.size, Line(*program_line()))


def repeated(mpi: Rank, iterations: int, body: Callable[[Team], None]) -> Program:
    """A main loop of one parallel region, after which the ranks, if there are several, agree on a result."""
    for _ in mpi.iterations(iterations):
        yield from parallel(mpi, body)
        if mpi.size > 1:
            yield from mpi.allreduce()


def parallel_region(mpi: Rank, plan: Block, size: int, line: Line) -> Program:
    """Run a plan, after the run's causes have changed it in place."""
    mpi.call_not_begun = ""
    simulation = mpi.simulation
    runtime = simulation.part(Runtime)
    process = runtime.process(mpi)
    if process.is_parallel:
        raise InputError("Nested parallel regions are not modelled.")
    _replace_schedules(plan, runtime.policy)
    for rewrite in runtime.rewrites:
        rewrite.apply(plan, mpi.rank, mpi.iteration, size)
    process.threads += [Rank(simulation, mpi.rank, thread) for thread in range(len(process.threads), size)]
    process.is_parallel = True
    mpi.log.add(mpi.now_ns, Kind.FORK, size)
    mpi.now_ns += runtime.cost_ns["fork"]
    crew = Crew(runtime, process, size, plan)
    steps: list[Step | Action] = [enter("parallel", line), *plan.body, Barrier(line, implicit=True), leave]
    for actor in process.threads[1:size]:
        actor.now_ns, actor.iteration = mpi.now_ns, mpi.iteration
    others = [simulation.clock.process(_member(Worker(crew, thread, steps))) for thread in range(1, size)]
    yield from _member(Worker(crew, 0, steps))
    yield from mpi.block(simulation.clock.all_of(others), lambda: "joining its team")
    mpi.now_ns = max(actor.now_ns for actor in process.threads[:size])
    mpi.log.add(mpi.now_ns, Kind.JOIN)
    process.is_parallel = False


def _member(worker: Worker) -> Program:
    worker.record(Kind.TEAM_BEGIN, worker.crew.ref)
    yield from worker.run(HANDLERS)
    worker.record(Kind.TEAM_END, worker.crew.ref)


def _replace_schedules(plan: Block, policy: Policy) -> None:
    for step in walk([plan], into_tasks=False) if policy.schedule or policy.chunk else ():
        if isinstance(step, Loop) and not step.is_sections:
            step.schedule, step.chunk, step.recorded = policy.schedule or step.schedule, policy.chunk, None
