"""A particle code with large messages."""

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank


def plasma(mpi: Rank, *, iterations: int, seconds: float, nbytes: int) -> Program:
    left, right = (mpi.rank - 1) % mpi.size, (mpi.rank + 1) % mpi.size
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.compute("deposit", 0.4 * seconds)
            yield from mpi.compute("push", 0.6 * seconds)
            with mpi.region("migrate"):
                yield from mpi.sendrecv(right, left, nbytes)
            yield from mpi.allreduce(8)
