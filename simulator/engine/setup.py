"""Everything that decides a run. Causes are pure changes to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tracetruth.data.definitions import Definitions
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.work import WorkChange
from tracetruth.simulator.machine.background import BackgroundLoad
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.hardware import Bottleneck
from tracetruth.simulator.machine.noise import QUIET, Noise


@dataclass(frozen=True)
class Setup:
    """Everything that decides a run. A cause gives a changed copy, through the `with_` methods."""

    program: Callable[..., Program]
    """Called once for each rank, with the rank and the parameters."""
    ranks: int
    threads: int = 1
    """The cores of each rank, and so the size of its thread teams."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    machine: Machine = field(default_factory=Machine)
    noise: Noise = QUIET
    seed: int = 1
    noise_draw: int = 0
    """Another number gives the same program under other noise."""
    work_changes: tuple[WorkChange, ...] = ()
    background: tuple[BackgroundLoad, ...] = ()
    bottlenecks: tuple[Bottleneck, ...] = ()
    runtime: Mapping[str, Any] = field(default_factory=dict)
    """The OpenMP runtime's policies and costs: a scenario's `[runtime]` table."""
    counters: bool = False
    """Whether the trace records hardware counters."""
    recorded: Definitions | None = None
    """For a replay: the recording's definitions. Its script is among the `parameters`."""
    grown: str = ""
    """For a replay on more ranks than were recorded: its pattern of communication, in words."""
    schedules: list[Any] = field(default_factory=list, compare=False, repr=False)
    """The engine's own: the program's calls as it has noted them. Changed copies share the list, and so its twins."""

    @property
    def copied(self) -> Definitions | None:
        """For a replay that copies the recorded events, from the first to the last: their definitions."""
        return None if self.grown else self.recorded

    def with_work_change(self, change: WorkChange) -> Self:
        return replace(self, work_changes=(*self.work_changes, change))

    def with_parameters(self, **parameters: Any) -> Self:
        return replace(self, parameters={**self.parameters, **parameters})

    def with_machine(self, **values: Any) -> Self:
        return replace(self, machine=self.machine.model_copy(update=values))

    def with_runtime(self, **policies: Any) -> Self:
        return replace(self, runtime={**self.runtime, **policies})
