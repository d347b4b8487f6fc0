"""Recorded MPI calls as transfers on the simulated network, with the recorded matching."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls, is_mpi
from tracetruth.data.columns import Flags, Ints
from tracetruth.data.definitions import FROM_ROOT, TO_ROOT, Operation
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.mpi.collectives.execution import plan_of
from tracetruth.simulator.mpi.endpoint import Endpoint
from tracetruth.simulator.mpi.matching import Request
from tracetruth.simulator.mpi.world import Comm, Group, World

_SIMULATED_AS = {
    Operation.BARRIER: "barrier",
    Operation.BCAST: "bcast",
    Operation.REDUCE: "reduce",
    **dict.fromkeys((Operation.GATHER, Operation.GATHERV), "gather"),
    **dict.fromkeys((Operation.SCATTER, Operation.SCATTERV), "scatter"),
    **dict.fromkeys((Operation.ALLGATHER, Operation.ALLGATHERV), "allgather"),
    **dict.fromkeys((Operation.ALLTOALL, Operation.ALLTOALLV, Operation.ALLTOALLW), "alltoall"),
    **dict.fromkeys((Operation.ALLREDUCE, Operation.REDUCE_SCATTER, Operation.REDUCE_SCATTER_BLOCK), "allreduce"),
}


@dataclass(frozen=True)
class Collective:
    communicator: int
    members: tuple[int, ...]
    operation: str
    nbytes: int
    root: int
    """A world rank."""


@dataclass
class Call:
    """A message's number is its tag in the simulation, which pins the matching."""

    posts: list[tuple[int, int]] = field(default_factory=list)
    """Message and sender."""
    sends: list[tuple[int, int, int, bool, bool]] = field(default_factory=list)
    """Message, receiver, bytes, and whether the call is synchronous, or buffered."""
    completes: list[tuple[int, bool]] = field(default_factory=list)
    """Message, and whether it is the sending side."""
    collective: Collective | None = None


def recorded_calls(trace: Trace, is_inside_call: Flags) -> dict[int, Call]:
    calls: defaultdict[int, Call] = defaultdict(Call)
    # A call within another, as when a library builds a collective from messages, counts towards the outer one.
    outside = np.flatnonzero(~is_inside_call)
    leave = outside[np.searchsorted(outside, trace.visits.leave_event)]
    messages = trace.messages
    messages = messages.take(are_calls(trace, messages.send_visit, messages.post_visit, messages.receive_visit))
    synchronous = is_mpi(trace, "mpi_ssend", "mpi_issend")[trace.visits.region[messages.send_visit]]
    buffered = is_mpi(trace, "mpi_bsend", "mpi_ibsend")[trace.visits.region[messages.send_visit]]
    is_awaited = are_calls(trace, messages.send_done_visit)
    ends = [
        leave[visits]
        for visits in (messages.send_visit, messages.send_done_visit, messages.post_visit, messages.receive_visit)
    ]
    columns = [
        trace.rank_of[messages.sender],
        trace.rank_of[messages.receiver],
        messages.nbytes,
        synchronous,
        buffered,
        is_awaited,
    ]
    rows = zip(*(column.tolist() for column in (*columns, *ends)), strict=True)
    for number, (sender, receiver, nbytes, *mode, awaited, sent, done, posted, received) in enumerate(rows):
        calls[sent].sends.append((number, receiver, nbytes, mode[0], mode[1]))
        calls[posted].posts.append((number, sender))
        calls[received].completes.append((number, False))
        if awaited:
            calls[done].completes.append((number, True))
    for visits, collective in _collectives(trace):
        for event in leave[visits].tolist():
            calls[event].collective = collective
    return dict(calls)


def _collectives(trace: Trace) -> list[tuple[Ints, Collective]]:
    table, found = trace.collectives, []
    is_call = are_calls(trace, table.visit) & (table.visit == table.start_visit)
    for rows in np.split(np.arange(len(table)), np.flatnonzero(np.diff(table.instance)) + 1):
        if not len(rows) or not is_call[rows].all() or int(table.operation[rows[0]]) not in _SIMULATED_AS:
            continue
        operation, communicator = Operation(int(table.operation[rows[0]])), int(table.communicator[rows[0]])
        members = trace.definitions.communicators[communicator].members
        if len(members) != len(rows):
            continue
        # Tracers count each partner's bytes, so this is the mean that one rank gives to or gets from another.
        own_side = table.received_bytes if operation in FROM_ROOT else table.sent_bytes
        nbytes = own_side[rows].mean() / (1 if operation in FROM_ROOT + TO_ROOT else len(rows))
        root = int(table.root[rows].max()) if operation in FROM_ROOT + TO_ROOT else members[0]
        root = root if root in members else members[0]
        found.append(
            (table.visit[rows], Collective(communicator, members, _SIMULATED_AS[operation], int(nbytes), root))
        )
    return found


class Network:
    """The requests and communicators of one replay."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._requests: dict[tuple[int, bool], Request] = {}
        self._groups: dict[int, Group] = {}

    def run(self, actor: Endpoint, call: Call) -> Program:
        for number, sender in call.posts:
            self._requests[number, False] = actor.channel_from(0, sender).post(number, actor.now_ns)
        for number, receiver, nbytes, synchronous, buffered in call.sends:
            channel = actor.channel_to(0, receiver)
            self._requests[number, True] = actor.start_send(
                channel, number, nbytes, synchronous=synchronous, buffered=buffered
            )
        requests = [self._requests.pop(side) for side in call.completes if side in self._requests]
        yield from actor.finish(requests, "a recorded call")
        if collective := call.collective:
            group = self._group(collective)
            comm = Comm(group, group.rank_of[actor.rank])
            meeting = group.join(comm.rank, collective.operation, actor.now_ns)
            root = group.rank_of[collective.root]
            plan = plan_of(self._simulation.hardware, group, collective.operation, collective.nbytes, root)
            yield from plan.run(actor, comm, meeting)

    def _group(self, collective: Collective) -> Group:
        if collective.communicator not in self._groups:
            recorded = self._simulation.setup.recorded
            name = recorded.communicators[collective.communicator].name if recorded else ""
            self._groups[collective.communicator] = self._simulation.part(World).new_group(collective.members, name)
        return self._groups[collective.communicator]
