"""A solver in the manner of conjugate gradients. No region marks its iterations."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("cg")
def cg(
    mpi: Rank, *, iterations: PositiveInt = 64, seconds: PositiveFloat = 0.02, nbytes: NonNegativeInt = 2048
) -> Program:
    """A Krylov solver: a sparse product between neighbours in a ring, and two dot products."""
    left, right = (mpi.rank - 1) % mpi.size, (mpi.rank + 1) % mpi.size
    yield from mpi.compute("setup", seconds)
    yield from mpi.bcast(256)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("precondition", 0.3 * seconds)
        yield from mpi.sendrecv(right, left, nbytes, tag=1)
        yield from mpi.sendrecv(left, right, nbytes, tag=2)
        yield from mpi.compute("matvec", 0.4 * seconds)
        yield from mpi.compute("dot", 0.05 * seconds)
        yield from mpi.allreduce(8)
        yield from mpi.compute("axpy", 0.2 * seconds)
        yield from mpi.compute("dot", 0.05 * seconds)
        yield from mpi.allreduce(8)
    yield from mpi.gather(nbytes)
    yield from mpi.barrier()
