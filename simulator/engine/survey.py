"""What a program did where and when. Causes are checked against it, and culprits are picked from it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.definitions import Region
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.work import OUTSIDE_LOOP
from tracetruth.simulator.machine.placement import Placement


@dataclass(eq=False, slots=True)
class Tally:
    """One location's work in one region."""

    region: str
    rank: int
    thread: int
    by_iteration_ns: dict[int, int] = field(default_factory=dict)
    """For the iterations in which it did any."""
    nbytes: float = 0.0

    @property
    def work_ns(self) -> int:
        return sum(self.by_iteration_ns.values())

    @property
    def iterations(self) -> list[int]:
        return list(self.by_iteration_ns)


@dataclass(frozen=True)
class Survey:
    """What a run did where and when, for causes to check their places against."""

    runtime_s: float
    ranks: int
    threads: int
    iterations: int
    """0 for a program with no main loop."""
    placement: Placement
    regions: Mapping[str, Region]
    tallies: Mapping[str, list[Tally]]
    """By region, for the regions that have work of their own."""
    trace: Callable[[], Trace]
    """For the few causes that need to see the messages."""
    iteration_starts_s: Floats = field(default_factory=lambda: np.empty((0, 1)))
    """By rank, from the trace's first event: when it began each iteration, and then when it left the loop; or NaN."""

    @classmethod
    def of(cls, tallies: Iterable[Tally], regions: Mapping[str, Region], moves: Ints, **totals: Any) -> "Survey":
        """`moves` has a row for each time that a rank went on to an iteration or left the loop: rank, iteration, ns."""
        rank, iteration, time_ns = moves.T
        starts_s = np.full((totals["ranks"], iteration.max(initial=OUTSIDE_LOOP) + 2), np.nan)
        np.fmin.at(starts_s, (rank, iteration), time_ns / 1e9)
        np.fmax.at(starts_s[:, OUTSIDE_LOOP], rank, time_ns / 1e9)
        totals |= {"iterations": starts_s.shape[1] - 1, "iteration_starts_s": starts_s}
        by_region: dict[str, list[Tally]] = {}
        for tally in tallies:
            if tally.by_iteration_ns:
                by_region.setdefault(tally.region, []).append(tally)
        return cls(regions=regions, tallies=by_region, **totals)

    def ranks_in(self, region: str) -> list[int]:
        return sorted({tally.rank for tally in self.tallies[region]})

    def threads_in(self, region: str) -> list[int]:
        return sorted({tally.thread for tally in self.tallies[region]})

    def iterations_in(self, region: str, ranks: Iterable[int] | None = None) -> list[int]:
        chosen = set(self.ranks_in(region) if ranks is None else ranks)
        found = {number for tally in self.tallies[region] if tally.rank in chosen for number in tally.iterations}
        return sorted(found - {OUTSIDE_LOOP})

    def share_of_runtime(self, region: str) -> float:
        """Of the average location that works in the region."""
        tallies = self.tallies[region]
        return sum(tally.work_ns for tally in tallies) / len(tallies) / 1e9 / (self.runtime_s or 1.0)


@dataclass(frozen=True)
class Run:
    """A finished simulation. Its trace and survey are made when asked for, since a twin needs just the runtime."""

    runtime_s: float
    order_matters: bool
    """Whether timing decided a match or a schedule, so that a twin may decide otherwise."""
    worst_noise_stall_s: float
    _trace: Callable[[], Trace]
    _survey: Callable[[], Survey]
    noise_stalls_s: Floats = field(default_factory=lambda: np.empty(0), compare=False)
    """Those of the stalls that are cheap to list, which may be none."""

    @cached_property
    def trace(self) -> Trace:
        return self._trace()

    @cached_property
    def survey(self) -> Survey:
        return self._survey()
