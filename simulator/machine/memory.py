"""First-touch placement: data lies in the memory of the socket whose thread touches it first."""

from collections.abc import Callable

from tracetruth.simulator.engine.actor import Actor
from tracetruth.simulator.engine.clock import Program
from tracetruth.support.errors import InputError


class Array:
    """One rank's data, in blocks of `block_bytes` that each lie in one NUMA domain.

    grid = Array(block_bytes=4e6)
    for block in omp.loop(64):
        omp.call(grid.sweep("relax", block, instructions=1e6))
    """

    def __init__(self, block_bytes: float) -> None:
        if not block_bytes > 0:
            raise InputError(f"An array's blocks have more than 0 bytes, not {block_bytes}.")
        self._block_bytes = block_bytes
        self._socket_of: dict[int, int] = {}

    def sweep(
        self, region: str, block: int, *, passes: float = 1.0, instructions: float = 0.0, flops: float = 0.0
    ) -> Callable[[Actor], Program]:
        """Work that streams through a block, to be called with the rank or thread that does it."""

        def run(thread: Actor) -> Program:
            is_remote = self._socket_of.setdefault(block, thread.socket) != thread.socket
            nbytes = passes * self._block_bytes
            yield from thread.compute(region, instructions=instructions, nbytes=nbytes, flops=flops, remote=is_remote)

        return run
