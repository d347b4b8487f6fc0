"""Parallel loops, alone or inside MPI ranks."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.cause import by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.nature import thread_problems
from tracetruth.simulator.openmp.parallel import parallel, repeated
from tracetruth.simulator.openmp.plan import Schedule
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("triangle")
@by_nature(thread_problems)
def triangle(
    mpi: Rank,
    *,
    iterations: PositiveInt = 6,
    sequences: PositiveInt = 100,
    seconds: PositiveFloat = 2e-5,
    schedule: Schedule = "static",
    chunk: PositiveInt | None = None,
    region: str = "align",
) -> Program:
    """A repeated triangular loop: each of `sequences` is compared with all later ones, at `seconds` a pair."""

    def distances(omp: Team) -> None:
        for first in omp.loop(sequences, schedule=schedule, chunk=chunk, nowait=True):
            omp.compute(region, (sequences - 1 - first) * seconds)

    yield from repeated(mpi, iterations, distances)


@PROGRAMS.register("hybrid-stencil")
@by_nature(thread_problems)
def hybrid_stencil(
    mpi: Rank,
    *,
    iterations: PositiveInt = 12,
    seconds: PositiveFloat = 0.02,
    blocks: PositiveInt = 2,
    schedule: Schedule = "static",
    tasks: bool = False,
    serial_seconds: NonNegativeFloat = 0.0,
    locked_seconds: NonNegativeFloat = 0.0,
    nbytes: NonNegativeInt = 8192,
) -> Program:
    """A stencil code whose threads share three sweeps, of `blocks` per thread, as loops or as `tasks`.

    A step takes each thread `seconds`. The master alone packs the faces for `serial_seconds`, and each block adds to
    the residual in a critical section for `locked_seconds`. With one rank it is a pure OpenMP program.
    """

    def block(omp: Team, region: str, share: float) -> None:
        omp.compute(region, share * seconds / blocks)
        if locked_seconds and region == "update":
            with omp.critical():
                omp.compute("residual", locked_seconds)

    def sweep(omp: Team, region: str, share: float) -> None:
        if tasks:
            with omp.single():
                for _ in range(blocks * omp.size):
                    with omp.task():
                        block(omp, region, share)
        else:
            for _ in omp.loop(blocks * omp.size, schedule=schedule, nowait=True):
                block(omp, region, share)

    neighbours = mpi.neighbours()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from parallel(mpi, sweep, "assemble", 0.25)
            yield from parallel(mpi, sweep, "solve", 0.5)
            if serial_seconds:
                yield from mpi.compute("pack", serial_seconds)
            if neighbours:
                requests = [mpi.irecv(peer, tag=0) for peer in neighbours]
                yield from mpi.waitall(requests + [mpi.isend(peer, nbytes) for peer in neighbours])
            yield from parallel(mpi, sweep, "update", 0.25)
            if neighbours:
                yield from mpi.allreduce(8)
