"""An ocean model whose work is given as instructions and memory traffic."""

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank


def ocean(mpi: Rank, *, iterations: int, cells: float) -> Program:
    left, right = (mpi.rank - 1) % mpi.size, (mpi.rank + 1) % mpi.size
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.compute("currents", instructions=20 * cells, flops=8 * cells, nbytes=64 * cells)
            yield from mpi.compute("pressure", instructions=24 * cells, flops=10 * cells, nbytes=72 * cells)
            yield from mpi.sendrecv(right, left, 8192)
            yield from mpi.compute("salinity", instructions=18 * cells, flops=6 * cells, nbytes=56 * cells)
            yield from mpi.allreduce(8)
