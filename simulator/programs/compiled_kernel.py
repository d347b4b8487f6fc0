"""One computation at four levels of compiler optimisation: the power study of Huck et al. (SC 2008)."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS

# The instructions that the paper measured at -O0 to -O3, relative to -O0.
_INSTRUCTIONS = (1.0, 0.471, 0.059, 0.056)


@PROGRAMS.register("compiled-kernel")
def compiled_kernel(
    mpi: Rank, *, iterations: PositiveInt = 10, optimisation: Literal[0, 1, 2, 3] = 0, flops: PositiveFloat = 2e7
) -> Program:
    """The same arithmetic and memory traffic, in fewer instructions the higher `optimisation` is."""
    instructions = 50 * flops * _INSTRUCTIONS[optimisation]
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("kernel", instructions=instructions, flops=flops, nbytes=0.32 * flops)
        yield from mpi.allreduce(8)
