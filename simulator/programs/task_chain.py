"""A chain of tasks beside independent ones: the cases of Lorenz's talk on task dependency effects."""

from contextlib import ExitStack
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from tracetruth.simulator.cause import by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.nature import thread_problems
from tracetruth.simulator.openmp.parallel import repeated
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("task-chain")
@by_nature(thread_problems)
def task_chain(
    mpi: Rank,
    *,
    iterations: PositiveInt = 6,
    links: PositiveInt = 4,
    seconds: PositiveFloat = 0.01,
    fill: NonNegativeFloat = 1.0,
    fillers: PositiveInt = 8,
    start: Literal["urgent", "first", "last"] = "urgent",
    linked_by: Literal["nesting", "depend"] = "nesting",
    one_construct: bool = False,
    chain: str = "factor",
    filler: str = "update",
) -> Program:
    """A chain of `links` tasks of `seconds` each, beside `fillers` independent tasks for each further thread.

    With a `fill` of 1 those keep the other threads busy exactly as long as the chain runs. The chain is created
    `first`, `last`, or first and with a priority (`urgent`). With `one_construct` all tasks come from one line, and
    where `chain` and `filler` are the same region, a parameter tells them apart.
    """

    def work(omp: Team, is_link: bool) -> None:
        if chain == filler:
            omp.parameter("role", "link" if is_link else "filler")
        omp.compute(*((chain, seconds) if is_link else (filler, fill * links * seconds / fillers)))

    def open_task(omp: Team, tasks: ExitStack, is_link: bool) -> None:
        priority, writes = int(is_link and start == "urgent"), ["chain"] * (is_link and linked_by == "depend")
        if one_construct or is_link:
            tasks.enter_context(omp.task(priority=priority, writes=writes))
        else:
            tasks.enter_context(omp.task())
        work(omp, is_link)

    def body(omp: Team) -> None:
        others = [False] * (fillers * (omp.size - 1) if fill else 0)
        with omp.single(), ExitStack() as tasks:
            for is_link in others + [True] * links if start == "last" else [True] * links + others:
                if not is_link or linked_by == "depend":
                    tasks.close()
                open_task(omp, tasks, is_link)
                if not is_link:
                    tasks.close()

    yield from repeated(mpi, iterations, body)
