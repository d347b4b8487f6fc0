"""Communication alone, as benchmark suites measure it. Sweep `nbytes` or the ranks to meet the library's switches."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS

Collective = Literal["allreduce", "allgather", "alltoall", "bcast", "reduce", "gather", "scatter"]


@PROGRAMS.register("pingpong")
def pingpong(mpi: Rank, *, iterations: PositiveInt = 16, nbytes: NonNegativeInt = 1024) -> Program:
    """Pairs of ranks send a message back and forth."""
    partner = mpi.rank ^ 1
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations if partner < mpi.size else 0):
        with mpi.region("round_trip"):
            if mpi.rank < partner:
                yield from mpi.send(partner, nbytes)
                yield from mpi.recv(partner)
            else:
                yield from mpi.recv(partner)
                yield from mpi.send(partner, nbytes)


@PROGRAMS.register("collective")
def collective(
    mpi: Rank, *, iterations: PositiveInt = 16, operation: Collective = "allreduce", nbytes: NonNegativeInt = 1024
) -> Program:
    """One collective operation, again and again, with a barrier before each."""
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("measure"):
            yield from getattr(mpi, operation)(nbytes)
            yield from mpi.barrier()
