"""First-touch placement: a page lies in the memory of the socket whose thread touches it first."""

import numpy as np

from tracetruth.simulator.actor import Actor
from tracetruth.support.errors import InputError

_UNTOUCHED = -1


class Array:
    """One rank's data, in equal blocks that each lie in one NUMA domain. Pass `touch` to `compute` as `remote`."""

    def __init__(self, blocks: int) -> None:
        if blocks < 1:
            raise InputError(f"An array has at least 1 block, not {blocks}.")
        self._socket = np.full(blocks, _UNTOUCHED)

    def touch(self, thread: Actor, first: int = 0, count: int | None = None) -> float:
        """Use `count` blocks from `first`, by default all the rest. Gives the share of them that is remote."""
        end = len(self._socket) if count is None else first + count
        if not 0 <= first < end <= len(self._socket):
            raise InputError(f"The array has the blocks 0 to {len(self._socket) - 1}, not {first} to {end - 1}.")
        sockets = self._socket[first:end]
        sockets[sockets == _UNTOUCHED] = thread.socket
        return float(np.mean(sockets != thread.socket))
