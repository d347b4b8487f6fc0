"""A stencil code on a two-dimensional grid of ranks."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("halo")
def halo(
    mpi: Rank, *, iterations: PositiveInt = 64, seconds: PositiveFloat = 0.02, nbytes: NonNegativeInt = 8192
) -> Program:
    """A stencil code: compute, exchange faces with the neighbours, agree on the residual."""
    neighbours = mpi.neighbours()
    yield from mpi.compute("setup", seconds)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.compute("assemble", 0.25 * seconds)
            yield from mpi.compute("solve", 0.5 * seconds)
            with mpi.region("exchange"):
                requests = [mpi.irecv(peer, tag=0) for peer in neighbours]
                requests += [mpi.isend(peer, nbytes) for peer in neighbours]
                yield from mpi.waitall(requests)
            yield from mpi.compute("update", 0.25 * seconds)
            yield from mpi.allreduce(8)
    yield from mpi.barrier()
