"""MPI's state in one run: its communicators, mailboxes and unfinished collectives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tracetruth.data.definitions import Communicator
from tracetruth.simulator.engine.clock import Bell
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.mpi.matching import Channel, Mailbox
from tracetruth.simulator.mpi.records import Brackets, Codes
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered


@dataclass(eq=False)
class Meeting:
    """One execution of a collective call, from its first member's arrival to its last's."""

    call: str
    """With the arguments that all members must agree on."""
    arrivals_ns: dict[int, int] = field(default_factory=dict)
    """By rank in the communicator, as are `values`."""
    values: dict[int, Any] = field(default_factory=dict)
    bells: list[Bell] = field(default_factory=list)
    """Of those who wait for the last."""
    outcome: Any = None
    """What the last has worked out for all."""


class Group:
    """A communicator, as all its members share it."""

    def __init__(self, simulation: Simulation, name: str, members: Sequence[int]) -> None:
        self.name = name
        self.members = tuple(members)
        self.rank_of = {member: rank for rank, member in enumerate(members)}
        self.ref = simulation.recorder.communicator(Communicator(name, self.members))
        self.size = len(members)
        self.codes = Codes(simulation.recorder, self.ref)
        self.meetings: dict[int, Meeting] = {}
        self.plans: dict[Any, Any] = {}
        """The rounds of the collectives that it has run."""
        self.calls: dict[Any, Any] = {}
        """How those are recorded."""
        self._calls_made = [0] * len(members)

    def join(self, rank: int, call: str, time_ns: int) -> Meeting:
        """Arrive at this rank's next collective call."""
        number = self._calls_made[rank]
        self._calls_made[rank] += 1
        meeting = self.meetings.get(number)
        if meeting is None:
            meeting = self.meetings[number] = Meeting(call)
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

    def describe_wait(self, meeting: Meeting) -> str:
        return f"in {meeting.call} on {self.name}, waiting for {self.absent(meeting)}"

    def absent(self, meeting: Meeting) -> str:
        return numbered("rank", (member for member, rank in self.rank_of.items() if rank not in meeting.arrivals_ns))


@dataclass(frozen=True)
class Comm:
    """A communicator, as one member sees it."""

    group: Group
    rank: int
    outgoing: dict[int, Channel] = field(default_factory=dict, compare=False, repr=False)
    """The channels that it has used, by the peer's rank here; as is `incoming`."""
    incoming: dict[int, Channel] = field(default_factory=dict, compare=False, repr=False)

    @property
    def size(self) -> int:
        return self.group.size


class World:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.brackets = Brackets(simulation.recorder)
        everyone, recorded = tuple(range(simulation.setup.ranks)), simulation.setup.copied
        names = (
            (each.name for each in recorded.communicators if each == Communicator(each.name, everyone))
            if recorded
            else ()
        )
        name = next(iter(names), "MPI_COMM_WORLD")
        self.groups = [Group(simulation, name, everyone)]
        self.mailboxes = [Mailbox(simulation, rank) for rank in range(simulation.setup.ranks)]
        self.fruitless_tests = 0
        self.sends_checked: int | None = None
        """A sum that any send changes, as it stood when polling was last checked."""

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
