"""The shorthand in which actors log their events, and its expansion into columns.

Python pays for every number that it writes. So a run writes records: the code of a pattern, such as "an MPI_Isend on
this communicator", its log's number, and then only the numbers that differ from call to call. All logs go into one
buffer, whose end is always in the processor's cache. Compiled loops spell the events out.
"""

from collections.abc import Callable
from struct import Struct
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS, Events
from tracetruth.support.compiled import compiled

_WORD_BYTES = 8


class Entry(NamedTuple):
    """One event of a pattern. `time` and `details` are positions in the record, whose head is at position 0."""

    kind: int
    ref: int = 0
    time: int = 1
    details: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Position 0 stands for the value 0."""


def packer(numbers: int) -> Callable[..., bytes]:
    """A function that makes a record of a code, a log's number and this many numbers more."""
    return Struct(f"=ii{numbers}q").pack


class Patterns(dict[tuple[Entry, ...], int]):
    """Gives each pattern its code when it is first asked for."""

    def __missing__(self, pattern: tuple[Entry, ...]) -> int:
        self[pattern] = len(self)
        return self[pattern]


class Decoder:
    """The records of a finished run."""

    def __init__(self, records: bytearray, patterns: Patterns, logs: int) -> None:
        rows = [(*entry[:3], *entry.details) for pattern in patterns for entry in pattern]
        self._source = _Source(
            np.frombuffer(records, np.int64),
            np.frombuffer(records, np.int32).reshape(-1, 2),
            np.array([1 + max(max(entry.time, *entry.details) for entry in each) for each in patterns], np.int64),
            np.cumsum([0, *map(len, patterns)], dtype=np.int64),
            np.array(rows, np.int64).reshape(-1, 3 + DETAILS_PER_EVENT),
        )
        self._events, self._rows = np.zeros((2, logs), np.int64)
        self.span_ns = _measure(*self._source, self._events, self._rows)
        self.events = int(self._events.sum())

    def events_before(self, offsets: Ints, logs: Ints) -> Ints:
        """For rising lengths of the buffer, each with a log: how many events that log had by then."""
        _, heads, length, first, _ = self._source
        return _count_before(heads, length, first, offsets // _WORD_BYTES, logs, np.zeros_like(self._events))

    def expand(self, order: Ints) -> Events:
        """The events, with the logs in this order."""
        starts, row_starts = (np.concatenate([[0], each[order].cumsum()]) for each in (self._events, self._rows))
        time_ns, kind, ref = (np.empty(starts[-1], dtype) for dtype in (np.int64, np.int8, np.int32))
        details = np.empty((row_starts[-1], DETAILS_PER_EVENT), np.int64)
        place = np.argsort(order)
        _spell_out(*self._source, starts[place], row_starts[place], time_ns, kind, ref, details)
        return Events(starts, time_ns, kind, ref, details)


class _Source(NamedTuple):
    words: Ints
    heads: Ints
    """The same words as pairs: at a record's start, its code and its log."""
    length: Ints
    """By code, the words of a record."""
    first: Ints
    """By code, its first row in `entries`."""
    entries: Ints


@compiled
def _measure(
    words: Ints, heads: Ints, length: Ints, first: Ints, entries: Ints, events: Ints, rows: Ints
) -> tuple[int, int]:
    """Count each log's events and rows of details. Gives the times of the first event and the last."""
    at = 0
    earliest_ns = latest_ns = words[1] if len(words) else 0
    while at < len(words):
        code, log = heads[at, 0], heads[at, 1]
        for entry in range(first[code], first[code + 1]):
            time_ns = words[at + entries[entry, 2]]
            earliest_ns, latest_ns = min(earliest_ns, time_ns), max(latest_ns, time_ns)
            events[log] += 1
            rows[log] += entries[entry, 0] >= FIRST_WITH_DETAILS
        at += length[code]
    return int(earliest_ns), int(latest_ns)


@compiled
def _count_before(heads: Ints, length: Ints, first: Ints, ends: Ints, logs: Ints, so_far: Ints) -> Ints:
    counts = np.empty(len(ends), np.int64)
    at = 0
    for number, end in enumerate(ends):
        while at < end:
            code, log = heads[at, 0], heads[at, 1]
            so_far[log] += first[code + 1] - first[code]
            at += length[code]
        counts[number] = so_far[logs[number]]
    return counts


@compiled
def _spell_out(
    words: Ints, heads: Ints, length: Ints, first: Ints, entries: Ints,
    next_event: Ints, next_row: Ints, time_ns: Ints, kind: Ints, ref: Ints, details: Ints,
) -> None:  # fmt: skip
    at = 0
    while at < len(words):
        code, log = heads[at, 0], heads[at, 1]
        event, row = next_event[log], next_row[log]
        for entry in range(first[code], first[code + 1]):
            kind[event], ref[event] = entries[entry, 0], entries[entry, 1]
            time_ns[event] = words[at + entries[entry, 2]]
            event += 1
            if entries[entry, 0] >= FIRST_WITH_DETAILS:
                for column in range(DETAILS_PER_EVENT):
                    position = entries[entry, 3 + column]
                    details[row, column] = words[at + position] if position else 0
                row += 1
        next_event[log], next_row[log] = event, row
        at += length[code]
