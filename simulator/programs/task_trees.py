"""Recursive tasks that wait for their children."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from tracetruth.simulator.cause import by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.nature import thread_problems
from tracetruth.simulator.openmp.parallel import repeated
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("fibonacci")
@by_nature(thread_problems)
def fibonacci(
    mpi: Rank,
    *,
    iterations: PositiveInt = 3,
    n: Annotated[int, Field(ge=1, le=200)] = 30,
    levels: Annotated[int, Field(ge=1, le=24)] = 7,
    seconds: PositiveFloat = 2e-8,
    untied: bool = False,
    region: str = "fib",
) -> Program:
    """The `n`-th Fibonacci number, with tasks for the top `levels` of the recursion. Each call takes `seconds`."""
    calls = [1, 1]
    while len(calls) <= n:
        calls.append(calls[-1] + calls[-2] + 1)

    def fib(omp: Team, number: int, depth: int) -> None:
        if number < 2 or depth == levels:
            omp.compute(region, calls[number] * seconds)
            return
        for smaller in (number - 1, number - 2):
            with omp.task(untied=untied):
                fib(omp, smaller, depth + 1)
        omp.taskwait()

    def body(omp: Team) -> None:
        with omp.single():
            fib(omp, n, 0)

    yield from repeated(mpi, iterations, body)


@PROGRAMS.register("merge-sort")
@by_nature(thread_problems)
def merge_sort(
    mpi: Rank,
    *,
    iterations: PositiveInt = 4,
    levels: Annotated[int, Field(ge=1, le=20)] = 5,
    seconds: PositiveFloat = 0.1,
    merge_seconds: PositiveFloat = 0.002,
    untied: bool = False,
) -> Program:
    """Halve the data `levels` times. Sorting all the pieces takes `seconds`; each level's merges `merge_seconds`."""

    def sort(omp: Team, depth: int) -> None:
        if depth == levels:
            omp.compute("sort", seconds / 2**depth)
            return
        for _ in range(2):
            with omp.task(untied=untied):
                sort(omp, depth + 1)
        omp.taskwait()
        omp.compute("merge", merge_seconds / 2**depth)

    def body(omp: Team) -> None:
        with omp.single(), omp.task(untied=untied):
            sort(omp, 0)

    yield from repeated(mpi, iterations, body)
