"""A particle-in-cell code, with large messages and with its work given as instructions and bytes."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS


@PROGRAMS.register("particles")
def particles(
    mpi: Rank,
    *,
    iterations: PositiveInt = 48,
    instructions: PositiveFloat = 5e7,
    nbytes: NonNegativeInt = 2_000_000,
    migration: Literal["neighbours", "opposite", "owner"] = "neighbours",
    streams: Literal["deposit", "push", "sort"] = "push",
    crowded: tuple[NonNegativeInt, ...] = (),
    crowded_from: NonNegativeInt = 0,
) -> Program:
    """A particle code: guard cells go round a ring, and particles migrate in large messages.

    `streams` is the memory-bound phase. The `crowded` ranks send three times the bytes from `crowded_from` on.
    """

    def phase(region: str, share: float) -> Program:
        bytes_per_instruction = 2.5 if region == streams else 0.1
        work = share * instructions
        yield from mpi.compute(region, instructions=work, nbytes=bytes_per_instruction * work, flops=0.3 * work)

    sends_to = _destinations(mpi.rank, mpi.size, migration)
    hears_from = _sources(mpi.rank, mpi.size, migration)
    yield from mpi.compute("setup", instructions=instructions)
    yield from mpi.barrier()
    for iteration in mpi.iterations(iterations):
        with mpi.region("step"):
            yield from phase("deposit", 0.3)
            with mpi.region("guard_cells"):
                yield from mpi.sendrecv((mpi.rank + 1) % mpi.size, (mpi.rank - 1) % mpi.size, nbytes // 8, tag=1)
            yield from phase("push", 0.4)
            with mpi.region("migrate"):
                size = nbytes * (3 if mpi.rank in crowded and iteration >= crowded_from else 1)
                requests = [mpi.irecv(peer, tag=2) for peer in hears_from]
                requests += [mpi.isend(peer, size, tag=2) for peer in sends_to]
                yield from mpi.waitall(requests)
            yield from phase("sort", 0.3)
            yield from mpi.allreduce(8)
    yield from mpi.barrier()


def _destinations(rank: int, ranks: int, migration: str) -> list[int]:
    if migration == "owner":
        return [0] if rank else []
    distances = (ranks // 2,) if migration == "opposite" else (-2, -1, 1, 2)
    return sorted({(rank + distance) % ranks for distance in distances} - {rank})


def _sources(rank: int, ranks: int, migration: str) -> list[int]:
    if migration == "owner":
        return [] if rank else list(range(1, ranks))
    return sorted((2 * rank - destination) % ranks for destination in _destinations(rank, ranks, migration))
