"""A threaded weather model."""

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.parallel import parallel


def weather(mpi: Rank, *, iterations: int, columns: int, seconds: float) -> Program:
    def time_step(omp: Team) -> None:
        for _ in omp.loop(columns):
            omp.compute("advection", 1.1 * seconds)
        for _ in omp.loop(columns):
            omp.compute("radiation", 1.0 * seconds)
        for _ in omp.loop(columns):
            omp.compute("clouds", 0.9 * seconds)

    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from parallel(mpi, time_step)
