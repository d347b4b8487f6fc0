"""A mesh code with much bookkeeping, each part of which is too small to notice in a small run."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("adaptive-mesh")
def adaptive_mesh(
    mpi: Rank, *, iterations: PositiveInt = 32, seconds: PositiveFloat = 0.02, nbytes: NonNegativeInt = 2048
) -> Program:
    """An adaptive mesh code: two large kernels, and four small steps that keep the mesh in order."""
    left, right = (mpi.rank - 1) % mpi.size, (mpi.rank + 1) % mpi.size
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from mpi.sendrecv(right, left, nbytes)
            yield from mpi.compute("fluxes", 0.6 * seconds)
            yield from mpi.compute("advance", 0.32 * seconds)
            with mpi.region("regrid"):
                yield from mpi.compute("mark_cells", 0.03 * seconds)
                yield from mpi.compute("find_owners", 0.01 * seconds)
                yield from mpi.compute("partition", 0.02 * seconds)
                yield from mpi.compute("build_index", 0.02 * seconds)
            yield from mpi.allreduce(8)
