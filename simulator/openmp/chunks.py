"""Which iterations of a loop a thread takes next."""

from collections.abc import Iterator, Sequence
from math import ceil

from tracetruth.simulator.openmp.plan import Loop, Schedule


def static_share(loop: Loop, thread: int, threads: int) -> Sequence[int]:
    """Without a chunk size, one block each, the first threads' longer by one. With one, chunks in turn."""
    iterations, chunk = len(loop.body), loop.chunk
    if loop.recorded and len(loop.recorded) == threads:
        return loop.recorded[thread]
    if chunk is None:
        size, longer = divmod(iterations, threads)
        first = thread * size + min(thread, longer)
        return range(first, first + size + (thread < longer))
    firsts = range(thread * chunk, iterations, threads * chunk)
    return [index for first in firsts for index in range(first, min(first + chunk, iterations))]


def shared_chunks(iterations: int, schedule: Schedule, chunk: int | None, threads: int) -> Iterator[range]:
    """The chunks that free threads take in order. A guided one is a thread's share of what is left."""
    first = 0
    while first < iterations:
        size = max(chunk or 1, ceil((iterations - first) / threads) if schedule == "guided" else 1)
        yield range(first, min(first + size, iterations))
        first += size
