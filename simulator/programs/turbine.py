"""A flow solver on a NUMA machine, after GenIDLEST in the second study of Huck et al. (SC 2008)."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause, by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.memory import Array
from tracetruth.simulator.machine.placement import Placement
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.parallel import parallel
from tracetruth.simulator.program import PROGRAMS

Who = Literal["master", "parallel"]


class _DoneByMaster(Cause):
    region: str
    parameter: str

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return setup.with_parameters(**{self.parameter: "parallel"})

    def describe(self, survey: Survey) -> TrueCause:
        return TrueCause(kind=self.kind, region=self.region)


def _problems(setup: Setup) -> list[Cause]:
    placement = Placement(setup.machine, setup.ranks, setup.threads)
    sockets = max(len({placement.socket(rank, n) for n in range(setup.threads)}) for rank in range(setup.ranks))
    possible = [
        (sockets > 1, _DoneByMaster(kind="remote_memory", region="bicgstab", parameter="first_touch")),
        (setup.threads > 1, _DoneByMaster(kind="serialization", region="exchange_var", parameter="copies")),
    ]
    return [cause for can, cause in possible if can and setup.parameters.get(cause.parameter, "master") == "master"]


@PROGRAMS.register("turbine")
@by_nature(_problems)
def turbine(
    mpi: Rank,
    *,
    iterations: PositiveInt = 24,
    nbytes: PositiveFloat = 400e6,
    boundary_share: NonNegativeFloat = 0.1,
    first_touch: Who = "master",
    copies: Who = "master",
) -> Program:
    """A memory-bound OpenMP solver whose master thread initialises the grid and copies the block boundaries."""
    blocks = mpi.simulation.setup.threads
    size = nbytes / blocks
    grid, buffers = Array(size), Array(size)

    def for_blocks(who: Who, array: Array, region: str, **work: float) -> Program:
        def loop(omp: Team) -> None:
            for block in omp.loop(blocks):
                omp.call(array.sweep(region, block, **work))

        if who == "parallel":
            yield from parallel(mpi, loop)
        else:
            for block in range(blocks):
                yield from array.sweep(region, block, **work)(mpi)

    def coefficients(omp: Team) -> None:
        for _ in omp.loop(blocks):
            omp.compute("diff_coeff", instructions=size, flops=0.4 * size)

    # Placing a page takes one write, and not a pass over all of it.
    yield from for_blocks(first_touch, grid, "initialize", passes=0.02)
    for _ in mpi.iterations(iterations):
        with mpi.region("time_step"):
            yield from parallel(mpi, coefficients)
            yield from for_blocks("parallel", grid, "bicgstab", passes=2, instructions=0.2 * size, flops=0.1 * size)
            yield from for_blocks(copies, buffers, "exchange_var", passes=boundary_share)
            if mpi.size > 1:
                yield from mpi.allreduce(8)
