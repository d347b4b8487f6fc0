"""A master that hands out work to whichever worker asks first."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.matching import ANY_SOURCE
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS
from tracetruth.support.errors import InputError

_WORK, _RESULT = 1, 2


@PROGRAMS.register("master-worker")
def master_worker(
    mpi: Rank,
    *,
    iterations: PositiveInt = 64,
    seconds: PositiveFloat = 0.02,
    nbytes: NonNegativeInt = 1024,
    pieces: PositiveInt = 3,
) -> Program:
    """Rank 0 deals out `pieces` pieces of work per worker on demand; then each worker refines its own results."""
    if mpi.size < 2:
        raise InputError("master-worker needs at least 2 ranks.")
    yield from mpi.compute("setup", seconds)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        with mpi.region("round"):
            yield from mpi.bcast(nbytes)
            if mpi.rank == 0:
                yield from _deal(mpi, pieces * (mpi.size - 1), nbytes)
            else:
                yield from mpi.compute("prepare", 0.25 * seconds)
                yield from _work(mpi, 0.45 * seconds / pieces, nbytes)
                yield from mpi.compute("refine", 0.3 * seconds)
            yield from mpi.gather(nbytes)
    yield from mpi.barrier()


def _deal(mpi: Rank, pieces: int, nbytes: int) -> Program:
    # After the last piece, each worker is told once that there is no more.
    for number in range(pieces + mpi.size - 1):
        asking = yield from mpi.recv(ANY_SOURCE, tag=_RESULT)
        yield from mpi.send(asking.source, nbytes, tag=_WORK, payload=number < pieces)


def _work(mpi: Rank, seconds: float, nbytes: int) -> Program:
    while True:
        yield from mpi.send(0, nbytes, tag=_RESULT)
        answer = yield from mpi.recv(0, tag=_WORK)
        if not answer.payload:
            return
        yield from mpi.compute("evaluate", seconds)
