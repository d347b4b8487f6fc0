"""Task graphs with `depend` clauses."""

from itertools import product

from pydantic import PositiveFloat, PositiveInt

from tracetruth.simulator.cause import by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.machine.noise import Share
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.nature import thread_problems
from tracetruth.simulator.openmp.parallel import repeated
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("cholesky")
@by_nature(thread_problems)
def cholesky(
    mpi: Rank, *, iterations: PositiveInt = 3, tiles: PositiveInt = 10, seconds: PositiveFloat = 0.002
) -> Program:
    """Tiled Cholesky factorisation of `tiles` by `tiles`. A gemm takes `seconds`, and the rest go by their flops."""

    def factorize(omp: Team) -> None:
        with omp.single():
            for k in range(tiles):
                with omp.task(writes=[(k, k)]):
                    omp.compute("potrf", seconds / 6)
                for i in range(k + 1, tiles):
                    with omp.task(reads=[(k, k)], writes=[(i, k)]):
                        omp.compute("trsm", seconds / 2)
                for i in range(k + 1, tiles):
                    for j in range(k + 1, i):
                        with omp.task(reads=[(i, k), (j, k)], writes=[(i, j)]):
                            omp.compute("gemm", seconds)
                    with omp.task(reads=[(i, k)], writes=[(i, i)]):
                        omp.compute("syrk", seconds / 2)

    yield from repeated(mpi, iterations, factorize)


@PROGRAMS.register("task-wavefront")
@by_nature(thread_problems)
def task_wavefront(
    mpi: Rank,
    *,
    iterations: PositiveInt = 4,
    rows: PositiveInt = 12,
    columns: PositiveInt = 12,
    seconds: PositiveFloat = 0.001,
    region: str = "relax",
) -> Program:
    """A grid of tasks, each of which needs the one above it and the one to its left."""

    def sweep(omp: Team) -> None:
        with omp.single():
            for row, column in product(range(rows), range(columns)):
                with omp.task(reads=[(row - 1, column), (row, column - 1)], writes=[(row, column)]):
                    omp.compute(region, seconds)

    yield from repeated(mpi, iterations, sweep)


@PROGRAMS.register("random-graph")
@by_nature(thread_problems)
def random_graph(
    mpi: Rank,
    *,
    iterations: PositiveInt = 4,
    tasks: PositiveInt = 100,
    width: PositiveInt = 16,
    edges: PositiveInt = 2,
    seconds: PositiveFloat = 0.002,
    spread: Share = 0.5,
    region: str = "kernel",
) -> Program:
    """Layers of `width` tasks, each depending on up to `edges` of the layer before, drawn from the seed.

    A task takes `seconds`, give or take the share `spread`.
    """
    lengths = mpi.random("lengths").uniforms(tasks, seconds * (1 - spread), seconds * (1 + spread)).tolist()
    columns = mpi.random("edges").integers(tasks * edges, 0, width - 1).reshape(tasks, edges).tolist()

    def graph(omp: Team) -> None:
        with omp.single():
            for task in range(tasks):
                layer, column = divmod(task, width)
                with omp.task(reads=[(layer - 1, other) for other in columns[task]], writes=[(layer, column)]):
                    omp.compute(region, lengths[task])

    yield from repeated(mpi, iterations, graph)
