"""Everything in an archive, as the library hands it over."""

import ctypes
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import _otf2
import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.events import FIRST_WITH_DETAILS, Events
from tracetruth.formats.otf2 import callbacks
from tracetruth.formats.otf2.anchor import definitions_file
from tracetruth.formats.otf2.enums import LocationType
from tracetruth.formats.otf2.isolation import CrashError, isolated
from tracetruth.formats.otf2.layout import Layout, lay_out
from tracetruth.formats.otf2.library import END_OF_FILE, LibraryError, call, check, function, handle, reported_errors
from tracetruth.formats.otf2.records import Records, read_records
from tracetruth.support import limits
from tracetruth.support.errors import InputError

INTERRUPTED = _otf2.ERROR_INTERRUPTED_BY_CALLBACK.value
MOST_BYTES_PER_EVENT = 100
"""Real events take 5 to 30 bytes, so files of more than this times the limit hold too many."""
MOST_PADDING = 64
"""An anchor ends with a zero byte, and a hook in version control may have added a newline to any file."""
LEAST_PATIENCE_S = 10
BYTES_PER_S = 100_000
"""Under a tenth of the speed for definitions, which are the slowest part. A library that is slower is stuck."""
NOT_THREADS: dict[int, str] = {
    LocationType.ACCELERATOR_STREAM: "records on GPU streams",
    LocationType.METRIC: "records on metric locations",
}


@dataclass(frozen=True)
class Archive:
    records: Records
    layout: Layout
    events: Events
    """In the file's ticks and ids, and with `RawKind`s."""
    skipped: dict[str, int]


def load(anchor: Path, folder: Path) -> Archive:
    """Read in a child process, because the library can crash or loop on a damaged file."""
    files = [anchor, definitions_file(folder), *(file for file in folder.iterdir() if file.suffix in (".evt", ".def"))]
    size = sum(file.stat().st_size for file in files)
    limits.EVENTS.check(size // MOST_BYTES_PER_EVENT, f"By its size, {anchor}")
    _event_callbacks()
    try:
        with _library_name(anchor, folder) as name:
            return isolated(lambda: _load(name, anchor, folder), LEAST_PATIENCE_S + size // BYTES_PER_S)
    except CrashError as error:
        raise damaged(anchor, "the OTF2 library cannot get through it") from error


def damaged(file: Path, cause: object) -> InputError:
    return InputError(f"{file} is damaged: {cause}. Copy the whole archive again, or record it anew.")


@contextmanager
def _library_name(anchor: Path, folder: Path) -> Iterator[Path]:
    """The library finds the other files by the anchor's name, so a renamed anchor is given to it through links."""
    if anchor.name == f"{folder.name}.otf2":
        yield anchor
        return
    with tempfile.TemporaryDirectory() as links:
        for name, target in (("traces.otf2", anchor), ("traces.def", definitions_file(folder)), ("traces", folder)):
            Path(links, name).symlink_to(target.resolve())
        yield Path(links, "traces.otf2")


@cache
def _event_callbacks() -> int:
    table = handle("EvtReaderCallbacks_New", "")
    for name in dir(_otf2):
        if setter := re.fullmatch(r"EvtReaderCallbacks_Set(\w+)Callback", name):
            call(name, "pp", table, callbacks.callback_for(setter[1]))
    return table


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    """Refuse a file that is cut short, which the library would read past its end, and name it in any error."""
    if not file.is_file():
        raise InputError(f"{file} is missing from the trace. Copy the whole archive.")
    if not _is_complete(file):
        raise damaged(file, "it is cut short, as by a full disk or a run that was killed")
    try:
        yield
    except LibraryError as error:
        raise damaged(file, f"the OTF2 library says {str(error)!r}") from error


def _is_complete(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - len(END_OF_FILE) - MOST_PADDING, 0))
        return stream.read().rstrip(b"\0\r\n").endswith(END_OF_FILE)


def _load(name: Path, anchor: Path, folder: Path) -> Archive:
    with reported_errors():
        with _reading(anchor):
            reader = handle("Reader_Open", "s", os.fsencode(name))
            call("Reader_SetSerialCollectiveCallbacks", "p", reader)
        with _reading(definitions_file(folder)):
            records = read_records(reader)
            if records.ticks_per_s <= 0 or not records.locations:
                raise damaged(definitions_file(folder), "it defines no clock or no location")
            limits.RANKS.check(len(records.locations), str(anchor))
            layout = lay_out(records)
            for location in records.locations:
                call("Reader_SelectLocation", "pq", reader, location)
            call("Reader_OpenDefFiles", "p", reader)
            call("Reader_OpenEvtFiles", "p", reader)
        rows = _Rows(anchor)
        starts = [0]
        for location in layout.ids:
            _read_location(reader, folder, location, records.locations[location].events, rows)
            starts.append(len(rows))
        skipped = dict.fromkeys(NOT_THREADS.values(), 0)
        for location, record in records.locations.items():
            if record.sort in NOT_THREADS:
                skipped[NOT_THREADS[record.sort]] += _read_location(reader, folder, location, record.events, None)
        function("OTF2_Reader_Close", "p")(reader)
    return Archive(records, layout, rows.events(starts), skipped | rows.tallies())


class _Rows:
    """The batch that the callbacks fill, and the columns of the batches before it."""

    def __init__(self, anchor: Path) -> None:
        self.batch = np.zeros(callbacks.BATCH_SIZE, np.int64)
        self._anchor = anchor
        self._parts: list[tuple[Ints, ...]] = []
        self._stored = 0

    def __len__(self) -> int:
        return self._stored + int(self.batch[0])

    def empty_batch(self) -> None:
        limits.EVENTS.check(len(self), f"The first part of {self._anchor} alone")
        rows = self.batch[callbacks.HEADER :][: self.batch[0] * callbacks.ROW].reshape(-1, callbacks.ROW)
        kind = rows[:, 1].astype(np.int8)
        details = rows.take(np.flatnonzero(kind >= FIRST_WITH_DETAILS), axis=0)[:, 3:].copy()
        self._parts.append((rows[:, 0].copy(), kind, rows[:, 2].astype(np.int32), details))
        self._stored, self.batch[0] = len(self), 0

    def events(self, starts: list[int]) -> Events:
        self.empty_batch()
        return Events(np.array(starts), *map(np.concatenate, zip(*self._parts, strict=True)))

    def tallies(self) -> dict[str, int]:
        return dict(zip(callbacks.UNMODELLED, self.batch[callbacks.TALLIES : callbacks.SCRATCH].tolist(), strict=True))


def _read_location(reader: int, folder: Path, location: int, declared: int, rows: _Rows | None) -> int:
    """Add a location's records to `rows`, if given, and count them. Only one location's files are open at a time."""
    definitions, file = (folder / f"{location % 2**64}.{suffix}" for suffix in ("def", "evt"))
    if not declared and not file.exists():
        return 0
    count, total = ctypes.c_uint64(), 0
    with _reading(file):
        events = handle("Reader_GetEvtReader", "pq", reader, location)
        if definitions.exists():
            # They hold the location's id mappings and clock offsets, which the library then applies.
            with _reading(definitions):
                local = handle("Reader_GetDefReader", "pq", reader, location)
                call("Reader_ReadAllLocalDefinitions", "ppp", reader, local, ctypes.byref(count))
                call("Reader_CloseDefReader", "pp", reader, local)
        if rows is not None:
            call("Reader_RegisterEvtCallbacks", "pppp", reader, events, _event_callbacks(), rows.batch.ctypes.data)
        while True:
            code = function("OTF2_Reader_ReadAllLocalEvents", "ppp")(reader, events, ctypes.byref(count))
            total += count.value
            if code != INTERRUPTED or rows is None:
                break
            rows.empty_batch()
        check(code)
        call("Reader_CloseEvtReader", "pp", reader, events)
    # Fewer than declared means loss. More does not: EZTrace declares 2 for every location.
    if total < declared:
        raise damaged(file, f"it holds {total:,} of the {declared:,} events that the definitions announce")
    return total
