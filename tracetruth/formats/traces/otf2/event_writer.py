"""The compiled loop that hands one location's events to the library."""

from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Flags, Ints
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.formats.traces.otf2.enums import MEASUREMENT_OFF, MEASUREMENT_ON, Model
from tracetruth.formats.traces.otf2.library import MOST_ATTRIBUTES, external
from tracetruth.support.compiled import compiled

OPENMP = int(Model.OPENMP)
NO_EXIT_STATUS = -(2**63)
ALL_COUNTERS = 0
"""The metric class that holds every counter. Counter `n` alone is class `n + 1`."""

_enter = external("EvtWriter_Enter", "ppqi")
_leave = external("EvtWriter_Leave", "ppqi")
_program_begin = external("EvtWriter_ProgramBegin", "ppqiip")
_program_end = external("EvtWriter_ProgramEnd", "ppqq")
_measurement = external("EvtWriter_MeasurementOnOff", "ppqb")
_parameter_string = external("EvtWriter_ParameterString", "ppqii")
_parameter_int = external("EvtWriter_ParameterInt", "ppqiq")
_parameter_unsigned = external("EvtWriter_ParameterUnsignedInt", "ppqiq")
_metric = external("EvtWriter_Metric", "ppqibpp")
_send = external("EvtWriter_MpiSend", "ppqiiiq")
_isend = external("EvtWriter_MpiIsend", "ppqiiiqq")
_isend_complete = external("EvtWriter_MpiIsendComplete", "ppqq")
_irecv_request = external("EvtWriter_MpiIrecvRequest", "ppqq")
_recv = external("EvtWriter_MpiRecv", "ppqiiiq")
_irecv = external("EvtWriter_MpiIrecv", "ppqiiiqq")
_cancelled = external("EvtWriter_MpiRequestCancelled", "ppqq")
_collective_begin = external("EvtWriter_MpiCollectiveBegin", "ppq")
_collective_end = external("EvtWriter_MpiCollectiveEnd", "ppqbiiqq")
_icollective_request = external("EvtWriter_NonBlockingCollectiveRequest", "ppqq")
_icollective_complete = external("EvtWriter_NonBlockingCollectiveComplete", "ppqbiiqqq")
_fork = external("EvtWriter_ThreadFork", "ppqbi")
_join = external("EvtWriter_ThreadJoin", "ppqb")
_team_begin = external("EvtWriter_ThreadTeamBegin", "ppqi")
_team_end = external("EvtWriter_ThreadTeamEnd", "ppqi")
_acquire = external("EvtWriter_ThreadAcquireLock", "ppqbii")
_release = external("EvtWriter_ThreadReleaseLock", "ppqbii")
_task_create = external("EvtWriter_ThreadTaskCreate", "ppqiii")
_task_switch = external("EvtWriter_ThreadTaskSwitch", "ppqiii")
_task_complete = external("EvtWriter_ThreadTaskComplete", "ppqiii")
_add_attribute = external("AttributeList_AddUint64", "piq")


class Ids(NamedTuple):
    """What the definitions say, as far as the events need it."""

    program_name: Ints
    """For each region, the string that names it if it is a program, or else -1."""
    parameter: Ints
    parameter_value: Ints
    """For each name and value: the number itself, or the id of the string."""
    parameter_is_number: Flags
    depends_parameter: int
    counter_types: Ints
    counter_values: Ints
    """Room for one reading of each counter."""


def compile_writer() -> None:
    """Load the machine code, which a child process would otherwise load anew for each trace."""
    numbers = np.zeros(0, np.int64)
    nothing = Events(numbers.copy(), numbers.copy(), np.zeros(0, np.int8), np.zeros(0, np.int32), numbers.reshape(0, 4))
    ids = Ids(numbers, numbers, numbers, np.zeros(0, np.bool_), 0, np.zeros(0, np.int8), numbers)
    write_events(0, 0, nothing.time_ns, nothing.kind, nothing.ref, nothing.details.copy(), ids)


@compiled
def write_events(
    writer: int, attributes: int, time: Ints, kind: Ints, ref: Ints, details: Ints, ids: Ids
) -> tuple[int, int]:
    """Returns the library's error code, and the number of records. Peers are ranks within their communicator."""
    event = row = records = code = 0
    while event < len(time) and not code:
        at, what, taken = time[event], kind[event], 1
        if what < FIRST_WITH_DETAILS:
            code = _write_plain(writer, at, what, ref[event], ids)
        elif what == Kind.COUNTER:
            code, taken = _write_counters(writer, time[event:], kind[event:], ref[event:], details[row:], ids)
        else:
            a, b, c, d = details[row, 0], details[row, 1], details[row, 2], details[row, 3]
            if what <= Kind.COLLECTIVE_END:
                code = _write_mpi(writer, at, what, ref[event], a, b, c, d)
            elif what == Kind.ICOLLECTIVE_REQUEST:
                code = _icollective_request(writer, 0, at, d)
            elif what == Kind.ICOLLECTIVE_COMPLETE:
                code, taken = _write_icollective(writer, at, kind[event:], ref[event:], details[row:])
            elif what == Kind.TASK_CREATE:
                while taken <= MOST_ATTRIBUTES and event + taken < len(time):
                    if kind[event + taken] != Kind.TASK_DEPENDS:
                        break
                    _add_attribute(attributes, taken - 1, details[row + taken, 0] << 32 | details[row + taken, 1])
                    taken += 1
                code = _task_create(writer, attributes, at, ref[event], a, b)
            else:
                code = _write_thread(writer, at, what, ref[event], a, b, ids.depends_parameter)
        row += taken if what >= FIRST_WITH_DETAILS else 0
        event, records = event + taken, records + (what != Kind.ICOLLECTIVE_COMPLETE or taken > 1)
    return code, records


@compiled
def _write_plain(writer: int, at: int, kind: int, ref: int, ids: Ids) -> int:
    if kind == Kind.ENTER:
        name = ids.program_name[ref]
        code = _enter(writer, 0, at, ref) if name < 0 else _program_begin(writer, 0, at, name, 0, 0)
    elif kind == Kind.LEAVE:
        code = _leave(writer, 0, at, ref) if ids.program_name[ref] < 0 else _program_end(writer, 0, at, NO_EXIT_STATUS)
    elif kind == Kind.COLLECTIVE_BEGIN:
        code = _collective_begin(writer, 0, at)
    elif kind == Kind.FORK:
        code = _fork(writer, 0, at, OPENMP, ref)
    elif kind == Kind.JOIN:
        code = _join(writer, 0, at, OPENMP)
    elif kind == Kind.TEAM_BEGIN:
        code = _team_begin(writer, 0, at, ref)
    elif kind == Kind.TEAM_END:
        code = _team_end(writer, 0, at, ref)
    elif kind == Kind.MEASUREMENT:
        code = _measurement(writer, 0, at, MEASUREMENT_ON if ref else MEASUREMENT_OFF)
    elif ids.parameter_is_number[ref]:
        code = _parameter_int(writer, 0, at, ids.parameter[ref], ids.parameter_value[ref])
    else:
        code = _parameter_string(writer, 0, at, ids.parameter[ref], ids.parameter_value[ref])
    return int(code)


@compiled
def _write_mpi(writer: int, at: int, kind: int, communicator: int, a: int, b: int, c: int, d: int) -> int:
    if kind == Kind.SEND:
        code = _send(writer, 0, at, a, communicator, b, c)
    elif kind == Kind.ISEND:
        code = _isend(writer, 0, at, a, communicator, b, c, d)
    elif kind == Kind.ISEND_COMPLETE:
        code = _isend_complete(writer, 0, at, d)
    elif kind == Kind.IRECV_REQUEST:
        code = _irecv_request(writer, 0, at, d)
    elif kind == Kind.RECV:
        code = _recv(writer, 0, at, a, communicator, b, c)
    elif kind == Kind.IRECV:
        code = _irecv(writer, 0, at, a, communicator, b, c, d)
    elif kind == Kind.REQUEST_CANCELLED:
        code = _cancelled(writer, 0, at, d)
    else:
        code = _collective_end(writer, 0, at, a, communicator, b, c, d)
    return int(code)


@compiled
def _write_icollective(writer: int, at: int, kind: Ints, ref: Ints, details: Ints) -> tuple[int, int]:
    """One record for a completion and the COLLECTIVE_END behind it; none if that was lost."""
    if len(kind) < 2 or kind[1] != Kind.COLLECTIVE_END:
        return 0, 1
    operation, root, sent, received = details[1]
    return _icollective_complete(writer, 0, at, operation, ref[1], root, sent, received, details[0, 3]), 2


@compiled
def _write_thread(writer: int, at: int, kind: int, ref: int, a: int, b: int, depends_parameter: int) -> int:
    if kind == Kind.ACQUIRE_LOCK:
        code = _acquire(writer, 0, at, b if b else OPENMP, ref, a)
    elif kind == Kind.RELEASE_LOCK:
        code = _release(writer, 0, at, b if b else OPENMP, ref, a)
    elif kind == Kind.TASK_SWITCH:
        code = _task_switch(writer, 0, at, ref, a, b)
    elif kind == Kind.TASK_COMPLETE:
        code = _task_complete(writer, 0, at, ref, a, b)
    else:
        code = _parameter_unsigned(writer, 0, at, depends_parameter, a << 32 | b)
    return int(code)


@compiled
def _write_counters(writer: int, time: Ints, kind: Ints, ref: Ints, details: Ints, ids: Ids) -> tuple[int, int]:
    """One record for the first reading, or for a reading of every counter if they come in their order."""
    count, counters = 0, len(ids.counter_values)
    while count < min(counters, len(time)) and kind[count] == Kind.COUNTER:
        if ref[count] != count or time[count] != time[0]:
            break
        ids.counter_values[count] = details[count, 0]
        count += 1
    metric = ALL_COUNTERS
    if count < counters:
        metric, count, ids.counter_values[0] = ref[0] + 1, 1, details[0, 0]
    types, values = ids.counter_types.ctypes.data, ids.counter_values.ctypes.data
    return _metric(writer, 0, time[0], metric, count, types, values), count
