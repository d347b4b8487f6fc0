"""What a simulated program is given: one rank, with MPI's calls as its methods."""

from collections.abc import Hashable
from functools import lru_cache, partial
from math import isqrt

from tracetruth.data.definitions import Operation, Role
from tracetruth.data.events import Kind
from tracetruth.simulator.clock import Program, Steps
from tracetruth.simulator.collectives.execution import describe_meeting, run_collective
from tracetruth.simulator.mpi.endpoint import blocking
from tracetruth.simulator.mpi.point_to_point import PointToPoint, no_such_rank
from tracetruth.simulator.mpi.world import ROLES, Comm, Group, Meeting
from tracetruth.support.errors import InputError

_COLLECTIVE_BEGIN, _COLLECTIVE_END = int(Kind.COLLECTIVE_BEGIN), int(Kind.COLLECTIVE_END)


class Rank(PointToPoint):
    """One MPI rank: `rank` of `size`. In a collective, `nbytes` is what each rank gives to or gets from each other."""

    @blocking
    def barrier(self, *, comm: Comm | None = None) -> Program:
        return self._collective("barrier", 0, None, comm)

    @blocking
    def bcast(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("bcast", nbytes, root, comm)

    @blocking
    def reduce(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("reduce", nbytes, root, comm)

    @blocking
    def gather(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("gather", nbytes, root, comm)

    @blocking
    def scatter(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("scatter", nbytes, root, comm)

    @blocking
    def allreduce(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("allreduce", nbytes, None, comm)

    @blocking
    def allgather(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("allgather", nbytes, None, comm)

    @blocking
    def alltoall(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("alltoall", nbytes, None, comm)

    @blocking
    def split(self, color: Hashable, key: int = 0, *, comm: Comm | None = None) -> Steps[Comm]:
        """MPI_Comm_split: a communicator of the ranks with this `color`, ordered by `key` and then by rank."""
        comm = comm or self.world
        enter, leave = self.calls["MPI_Comm_split"]
        self.records += (self.now_ns, enter, self.now_ns, _COLLECTIVE_BEGIN)
        meeting = comm.group.join(comm.rank, "MPI_Comm_split", self.now_ns)
        meeting.values[comm.rank] = color, key
        if len(meeting.values) == comm.size:
            meeting.complete.succeed((max(meeting.arrivals_ns.values()), self._split_groups(comm, meeting)))
        self.now_ns, groups = yield from self.block(meeting.complete, partial(describe_meeting, comm.group, meeting))
        self.log.add(self.now_ns, Kind.COLLECTIVE_END, comm.group.ref, Operation.CREATE_HANDLE, -1)
        self.records += (self.now_ns, leave)
        return Comm(groups[color], groups[color].rank_of[self.rank])

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of the squarest grid of all ranks, which fill it row by row."""
        return _squarest_grid(self.size)

    def neighbours(self, *, periodic: bool = True) -> list[int]:
        """The distinct ranks above, below, left and right of this one in `grid`."""
        rows, columns = _squarest_grid(self.size)
        row, column = divmod(self.rank, columns)
        places = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
        ranks = [
            y % rows * columns + x % columns for y, x in places if periodic or (0 <= y < rows and 0 <= x < columns)
        ]
        return [rank for rank in dict.fromkeys(ranks) if rank != self.rank]

    def _collective(self, operation: str, nbytes: int, root: int | None, comm: Comm | None) -> Program:
        comm = comm or self.world
        group = comm.group
        if root is not None and not 0 <= root < comm.size:
            raise no_such_rank(group, root)
        name, call, number = _describe(operation, nbytes, root)
        enter, leave = self.calls[name]
        self.records += (self.now_ns, enter, self.now_ns, _COLLECTIVE_BEGIN)
        meeting = group.join(comm.rank, call, self.now_ns)
        yield from run_collective(self, comm, meeting, operation, int(nbytes), root or 0)
        # Score-P counts the bytes for every partner, the rank itself included.
        sent = received = int(nbytes) * group.size
        if root is not None:
            at_root = sent if comm.rank == root else 0
            sent, received = (at_root, int(nbytes)) if ROLES[name] is Role.COLL_ONE2ALL else (int(nbytes), at_root)
        self.records += (self.now_ns, group.codes[_COLLECTIVE_END], self.now_ns, leave)
        self.details += (number, -1 if root is None else group.members[root], sent, received)

    def _split_groups(self, comm: Comm, meeting: Meeting) -> dict[Hashable, Group]:
        members: dict[Hashable, list[int]] = {}
        for rank, (color, _) in sorted(meeting.values.items(), key=lambda entry: (entry[1][1], entry[0])):
            members.setdefault(color, []).append(comm.group.members[rank])
        return {color: self.state.new_group(ranks) for color, ranks in members.items()}


@lru_cache
def _squarest_grid(ranks: int) -> tuple[int, int]:
    rows = next(rows for rows in range(isqrt(ranks), 0, -1) if ranks % rows == 0)
    return rows, ranks // rows


@lru_cache
def _describe(operation: str, nbytes: int, root: int | None) -> tuple[str, str, int]:
    """A collective's function name, the call with its arguments, and its number in a trace."""
    if nbytes < 0:
        raise InputError(f"A collective needs a size of 0 or more, not {nbytes} bytes.")
    name, number = f"MPI_{operation.capitalize()}", int(Operation[operation.upper()])
    if operation == "barrier":
        return name, name, number
    arguments = f"{int(nbytes)} bytes" + ("" if root is None else f", root {root}")
    return name, f"{name}({arguments})", number
