"""Chrome's trace event JSON, for Perfetto: a process per rank, a slice per visit and an arrow per message."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import FORMATS, Format

Event = dict[str, Any]


def write_chrome(trace: Trace, folder: Path) -> None:
    slices = (each for location in range(len(trace.definitions.locations)) for each in _slices(trace, location))
    with (folder / "trace.json").open("w", encoding="utf-8") as file:
        file.write('{"format": 1, "displayTimeUnit": "ms", "traceEvents": [')
        for number, event in enumerate(chain(_names(trace), slices, _arrows(trace))):
            file.write(("," if number else "") + "\n" + json.dumps(event, separators=(",", ":")))
        file.write("\n]}\n")


def _track(trace: Trace, location: int) -> Event:
    # Viewers take the id 0 for the kernel's, and expect a thread's id to be unique across processes.
    return {"pid": trace.definitions.locations[location].rank + 1, "tid": trace.ranks + location + 1}


def _names(trace: Trace) -> Iterator[Event]:
    for index, location in enumerate(trace.definitions.locations):
        track = {"ph": "M", **_track(trace, index)}
        yield {**track, "name": "thread_name", "args": {"name": f"thread {location.thread}"}}
        if location.thread == 0:
            yield {**track, "name": "process_name", "args": {"name": f"rank {location.rank}"}}
            yield {**track, "name": "process_sort_index", "args": {"sort_index": location.rank}}


def _slices(trace: Trace, location: int) -> list[Event]:
    """Slices must nest on their thread, so a task that is suspended gets one for each time that it runs."""
    first, end = trace.events.starts[location : location + 2]
    running, visits, track = trace.running[first:end], trace.visits, _track(trace, location)
    changes = np.flatnonzero(np.diff(running, prepend=NONE))
    slices: list[Event] = []
    open_slices: list[tuple[int, Event]] = []
    implicit: list[int] = []
    for event in (first + changes).tolist():
        visit, time_ns = int(trace.running[event]), int(trace.events.time_ns[event])
        stack = _stack(trace, visit)
        # No visit runs between the switch to a task and the entry into its region.
        if visit == NONE or visits.task[visit] != NONE:
            stack = [each for each in implicit if visits.leave_event[each] > event] + stack
        else:
            implicit = stack
        while [each for each, _ in open_slices] != stack[: len(open_slices)]:
            _, closed = open_slices.pop()
            # Viewers add ts and dur in floating point, and drop a slice that overlaps the last by one bit.
            closed["dur"] = time_ns / 1e3 - closed["ts"]
        for entered in stack[len(open_slices) :]:
            region = trace.definitions.regions[visits.region[entered]]
            slices.append(
                {"ph": "X", "name": region.name, "cat": region.paradigm, "ts": time_ns / 1e3, "dur": 0, **track}
            )
            if region.line:
                slices[-1]["args"] = {"source": f"{region.file}:{region.line}"}
            open_slices.append((entered, slices[-1]))
    return slices


def _stack(trace: Trace, visit: int) -> list[int]:
    stack = []
    while visit != NONE:
        stack.append(visit)
        visit = int(trace.visits.parent[visit])
    return stack[::-1]


def _arrows(trace: Trace) -> Iterator[Event]:
    messages = trace.messages.take((trace.messages.send_visit != NONE) & (trace.messages.receive_visit != NONE))
    # An arrow binds to the slice around its time, and a call's last instant already belongs to what follows it.
    within_ns = np.maximum(trace.visits.leave_ns - 1, trace.visits.enter_ns)
    start_ns = np.minimum(messages.send_ns, within_ns[messages.send_visit])
    end_ns = np.maximum(np.minimum(messages.receive_ns, within_ns[messages.receive_visit]), start_ns)
    columns = (messages.sender, messages.receiver, start_ns, end_ns, messages.nbytes, messages.tag)
    for number, (sender, receiver, start, end, nbytes, tag) in enumerate(np.column_stack(columns).tolist(), 1):
        arrow = {"name": "message", "cat": "mpi", "id": number}
        yield {"ph": "s", **arrow, "ts": start / 1e3, **_track(trace, sender), "args": {"bytes": nbytes, "tag": tag}}
        yield {"ph": "f", "bp": "e", **arrow, "ts": end / 1e3, **_track(trace, receiver)}


FORMATS.add("chrome", Format("Chrome trace JSON, for Perfetto", Trace, write=write_chrome))
