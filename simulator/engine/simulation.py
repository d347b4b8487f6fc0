"""The state that all actors of one run share."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from tracetruth.data.definitions import Definitions, Location, Region
from tracetruth.simulator.engine.clock import Clock
from tracetruth.simulator.engine.counters import COUNTERS
from tracetruth.simulator.engine.recorder import Recorder
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Tally
from tracetruth.simulator.engine.work import WorkChange
from tracetruth.simulator.machine.background import RunningLoad
from tracetruth.simulator.machine.hardware import Hardware
from tracetruth.simulator.machine.noise import NoiseSource
from tracetruth.simulator.machine.placement import Placement
from tracetruth.support.errors import InputError

Part = TypeVar("Part")


class WholeRunError(InputError):
    """What is wrong is no rank's doing, so the message does not name the one that came upon it."""


class Simulation:
    def __init__(self, setup: Setup, records: bytearray | None = None) -> None:
        self.setup = setup
        self.clock = Clock()
        self.placement = Placement(setup.machine, setup.ranks, setup.threads)
        self.hardware = Hardware(setup.machine, self.placement, self.clock, setup.bottlenecks)
        self.noise = NoiseSource(setup.noise, (setup.seed, setup.noise_draw), setup.ranks)
        known = setup.copied or Definitions((), (), counters=COUNTERS if setup.counters else ())
        self.recorder = Recorder(known, bytearray() if records is None else records)
        self._recorded = {(each.rank, each.thread): each for each in known.locations}
        self.loads = [RunningLoad(load, self.hardware) for load in setup.background]
        self.work_changes: defaultdict[str, list[WorkChange]] = defaultdict(list)
        for change in setup.work_changes:
            self.work_changes[change.region].append(change)

        self.regions: dict[str, Region] = {}
        """The program's own, by name."""
        self.tallies: list[Tally] = []
        self.moves: list[int] = []
        """The rows for `Survey.of`, one after another."""
        self.actors: list[Any] = []
        self.order_matters = False
        """Set once timing has decided a match or a schedule, so that a twin may decide otherwise."""
        self.worst_noise_stall_ns = 0
        self._parts: dict[Callable[[Simulation], Any], Any] = {}

    def location(self, rank: int, thread: int) -> Location:
        if recorded := self._recorded.get((rank, thread)):
            return recorded
        first = self._recorded.get((rank, 0))
        return Location(rank, thread, first.place if first else self.placement.place(rank))

    def part(self, make: Callable[["Simulation"], Part]) -> Part:
        """The one `make(simulation)` of this run, such as the state of MPI or of the OpenMP runtime."""
        if make not in self._parts:
            self._parts[make] = make(self)
        part: Part = self._parts[make]
        return part
