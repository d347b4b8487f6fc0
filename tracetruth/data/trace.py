"""A run as a tracer saw it, and its tables as pandas frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.definitions import Definitions, Operation
from tracetruth.data.events import Events, Kind
from tracetruth.data.tables import CallPaths, Collectives, Locks, Messages, Readings, TaskEdges, Tasks, Teams, Visits
from tracetruth.support.errors import unknown_name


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
    def main_of(self) -> dict[int, int]:
        """The location of each rank's main thread."""
        return {int(self.rank_of[main]): main for main in np.flatnonzero(self.is_main).tolist()}

    @cached_property
    def is_plain_thread(self) -> Flags:
        """For each location, whether it is a thread that is never in an OpenMP team."""
        return ~self.is_stream & ~np.isin(np.arange(len(self.is_stream)), self.teams.location)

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
        return _frame_of(self, table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.definitions == other.definitions and self.events == other.events

    def __repr__(self) -> str:
        return f"<Trace: {self.ranks} ranks, {len(self.events):,} events, {self.runtime_s:.6g} s>"


TABLES = ("events", "visits", "messages", "collectives", "teams", "tasks", "task_edges", "locks", "counters")


def _frame_of(trace: Trace, table: str) -> pd.DataFrame:
    """The index is the row number, which columns such as `parent`, `task` and `send_visit` refer to."""
    table = table.strip().lower()
    if table not in TABLES:
        raise unknown_name("table", table, TABLES)
    if table == "events":
        columns = _event_columns(trace)
    elif table == "tasks":
        columns = _task_columns(trace) | trace.tasks.columns()
    else:
        columns = getattr(trace, table).columns()
    resolved: dict[str, Any] = {}
    for name, column in columns.items():
        resolved |= _resolved(trace, name, column)
    return pd.DataFrame(resolved)


def _at(values: Ints, rows: Ints) -> Ints:
    return np.append(values, NONE)[rows]


def _event_columns(trace: Trace) -> dict[str, Ints]:
    """`region` is the one that is entered or left, and otherwise the one that is open."""
    events = trace.events
    region = np.where(events.kind <= Kind.LEAVE, events.ref, _at(trace.visits.region, trace.running))
    return {"location": events.location, "time_ns": events.time_ns, "kind": events.kind, "region": region}


def _task_columns(trace: Trace) -> dict[str, Ints]:
    tasks, events = trace.tasks, trace.events
    return {
        "location": _at(events.location, tasks.start_event),
        "region": _at(trace.visits.region, tasks.visit),
        "create_ns": _at(events.time_ns, tasks.create_event),
        "start_ns": _at(events.time_ns, tasks.start_event),
        "complete_ns": _at(events.time_ns, tasks.complete_event),
    }


def _resolved(trace: Trace, name: str, column: Ints) -> dict[str, Any]:
    definitions = trace.definitions
    if name in ("location", "sender", "receiver"):
        rank, thread = ("rank", "thread") if name == "location" else (name, f"{name}_thread")
        return {rank: _at(trace.rank_of, column), thread: _at(trace.thread_of, column)}
    names: Sequence[str]
    match name:
        case "region":
            names = [region.name for region in definitions.regions]
        case "callpath":
            names = ["/".join(path) for path in trace.callpath_names]
        case "communicator":
            names = [each.name or f"communicator {number}" for number, each in enumerate(definitions.communicators)]
        case "counter":
            names = [counter.name for counter in definitions.counters]
        case "operation":
            names = [operation.name.lower() for operation in Operation]
        case "kind":
            by_number = {kind.value: kind.name.lower() for kind in Kind}
            names = [by_number.get(number, "") for number in range(max(Kind) + 1)]
        case _:
            return {name: column.astype(np.int64) if column.dtype == Row else column}
    codes, distinct = pd.factorize(pd.Index(names, dtype=str))
    return {name: pd.Categorical.from_codes(_at(codes, column), distinct).remove_unused_categories()}
