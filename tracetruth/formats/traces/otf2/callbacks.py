"""Compiled callbacks, through which the library hands over its event records.

Each appends rows of time, kind, ref and four details to a batch, and interrupts the reading when that is nearly full.
Ids stay as they are in the file. A batch starts with the number of its rows and the tallies of unmodelled records.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import numba
from numba import types

from tracetruth.data.definitions import Operation
from tracetruth.data.events import Kind
from tracetruth.formats.traces.otf2.library import MOST_ATTRIBUTES, external, numba_types
from tracetruth.support.compiled import cached_if_possible, compiled


class RawKind(IntEnum):
    """Records that become an event of another kind. Each comment gives the `ref`, then the details."""

    PROGRAM_BEGIN = 64  # name
    PROGRAM_END = 65
    PARAMETER_STRING = 66  # parameter; string
    PARAMETER_INT = 67  # parameter; value
    PARAMETER_UNSIGNED = 68  # parameter; value
    CONTEXT_ENTER = 69  # calling context
    CONTEXT_LEAVE = 70  # calling context
    PROBE = 71  # communicator; sender, tag, message, 0
    MRECV = 72  # 0; message, 0, 0, bytes
    IMRECV_REQUEST = 73  # 0; message, 0, 0, request
    IMRECV = 74  # 0; request, 0, 0, bytes
    CONTEXT_SAMPLE = 75  # calling context
    FLUSH_BEGIN = 76
    FLUSH_END = 77
    GET = 78
    PUT = 79
    ACCESS_COMPLETE = 80
    WINDOW_COLLECTIVE = 81  # window; as COLLECTIVE_END. A COLLECTIVE_BEGIN precedes it, and the next.
    FILE_COLLECTIVE = 82  # I/O handle; as COLLECTIVE_END


UNMODELLED = {
    "one-sided records": ("Rma",),
    "I/O records": ("Io",),
    "thread start and end records": ("ThreadCreate", "ThreadBegin", "ThreadWait", "ThreadEnd"),
    "OpenMP records of OTF2 1.1": ("Omp",),
    "records of unknown type": ("",),
}
"""Each sort of record that is only counted, with how its callbacks' names start. The first match holds."""
_REDUNDANT = ("MpiRequestTest", "CommCreate", "CommDestroy", "RmaWinCreate", "RmaWinDestroy", "RmaCollectiveBegin")
"""These say no more than the calls around them."""

ROW = 7
TALLIES = 1
SCRATCH = TALLIES + len(UNMODELLED)
HEADER = SCRATCH + 3
BATCH_ROWS = 1 << 15
BATCH_SIZE = HEADER + ROW * (BATCH_ROWS + MOST_ATTRIBUTES + 1)
"""One record gives at most a row for itself and one for each attribute."""

TASK_DEPENDS, FLUSH_BEGIN = int(Kind.TASK_DEPENDS), int(RawKind.FLUSH_BEGIN)
COLLECTIVE_BEGIN, ICOLLECTIVE_COMPLETE = int(Kind.COLLECTIVE_BEGIN), int(Kind.ICOLLECTIVE_COMPLETE)
BARRIER = int(Operation.BARRIER)
BLOCKING_COLLECTIVE_IO = 2

_count_attributes = external("AttributeList_GetNumberOfElements", "p")
_get_attribute = external("AttributeList_GetAttributeByIndex", "pippp")

Callback = Callable[..., int]


@compiled
def _store(batch: Any, time: int, kind: int, ref: int, a: int, b: int, c: int, d: int) -> int:
    at = HEADER + ROW * batch[0]
    batch[at], batch[at + 1], batch[at + 2] = time, kind, ref
    batch[at + 3], batch[at + 4], batch[at + 5], batch[at + 6] = a, b, c, d
    batch[0] += 1
    return int(batch[0] >= BATCH_ROWS)


# A callback may leave out the last arguments of its record, as C's calling conventions allow.
def _bare(kind: int) -> Callback:
    return lambda _, time, __, batch, ___: _store(batch, time, kind, 0, 0, 0, 0, 0)


def _ref(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, ref: _store(batch, time, kind, ref, 0, 0, 0, 0)


def _fork(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, model, threads: _store(batch, time, kind, threads, 0, 0, 0, 0)


def _ref_and_value(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, ref, value: _store(batch, time, kind, ref, value, 0, 0, 0)


def _request(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, request: _store(batch, time, kind, 0, 0, 0, 0, request)


def _two_values(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, first, last: _store(batch, time, kind, 0, first, 0, 0, last)


def _message(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, peer, comm, tag, size: _store(batch, time, kind, comm, peer, tag, size, 0)


def _five_values(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, a, comm, b, c, d: _store(batch, time, kind, comm, a, b, c, d)


def _lock(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, model, lock, order: _store(batch, time, kind, lock, order, model, 0, 0)


def _task(kind: int) -> Callback:
    return lambda _, time, __, batch, ___, team, thread, number: _store(batch, time, kind, team, thread, number, 0, 0)


def _task_create(kind: int) -> Callback:
    """Every attribute becomes a TASK_DEPENDS with its value and id; those with other meanings are dropped later."""

    def callback(_: int, time: int, __: int, batch: Any, attributes: int, team: int, thread: int, number: int) -> int:
        full = _store(batch, time, kind, team, thread, number, 0, 0)
        scratch = numba.carray(batch, HEADER).ctypes.data + 8 * SCRATCH
        for index in range(min(_count_attributes(attributes), MOST_ATTRIBUTES)):
            _get_attribute(attributes, index, scratch, scratch + 8, scratch + 16)
            full = _store(batch, time, TASK_DEPENDS, team, batch[SCRATCH + 2], batch[SCRATCH], 0, 0)
        return full

    return callback


def _metric(kind: int) -> Callback:
    def callback(_: int, time: int, __: int, batch: Any, ___: int, ref: int, count: int, sorts: Any, bits: Any) -> int:
        full = 0
        for member in range(count):
            full = _store(batch, time, kind, ref, bits[member], member, sorts[member], 0)
        return full

    return callback


def _flush(kind: int) -> Callback:
    def callback(_: int, time: int, __: int, batch: Any, ___: int, stop_time: int) -> int:
        _store(batch, time, FLUSH_BEGIN, 0, 0, 0, 0, 0)
        return _store(batch, max(stop_time, time), kind, 0, 0, 0, 0, 0)

    return callback


def _icollective(kind: int) -> Callback:
    def callback(
        _: int, time: int, __: int, batch: Any, ___: int,
        operation: int, comm: int, root: int, sent: int, received: int, request: int,
    ) -> int:  # fmt: skip
        _store(batch, time, ICOLLECTIVE_COMPLETE, 0, 0, 0, 0, request)
        return _store(batch, time, kind, comm, operation, root, sent, received)

    return callback


def _window_collective(kind: int) -> Callback:
    def callback(_: int, time: int, __: int, batch: Any, ___: int, operation: int, level: int, window: int) -> int:
        _store(batch, time, COLLECTIVE_BEGIN, 0, 0, 0, 0, 0)
        return _store(batch, time, kind, window, operation, -1, 0, 0)

    return callback


def _file_collective(kind: int) -> Callback:
    def callback(_: int, time: int, __: int, batch: Any, ___: int, handle: int, mode: int, flags: int) -> int:
        if flags != BLOCKING_COLLECTIVE_IO:
            return 0
        _store(batch, time, COLLECTIVE_BEGIN, 0, 0, 0, 0, 0)
        return _store(batch, time, kind, handle, BARRIER, -1, 0, 0)

    return callback


def _tally(cell: int) -> Callback:
    def callback(_: int, time: int, __: int, batch: Any, ___: int) -> int:
        batch[cell] += 1
        return 0

    return callback


_MODELLED: dict[str, tuple[Callable[[int], Callback], int, list[Any]]] = {
    "Enter": (_ref, Kind.ENTER, numba_types("i")),
    "Leave": (_ref, Kind.LEAVE, numba_types("i")),
    "MeasurementOnOff": (_ref, Kind.MEASUREMENT, numba_types("b")),
    "MpiSend": (_message, Kind.SEND, numba_types("iiiq")),
    "MpiRecv": (_message, Kind.RECV, numba_types("iiiq")),
    "MpiIsend": (_five_values, Kind.ISEND, numba_types("iiiqq")),
    "MpiIrecv": (_five_values, Kind.IRECV, numba_types("iiiqq")),
    "MpiIsendComplete": (_request, Kind.ISEND_COMPLETE, numba_types("q")),
    "MpiIrecvRequest": (_request, Kind.IRECV_REQUEST, numba_types("q")),
    "MpiRequestCancelled": (_request, Kind.REQUEST_CANCELLED, numba_types("q")),
    "MpiCollectiveBegin": (_bare, Kind.COLLECTIVE_BEGIN, []),
    "MpiCollectiveEnd": (_five_values, Kind.COLLECTIVE_END, numba_types("biiqq")),
    "NonBlockingCollectiveRequest": (_request, Kind.ICOLLECTIVE_REQUEST, numba_types("q")),
    "NonBlockingCollectiveComplete": (_icollective, Kind.COLLECTIVE_END, numba_types("biiqqq")),
    "RmaCollectiveEnd": (_window_collective, RawKind.WINDOW_COLLECTIVE, numba_types("bii")),
    "IoOperationBegin": (_file_collective, RawKind.FILE_COLLECTIVE, numba_types("ibi")),
    "RmaGet": (_bare, RawKind.GET, []),
    "RmaPut": (_bare, RawKind.PUT, []),
    "RmaOpCompleteBlocking": (_bare, RawKind.ACCESS_COMPLETE, []),
    "RmaOpCompleteNonBlocking": (_bare, RawKind.ACCESS_COMPLETE, []),
    "BufferFlush": (_flush, RawKind.FLUSH_END, numba_types("q")),
    "CallingContextSample": (_ref, RawKind.CONTEXT_SAMPLE, numba_types("i")),
    "MpiProbe": (_message, RawKind.PROBE, numba_types("iiiq")),
    "MpiMrecv": (_two_values, RawKind.MRECV, numba_types("qq")),
    "MpiImrecvRequest": (_two_values, RawKind.IMRECV_REQUEST, numba_types("qq")),
    "MpiImrecv": (_two_values, RawKind.IMRECV, numba_types("qq")),
    "ThreadFork": (_fork, Kind.FORK, numba_types("bi")),
    "ThreadJoin": (_bare, Kind.JOIN, []),
    "ThreadTeamBegin": (_ref, Kind.TEAM_BEGIN, numba_types("i")),
    "ThreadTeamEnd": (_ref, Kind.TEAM_END, numba_types("i")),
    "ThreadAcquireLock": (_lock, Kind.ACQUIRE_LOCK, numba_types("bii")),
    "ThreadReleaseLock": (_lock, Kind.RELEASE_LOCK, numba_types("bii")),
    "ThreadTaskCreate": (_task_create, Kind.TASK_CREATE, numba_types("iii")),
    "ThreadTaskSwitch": (_task, Kind.TASK_SWITCH, numba_types("iii")),
    "ThreadTaskComplete": (_task, Kind.TASK_COMPLETE, numba_types("iii")),
    "Metric": (_metric, Kind.COUNTER, [*numba_types("ib"), types.CPointer(types.uint8), types.CPointer(types.int64)]),
    "ParameterString": (_ref_and_value, RawKind.PARAMETER_STRING, numba_types("ii")),
    "ParameterInt": (_ref_and_value, RawKind.PARAMETER_INT, numba_types("iq")),
    "ParameterUnsignedInt": (_ref_and_value, RawKind.PARAMETER_UNSIGNED, numba_types("iq")),
    "CallingContextEnter": (_ref, RawKind.CONTEXT_ENTER, numba_types("i")),
    "CallingContextLeave": (_ref, RawKind.CONTEXT_LEAVE, numba_types("i")),
    "ProgramBegin": (_ref, RawKind.PROGRAM_BEGIN, numba_types("i")),
    "ProgramEnd": (_bare, RawKind.PROGRAM_END, []),
}


def callback_for(record: str) -> int:
    """The address of the callback for a record, such as `MpiSend`; 0 for none."""
    if record in _MODELLED:
        maker, kind, arguments = _MODELLED[record]
        return int(_compile(maker, int(kind), *arguments).address)
    if record in _REDUNDANT:
        return 0
    sort = next(number for number, starts in enumerate(UNMODELLED.values()) if record.startswith(starts))
    return int(_compile(_tally, TALLIES + sort).address)


@cache
def _compile(maker: Callable[[int], Callback], constant: int, *arguments: Any) -> Any:
    location_time_position = numba_types("qqq")
    signature = types.int32(*location_time_position, types.CPointer(types.int64), types.intp, *arguments)
    return cached_if_possible(numba.cfunc, maker(constant), signature)
