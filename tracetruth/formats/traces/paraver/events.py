"""What the event records of a Paraver trace mean, as Extrae or our own writer use them.

Extrae seldom records the user's functions, but names the callers of each MPI call. The work that leads up to a call
is then put inside that call's callers. OpenMP tasks are plain regions, since Extrae gives no creator for them.
"""

import json
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tracetruth.data.definitions import Communicator, Paradigm, Region, Role
from tracetruth.data.definitions import Counter as HardwareCounter
from tracetruth.data.events import Kind
from tracetruth.data.region_kinds import region_from_name
from tracetruth.formats.traces.paraver import codes
from tracetruth.formats.traces.paraver.codes import Type
from tracetruth.formats.traces.timelines import SPACING, Call, Collective, Timeline, Timelines

_FIXED_REGIONS: dict[int, Region] = {
    Type.APPLICATION: Region("application", Paradigm.USER, Role.PROGRAM),
    Type.CPU_BURST: Region("CPU burst"),
    Type.TRACER_START: Region("trace initialization", Paradigm.OTHER, Role.ARTIFICIAL),
    Type.FLUSH: Region("TRACE BUFFER FLUSH", Paradigm.OTHER, Role.ARTIFICIAL),
    Type.WORKSHARING: Region("!$omp for", Paradigm.OPENMP, Role.LOOP),
    Type.BARRIER: Region("!$omp barrier", Paradigm.OPENMP, Role.BARRIER),
    Type.TASK_CREATE: Region("!$omp create task", Paradigm.OPENMP, Role.TASK_CREATE),
    Type.TASK_WAIT: Region("!$omp taskwait", Paradigm.OPENMP, Role.TASK_WAIT),
}
_IMPLICIT_BARRIER = Region("!$omp implicit barrier", Paradigm.OPENMP, Role.IMPLICIT_BARRIER)
_SET_LOCK, _UNSET_LOCK = (Region(name, Paradigm.OPENMP, Role.WRAPPER) for name in ("omp_set_lock", "omp_unset_lock"))
_LOCKING, _UNLOCKING, _LOCKED = 3, 5, 6
_SWITCHES = frozenset(codes.OWN_KINDS[kind] for kind in (Kind.TASK_SWITCH, Kind.TASK_COMPLETE))
_UNKNOWN_NAMES = ("Unresolved", "_NOT_Found", "End")
_SHORTENED = re.compile(r"\S*\.\.\S* \[(.*)\]")
_SOURCE = re.compile(r"(\d+) \((.*?)(?:, .*)?\)")


class Labels(NamedTuple):
    types: dict[int, str]
    values: dict[int, dict[int, str]]


@dataclass
class _Thread:
    location: int
    timeline: Timeline
    opened: list[int] = field(default_factory=list)
    """The event type of each open region."""
    details: dict[int, int] = field(default_factory=dict)
    """The values of all other types, since the thread last entered an MPI call."""
    readings: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    locks: list[tuple[int, int]] = field(default_factory=list)
    forks: int = 0
    callers: tuple[Region, ...] = ()
    last_call: tuple[int, int] | None = None
    """The place and time at which the work before the next MPI call begins."""


@dataclass
class _Team:
    master: _Thread
    members: list[tuple[_Thread, int, int, int]] = field(default_factory=list)
    """Each thread, its depth outside the parallel region, and the place and time at which it joined the team."""


class EventReader:
    """Turns records into the events of `timelines`."""

    def __init__(self, timelines: Timelines, labels: Labels) -> None:
        self._timelines, self._labels = timelines, labels
        self._threads = [_Thread(*each) for each in enumerate(timelines.of)]
        self._regions: dict[tuple[int, int], Region] = {}
        self._communicators: dict[int, int] = {}
        self._counters: dict[int, int] = {}
        self._teams: dict[int, _Team] = {}
        self._team_sizes = Counter(location.rank for location in timelines.locations)
        self._team_numbers: dict[tuple[int, ...], int] = {}
        self._lock_numbers: dict[tuple[int, int], int] = {}
        self._acquisitions: Counter[int] = Counter()
        self._sends_done: defaultdict[tuple[int, ...], list[Call | None]] = defaultdict(list)
        self._record: dict[int, int] = {}
        for definition in labels.values.get(Type.DEFINITIONS, {}).values():
            self._define(*json.loads(definition))
        self._handlers = self._handlers_by_type()

    def define_communicator(self, name: int, communicator: Communicator) -> None:
        if name not in self._communicators:
            self._communicators[name] = self._timelines.communicator(communicator)

    def read(self, location: int, time_ns: int, pairs: list[int]) -> None:
        """One record. Its counters are read first, as they close the time before it."""
        thread, others = self._threads[location], []
        for event_type, value in zip(pairs[::2], pairs[1::2], strict=True):
            if event_type in codes.COUNTERS:
                self._count(thread, time_ns, event_type, value)
            else:
                others.append((event_type, value))
        self._record = dict(others)
        for event_type, value in others:
            if handler := self._handlers.get(event_type):
                handler(thread, time_ns, event_type, value)
            else:
                thread.details[event_type] = value

    def finish(self) -> None:
        for rank in list(self._teams):
            self._join(rank, max(timeline.last_ns for timeline in self._timelines.of))
        for thread in self._threads:
            self._move_into(thread, ())
        messages = self._timelines.messages
        for number, each in enumerate(messages):
            if done := self._sends_done.get((each.sender, each.receiver, each.tag, each.send_ns)):
                messages[number] = each._replace(send_done=done.pop(0))

    def _handlers_by_type(self) -> dict[int, Callable[[_Thread, int, int, int], None]]:
        named = (each for each, values in self._labels.values.items() if values and each in codes.USERS_OWN)
        nested = (*_FIXED_REGIONS, *codes.MPI_TYPES, Type.USER_FUNCTION, Type.TASK_FUNCTION, Type.IO_CALL)
        return {
            **dict.fromkeys(named, self._phase),
            **dict.fromkeys(nested, self._bracket),
            **dict.fromkeys((each for each in codes.OWN_KINDS if Type.DEFINITIONS in self._labels.types), self._own),
            **dict.fromkeys((Type.NAMED_LOCK, Type.UNNAMED_LOCK), self._lock),
            Type.PARALLEL: self._parallel,
            Type.PARALLEL_FUNCTION: self._parallel_function,
            Type.TRACING: lambda thread, time_ns, _, value: thread.timeline.add(time_ns, Kind.MEASUREMENT, value),
        }

    def _define(self, what: str, *fields: Any) -> None:
        if what == "region":
            event_type, value, name, paradigm, role, file, line = fields
            self._regions[event_type, value] = region = Region(name, Paradigm(paradigm), Role(role), file, line)
            self._timelines.regions.setdefault(region, len(self._timelines.regions))
        elif what == "communicator":
            name, members, paradigm = fields
            number = len(self._timelines.communicators) + 1
            self.define_communicator(number, Communicator(name, tuple(members), Paradigm(paradigm)))
        elif what == "counter":
            self._counters[fields[0]] = len(self._timelines.counters)
            self._timelines.counters.append(HardwareCounter(*fields[1:]))
        elif what == "parameter":
            self._timelines.parameters.append((fields[0], fields[1]))

    def _count(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        counters = self._timelines.counters
        if (counter := self._counters.get(event_type)) is None:
            counter = self._counters[event_type] = len(counters)
            counters.append(HardwareCounter((self._labels.types.get(event_type) or str(event_type)).split()[0]))
        thread.readings[counter] = reading = value + thread.readings[counter] * counters[counter].accumulated
        (bits,) = struct.unpack("q", struct.pack("d", reading))
        thread.timeline.add(time_ns, Kind.COUNTER, counter, (bits, 0, 0, 0))

    def _region(self, event_type: int, value: int) -> Region:
        if event_type in _FIXED_REGIONS:
            return _FIXED_REGIONS[event_type]
        if (event_type, value) not in self._regions:
            label = self._labels.values.get(event_type, {}).get(value) or f"{event_type}:{value}"
            region = Region(whole[1] if (whole := _SHORTENED.fullmatch(label)) else label)
            if event_type in codes.MPI_TYPES:
                region = replace(region_from_name(region.name), paradigm=Paradigm.MPI)
            elif event_type == Type.IO_CALL:
                region = replace(region, paradigm=Paradigm.OTHER, role=Role.WRAPPER)
            elif (line := self._record.get(event_type + codes.LINE_OFFSET)) is not None:
                source = _SOURCE.match(self._labels.values.get(event_type + codes.LINE_OFFSET, {}).get(line, ""))
                region = replace(region, file=source[2], line=int(source[1])) if source else region
            self._regions[event_type, value] = region
        return self._regions[event_type, value]

    def _phase(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        """A user's own event type with labelled values, each of which holds until the next."""
        if event_type in thread.opened:
            self._bracket(thread, time_ns, event_type, 0)
        if value:
            self._bracket(thread, time_ns, event_type, value)

    def _bracket(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        timeline, opened = thread.timeline, thread.opened
        # The regions in a switch's record are those of the tasks that stop and go on, and none is entered or left.
        is_switch = not _SWITCHES.isdisjoint(self._record)
        if value and is_switch:
            opened.append(event_type)
            timeline.open.append((self._region(event_type, value), None))
        elif value:
            self._enter(thread, time_ns, event_type, self._region(event_type, value))
        elif event_type not in opened:
            self._timelines.skipped["regions left but never entered"] += 1
        elif is_switch:
            del opened[-1], timeline.open[-1]
        else:
            depth = next(depth for depth in reversed(range(len(opened))) if opened[depth] == event_type)
            call = timeline.open[depth][1]
            if event_type == Type.APPLICATION:
                self._move_into(thread, ())
            self._leave(thread, time_ns, depth)
            if call:
                self._call_ended(thread, call)

    def _enter(self, thread: _Thread, time_ns: int, event_type: int, region: Region) -> None:
        thread.opened.append(event_type)
        if thread.timeline.enter(time_ns, region):
            thread.details = {}
        elif event_type == Type.APPLICATION:
            thread.last_call = thread.timeline.last_place, time_ns

    def _leave(self, thread: _Thread, time_ns: int, depth: int) -> None:
        thread.timeline.leave(time_ns, depth)
        del thread.opened[depth:]

    def _call_ended(self, thread: _Thread, call: Call) -> None:
        details = thread.details
        if (name := details.get(Type.COMMUNICATOR)) is not None:
            self.define_communicator(name, Communicator("MPI_COMM_SELF", ()))
            sizes = details.get(Type.SENT_BYTES, 0), details.get(Type.RECEIVED_BYTES, 0)
            is_root = bool(details.get(Type.IS_ROOT))
            self._timelines.collectives.append(
                Collective(thread.location, call, self._communicators[name], is_root, *sizes)
            )
        if thread.opened in ([], [Type.APPLICATION]):
            levels = sorted((each for each in details if each in codes.CALLERS), reverse=True)
            callers = (self._region(codes.CALLERS[0], details[level]) for level in levels)
            thread.last_call = thread.last_call or (call.enter_place - 3, call.enter_ns)
            self._move_into(thread, tuple(each for each in callers if each.name not in _UNKNOWN_NAMES))
            thread.last_call = call.leave_place, call.leave_ns

    def _move_into(self, thread: _Thread, callers: tuple[Region, ...]) -> None:
        """Leave the last call's callers and enter these, just after that call."""
        if thread.last_call is None or callers == thread.callers:
            return
        timeline, (place, time_ns) = thread.timeline, thread.last_call
        shared = (depth for depth, each in enumerate(callers) if thread.callers[depth : depth + 1] != (each,))
        kept = next(shared, len(callers))
        for kind, regions in ((Kind.LEAVE, thread.callers[kept:][::-1]), (Kind.ENTER, callers[kept:])):
            for region in regions:
                timeline.insert(place + 2, time_ns, kind, timeline.number_of(region))
        thread.callers = callers

    def _parallel(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        """The master opens and closes a parallel region. A nested one counts as part of the outermost."""
        rank = self._timelines.locations[thread.location].rank
        thread.forks = max(thread.forks + (1 if value else -1), 0)
        if value and rank not in self._teams:
            self._teams[rank] = _Team(thread)
            thread.timeline.add(time_ns, Kind.FORK, self._team_sizes[rank])
        elif not thread.forks and rank in self._teams and self._teams[rank].master is thread:
            self._join(rank, time_ns)

    def _parallel_function(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        """Each thread runs the region's function, and then waits until the master closes the region."""
        team = self._teams.get(self._timelines.locations[thread.location].rank)
        depth = next((depth for member, depth, _, _ in team.members if member is thread), None) if team else None
        if value and team and depth is None:
            function = self._region(event_type, value)
            thread.timeline.last_place += SPACING
            team.members.append((thread, len(thread.opened), thread.timeline.last_place, time_ns))
            name = f"!$omp parallel @{function.file or function.name}:{function.line}"
            parallel = Region(name, Paradigm.OPENMP, Role.PARALLEL, function.file, function.line)
            self._enter(thread, time_ns, Type.PARALLEL, parallel)
        self._bracket(thread, time_ns, event_type, value)
        if not value and depth is not None and len(thread.opened) == depth + 1:
            self._enter(thread, time_ns, Type.PARALLEL, _IMPLICIT_BARRIER)

    def _join(self, rank: int, time_ns: int) -> None:
        team = self._teams.pop(rank)
        members = tuple(sorted(thread.location for thread, *_ in team.members))
        if members not in self._team_numbers:
            self._team_numbers[members] = self._timelines.communicator(Communicator("team", members, Paradigm.OPENMP))
        for thread, depth, place, begin_ns in team.members:
            thread.timeline.insert(place, begin_ns, Kind.TEAM_BEGIN, self._team_numbers[members])
            self._leave(thread, time_ns, depth)
            thread.timeline.add(time_ns, Kind.TEAM_END, self._team_numbers[members])
        team.master.timeline.add(time_ns, Kind.JOIN)

    def _lock(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        """An unlock names no lock, and is taken to release the thread's latest."""
        if value in (_LOCKING, _UNLOCKING):
            self._enter(thread, time_ns, event_type, _SET_LOCK if value == _LOCKING else _UNSET_LOCK)
            if value == _UNLOCKING and thread.locks:
                lock, order = thread.locks.pop()
                thread.timeline.add(time_ns, Kind.RELEASE_LOCK, lock, (order, 0, 0, 0))
            return
        if value == _LOCKED:
            address = event_type, self._record.get(Type.LOCK_ADDRESS, 0)
            lock = self._lock_numbers.setdefault(address, len(self._lock_numbers))
            self._acquisitions[lock] += 1
            thread.locks.append((lock, self._acquisitions[lock]))
            thread.timeline.add(time_ns, Kind.ACQUIRE_LOCK, lock, (self._acquisitions[lock], 0, 0, 0))
        self._bracket(thread, time_ns, event_type, 0)

    def _own(self, thread: _Thread, time_ns: int, event_type: int, value: int) -> None:
        kind = Kind(event_type - codes.OWN_KINDS.start)
        first, second, third, fourth = (thread.details.pop(each, 0) for each in codes.OWN_DETAILS)
        if kind == Kind.ISEND_COMPLETE:
            self._sends_done[thread.location, first, second, third].append(thread.timeline.open[-1][1])
        else:
            thread.timeline.add(time_ns, kind, value - 1, (first, second, third, fourth))
