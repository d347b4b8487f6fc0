"""The simulator's tracer. It collects the events that a real one would, and nothing else."""

from collections.abc import Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from tracetruth.data.definitions import Communicator, Definitions, Location, Paradigm, Region
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS, Events
from tracetruth.simulator.engine.counters import COUNTERS, with_readings
from tracetruth.simulator.engine.shorthand import Decoder, Entry, Patterns, packer
from tracetruth.support import limits

T = TypeVar("T")

pack_time = packer(1)
pack_detailed = packer(1 + DETAILS_PER_EVENT)


class EventCodes(dict[tuple[int, int], int]):
    """By kind and ref, the code of a record of one event: its time, and then its details if it has any."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns

    def __missing__(self, key: tuple[int, int]) -> int:
        entry = Entry(*key, details=(2, 3, 4, 5)) if key[0] >= FIRST_WITH_DETAILS else Entry(*key)
        code = self[key] = self._patterns[entry,]
        return code


class Log:
    """One location's events. The hot paths look their codes up once, and append to `records` themselves."""

    __slots__ = ("_codes", "_increments", "number", "records")

    def __init__(self, recorder: "Recorder", number: int) -> None:
        self.records, self._codes, self._increments = recorder.records, recorder.codes, recorder.increments
        self.number = number

    def add(self, time_ns: int, kind: int, ref: int = 0, *details: int) -> None:
        """Details that are left out at the end are 0."""
        code = self._codes[kind, ref]
        if kind >= FIRST_WITH_DETAILS:
            self.records += pack_detailed(code, self.number, time_ns, *(*details, 0, 0, 0, 0)[:DETAILS_PER_EVENT])
        else:
            self.records += pack_time(code, self.number, time_ns)

    def count(self, increments: tuple[float, ...]) -> None:
        """Add to each counter, from the next event on."""
        self._increments.append((len(self.records), self.number, *increments))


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
    def __init__(self, known: Definitions, records: bytearray) -> None:
        """What is `known` keeps its numbers, so that a replay can copy recorded events as they are."""
        self._counters = known.counters
        self._logs: dict[Location, Log] = {}
        self._regions = _Numbering(known.regions)
        self._communicators = _Numbering(known.communicators)
        self._parameters = _Numbering(known.parameters)
        self._teams: dict[tuple[Location, ...], int] = {}
        self.patterns = Patterns()
        self.codes = EventCodes(self.patterns)
        self.records = records
        self.increments: list[tuple[float, ...]] = []

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.records, self.patterns, len(self._logs))

    def stop(self) -> tuple[int, int]:
        """End the recording, and give the nanoseconds of its first event and of its last."""
        return self._decoder.span_ns

    @property
    def events(self) -> int:
        """How many there are, once the recording has ended."""
        return self._decoder.events

    def log_of(self, location: Location) -> Log:
        return self._logs.setdefault(location, Log(self, len(self._logs)))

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
        """Hand over the events, once. Counters are read, from the increments, if `cycles_per_s` is given."""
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
        limits.EVENTS.check(self._decoder.events, "The simulated trace")
        order = np.array([self._logs[location].number for location in locations])
        events = self._decoder.expand(order)
        if cycles_per_s:
            increments = np.array(self.increments).reshape(-1, 2 + len(COUNTERS))
            offsets, logs = increments[:, :2].T.astype(np.int64)
            next_event = events.starts[np.argsort(order)[logs]] + self._decoder.events_before(offsets, logs)
            events = with_readings(events, next_event, increments[:, 2:], cycles_per_s)
        del self._decoder
        self.records.clear()
        return definitions, events
