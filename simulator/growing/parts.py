"""What each recorded rank did between MPI_Init and MPI_Finalize, as actions that a new rank can repeat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls, is_mpi, mpi_calls
from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Operation, Region, Role
from tracetruth.data.events import Kind
from tracetruth.simulator.replay.calls import Collective
from tracetruth.simulator.replay.script import Script
from tracetruth.support.errors import InputError

_ONE_SIDED = "mpi_put", "mpi_get", "mpi_accumulate", "mpi_rput", "mpi_rget", "mpi_win_fence", "mpi_win_lock"
_BOOKKEEPING = Operation.CREATE_HANDLE, Operation.DESTROY_HANDLE


class Enter(NamedTuple):
    region: Region


class Leave(NamedTuple):
    region: Region


class Compute(NamedTuple):
    region: int
    """A position in the script's `work_regions`."""
    seconds: float


class Move(NamedTuple):
    """On to the next iteration, or out of the loop."""

    iteration: int


@dataclass
class Exchange:
    """One MPI call's sides of messages, which are rows of `Parts.messages`."""

    posts: list[int] = field(default_factory=list)
    sends: list[int] = field(default_factory=list)
    completes: list[tuple[int, bool]] = field(default_factory=list)
    """Each with whether it is the sending side."""

    @property
    def is_blocking(self) -> bool:
        begun = [(message, False) for message in self.posts] + [(message, True) for message in self.sends]
        return len(self.posts) <= 1 and len(self.sends) <= 1 and set(begun) == set(self.completes)


Action = Enter | Leave | Compute | Move | Exchange | Collective


def cannot_grow(reason: str) -> InputError:
    return InputError(f"This recording cannot be grown, because {reason}.")


class Parts:
    def __init__(self, script: Script) -> None:
        self._script, trace = script, script.trace
        if len(trace.definitions.locations) != trace.ranks or len(trace.teams):
            raise cannot_grow("it has threads. Record it with one thread for each rank")
        if trace.ranks < 2:
            raise cannot_grow("one rank shows no pattern. Record 2 or more")
        if len(mpi_calls(trace, *_ONE_SIDED)):
            raise cannot_grow("it uses one-sided communication, whose partners a trace does not show")
        rows = trace.messages
        self.messages = rows.take(are_calls(trace, rows.send_visit, rows.post_visit, rows.receive_visit))
        outside = np.flatnonzero(~script.is_inside_call)
        self._leave_of_call = outside[np.searchsorted(outside, trace.visits.leave_event)]
        self._calls: dict[int, Exchange | Collective] = {**self._exchanges(), **self._collectives()}
        self._is_mpi = is_mpi(trace).tolist()
        windows = [self._window(script.locations_of[rank][0]) for rank in range(trace.ranks)]
        self.actions = [list(self._actions(*window)) for window in windows]
        """By recorded rank."""
        first_ns, last_ns = trace.events.time_ns[np.array(windows)].max(axis=0)
        self.outside_s = max(trace.runtime_s - float(last_ns - first_ns) / 1e9, 0.0)
        """The time before MPI_Init ended and after MPI_Finalize began."""

    def _exchanges(self) -> dict[int, Exchange]:
        calls: defaultdict[int, Exchange] = defaultdict(Exchange)
        rows, leave = self.messages, self._leave_of_call
        is_awaited = are_calls(self._script.trace, rows.send_done_visit).tolist()
        visits = rows.send_visit, rows.send_done_visit, rows.post_visit, rows.receive_visit
        for message, (sent, done, posted, received) in enumerate(leave[np.column_stack(visits)].tolist()):
            calls[sent].sends.append(message)
            calls[posted].posts.append(message)
            calls[received].completes.append((message, False))
            if is_awaited[message]:
                calls[done].completes.append((message, True))
        return calls

    def _collectives(self) -> dict[int, Collective]:
        calls = {event: call.collective for event, call in self._script.calls.items() if call.collective}
        rows = self._script.trace.collectives
        for event, operation in zip(self._leave_of_call[rows.visit].tolist(), rows.operation.tolist(), strict=True):
            if event not in calls and operation not in _BOOKKEEPING:
                raise cannot_grow(f"the simulator has no model of one of its collectives, {Operation(operation).name}")
        return calls

    def _window(self, location: int) -> tuple[int, int]:
        """The events at which MPI_Init ends and MPI_Finalize begins, or else the first and last."""
        trace = self._script.trace
        first, end = trace.events.starts[location : location + 2].tolist()
        began = trace.visits.leave_event[mpi_calls(trace, "mpi_init", "mpi_init_thread")]
        ended = trace.visits.enter_event[mpi_calls(trace, "mpi_finalize")]
        began, ended = (each[(first <= each) & (each < end)].tolist() for each in (began, ended))
        return min(began, default=first), max(ended, default=end - 1)

    def _actions(self, first: int, last: int) -> Iterator[Action]:
        script, events, own = self._script, self._script.trace.events, slice(first, last + 1)
        regions = script.trace.definitions.regions
        columns = events.kind, events.ref, script.cost_ns, script.work.of_stretch, script.iterations.of_event
        rows = zip(*(column[own].tolist() for column in (*columns, script.is_inside_call)), strict=True)
        opened: list[Region] = []
        iteration, owed_ns = NONE, 0
        for event, (kind, ref, cost_ns, named, now_in, is_inside) in enumerate(rows, first):
            if call := self._calls.get(event):
                owed_ns = 0
                yield call
            elif kind <= Kind.LEAVE and not (is_inside or self._is_mpi[ref] or regions[ref].role is Role.PROGRAM):
                # A region that was entered before MPI_Init is left out.
                if kind == Kind.ENTER:
                    opened.append(regions[ref])
                    yield Enter(regions[ref])
                elif opened:
                    yield Leave(opened.pop())
            if now_in != iteration and not is_inside:
                iteration = now_in
                yield Move(iteration)
            # The time in a call that moves no data, such as MPI_Wtime, goes to the work after it.
            owed_ns += max(cost_ns, 0) * (event < last)
            if named != NONE and owed_ns:
                yield Compute(named, owed_ns / 1e9)
                owed_ns = 0
        yield from map(Leave, reversed(opened))
