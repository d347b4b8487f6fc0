"""A threaded weather model."""

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.parallel import parallel


def weather(
    mpi: Rank, *, iterations: int, columns: int, seconds: float, shares: tuple[float, ...] = (1.1, 1.0, 0.9)
) -> Program:
    def time_step(omp: Team) -> None:
        for _ in omp.loop(columns):
            omp.compute("advection", shares[0] * seconds)
        for _ in omp.loop(columns):
            omp.compute("radiation", shares[1] * seconds)
        for _ in omp.loop(columns):
            omp.compute("clouds", shares[2] * seconds)

    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from parallel(mpi, time_step)
