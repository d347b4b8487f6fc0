"""A run as a tracer saw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import Events
from tracetruth.data.tables import CallPaths, Collectives, Locks, Messages, Readings, TaskEdges, Tasks, Teams, Visits


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Events, and the tables that `assembly.assemble` derives from them. Times are integer nanoseconds."""

    definitions: Definitions
    events: Events
    running: Ints
    """For each event, the innermost visit that runs from it until its location's next event."""
    callpaths: CallPaths
    visits: Visits
    messages: Messages
    collectives: Collectives
    teams: Teams
    tasks: Tasks
    task_edges: TaskEdges
    locks: Locks
    counters: Readings
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many records of each sort are in no table, being unmodelled or without a partner, or had to be mended."""
    unmended: Events | None = None
    """Set where the events are flawed on purpose, so that files get the flaws and not their repair."""

    @cached_property
    def rank_of(self) -> Ints:
        """The world rank of each location."""
        return self.definitions.rank_of

    @cached_property
    def thread_of(self) -> Ints:
        """Each location's thread within its rank."""
        return np.array([location.thread for location in self.definitions.locations], dtype=np.int64)

    @cached_property
    def is_stream(self) -> Flags:
        """Whether each location is a GPU stream."""
        return np.array([location.is_stream for location in self.definitions.locations], dtype=bool)

    @cached_property
    def is_main(self) -> Flags:
        """Whether each location is its rank's first thread that has events."""
        active = np.flatnonzero((np.diff(self.events.starts) > 0) & ~self.is_stream)
        return np.isin(np.arange(len(self.rank_of)), active[np.diff(self.rank_of[active], prepend=NONE) > 0])

    @property
    def ranks(self) -> int:
        return int(self.rank_of.max(initial=NONE)) + 1

    @cached_property
    def runtime_s(self) -> float:
        """From the first event to the last."""
        return float(np.ptp(self.events.time_ns)) / 1e9 if len(self.events) else 0.0

    @cached_property
    def callpath_names(self) -> tuple[tuple[str, ...], ...]:
        """Each call path as its regions' names, outermost first."""
        names: list[tuple[str, ...]] = []
        for parent, region in zip(self.callpaths.parent.tolist(), self.callpaths.region.tolist(), strict=True):
            names.append((*(() if parent == NONE else names[parent]), self.definitions.regions[region].name))
        return tuple(names)

    def frame(self, table: str) -> pd.DataFrame:
        """A table as a pandas frame, with names, ranks and threads in place of the numbers of definitions.

        The tables are events, visits, messages, collectives, teams, tasks, task_edges, locks and counters.
        """
        from tracetruth.data.frames import frame_of

        return frame_of(self, table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.definitions == other.definitions and self.events == other.events

    def __repr__(self) -> str:
        return f"<Trace: {self.ranks} ranks, {len(self.events):,} events, {self.runtime_s:.6g} s>"
