"""The state that OpenMP keeps: for the whole run, for each rank, and for each team."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath

import simpy

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.simulator.engine.clock import to_ns
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.levels import chain_lengths
from tracetruth.simulator.openmp.plan import Block, Line, Step
from tracetruth.simulator.openmp.policy import policy_of, rewrites_of
from tracetruth.simulator.openmp.tasks import ReadyTasks

_ROLES = {
    "parallel": Role.PARALLEL,
    "for": Role.LOOP,
    "sections": Role.SECTIONS,
    "section": Role.SECTION,
    "single": Role.SINGLE,
    "single sblock": Role.SINGLE_SBLOCK,
    "master": Role.MASTER,
    "critical": Role.CRITICAL,
    "critical sblock": Role.CRITICAL_SBLOCK,
    "barrier": Role.BARRIER,
    "implicit barrier": Role.IMPLICIT_BARRIER,
    "create task": Role.TASK_CREATE,
    "task": Role.TASK,
    "untied task": Role.TASK_UNTIED,
    "taskwait": Role.TASK_WAIT,
    "taskgroup": Role.FUNCTION,
    "taskgroup wait": Role.TASK_WAIT,
}


@dataclass(eq=False)
class Lock:
    number: int
    acquisitions: int = 0
    is_held: bool = False
    queue: deque[simpy.Event] = field(default_factory=deque)


@dataclass(eq=False)
class Process:
    """One rank's threads and locks, which outlive its parallel regions."""

    threads: list[Rank]
    locks: dict[Hashable, Lock] = field(default_factory=dict)
    items: Iterator[int] = field(default_factory=count)
    generations: defaultdict[int, Iterator[int]] = field(default_factory=lambda: defaultdict(lambda: count(1)))
    is_parallel: bool = False


class Runtime:
    """Get it with `simulation.part(Runtime)`."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.policy = policy_of(simulation.setup.runtime)
        self.rewrites = rewrites_of(simulation.setup.runtime)
        self.cost_ns: dict[str, int] = {}
        self.assume({})
        self._processes: dict[int, Process] = {}
        self._constructs: dict[tuple[str, Line | None], str] = {}
        self._refs: dict[str, int] = {}
        self.most_steps = 0
        """Of any one parallel region."""

    def assume(self, costs_s: Mapping[str, float]) -> None:
        """Use these costs wherever the scenario gives none."""
        policy = self.policy
        stated = {name: seconds for name, seconds in policy if name.endswith("_s")}
        assumed = {name: seconds for name, seconds in costs_s.items() if name not in policy.model_fields_set}
        for name, seconds in (stated | assumed).items():
            self.cost_ns[name.removesuffix("_s")] = to_ns(seconds * policy.overhead)

    def process(self, mpi: Rank) -> Process:
        if mpi.rank not in self._processes:
            self._processes[mpi.rank] = Process([mpi])
        return self._processes[mpi.rank]

    def construct(self, word: str, line: Line | None) -> str:
        """The name of a construct's region, or without a line that of a library call, as Score-P defines them."""
        if (word, line) not in self._constructs:
            region = Region(word, Paradigm.OPENMP, Role.WRAPPER, "OMP")
            if line:
                number = line.last if line.last and word == "implicit barrier" else line.number
                name = f"!$omp {word}" + (f" @{PurePath(line.file).name}:{number}" if line.file else "")
                region = Region(name, Paradigm.OPENMP, _ROLES[word], line.file, number)
            self.simulation.regions.setdefault(region.name, region)
            self._constructs[word, line] = region.name
        return self._constructs[word, line]

    def ref(self, region: str) -> int:
        if region not in self._refs:
            self._refs[region] = self.simulation.recorder.region(self.simulation.regions[region])
        return self._refs[region]


class Crew:
    """What the threads of one team share while they run one plan."""

    def __init__(self, runtime: Runtime, process: Process, size: int, plan: Block) -> None:
        simulation, scheduler = runtime.simulation, runtime.policy.scheduler
        self.runtime = runtime
        self.process = process
        self.size = size
        self.ref = simulation.recorder.team(tuple(thread.location for thread in process.threads[:size]))
        price = simulation.setup.machine.seconds_for
        chain_s = chain_lengths(plan, lambda step: price(step.work)) if scheduler == "critical-path-first" else {}
        self.ready = ReadyTasks(scheduler, size, chain_s)
        self.unfinished = 0
        self.singles_taken: set[Step] = set()
        self.chunks: dict[Step, Iterator[range]] = {}
        self.barriers_opened = 0
        self.in_barrier = 0
        self.sleepers: list[simpy.Event] = []

    def wake(self) -> None:
        """Let each idle thread look again, the one that has idled longest first."""
        for sleeper in self.sleepers:
            sleeper.succeed()
        self.sleepers.clear()

    def open_barrier_if_due(self) -> None:
        if self.in_barrier == self.size and not self.unfinished:
            self.in_barrier = 0
            self.barriers_opened += 1
            self.wake()
