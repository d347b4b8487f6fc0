"""Another job's use of the links or memory buses that some ranks depend on."""

from dataclasses import dataclass
from typing import Literal

from tracetruth.simulator.hardware import Hardware
from tracetruth.simulator.machine import UNLIMITED
from tracetruth.simulator.sharing import Flow


@dataclass(frozen=True)
class BackgroundLoad:
    """Flows that take all they can get, while any of `ranks` is within `iterations`."""

    resource: Literal["network", "memory"]
    ranks: tuple[int, ...]
    iterations: tuple[int, int]
    flows: int
    """On each of the ranks' sockets, or on each of their nodes' links in each direction."""


class RunningLoad:
    """Starts and stops one load as its ranks move through their iterations."""

    def __init__(self, load: BackgroundLoad, hardware: Hardware) -> None:
        self._load = load
        self._hardware = hardware
        self._inside: set[int] = set()
        self._flows: list[Flow] = []

    def rank_moves(self, rank: int, iteration: int) -> None:
        """To be called at the global time at which `rank` begins `iteration` or leaves its loop."""
        if rank not in self._load.ranks:
            return
        first, last = self._load.iterations
        (self._inside.add if first <= iteration <= last else self._inside.discard)(rank)
        if self._inside and not self._flows:
            self._flows = self._new_flows()
            for flow in self._flows:
                self._hardware.sharing.start(flow, 0)
        elif not self._inside:
            while self._flows:
                self._hardware.sharing.stop(self._flows.pop(), 0)

    def _new_flows(self) -> list[Flow]:
        placement, ranks = self._hardware.placement, self._load.ranks
        if self._load.resource == "memory":
            names = {("memory", placement.socket(rank)) for rank in ranks}
        else:
            names = {(way, placement.node[rank]) for rank in ranks for way in ("node in", "node out")}
        resources = [resource for name in sorted(names) for resource in self._hardware.resource(*name)]
        return [Flow([resource], UNLIMITED, UNLIMITED) for resource in resources for _ in range(self._load.flows)]
