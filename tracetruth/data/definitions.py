"""What the numbers in a trace stand for. Events and tables refer to these by position."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto

import numpy as np

from tracetruth.data.columns import Ints


class Paradigm(StrEnum):
    USER = auto()
    """The application's own code, however it was instrumented."""
    MPI = auto()
    OPENMP = auto()
    OTHER = auto()
    """The tracer itself, and runtimes that are not modelled."""


class Role(StrEnum):
    """What a region is for. Most are OTF2's region roles of the same name."""

    PROGRAM = auto()
    """From a process's PROGRAM_BEGIN record to its PROGRAM_END."""
    FUNCTION = auto()
    WRAPPER = auto()
    ARTIFICIAL = auto()
    POINT2POINT = auto()
    BARRIER = auto()
    COLL_ONE2ALL = auto()
    COLL_ALL2ONE = auto()
    COLL_ALL2ALL = auto()
    COLL_OTHER = auto()
    PARALLEL = auto()
    LOOP = auto()
    SECTIONS = auto()
    SECTION = auto()
    SINGLE = auto()
    SINGLE_SBLOCK = auto()
    MASTER = auto()
    CRITICAL = auto()
    CRITICAL_SBLOCK = auto()
    ATOMIC = auto()
    IMPLICIT_BARRIER = auto()
    TASK = auto()
    TASK_UNTIED = auto()
    TASK_CREATE = auto()
    TASK_WAIT = auto()
    RMA = auto()
    FILE_IO = auto()
    KERNEL = auto()
    DATA_TRANSFER = auto()
    """A copy between host and device, on the device's stream."""
    COLL_NEIGHBOR = auto()
    DEVICE_LAUNCH = auto()
    """A call on the host that starts a kernel. The next two start a copy, and wait for the device."""
    DEVICE_COPY = auto()
    DEVICE_WAIT = auto()


class Operation(IntEnum):
    """Collective operations, numbered as in OTF2."""

    BARRIER = 0
    BCAST = 1
    GATHER = 2
    GATHERV = 3
    SCATTER = 4
    SCATTERV = 5
    ALLGATHER = 6
    ALLGATHERV = 7
    ALLTOALL = 8
    ALLTOALLV = 9
    ALLTOALLW = 10
    ALLREDUCE = 11
    REDUCE = 12
    REDUCE_SCATTER = 13
    SCAN = 14
    EXSCAN = 15
    REDUCE_SCATTER_BLOCK = 16
    CREATE_HANDLE = 17
    DESTROY_HANDLE = 18
    ALLOCATE = 19
    DEALLOCATE = 20
    CREATE_HANDLE_AND_ALLOCATE = 21
    DESTROY_HANDLE_AND_DEALLOCATE = 22
    # No record has these. The table of collectives gives them to calls that are recorded as some other operation.
    NEIGHBORHOOD = 23
    WINDOW = 24
    FILE = 25


FROM_ROOT = (Operation.BCAST, Operation.SCATTER, Operation.SCATTERV)
TO_ROOT = (Operation.REDUCE, Operation.GATHER, Operation.GATHERV)
SCANS = (Operation.SCAN, Operation.EXSCAN)
ALL_TO_ALL = (
    Operation.ALLGATHER,
    Operation.ALLGATHERV,
    Operation.ALLTOALL,
    Operation.ALLTOALLV,
    Operation.ALLTOALLW,
    Operation.ALLREDUCE,
    Operation.REDUCE_SCATTER,
    Operation.REDUCE_SCATTER_BLOCK,
)


@dataclass(frozen=True)
class Region:
    name: str
    paradigm: Paradigm = Paradigm.USER
    role: Role = Role.FUNCTION
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class Location:
    """One thread of one rank. A trace lists its locations by rank, then by thread."""

    rank: int
    thread: int = 0
    place: tuple[str, ...] = ()
    """The rank's path in the system tree, below the machine itself; the last name is its node."""
    is_stream: bool = False
    """Whether it is a stream of the rank's GPU. Those are numbered after its threads."""

    @property
    def name(self) -> str:
        """As Score-P would call it."""
        if self.is_stream:
            return f"GPU stream {self.thread}"
        return f"OMP thread {self.thread}" if self.thread else "Master thread"


@dataclass(frozen=True)
class Communicator:
    """An MPI communicator, whose members are world ranks, or a thread team, whose members are locations.

    An MPI communicator with no members is MPI_COMM_SELF.
    """

    name: str
    members: tuple[int, ...]
    paradigm: Paradigm = Paradigm.MPI


@dataclass(frozen=True)
class Counter:
    name: str
    unit: str = "#"
    accumulated: bool = True
    """Whether readings count up from the start, as PAPI's do, or each stands alone, like a temperature."""


@dataclass(frozen=True)
class Definitions:
    locations: tuple[Location, ...]
    regions: tuple[Region, ...]
    communicators: tuple[Communicator, ...] = ()
    counters: tuple[Counter, ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()
    """Each name and value that a PARAMETER event gave."""

    @property
    def rank_of(self) -> Ints:
        """The world rank of each location."""
        return np.array([location.rank for location in self.locations], np.int64)
