"""Paraver's states and event types. They are numbered as Extrae does, so that Paraver's own views work."""

from enum import IntEnum

from tracetruth.data.definitions import Counter, Paradigm, Region, Role
from tracetruth.data.trace import Trace

STATES = (
    "Idle", "Running", "Not created", "Waiting a message", "Blocking Send", "Synchronization", "Test/Probe",
    "Scheduling and Fork/Join", "Wait/WaitAll", "Blocked", "Immediate Send", "Immediate Receive", "I/O",
    "Group Communication", "Tracing Disabled", "Others", "Send Receive",
)  # fmt: skip


class EventType(IntEnum):
    MPI_POINT_TO_POINT = 50000001
    MPI_COLLECTIVE = 50000002
    MPI_OTHER = 50000003
    USER_FUNCTION = 60000019


_TYPE_NAMES = {
    EventType.MPI_POINT_TO_POINT: "MPI Point-to-point",
    EventType.MPI_COLLECTIVE: "MPI Collective Comm",
    EventType.MPI_OTHER: "MPI Other",
    EventType.USER_FUNCTION: "User function",
}
_MPI_VALUES = {
    "send": 1, "recv": 2, "isend": 3, "irecv": 4, "wait": 5, "waitall": 6, "bcast": 7, "barrier": 8, "reduce": 9,
    "allreduce": 10, "alltoall": 11, "alltoallv": 12, "gather": 13, "gatherv": 14, "scatter": 15, "scatterv": 16,
    "allgather": 17, "allgatherv": 18, "comm_rank": 19, "comm_size": 20, "init": 31, "finalize": 32, "sendrecv": 41,
}  # fmt: skip
_FIRST_OWN_MPI_VALUE = 1000
_COUNTER_TYPES = {"PAPI_TOT_INS": 42000050, "PAPI_TOT_CYC": 42000059}
_FIRST_OWN_COUNTER_TYPE = 42001000

_MPI_STATES = (
    ("sendrecv", "Send Receive"),
    ("irecv", "Immediate Receive"),
    ("recv", "Waiting a message"),
    ("wait", "Wait/WaitAll"),
    ("test", "Test/Probe"),
    ("probe", "Test/Probe"),
    ("isend", "Immediate Send"),
    ("issend", "Immediate Send"),
    ("send", "Blocking Send"),
)
_GROUP_ROLES = (Role.COLL_ONE2ALL, Role.COLL_ALL2ONE, Role.COLL_ALL2ALL)
_SYNCHRONISING_ROLES = (Role.BARRIER, Role.IMPLICIT_BARRIER, Role.TASK_WAIT, Role.CRITICAL)


def state_of(region: Region) -> int:
    if region.role in _SYNCHRONISING_ROLES or (region.paradigm is Paradigm.OPENMP and region.role is Role.WRAPPER):
        name = "Synchronization"
    elif region.paradigm is Paradigm.MPI:
        by_name = (state for word, state in _MPI_STATES if word in region.name.lower())
        name = "Group Communication" if region.role in _GROUP_ROLES else next(by_name, "Others")
    elif region.role is Role.TASK_CREATE:
        name = "Scheduling and Fork/Join"
    else:
        name = "Others" if region.paradigm is Paradigm.OTHER else "Running"
    return STATES.index(name)


def event_of(region: Region, ref: int) -> tuple[EventType, int]:
    """The type and value that say that a thread is in this region."""
    if region.paradigm is not Paradigm.MPI:
        return EventType.USER_FUNCTION, ref + 1
    value = _MPI_VALUES.get(region.name.lower().removeprefix("mpi_"), _FIRST_OWN_MPI_VALUE + ref)
    if region.role in (Role.BARRIER, *_GROUP_ROLES):
        return EventType.MPI_COLLECTIVE, value
    return EventType.MPI_OTHER if STATES[state_of(region)] == "Others" else EventType.MPI_POINT_TO_POINT, value


def counter_type(counter: Counter, ref: int) -> int:
    return _COUNTER_TYPES.get(counter.name, _FIRST_OWN_COUNTER_TYPE + ref)


def nodes_of(trace: Trace) -> dict[tuple[str, ...], list[int]]:
    """The locations on each node. Paraver numbers its CPUs in this order, from 1."""
    nodes: dict[tuple[str, ...], list[int]] = {}
    for index, location in enumerate(trace.definitions.locations):
        nodes.setdefault(location.place, []).append(index)
    return nodes


def labels_text(trace: Trace) -> str:
    sections = [
        "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\nFLAG_ICONS ENABLED\n"
        "NUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37",
        "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is",
        "STATES\n" + "\n".join(f"{number} {name}" for number, name in enumerate(STATES)),
    ]
    values: dict[EventType, dict[int, str]] = {}
    for ref, region in enumerate(trace.definitions.regions):
        event_type, value = event_of(region, ref)
        values.setdefault(event_type, {0: "End" if event_type is EventType.USER_FUNCTION else "Outside MPI"})
        values[event_type][value] = _one_line(region.name)
    for event_type, names in sorted(values.items()):
        lines = "\n".join(f"{value} {name}" for value, name in sorted(names.items()))
        sections.append(f"EVENT_TYPE\n0 {event_type:d} {_TYPE_NAMES[event_type]}\nVALUES\n{lines}")
    for ref, counter in enumerate(trace.definitions.counters):
        sections.append(f"EVENT_TYPE\n7 {counter_type(counter, ref)} {_one_line(counter.name)}")
    return "\n\n\n".join(sections) + "\n"


def rows_text(trace: Trace) -> str:
    nodes = nodes_of(trace)
    names = [_one_line(place[-1]) if place else "node" for place in nodes]
    levels = {
        "CPU": [
            f"{cpu}.{name}" for name, own in zip(names, nodes.values(), strict=True) for cpu in range(1, len(own) + 1)
        ],
        "NODE": names,
        "THREAD": [f"rank {each.rank} thread {each.thread}" for each in trace.definitions.locations],
    }
    return "\n".join(f"LEVEL {level} SIZE {len(rows)}\n" + "\n".join(rows) + "\n" for level, rows in levels.items())


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "?"
