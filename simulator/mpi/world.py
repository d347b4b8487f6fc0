"""MPI's state in one run: its communicators, mailboxes and unfinished collectives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import simpy

from tracetruth.data.definitions import Communicator, Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.simulator.mpi.matching import Mailbox
from tracetruth.simulator.recorder import Recorder, code_of
from tracetruth.simulator.simulation import Simulation
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered

ROLES = {
    "MPI_Barrier": Role.BARRIER,
    "MPI_Comm_split": Role.COLL_OTHER,
    **dict.fromkeys(("MPI_Bcast", "MPI_Scatter"), Role.COLL_ONE2ALL),
    **dict.fromkeys(("MPI_Reduce", "MPI_Gather"), Role.COLL_ALL2ONE),
    **dict.fromkeys(("MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall"), Role.COLL_ALL2ALL),
}


@dataclass(eq=False)
class Meeting:
    """One execution of a collective call, from its first member's arrival to its last's."""

    call: str
    """With the arguments that all members must agree on."""
    complete: simpy.Event
    arrivals_ns: dict[int, int] = field(default_factory=dict)
    """By rank in the communicator, as are `values`."""
    values: dict[int, Any] = field(default_factory=dict)


class Group:
    """A communicator, as all its members share it."""

    def __init__(self, simulation: Simulation, name: str, members: Sequence[int]) -> None:
        self._clock = simulation.clock
        self.name = name
        self.members = tuple(members)
        self.rank_of = {member: rank for rank, member in enumerate(members)}
        self.ref = simulation.recorder.communicator(Communicator(name, self.members))
        self.size = len(members)
        self.codes = [code_of(kind, self.ref) for kind in range(max(Kind) + 1)]
        self.meetings: dict[int, Meeting] = {}
        self.plans: dict[Any, Any] = {}
        """The rounds of the collectives that it has run."""
        self._calls_made = [0] * len(members)

    def join(self, rank: int, call: str, time_ns: int) -> Meeting:
        """Arrive at this rank's next collective call."""
        number = self._calls_made[rank]
        self._calls_made[rank] += 1
        meeting = self.meetings.get(number)
        if meeting is None:
            meeting = self.meetings[number] = Meeting(call, self._clock.event())
        elif meeting.call != call:
            raise InputError(
                f"Mismatched collectives on {self.name}: its collective number {number + 1} is {call} on rank "
                f"{self.members[rank]}, but {meeting.call} on {self.present(meeting)}."
            )
        meeting.arrivals_ns[rank] = time_ns
        if len(meeting.arrivals_ns) == self.size:
            del self.meetings[number]
        return meeting

    def present(self, meeting: Meeting) -> str:
        return numbered("rank", (self.members[rank] for rank in meeting.arrivals_ns))

    def absent(self, meeting: Meeting) -> str:
        return numbered("rank", (member for member, rank in self.rank_of.items() if rank not in meeting.arrivals_ns))


@dataclass(frozen=True)
class Comm:
    """A communicator, as one member sees it."""

    group: Group
    rank: int

    @property
    def size(self) -> int:
        return self.group.size


class Calls(dict[str, tuple[int, int]]):
    """The codes for entering and leaving each MPI function, whose region is defined when it is first called."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __missing__(self, name: str) -> tuple[int, int]:
        # Scalasca knows MPI's regions by this file name.
        ref = self._recorder.region(Region(name, Paradigm.MPI, ROLES.get(name, Role.POINT2POINT), file="MPI"))
        self[name] = code_of(Kind.ENTER, ref), code_of(Kind.LEAVE, ref)
        return self[name]


class World:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.calls = Calls(simulation.recorder)
        everyone, recorded = tuple(range(simulation.setup.ranks)), simulation.setup.recorded
        names = (
            (each.name for each in recorded.communicators if each == Communicator(each.name, everyone))
            if recorded
            else ()
        )
        name = next(iter(names), "MPI_COMM_WORLD")
        self.groups = [Group(simulation, name, everyone)]
        self.mailboxes = [Mailbox(simulation) for _ in range(simulation.setup.ranks)]
        self.sends = 0
        self.request_numbers = count(1)
        self.fruitless_tests = (0, 0)
        """How many sends there had been at the last test that failed, and how many have failed since."""

    def new_group(self, members: Sequence[int], name: str | None = None) -> Group:
        self.groups.append(Group(self._simulation, f"Comm {len(self.groups)}" if name is None else name, members))
        return self.groups[-1]

    def check_collectives_ended(self) -> None:
        for group in self.groups:
            for meeting in group.meetings.values():
                raise InputError(
                    f"Mismatched collectives on {group.name}: {group.present(meeting)} called {meeting.call}, "
                    f"and {group.absent(meeting)} never did."
                )
