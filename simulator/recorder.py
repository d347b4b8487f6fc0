"""The simulator's tracer. It collects the events that a real one would, and nothing else."""

import struct
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Communicator, Definitions, Location, Paradigm, Region
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS, Events, Kind
from tracetruth.simulator.counters import COUNTERS, CYCLES
from tracetruth.support import limits
from tracetruth.support.errors import InputError

T = TypeVar("T")

_KIND_BITS = 8
_EVENT_BYTES = 16


def code_of(kind: int, ref: int = 0) -> int:
    """An event's kind and ref as one number, which the hot paths work out once and append many times."""
    return ref << _KIND_BITS | kind


class Log:
    """One location's events, in flat lists because appending to those is the cheapest thing that Python does."""

    __slots__ = ("details", "increments", "packed", "records")

    def __init__(self) -> None:
        self.records: list[int] = []
        """Time and code, time and code, and so on."""
        self.details: list[int] = []
        self.increments: list[tuple[float, ...]] = []
        """For each piece of work: how many events precede it, then what it adds to each counter."""
        self.packed = (b"", b"")

    def add(self, time_ns: int, kind: Kind, ref: int = 0, *details: int) -> None:
        self.records += (time_ns, code_of(kind, ref))
        if kind >= FIRST_WITH_DETAILS:
            self.details += (*details, 0, 0, 0, 0)[:DETAILS_PER_EVENT]

    def pack(self) -> None:
        """Turn the lists into bytes, a fifth of their size. `struct` does that several times as fast as NumPy."""
        try:
            records, details = (struct.pack(f"{len(each)}q", *each) for each in (self.records, self.details))
        except struct.error as error:
            raise InputError("A time, size or tag of this run is not a whole number below 2**63.") from error
        self.packed = records, details
        self.records.clear()
        self.details.clear()


class _Numbering(Generic[T]):
    def __init__(self, items: Sequence[T]) -> None:
        self.items = list(items)
        self._numbers = {item: number for number, item in enumerate(items)}

    def number(self, item: T) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self.items)
            self.items.append(item)
        return self._numbers[item]


class Recorder:
    def __init__(self, known: Definitions) -> None:
        """What is `known` keeps its numbers, so that a replay can copy recorded events as they are."""
        self._counters = known.counters
        self._logs: dict[Location, Log] = {}
        self._regions = _Numbering(known.regions)
        self._communicators = _Numbering(known.communicators)
        self._parameters = _Numbering(known.parameters)
        self._teams: dict[tuple[Location, ...], int] = {}

    def stop(self) -> int:
        """End the recording, and give the nanoseconds from its first event to its last."""
        times_ns = [time_ns for log in self._logs.values() for time_ns in log.records[:1] + log.records[-2:-1]]
        for log in self._logs.values():
            log.pack()
        return max(times_ns, default=0) - min(times_ns, default=0)

    def log_of(self, location: Location) -> Log:
        return self._logs.setdefault(location, Log())

    def region(self, region: Region) -> int:
        return self._regions.number(region)

    def parameter(self, name: str, value: str) -> int:
        return self._parameters.number((name, value))

    def communicator(self, communicator: Communicator) -> int:
        return self._communicators.number(communicator)

    def team(self, members: tuple[Location, ...]) -> int:
        """The communicator of a thread team. Its members are numbered at the end, when all locations are known."""
        if members not in self._teams:
            self._teams[members] = self.communicator(Communicator(f"team {len(self._teams)}", (), Paradigm.OPENMP))
        return self._teams[members]

    def finish(self, cycles_per_s: float | None) -> tuple[Definitions, Events]:
        """Counters are read, from the logs' increments, if the cores' `cycles_per_s` is given."""
        locations = sorted(self._logs, key=lambda location: (location.rank, location.thread))
        number = {location: index for index, location in enumerate(locations)}
        communicators = list(self._communicators.items)
        for members, team in self._teams.items():
            communicators[team] = Communicator("", tuple(number[member] for member in members), Paradigm.OPENMP)
        definitions = Definitions(
            tuple(locations),
            tuple(self._regions.items),
            tuple(communicators),
            self._counters,
            tuple(self._parameters.items),
        )
        logs = [self._logs[location] for location in locations]
        events = _to_events(logs)
        return definitions, _with_readings(events, logs, cycles_per_s) if cycles_per_s else events


def _to_events(logs: list[Log]) -> Events:
    starts = np.cumsum([0] + [len(log.packed[0]) // _EVENT_BYTES for log in logs], dtype=np.int64)
    limits.EVENTS.check(int(starts[-1]), "The simulated trace")
    records, details = (np.frombuffer(b"".join(log.packed[part] for log in logs), np.int64) for part in (0, 1))
    codes = records[1::2]
    kind, ref = (codes & (1 << _KIND_BITS) - 1).astype(np.int8), (codes >> _KIND_BITS).astype(np.int32)
    return Events(starts, records[0::2].copy(), kind, ref, details.reshape(-1, DETAILS_PER_EVENT))


def _with_readings(events: Events, logs: list[Log], cycles_per_s: float) -> Events:
    """The events with each counter read before every ENTER and LEAVE, as Score-P does."""
    counters = len(COUNTERS)
    totals = np.zeros((len(events), counters))
    for log, start, end in zip(logs, events.starts[:-1], events.starts[1:], strict=True):
        if log.increments:
            increments = np.array(log.increments)
            np.add.at(totals, start + increments[:, 0].astype(np.int64), increments[:, 1:])
            totals[start:end] = totals[start:end].cumsum(axis=0)
    # Cycles run on while a thread waits, since MPI and OpenMP spin.
    totals[:, COUNTERS.index(CYCLES)] = events.time_ns * (cycles_per_s / 1e9)
    is_read = events.kind <= Kind.LEAVE
    before = np.repeat(np.flatnonzero(is_read), counters)
    readings = np.zeros((len(before), DETAILS_PER_EVENT), np.int64)
    readings[:, 0] = totals[is_read].round().ravel().view(np.int64)
    starts: Ints = events.starts + np.searchsorted(before, events.starts)
    return Events(
        starts,
        np.insert(events.time_ns, before, events.time_ns[before]),
        np.insert(events.kind, before, Kind.COUNTER),
        np.insert(events.ref, before, np.arange(len(before)) % counters),
        np.insert(events.details, np.searchsorted(events.with_details, before), readings, axis=0),
    )
