"""What a simulated program is given: one rank, with MPI's calls as its methods."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isqrt
from typing import Any

from tracetruth.data.definitions import Operation, Role
from tracetruth.simulator.engine.clock import Program, Steps
from tracetruth.simulator.mpi.collectives.execution import Plan, plan_of
from tracetruth.simulator.mpi.point_to_point import PointToPoint, member
from tracetruth.simulator.mpi.records import ROLES, pack_call
from tracetruth.simulator.mpi.world import Comm, Group, Meeting
from tracetruth.support.errors import InputError

_Details = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class _Call:
    """A collective with its arguments, on one communicator."""

    text: str
    plan: Plan
    code: int
    details: _Details
    roots_details: _Details


class Collectives:
    """The calls that are the same for both engines. `nbytes` is what each rank gives to or gets from each other."""

    rank: int
    size: int

    @abstractmethod
    def _collective(self, operation: str, nbytes: int, root: int | None, comm: Comm | None) -> Program: ...

    def barrier(self, *, comm: Comm | None = None) -> Program:
        return self._collective("barrier", 0, None, comm)

    def bcast(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("bcast", nbytes, root, comm)

    def reduce(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("reduce", nbytes, root, comm)

    def gather(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("gather", nbytes, root, comm)

    def scatter(self, nbytes: int = 8, *, root: int = 0, comm: Comm | None = None) -> Program:
        return self._collective("scatter", nbytes, root, comm)

    def allreduce(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("allreduce", nbytes, None, comm)

    def allgather(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("allgather", nbytes, None, comm)

    def alltoall(self, nbytes: int = 8, *, comm: Comm | None = None) -> Program:
        return self._collective("alltoall", nbytes, None, comm)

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


class Rank(PointToPoint, Collectives):
    """One MPI rank, `rank` of `size`, which a simulated program is given. Its methods are MPI's calls."""

    def split(self, color: Hashable, key: int = 0, *, comm: Comm | None = None) -> Steps[Any]:
        """MPI_Comm_split: a communicator of the ranks with this `color`, ordered by `key` and then by rank.

        The colour None is MPI_UNDEFINED: the rank joins none, and gets None.
        """
        self.announce("split")
        return self._split(comm or self.world, color, key)

    def _collective(self, operation: str, nbytes: int, root: int | None, comm: Comm | None) -> Program:
        self.announce(operation)
        comm = comm or self.world
        call = comm.group.calls.get((operation, nbytes, root)) or self._prepare(comm.group, operation, nbytes, root)
        return self._take_part(comm, call, call.roots_details if comm.rank == root else call.details)

    def _take_part(self, comm: Comm, call: _Call, details: _Details) -> Program:
        self.call_not_begun, start_ns = "", self.now_ns
        yield from call.plan.run(self, comm, comm.group.join(comm.rank, call.text, start_ns))
        operation, root, sent, received = details
        self.records += pack_call(call.code, self.log_number, start_ns, self.now_ns, operation, root, sent, received)

    def _prepare(self, group: Group, operation: str, nbytes: int, root: int | None) -> _Call:
        if nbytes < 0:
            raise InputError(f"A collective needs a size of 0 or more, not {nbytes} bytes.")
        name, own = f"MPI_{operation.capitalize()}", int(nbytes)
        details = collective_details(operation, own, group.size, None if root is None else member(group, root))
        arguments = f"({own} bytes)" if root is None else f"({own} bytes, root {root})"
        plan = plan_of(self.simulation.hardware, group, operation, own, root or 0)
        call = _Call(name + arguments * (operation != "barrier"), plan, group.codes.collective_call(name), *details)
        group.calls[operation, nbytes, root] = call
        return call

    def _split(self, comm: Comm, color: Hashable, key: int) -> Steps[Comm | None]:
        self.call_not_begun, start_ns, code = "", self.now_ns, comm.group.codes.collective_call("MPI_Comm_split")
        meeting = comm.group.join(comm.rank, "MPI_Comm_split", start_ns)
        meeting.values[comm.rank] = color, key
        yield self.attend(comm.group, meeting, partial(self._split_groups, comm))
        (self.now_ns, groups), self.waiting = meeting.outcome, None
        self.records += pack_call(code, self.log_number, start_ns, self.now_ns, Operation.CREATE_HANDLE, -1, 0, 0)
        return None if color is None else Comm(groups[color], groups[color].rank_of[self.rank])

    def _split_groups(self, comm: Comm, meeting: Meeting) -> tuple[int, dict[Hashable, Group]]:
        """When all leave, and the new communicators by colour."""
        members = members_by_color(comm.group.members, meeting.values)
        groups = {color: self.state.new_group(ranks) for color, ranks in members.items()}
        return max(meeting.arrivals_ns.values()), groups


def collective_details(operation: str, nbytes: int, size: int, root: int | None) -> tuple[_Details, _Details]:
    """What a tracer records at the end of a collective: on any other rank, and on the root, which is a world rank."""
    head = int(Operation[operation.upper()]), -1 if root is None else root
    # Score-P counts the bytes for every partner, the rank itself included.
    everyones = nbytes * size
    if root is None:
        return (*head, everyones, everyones), (*head, everyones, everyones)
    if ROLES[f"MPI_{operation.capitalize()}"] is Role.COLL_ONE2ALL:
        return (*head, 0, nbytes), (*head, everyones, nbytes)
    return (*head, nbytes, 0), (*head, nbytes, everyones)


def members_by_color(members: Sequence[int], choices: Mapping[int, tuple[Hashable, int]]) -> dict[Hashable, list[int]]:
    """The world ranks of the communicators that a split makes, from each member's colour and key."""
    by_color: dict[Hashable, list[int]] = {}
    for rank, (color, _) in sorted(choices.items(), key=lambda entry: (entry[1][1], entry[0])):
        if color is not None:
            by_color.setdefault(color, []).append(members[rank])
    return by_color


@lru_cache
def _squarest_grid(ranks: int) -> tuple[int, int]:
    rows = next(rows for rows in range(isqrt(ranks), 0, -1) if ranks % rows == 0)
    return rows, ranks // rows
