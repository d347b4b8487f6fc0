"""A transport sweep, pipelined from one corner of the grid of ranks to the other."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("wavefront")
def wavefront(
    mpi: Rank,
    *,
    iterations: PositiveInt = 64,
    seconds: PositiveFloat = 0.02,
    nbytes: NonNegativeInt = 2048,
    blocks: PositiveInt = 4,
) -> Program:
    """A wavefront sweep: each block needs the ranks above and to the left, so the pipeline fills and drains."""
    rows, columns = mpi.grid
    row, column = divmod(mpi.rank, columns)
    upstream = [mpi.rank - columns] * (row > 0) + [mpi.rank - 1] * (column > 0)
    downstream = [mpi.rank + columns] * (row < rows - 1) + [mpi.rank + 1] * (column < columns - 1)
    yield from mpi.compute("setup", seconds)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.compute("source", 0.3 * seconds)
            for _ in range(blocks):
                for peer in upstream:
                    yield from mpi.recv(peer, tag=0)
                yield from mpi.compute("sweep", 0.4 * seconds / blocks)
                for peer in downstream:
                    yield from mpi.send(peer, nbytes)
            yield from mpi.compute("flux", 0.3 * seconds)
            yield from mpi.allreduce(8)
    yield from mpi.barrier()
