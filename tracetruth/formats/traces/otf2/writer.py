"""From a `Trace` to an OTF2 archive. The same trace always gives the same bytes."""

import ctypes
import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import PEER, ROOT, Events, Kind
from tracetruth.data.trace import Trace
from tracetruth.formats.traces.otf2.definition_writer import DefinitionWriter, location_id
from tracetruth.formats.traces.otf2.event_writer import Ids, compile_writer, write_events
from tracetruth.formats.traces.otf2.finalize import with_held_finalize
from tracetruth.formats.traces.otf2.isolation import CrashError, isolated
from tracetruth.formats.traces.otf2.layout import Memberships
from tracetruth.formats.traces.otf2.library import (
    CREATOR,
    LibraryError,
    c_signature,
    call,
    check,
    function,
    handle,
    provides,
    report_errors_to,
)

NAME = "traces"
WRITE, POSIX, UNCOMPRESSED, FLUSH = 0, 1, 1, 1
SMALLEST_CHUNK_BYTES = 256 * 1024
"""The library clears a chunk for each location, so larger ones only slow down traces of many ranks."""
BYTES_PER_MEMBER = 10
COMPLETE = ("MPI_COMMUNICATION", "THREAD_FORK_JOIN_EVENT", "THREAD_CREATE_WAIT_EVENT", "THREAD_LOCK_EVENT")

_BEFORE_FLUSH = c_signature("", "b")(lambda: FLUSH)
_FLUSH_CALLBACKS = (ctypes.c_void_p * 2)(ctypes.cast(_BEFORE_FLUSH, ctypes.c_void_p), None)


def write_otf2(trace: Trace, folder: Path) -> None:
    """Write in a child process, because the library frees a buffer twice after it has met a full disk."""
    events = trace.events if trace.unmended is None else trace.unmended
    if (first_ns := events.time_ns.min(initial=0)) < 0:
        events = replace(events, time_ns=events.time_ns - first_ns)

    def fail(cause: object) -> NoReturn:
        raise OSError(f"Cannot write the trace: {cause}.")

    compile_writer()
    try:
        isolated(partial(_write_archive, trace.definitions, events, folder), fail, cpu_s=0)
    except (LibraryError, CrashError) as error:
        fail(str(error) or "the OTF2 library crashed")


def _write_archive(definitions: Definitions, events: Events, folder: Path, on_error: Callable[[str], None]) -> None:
    report_errors_to(on_error)
    # A group of all locations has to fit into one chunk of definitions.
    chunks = SMALLEST_CHUNK_BYTES, max(SMALLEST_CHUNK_BYTES, BYTES_PER_MEMBER * len(definitions.locations))
    names = os.fsencode(folder), NAME.encode()
    archive = handle("Archive_Open", "ssbqqbb", *names, WRITE, *chunks, POSIX, UNCOMPRESSED)
    call("Archive_SetFlushCallbacks", "ppp", archive, _FLUSH_CALLBACKS, None)
    call("Archive_SetSerialCollectiveCallbacks", "p", archive)
    _describe_archive(archive, events)
    held = with_held_finalize(definitions, events)
    writer = DefinitionWriter(handle("Archive_GetGlobalDefWriter", "p", archive), definitions, held is not events)
    ids = writer.write_before_events(int(events.time_ns.max(initial=0)), _most_predecessors(events))
    writer.write_after_events(_write_locations(archive, definitions, held, ids))
    call("Archive_Close", "p", archive)


def _describe_archive(archive: int, events: Events) -> None:
    call("Archive_SetCreator", "ps", archive, CREATOR.encode())
    for records in COMPLETE:
        call("Archive_SetBoolProperty", "psbb", archive, f"OTF2::{records}_COMPLETE".encode(), True, True)
    # The library would draw the id at random. It offers no public way to choose one.
    if provides("otf2_archive_set_trace_id"):
        function("otf2_archive_set_trace_id", "pq")(archive, 1 << 32 | zlib.crc32(events.time_ns.data))


def _most_predecessors(events: Events) -> int:
    depends = events.of_kind(Kind.TASK_DEPENDS)
    before_the_run = depends - np.arange(len(depends))
    return int(np.unique(before_the_run, return_counts=True)[1].max(initial=0))


def _write_locations(archive: int, definitions: Definitions, events: Events, ids: Ids) -> list[int]:
    """Write and close one location after another, and return how many records each has."""
    details = _with_inner_ranks(definitions, events)
    starts, rows = events.starts.tolist(), np.searchsorted(events.with_details, events.starts).tolist()
    call("Archive_OpenEvtFiles", "p", archive)
    call("Archive_OpenDefFiles", "p", archive)
    attributes = handle("AttributeList_New", "")
    counts = []
    for index, location in enumerate(map(location_id, definitions.locations)):
        own = slice(starts[index], starts[index + 1])
        writer = handle("Archive_GetEvtWriter", "pq", archive, location)
        columns = events.time_ns[own], events.kind[own], events.ref[own], details[rows[index] : rows[index + 1]]
        code, count = write_events(writer, attributes, *columns, ids)
        check(code)
        counts.append(count)
        call("Archive_CloseEvtWriter", "pp", archive, writer)
        call("Archive_CloseDefWriter", "pp", archive, handle("Archive_GetDefWriter", "pq", archive, location))
    call("Archive_CloseDefFiles", "p", archive)
    call("Archive_CloseEvtFiles", "p", archive)
    return counts


def _with_inner_ranks(definitions: Definitions, events: Events) -> Ints:
    """The details, with each peer and root as a rank within its communicator."""
    memberships = Memberships([each.members for each in definitions.communicators])
    details = events.details.copy()
    for wanted, column in (((Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV), PEER), ((Kind.COLLECTIVE_END,), ROOT)):
        rows = events.rows_of(*wanted)
        details[rows, column] = memberships.inner_rank(events.ref[events.with_details[rows]], details[rows, column])
    return details
