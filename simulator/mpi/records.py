"""The events that Score-P records for MPI's calls, as patterns of the logs' shorthand."""

from functools import cached_property

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.simulator.engine.recorder import Recorder
from tracetruth.simulator.engine.shorthand import Entry, packer

ROLES = {
    "MPI_Barrier": Role.BARRIER,
    "MPI_Comm_split": Role.COLL_OTHER,
    **dict.fromkeys(("MPI_Bcast", "MPI_Scatter"), Role.COLL_ONE2ALL),
    **dict.fromkeys(("MPI_Reduce", "MPI_Gather"), Role.COLL_ALL2ONE),
    **dict.fromkeys(("MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall"), Role.COLL_ALL2ALL),
}

pack_call = packer(6)
"""An MPI_Isend or a collective: its start, end and four details."""
pack_request = packer(2)
"""An MPI_Irecv, or the completion of a send: its time and the request's number."""
_DETAILS, _REQUEST = (3, 4, 5, 6), (0, 0, 0, 2)


# Scalasca knows MPI's regions by their file name.
INIT, FINALIZE = (Region(name, Paradigm.MPI, file="MPI") for name in ("MPI_Init", "MPI_Finalize"))


def mpi_region(name: str) -> Region:
    return Region(name, Paradigm.MPI, ROLES.get(name, Role.POINT2POINT), file="MPI")


class Brackets(dict[str, tuple[int, int]]):
    """The codes for entering and leaving each MPI function, whose region is defined when it is first called."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __missing__(self, name: str) -> tuple[int, int]:
        codes, region = self._recorder.codes, self._recorder.region(mpi_region(name))
        self[name] = codes[Kind.ENTER, region], codes[Kind.LEAVE, region]
        return self[name]


class Codes:
    """One communicator's codes. A call's region is defined when its code is first asked for."""

    def __init__(self, recorder: Recorder, communicator: int) -> None:
        self._recorder = recorder
        self._communicator = communicator
        self.send = recorder.codes[Kind.SEND, communicator]
        self.recv = recorder.codes[Kind.RECV, communicator]
        self.irecv = recorder.codes[Kind.IRECV, communicator]
        self.isend_complete = recorder.patterns[Entry(Kind.ISEND_COMPLETE, details=_REQUEST),]

    @cached_property
    def irecv_call(self) -> int:
        return self._call("MPI_Irecv", [Entry(Kind.IRECV_REQUEST, details=_REQUEST)], end=1)

    @cached_property
    def isend_call(self) -> int:
        return self._call("MPI_Isend", [Entry(Kind.ISEND, self._communicator, details=_DETAILS)], end=2)

    def collective_call(self, name: str) -> int:
        inside = [Entry(Kind.COLLECTIVE_BEGIN), Entry(Kind.COLLECTIVE_END, self._communicator, 2, _DETAILS)]
        return self._call(name, inside, end=2)

    def _call(self, name: str, inside: list[Entry], end: int) -> int:
        region = self._recorder.region(mpi_region(name))
        return self._recorder.patterns[Entry(Kind.ENTER, region), *inside, Entry(Kind.LEAVE, region, end)]
