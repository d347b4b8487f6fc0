"""A renderer made of tasks."""

from tracetruth.simulator.cause import by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.nature import thread_problems
from tracetruth.simulator.openmp.parallel import parallel


@by_nature(thread_problems)
def renderer(mpi: Rank, *, iterations: int, passes: int, tiles: int, seconds: float) -> Program:
    def frame(omp: Team) -> None:
        with omp.single():
            for _ in range(passes):
                with omp.task(writes=["light"], priority=1):
                    omp.compute("shadows", 2 * seconds)
                with omp.task(writes=["mesh"], priority=1):
                    omp.compute("physics", 2 * seconds)
                with omp.task(writes=["sound"], priority=1):
                    omp.compute("audio", 2 * seconds)
            for _ in range(tiles):
                with omp.task():
                    omp.compute("shade", seconds)

    for _ in mpi.iterations(iterations):
        with mpi.region("frame"):
            yield from parallel(mpi, frame)
