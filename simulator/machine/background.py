"""Another job's use of the links or memory buses that some ranks depend on."""

from dataclasses import dataclass

from tracetruth.simulator.machine.description import UNLIMITED
from tracetruth.simulator.machine.hardware import Hardware
from tracetruth.simulator.machine.sharing import Flow, Resource

MOST_FLOWS = 1000
ROOM_TO_SPARE = 1e18
"""A bandwidth that makes a resource shared, and is never reached."""


@dataclass(frozen=True)
class BackgroundLoad:
    """Flows that take all they can get, while any of `ranks` is within `iterations`."""

    sorts: tuple[str, ...]
    """Of resource; see `Hardware.resource`."""
    ranks: tuple[int, ...]
    iterations: tuple[int, int]
    flows: int
    """On each of these resources that the ranks use."""
    bandwidth: float = UNLIMITED
    """The most that each resource carries meanwhile. It must be a shared one, if only with room to spare."""


class RunningLoad:
    """Starts and stops one load as its ranks move through their iterations."""

    def __init__(self, load: BackgroundLoad, hardware: Hardware) -> None:
        self._load = load
        self._hardware = hardware
        self._inside: set[int] = set()
        self._flows: list[Flow] = []
        self._capacities: dict[Resource, float] = {}

    def rank_moves(self, rank: int, iteration: int) -> None:
        """To be called at the global time at which `rank` begins `iteration` or leaves its loop."""
        if rank not in self._load.ranks:
            return
        first, last = self._load.iterations
        (self._inside.add if first <= iteration <= last else self._inside.discard)(rank)
        if self._inside and not self._flows:
            self._flows = self._new_flows()
            self._capacities = {flow.resources[0]: flow.resources[0].capacity for flow in self._flows}
            for flow in self._flows:
                flow.resources[0].capacity = min(flow.resources[0].capacity, self._load.bandwidth / 1e9)
                self._hardware.sharing.start(flow, 0)
        elif not self._inside:
            while self._flows:
                flow = self._flows.pop()
                flow.resources[0].capacity = self._capacities[flow.resources[0]]
                self._hardware.sharing.stop(flow, 0)

    def _new_flows(self) -> list[Flow]:
        load, placement = self._load, self._hardware.placement
        names = {(sort, placement.number_of(sort, rank)) for rank in load.ranks for sort in load.sorts}
        resources = [resource for name in sorted(names) for resource in self._hardware.resource(*name)]
        return [Flow([resource], UNLIMITED, UNLIMITED) for resource in resources for _ in range(self._load.flows)]
