"""A spectral code that transposes its data along the rows and columns of a grid of ranks."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("transpose")
def transpose(
    mpi: Rank, *, iterations: PositiveInt = 64, seconds: PositiveFloat = 0.02, nbytes: NonNegativeInt = 32768
) -> Program:
    """A three-dimensional FFT: all-to-all within each row, then within each column. No region marks its iterations."""
    row, column = divmod(mpi.rank, mpi.grid[1])
    my_row = yield from mpi.split(row)
    my_column = yield from mpi.split(column)
    yield from mpi.compute("setup", seconds)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("fft_x", 0.3 * seconds)
        yield from mpi.alltoall(nbytes, comm=my_row)
        yield from mpi.compute("fft_y", 0.25 * seconds)
        yield from mpi.alltoall(nbytes, comm=my_column)
        yield from mpi.compute("fft_z", 0.25 * seconds)
        yield from mpi.compute("evolve", 0.2 * seconds)
        yield from mpi.reduce(16)
    yield from mpi.barrier()
