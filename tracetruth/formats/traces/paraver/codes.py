"""Paraver's states and event types. They are numbered as Extrae does, so that Paraver's own views work."""

from enum import IntEnum

from tracetruth.data.definitions import Counter, Paradigm, Region, Role

STATE, EVENT, COMMUNICATION = 1, 2, 3
STATES = (
    "Idle", "Running", "Not created", "Waiting a message", "Blocking Send", "Synchronization", "Test/Probe",
    "Scheduling and Fork/Join", "Wait/WaitAll", "Blocked", "Immediate Send", "Immediate Receive", "I/O",
    "Group Communication", "Tracing Disabled", "Others", "Send Receive",
)  # fmt: skip


class Type(IntEnum):
    """Event types. A value other than 0 begins something, and 0 ends it."""

    APPLICATION = 40000001
    TRACER_START = 40000002
    FLUSH = 40000003
    IO_CALL = 40000004
    TRACING = 40000012
    CPU_BURST = 40000015
    MPI_POINT_TO_POINT = 50000001
    MPI_COLLECTIVE = 50000002
    MPI_OTHER = 50000003
    MPI_ONE_SIDED = 50000004
    MPI_IO = 50000005
    SENT_BYTES = 50100001
    RECEIVED_BYTES = 50100002
    IS_ROOT = 50100003
    COMMUNICATOR = 50100004
    PARALLEL = 60000001
    WORKSHARING = 60000002
    BARRIER = 60000005
    NAMED_LOCK = 60000006
    UNNAMED_LOCK = 60000007
    PARALLEL_FUNCTION = 60000018
    USER_FUNCTION = 60000019
    TASK_CREATE = 60000021
    TASK_WAIT = 60000022
    TASK_FUNCTION = 60000023
    LOCK_ADDRESS = 60000032
    DEFINITIONS = 91000100
    """Our own, and in the labels only: each value's label is one definition, as JSON."""


MPI_TYPES = range(Type.MPI_POINT_TO_POINT, Type.MPI_IO + 1)
LINE_OFFSET = 100
"""The type that gives a function's source line is this much higher than the function's."""
CALLERS = range(70000001, 70000100)
"""The functions above an MPI call, innermost first."""
COUNTERS = range(42000000, 43000000)
"""Each value is the rise since the thread's last reading."""
USERS_OWN = range(1, 30000000)
OWN_KINDS = range(91000000, 91000100)
"""An event that Extrae has no code for, by its `Kind`. The value is its `ref` plus 1, and its details precede it."""
OWN_DETAILS = range(91000110, 91000114)

_MPI_VALUES = {
    "send": 1, "recv": 2, "isend": 3, "irecv": 4, "wait": 5, "waitall": 6, "bcast": 7, "barrier": 8, "reduce": 9,
    "allreduce": 10, "alltoall": 11, "alltoallv": 12, "gather": 13, "gatherv": 14, "scatter": 15, "scatterv": 16,
    "allgather": 17, "allgatherv": 18, "comm_rank": 19, "comm_size": 20, "comm_create": 21, "comm_dup": 22,
    "comm_split": 23, "comm_group": 24, "comm_free": 25, "scan": 30, "init": 31, "finalize": 32, "bsend": 33,
    "ssend": 34, "rsend": 35, "ibsend": 36, "issend": 37, "irsend": 38, "test": 39, "cancel": 40, "sendrecv": 41,
    "sendrecv_replace": 42, "cart_create": 43, "cart_shift": 44, "cart_coords": 45, "cart_get": 46, "cart_rank": 48,
    "cart_sub": 49, "graph_create": 54, "waitany": 59, "waitsome": 60, "probe": 61, "iprobe": 62,
    "reduce_scatter": 80, "request_free": 115, "recv_init": 116, "send_init": 117, "start": 123, "startall": 124,
    "testall": 125, "testany": 126, "testsome": 128, "ireduce": 155, "iallreduce": 156, "ibarrier": 157,
    "ibcast": 158, "ialltoall": 159, "ialltoallv": 160, "iallgather": 161, "iallgatherv": 162, "igather": 163,
    "igatherv": 164, "iscatter": 165, "iscatterv": 166,
}  # fmt: skip
_FIRST_OWN_MPI_VALUE = 1000
# The low bits of PAPI's preset codes.
_PAPI_CODES = {
    "L1_DCM": 0, "L1_ICM": 1, "L2_DCM": 2, "L2_ICM": 3, "L3_DCM": 4, "L3_ICM": 5, "L1_TCM": 6, "L2_TCM": 7,
    "L3_TCM": 8, "TLB_DM": 20, "MEM_SCY": 34, "BR_MSP": 46, "TOT_INS": 50, "FP_INS": 52, "LD_INS": 53, "SR_INS": 54,
    "BR_INS": 55, "VEC_INS": 56, "RES_STL": 57, "FP_STAL": 58, "TOT_CYC": 59, "LST_INS": 60, "L1_DCA": 64,
    "L2_DCA": 65, "L3_DCA": 66, "L1_TCA": 88, "L2_TCA": 89, "L3_TCA": 90, "FP_OPS": 102, "SP_OPS": 103,
    "DP_OPS": 104, "REF_CYC": 107,
}  # fmt: skip
_FIRST_NATIVE_CODE = 1000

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


def event_of(region: Region, ref: int) -> tuple[Type, int]:
    """The type and value with which a thread enters this region."""
    if region.paradigm is not Paradigm.MPI:
        return Type.USER_FUNCTION, ref + 1
    call = region.name.lower().removeprefix("mpi_")
    value = _MPI_VALUES.get(call, _FIRST_OWN_MPI_VALUE + ref)
    if region.role in (Role.BARRIER, *_GROUP_ROLES) or call.endswith("scan"):
        return Type.MPI_COLLECTIVE, value
    is_other = STATES[state_of(region)] == "Others" or call.startswith("test") or call.endswith("_init")
    return Type.MPI_OTHER if is_other else Type.MPI_POINT_TO_POINT, value


def counter_type(counter: Counter, ref: int) -> int:
    return COUNTERS[_PAPI_CODES.get(counter.name.removeprefix("PAPI_"), _FIRST_NATIVE_CODE + ref)]
