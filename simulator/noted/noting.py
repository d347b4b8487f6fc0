"""Running a program's generators once, only to note their calls.

Ranks wait for each other at collectives, and nowhere else. A request is just a number, and a rank has no clock. So a
program that asks for more, such as a payload or a test, fails here; and whatever fails here is left to SimPy.
"""

from array import array
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Operation, Region
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.source import main_region, program_line
from tracetruth.simulator.engine.work import OUTSIDE_LOOP
from tracetruth.simulator.mpi.collectives.algorithms import SYNCHRONISING, check_transfers, rounds_of
from tracetruth.simulator.mpi.collectives.execution import steps_by_member
from tracetruth.simulator.mpi.matching import ANY_SOURCE, ANY_TAG
from tracetruth.simulator.mpi.point_to_point import both_tags
from tracetruth.simulator.mpi.rank import Collectives, collective_details, members_by_color
from tracetruth.simulator.mpi.records import FINALIZE, INIT, mpi_region
from tracetruth.simulator.noted import kernels as k
from tracetruth.simulator.noted.kernels import STEP_BYTES, pack, pack_work
from tracetruth.support import limits
from tracetruth.support.randomness import Stream

Noting = Generator[tuple["Group", "Call"], None, Any]

_FUNCTIONS = "Isend", "Irecv", "Send", "Recv", "Sendrecv", "Wait", "Waitall"
_ISEND, _IRECV, _SEND, _RECV, _SENDRECV, _WAIT, _WAITALL = range(len(_FUNCTIONS))
# A rank that goes on this long without a collective may be in an endless loop, which only waiting would end.
_MOST_BYTES_AHEAD = STEP_BYTES << 20
# Of the messages inside collectives, which SimPy does not hold all at once.
_MOST_TRANSFERS = 20_000_000


class NeedsSimPyError(Exception):
    """This run is not one for the compiled engine."""


@dataclass(eq=False, slots=True)
class Call:
    """A collective with its arguments, on one communicator."""

    steps: list[bytes]
    """By rank in the communicator."""
    transfers: int = 0
    """How many messages are among those."""


@dataclass(eq=False)
class Group:
    """A communicator, as all its members share it."""

    context: int
    members: Sequence[int]
    made_by: int = NONE
    """The row of the split among the calls."""
    calls: dict[Hashable, Call] = field(default_factory=dict)
    call: Call | None = None
    """The one that the ranks in `present` have come to."""
    present: list["NotedRank"] = field(default_factory=list)


class Comm:
    """A communicator, as one member sees it."""

    __slots__ = ("_group", "context", "rank", "size")

    def __init__(self, group: Group, rank: int) -> None:
        self._group, self.context, self.rank, self.size = group, group.context, rank, len(group.members)


class Notes:
    """What all ranks have noted."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.labels = {mpi_region(f"MPI_{name}"): label for label, name in enumerate(_FUNCTIONS)}
        """A region that ranks first use at different lines has a label for each."""
        self.steps: list[bytearray] = []
        self.awaited = array("q")
        self.work_details = array("d", [0, 0, 0, 0, np.nan])
        """Rows of instructions, bytes, flops, remote share and item."""
        self.groups = [Group(0, range(setup.ranks))]
        self.calls: list[tuple[int, ...]] = []
        self.rounds: list[Ints] = []
        self._rounds_of: dict[tuple[str, int, int], tuple[int, int]] = {}
        self._labels_by_line: dict[tuple[str, str, int], int] = {}
        self._transfers = 0

    def label(self, region: Region) -> int:
        return self.labels.setdefault(region, len(self.labels))

    def label_here(self, name: str) -> int:
        key = name, *program_line()
        if key not in self._labels_by_line:
            self._labels_by_line[key] = self.label(Region(name, file=key[1], line=key[2]))
        return self._labels_by_line[key]

    def count_transfers(self, count: int) -> None:
        self._transfers += count
        if self._transfers > _MOST_TRANSFERS:
            raise NeedsSimPyError

    def collective(self, group: Group, operation: str, nbytes: int, root: int | None) -> Call:
        size, own = len(group.members), int(nbytes)
        if nbytes < 0 or not 0 <= (root or 0) < size:
            raise NeedsSimPyError
        details, at_root = collective_details(operation, own, size, None if root is None else group.members[root])
        name, row = f"MPI_{operation.capitalize()}", (*details, *at_root[2:])
        if operation in SYNCHRONISING:
            return Call([b"".join(self._brackets(group, name, (*row, *self._rounds(operation, size, own))))] * size)
        begin, end = self._brackets(group, name, (*row, NONE, NONE))
        rounds = list(self._counted_rounds(operation, size, own))
        steps = steps_by_member(np.roll(np.arange(size), -(root or 0)), rounds)
        inside = (b"".join(_round(-1 - group.context, *step) for step in steps[rank]) for rank in range(size))
        return Call([begin + each + end for each in inside], sum(len(each.senders) for each in rounds))

    def split(self, group: Group) -> Call:
        row = Operation.CREATE_HANDLE, NONE, 0, 0, 0, 0, 0, NONE
        return Call([b"".join(self._brackets(group, "MPI_Comm_split", row))] * len(group.members))

    def _brackets(self, group: Group, name: str, row: tuple[int, ...]) -> list[bytes]:
        self.calls.append(row)
        label = self.label(mpi_region(name))
        return [pack(kind, group.context, label, 0, len(self.calls) - 1, 0) for kind in (k.BEGIN, k.END)]

    def _rounds(self, operation: str, size: int, nbytes: int) -> tuple[int, int]:
        if (operation, size, nbytes) not in self._rounds_of:
            first = len(self.rounds)
            rounds = self._counted_rounds(operation, size, nbytes)
            self.rounds += [np.column_stack(np.broadcast_arrays(*each)) for each in rounds]
            self._rounds_of[operation, size, nbytes] = first, len(self.rounds)
        return self._rounds_of[operation, size, nbytes]

    def _counted_rounds(self, operation: str, size: int, nbytes: int) -> Iterator[Any]:
        rounds = partial(rounds_of, operation, size, nbytes, self.setup.machine.collectives)
        check_transfers(operation, size, rounds)
        for each in rounds():
            self.count_transfers(len(each.senders))
            yield each


@cache
def _enter(label: int) -> bytes:
    return pack(k.ENTER, 0, label, 0, 0, 0)


@cache
def _leave(label: int) -> bytes:
    return pack(k.LEAVE, 0, label, 0, 0, 0)


def _round(context: int, receiver: int | None, nbytes: int, sender: int | None) -> bytes:
    steps = [] if sender is None else [pack(k.POST, context, 0, sender, 0, 0)]
    steps += [] if receiver is None else [pack(k.SEND, context, 0, receiver, 0, nbytes)]
    return b"".join(steps) + pack(k.FINISH, context, 0, -len(steps), len(steps), 1)


class _Scope:
    __slots__ = ("_enter", "_leave", "_steps", "label")

    def __init__(self, steps: bytearray, label: int) -> None:
        self._steps, self.label = steps, label
        self._enter, self._leave = _enter(label), _leave(label)

    def __enter__(self) -> None:
        self._steps += self._enter

    def __exit__(self, *_: object) -> None:
        self._steps += self._leave


class NotedRank(Collectives):
    """Stands in for a `Rank`. The checks of peers, tags and sizes are made afterwards, on whole columns."""

    def __init__(self, notes: Notes, rank: int) -> None:
        self.rank, self.size = rank, notes.setup.ranks
        self.world = Comm(notes.groups[0], rank)
        self.iteration = OUTSIDE_LOOP
        self.steps = bytearray()
        self.most_bytes = _MOST_BYTES_AHEAD
        self.is_call_due = False
        self.exchanged: Any = None
        """What it gives to a split, and then what it gets."""
        self._notes = notes
        self._scopes: dict[str, _Scope] = {}
        self._next_iteration = 0

    def region(self, name: str | Region) -> _Scope:
        key = name.name if isinstance(name, Region) else name
        if key not in self._scopes:
            if not isinstance(key, str) or not key:
                raise NeedsSimPyError
            label = self._notes.label(name) if isinstance(name, Region) else self._notes.label_here(name)
            self.steps += pack(k.FIRST_USE, 0, label, 0, 0, 0)
            self._scopes[key] = _Scope(self.steps, label)
        return self._scopes[key]

    def iterations(self, count: int) -> Iterator[int]:
        if self.iteration != OUTSIDE_LOOP:
            raise NeedsSimPyError
        limits.EVENTS.check(2 * count * self.size, "At the least, this run")
        try:
            for number in range(count):
                self.iteration, self._next_iteration = self._next_iteration, self._next_iteration + 1
                self.steps += pack(k.ITERATION, 0, 0, 0, 0, self.iteration)
                yield number
        finally:
            if self.iteration != OUTSIDE_LOOP:
                self.iteration = OUTSIDE_LOOP
                self.steps += pack(k.ITERATION, 0, 0, 0, 0, OUTSIDE_LOOP)

    def compute(
        self, region: str, seconds: float = 0.0, *, instructions: float = 0.0, nbytes: float = 0.0, flops: float = 0.0,
        remote: float = 0.0, item: int | None = None,
    ) -> Iterable[Any]:  # fmt: skip
        label, row = (self._scopes.get(region) or self.region(region)).label, 0
        if instructions or nbytes or flops or remote or item is not None:
            details = self._notes.work_details
            row = len(details) // 5
            details.fromlist([instructions, nbytes, flops, remote, np.nan if item is None else item])
            if instructions or nbytes or flops:
                self._announce()
                return self._add(pack_work(k.WORK, 0, label, self.iteration, row, seconds), None, False)
        self.steps += pack_work(k.WORK, 0, label, self.iteration, row, seconds)
        return ()

    def work_for(self, region: Region, seconds: float) -> Iterable[Any]:
        label = (self._scopes.get(region.name) or self.region(region)).label
        self.steps += pack_work(k.WORK, NONE, label, self.iteration, 0, seconds)
        return ()

    def random(self, *key: int | str) -> Stream:
        return Stream(self._notes.setup.seed, "program", *key)

    def isend(
        self, dest: int | None, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> int | None:
        if payload is not None:
            raise NeedsSimPyError
        if dest is None:
            self._empty_call(_ISEND)
            return None
        steps = self.steps
        steps += pack(k.ISEND, comm.context if comm else 0, _ISEND, dest, tag, int(nbytes))
        return len(steps)

    def irecv(self, source: int | None = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> int | None:
        if source is None:
            self._empty_call(_IRECV)
            return None
        if source < 0:
            raise NeedsSimPyError
        steps = self.steps
        steps += pack(k.IRECV, comm.context if comm else 0, _IRECV, source, tag, 0)
        return len(steps)

    def send(
        self, dest: int | None, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Noting:
        return self._blocking(_SEND, comm, dest, nbytes, tag, payload, None, 0)

    def recv(self, source: int | None = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> Noting:
        return self._blocking(_RECV, comm, None, 0, 0, None, source, tag)

    def sendrecv(
        self, dest: int | None, source: int | None, nbytes: int = 0, *, tag: int | None = None,
        recv_tag: int | None = None, comm: Comm | None = None, payload: Any = None,
    ) -> Noting:  # fmt: skip
        tag, recv_tag = both_tags(tag, recv_tag)
        return self._blocking(_SENDRECV, comm, dest, nbytes, tag, payload, source, recv_tag)

    def wait(self, request: int | None) -> Noting:
        return self._wait(_WAIT, [request], request)

    def waitall(self, requests: Iterable[int | None]) -> Noting:
        return self._wait(_WAITALL, requests if type(requests) is list else [*requests], None)

    def split(self, color: Hashable, key: int = 0, *, comm: Comm | None = None) -> Noting:
        self._announce()
        return self._split(comm or self.world, color, key)

    def _empty_call(self, label: int) -> None:
        self.steps += _enter(label) + _leave(label)

    def _blocking(
        self, label: int, comm: Comm | None, dest: int | None, nbytes: int, tag: int, payload: Any,
        source: int | None, recv_tag: int,
    ) -> Noting:  # fmt: skip
        if payload is not None or source == ANY_SOURCE:
            raise NeedsSimPyError
        context, steps, sides = comm.context if comm else 0, _enter(label), 0
        if source is not None:
            steps, sides = steps + pack(k.POST, context, label, source, recv_tag, 0), 1
        if dest is not None:
            steps, sides = steps + pack(k.SEND, context, label, dest, tag, int(nbytes)), sides + 1
        self._announce()
        return self._add(steps + pack(k.FINISH, 0, label, -1, sides, -1), None, source is not None)

    def _wait(self, label: int, requests: list[Any], result: int | None) -> Noting:
        awaited = self._notes.awaited
        first = len(awaited)
        try:
            awaited.fromlist(requests)
        except TypeError:
            awaited.fromlist([0 if request is None else request for request in requests])
        self._announce()
        return self._add(_enter(label) + pack(k.WAIT, 0, label, 0, len(requests), first), result, False)

    def _announce(self) -> None:
        """As `Actor.announce`: a call that lacks its `yield from` is found by the next."""
        if self.is_call_due or len(self.steps) > self.most_bytes:
            raise NeedsSimPyError
        self.is_call_due = True

    def _add(self, steps: bytes, result: int | None, receives: bool) -> Noting:
        self.is_call_due = False
        if receives:
            result = len(self.steps) + 2 * STEP_BYTES
        self.steps += steps
        return result
        yield  # type: ignore[unreachable,unused-ignore]

    def _collective(self, operation: str, nbytes: int, root: int | None, comm: Any) -> Any:
        self._announce()
        comm = comm or self.world
        group, key = comm._group, (operation, nbytes, root)
        if not (call := group.calls.get(key)):
            call = group.calls[key] = self._notes.collective(group, operation, nbytes, root)
        return self._meet(group, call, comm.rank)

    def _meet(self, group: Group, call: Call, rank: int) -> Noting:
        self.is_call_due = False
        self.steps += call.steps[rank]
        yield group, call

    def _split(self, comm: Comm, color: Hashable, key: int) -> Noting:
        group = comm._group
        if "split" not in group.calls:
            group.calls["split"] = self._notes.split(group)
        self.exchanged = comm.rank, (color, key)
        yield from self._meet(group, group.calls["split"], comm.rank)
        return self.exchanged


def noted(setup: Setup) -> Notes:
    """Raises whatever the program does, or NeedsSimPyError."""
    notes, main = Notes(setup), main_region(setup.program)
    ranks = [NotedRank(notes, rank) for rank in range(setup.ranks)]
    bodies: list[Any] = [_started(rank, setup, main) for rank in ranks]
    ready, ended = deque(ranks), 0
    while ready:
        rank = ready.popleft()
        rank.most_bytes = len(rank.steps) + _MOST_BYTES_AHEAD
        try:
            group, call = bodies[rank.rank].send(None)
        except StopIteration:
            _end(rank, main)
            ended += 1
            continue
        if group.present and call is not group.call:
            raise NeedsSimPyError
        group.call = call
        group.present.append(rank)
        if len(group.present) == len(group.members):
            _conclude(notes, group, call)
            ready += group.present
            group.present = []
    if ended < setup.ranks:
        raise NeedsSimPyError
    notes.steps = [rank.steps for rank in ranks]
    return notes


def _started(rank: NotedRank, setup: Setup, main: Region) -> object:
    body = setup.program(rank, **setup.parameters)
    rank.region(main).__enter__()
    with rank.region(INIT):
        rank.steps += pack(k.STARTUP, 0, 0, 0, 0, 0)
    return body


def _end(rank: NotedRank, main: Region) -> None:
    if rank.is_call_due:
        raise NeedsSimPyError
    with rank.region(FINALIZE):
        pass
    rank.region(main).__exit__()


def _conclude(notes: Notes, group: Group, call: Call) -> None:
    notes.count_transfers(call.transfers)
    if call is not group.calls.get("split"):
        return
    # Each split has a row of its own, by which the timing tells in what order they ended.
    row = int(np.frombuffer(group.calls.pop("split").steps[0], k.STEP)["tag"][0])
    comms: dict[int, Comm] = {}
    for members in members_by_color(group.members, dict(rank.exchanged for rank in group.present)).values():
        notes.groups.append(Group(len(notes.groups), members, row))
        comms |= {member: Comm(notes.groups[-1], inner) for inner, member in enumerate(members)}
    for rank in group.present:
        rank.exchanged = comms.get(rank.rank)
