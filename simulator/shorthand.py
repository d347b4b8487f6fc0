"""The shorthand in which actors log their events, and its expansion into columns.

Python pays for every number that it writes. So a log holds records: the code of a pattern, such as "an MPI_Isend on
this communicator", and then only the numbers that differ from call to call. Compiled loops spell the events out.
"""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS, Events
from tracetruth.support.compiled import compiled

_WORD_BYTES = 8


class Entry(NamedTuple):
    """One event of a pattern. `time` and `details` are positions in the record, whose code is at position 0."""

    kind: int
    ref: int = 0
    time: int = 1
    details: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Position 0 stands for the value 0."""


def packer(numbers: int) -> Callable[..., bytes]:
    """A function that makes a record of a code and this many numbers."""
    return Struct(f"{1 + numbers}q").pack


class Extent(NamedTuple):
    events: int
    detailed_events: int
    first_ns: int
    last_ns: int


class Patterns(dict[tuple[Entry, ...], int]):
    """Gives each pattern its code when it is first asked for."""

    def __missing__(self, pattern: tuple[Entry, ...]) -> int:
        self[pattern] = len(self)
        return self[pattern]


class Decoder:
    def __init__(self, patterns: Patterns) -> None:
        rows = [(*entry[:3], *entry.details) for pattern in patterns for entry in pattern]
        self._entries = np.array(rows, np.int64).reshape(-1, 3 + DETAILS_PER_EVENT)
        self._first = np.cumsum([0, *map(len, patterns)], dtype=np.int64)
        lengths = [1 + max(max(entry.time, *entry.details) for entry in pattern) for pattern in patterns]
        self._length = np.array(lengths, np.int64)

    def extent(self, log: bytearray) -> Extent:
        return Extent(*_measure(np.frombuffer(log, np.int64), self._length, self._first, self._entries))

    def events_before(self, log: bytearray, offsets: Ints) -> Ints:
        """How many events the log held when it was each of these numbers of bytes long."""
        return _count_before(np.frombuffer(log, np.int64), self._length, self._first, offsets // _WORD_BYTES)

    def expand(self, logs: Sequence[bytearray], extents: Sequence[Extent]) -> Events:
        starts = np.cumsum([0, *(extent.events for extent in extents)], dtype=np.int64)
        rows = np.cumsum([0, *(extent.detailed_events for extent in extents)], dtype=np.int64)
        time_ns, kind, ref = (np.empty(starts[-1], dtype) for dtype in (np.int64, np.int8, np.int32))
        details = np.empty((rows[-1], DETAILS_PER_EVENT), np.int64)
        tables = self._length, self._first, self._entries
        for log, start, row in zip(logs, starts.tolist(), rows.tolist(), strict=False):
            _spell_out(np.frombuffer(log, np.int64), *tables, time_ns[start:], kind[start:], ref[start:], details[row:])
        return Events(starts, time_ns, kind, ref, details)


@compiled
def _measure(words: Ints, length: Ints, first: Ints, entries: Ints) -> tuple[int, int, int, int]:
    at = events = detailed_events = first_ns = last_ns = 0
    while at < len(words):
        code = words[at]
        for entry in range(first[code], first[code + 1]):
            last_ns = words[at + entries[entry, 2]]
            if not events:
                first_ns = last_ns
            events += 1
            detailed_events += entries[entry, 0] >= FIRST_WITH_DETAILS
        at += length[code]
    return events, detailed_events, first_ns, last_ns


@compiled
def _count_before(words: Ints, length: Ints, first: Ints, ends: Ints) -> Ints:
    counts = np.empty(len(ends), np.int64)
    at = events = 0
    for number, end in enumerate(ends):
        while at < end:
            events += first[words[at] + 1] - first[words[at]]
            at += length[words[at]]
        counts[number] = events
    return counts


@compiled
def _spell_out(
    words: Ints, length: Ints, first: Ints, entries: Ints, time_ns: Ints, kind: Ints, ref: Ints, details: Ints
) -> None:
    at = event = row = 0
    while at < len(words):
        code = words[at]
        for entry in range(first[code], first[code + 1]):
            kind[event], ref[event] = entries[entry, 0], entries[entry, 1]
            time_ns[event] = words[at + entries[entry, 2]]
            event += 1
            if entries[entry, 0] >= FIRST_WITH_DETAILS:
                for column in range(DETAILS_PER_EVENT):
                    position = entries[entry, 3 + column]
                    details[row, column] = words[at + position] if position else 0
                row += 1
        at += length[code]
