"""Everything in an archive, as the library hands it over."""

import ctypes
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import _otf2
import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.events import DETAILS_PER_EVENT, FIRST_WITH_DETAILS
from tracetruth.formats.traces.otf2 import callbacks
from tracetruth.formats.traces.otf2.anchor import definitions_file
from tracetruth.formats.traces.otf2.enums import LocationType
from tracetruth.formats.traces.otf2.isolation import CrashError, isolated
from tracetruth.formats.traces.otf2.layout import Layout, lay_out
from tracetruth.formats.traces.otf2.library import (
    CREATOR,
    END_OF_FILE,
    LibraryError,
    call,
    check,
    function,
    handle,
    report_errors_to,
)
from tracetruth.formats.traces.otf2.records import Records, read_records
from tracetruth.support import limits
from tracetruth.support.errors import InputError

INTERRUPTED = _otf2.ERROR_INTERRUPTED_BY_CALLBACK.value
MOST_BYTES_PER_EVENT = 100
"""Real events take 5 to 30 bytes, so files of more than this times the limit hold too many."""
MOST_PADDING = 64
"""An anchor ends with a zero byte, and a hook in version control may have added a newline to any file."""
LEAST_PATIENCE_S = 2.0
DEFINITION_BYTES_PER_S, EVENT_BYTES_PER_S = 200_000, 5_000_000
"""Under a tenth of the usual speeds. A library that takes longer over one file is caught in a loop."""
NOT_THREADS: dict[int, str] = {
    LocationType.ACCELERATOR_STREAM: "records on GPU streams of no process",
    LocationType.METRIC: "records on metric locations",
}
COLUMN_TYPES = (np.int64, np.int8, np.int32, np.int64)
"""Of times, kinds, refs and details."""
Batch = list[bytes]


@dataclass(frozen=True)
class Archive:
    records: Records
    layout: Layout
    columns: tuple[Ints, ...]
    """Those of `Events`, in the file's ticks and ids, and with `RawKind`s."""
    skipped: dict[str, int]


def load(anchor: Path, folder: Path) -> Archive:
    """Read in a child process, because the library can crash or loop on a damaged file."""
    sizes = [file.stat().st_size for file in folder.glob("*.evt") if file.is_file()]
    size = sum(sizes)
    limits.EVENTS.check(size // MOST_BYTES_PER_EVENT, f"By its size, {anchor}")
    patience_s = LEAST_PATIENCE_S + max(sizes, default=0) / EVENT_BYTES_PER_S
    patience_s += definitions_file(folder).stat().st_size / DEFINITION_BYTES_PER_S
    _event_callbacks()
    buffers = [bytearray() for _ in COLUMN_TYPES]

    def receive(batch: Batch) -> None:
        for buffer, part in zip(buffers, batch, strict=True):
            buffer.extend(part)
        if len(buffers[1]) > size:
            raise damaged(anchor, "the OTF2 library finds more events in it than it has bytes")

    try:
        with _library_name(anchor, folder) as name:
            archive = isolated(partial(_load, name, anchor, folder), receive, patience_s)
    except CrashError as error:
        raise damaged(anchor, "the OTF2 library cannot get through it") from error
    *columns, details = (np.frombuffer(buffer, dtype) for buffer, dtype in zip(buffers, COLUMN_TYPES, strict=True))
    return replace(archive, columns=(*archive.columns, *columns, details.reshape(-1, DETAILS_PER_EVENT)))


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


def _load(name: Path, anchor: Path, folder: Path, send: Callable[[Batch], None]) -> Archive:
    """The archive with only its first column, because the others are sent while they are read."""
    report_errors_to(lambda error: None)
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
    rows = _Rows(anchor, send)
    starts = [0]
    for location in layout.ids:
        _read_location(reader, folder, records, location, rows)
        starts.append(len(rows))
        rows.send_batch()
    skipped, taken = dict.fromkeys(NOT_THREADS.values(), 0), set(layout.ids)
    for location, record in records.locations.items():
        if record.sort in NOT_THREADS and location not in taken:
            skipped[NOT_THREADS[record.sort]] += _read_location(reader, folder, records, location, None)
            rows.send_batch()
    return Archive(records, layout, (np.array(starts),), skipped | rows.tallies())


class _Rows:
    """The batch that the callbacks fill. Each full one is sent on as the bytes of its columns."""

    def __init__(self, anchor: Path, send: Callable[[Batch], None]) -> None:
        self.batch = np.zeros(callbacks.BATCH_SIZE, np.int64)
        self._anchor = anchor
        self._send = send
        self._sent = 0

    def __len__(self) -> int:
        return self._sent + int(self.batch[0])

    def send_batch(self) -> None:
        limits.EVENTS.check(len(self), f"The first part of {self._anchor} alone")
        rows = self.batch[callbacks.HEADER :][: self.batch[0] * callbacks.ROW].reshape(-1, callbacks.ROW)
        details = rows.take(np.flatnonzero(rows[:, 1] >= FIRST_WITH_DETAILS), axis=0)[:, 3:]
        columns = zip((rows[:, 0], rows[:, 1], rows[:, 2], details), COLUMN_TYPES, strict=True)
        self._send([column.astype(dtype).tobytes() for column, dtype in columns])
        self._sent, self.batch[0] = len(self), 0

    def tallies(self) -> dict[str, int]:
        return dict(zip(callbacks.UNMODELLED, self.batch[callbacks.TALLIES : callbacks.SCRATCH].tolist(), strict=True))


def _read_location(reader: int, folder: Path, records: Records, location: int, rows: _Rows | None) -> int:
    """Add a location's records to `rows`, if given, and count them. Only one location's files are open at a time."""
    definitions, file = (folder / f"{location % 2**64}.{suffix}" for suffix in ("def", "evt"))
    declared = records.locations[location].events
    if not declared and not file.exists():
        return 0
    count, total = ctypes.c_uint64(), 0
    with _reading(file):
        events = handle("Reader_GetEvtReader", "pq", reader, location)
        # They hold id mappings and clock offsets. The format lets them be absent, but Score-P's ids need them.
        if definitions.exists() or records.creator.startswith("Score-P"):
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
            rows.send_batch()
        check(code)
        call("Reader_CloseEvtReader", "pp", reader, events)
    # Only these count truly. EZTrace declares 2, TAU one count for a whole process, and APEX some other number.
    if total < declared and records.creator.startswith(("Score-P", CREATOR)):
        raise damaged(file, f"it holds {total:,} of the {declared:,} events that the definitions announce")
    return total
