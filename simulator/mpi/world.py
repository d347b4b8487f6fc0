"""MPI's state in one run: its communicators, mailboxes and unfinished collectives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import simpy

from tracetruth.data.definitions import Communicator, Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.simulator.mpi.matching import Mailbox
from tracetruth.simulator.recorder import code_of
from tracetruth.simulator.simulation import Simulation
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered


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
        self.codes = {kind: code_of(kind, self.ref) for kind in Kind}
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
        if len(meeting.arrivals_ns) == len(self.members):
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
        return len(self.group.members)


class World:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._call_codes: dict[str, tuple[int, int]] = {}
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
        self.requests = 0
        self.fruitless_tests = (0, 0)
        """How many sends there had been at the last test that failed, and how many have failed since."""

    def new_group(self, members: Sequence[int], name: str | None = None) -> Group:
        self.groups.append(Group(self._simulation, f"Comm {len(self.groups)}" if name is None else name, members))
        return self.groups[-1]

    def call_codes(self, name: str, role: Role = Role.POINT2POINT) -> tuple[int, int]:
        """The codes for entering and leaving an MPI function."""
        if name not in self._call_codes:
            # Scalasca knows MPI's regions by this file name.
            ref = self._simulation.recorder.region(Region(name, Paradigm.MPI, role, file="MPI"))
            self._call_codes[name] = code_of(Kind.ENTER, ref), code_of(Kind.LEAVE, ref)
        return self._call_codes[name]

    def check_collectives_ended(self) -> None:
        for group in self.groups:
            for meeting in group.meetings.values():
                raise InputError(
                    f"Mismatched collectives on {group.name}: {group.present(meeting)} called {meeting.call}, "
                    f"and {group.absent(meeting)} never did."
                )
