"""A trace's tables as pandas frames that can be read without its definitions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Operation
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.support.errors import unknown_name

TABLES = ("events", "visits", "messages", "collectives", "teams", "tasks", "task_edges", "locks", "counters")


def frame_of(trace: Trace, table: str) -> pd.DataFrame:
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
            return {name: column}
    codes, distinct = pd.factorize(pd.Index(names, dtype=str))
    return {name: pd.Categorical.from_codes(_at(codes, column), distinct).remove_unused_categories()}
