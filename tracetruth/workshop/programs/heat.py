"""A heat solver on a two-dimensional grid of ranks."""

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank


def heat(mpi: Rank, *, iterations: int, seconds: float, shares: tuple[float, ...], nbytes: int) -> Program:
    neighbours = mpi.neighbours()
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.compute("sources", shares[0] * seconds)
            yield from mpi.compute("assemble", shares[1] * seconds)
            yield from mpi.compute("solve", shares[2] * seconds)
            with mpi.region("exchange"):
                requests = [mpi.irecv(peer, tag=0) for peer in neighbours]
                requests += [mpi.isend(peer, nbytes) for peer in neighbours]
                yield from mpi.waitall(requests)
            yield from mpi.compute("fluxes", shares[3] * seconds)
            yield from mpi.compute("update", shares[4] * seconds)
            yield from mpi.compute("residual", shares[5] * seconds)
            yield from mpi.allreduce(8)
