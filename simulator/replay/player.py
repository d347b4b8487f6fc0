"""Playing a script: each location goes through its recorded events, and writes them again at their new times.

An event happens when the one before it and all that it waits for have happened, plus the cost of the stretch between.
That cost is the recorded one without its waiting, as the causes change it; or what the simulated network takes.
"""

import struct
from collections.abc import Iterator
from functools import partial

import simpy

from tracetruth.data.columns import NONE
from tracetruth.data.events import FIRST_WITH_DETAILS, Kind
from tracetruth.simulator.engine.clock import Program, Steps
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Work
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.replay.calls import Network
from tracetruth.simulator.replay.script import Script
from tracetruth.simulator.replay.teams import RecordedTeams

STAMPED_ON_ENTRY = frozenset(
    {Kind.SEND, Kind.ISEND, Kind.IRECV_REQUEST, Kind.COLLECTIVE_BEGIN, Kind.ICOLLECTIVE_REQUEST}
)


def replayed(mpi: Rank, *, script: Script, new_network: bool) -> Program:
    """The program of a replay. With `new_network`, the machine prices its communication."""
    if teams := mpi.simulation.part(_teams_to_rebuild):
        yield from Player(mpi, script, script.locations_of[mpi.rank][0], new_network, teams).play()
        return
    actors = {
        index: mpi if location.thread == 0 else Rank(mpi.simulation, mpi.rank, location.thread)
        for index in script.locations_of[mpi.rank]
        for location in [script.trace.definitions.locations[index]]
    }
    players = [Player(actor, script, index, new_network).play() for index, actor in actors.items()]
    yield mpi.simulation.clock.all_of([mpi.simulation.clock.process(player) for player in players])


def _teams_to_rebuild(simulation: Simulation) -> RecordedTeams | None:
    script: Script = simulation.setup.parameters["script"]
    return script.teams_to_rebuild(simulation.setup)


class _Progress:
    """How far each gate is from opening."""

    def __init__(self, simulation: Simulation) -> None:
        self.fed: dict[int, int] = {}
        self.last_ns: dict[int, int] = {}
        self.opening: dict[int, simpy.Event] = {}


class Player:
    def __init__(
        self, actor: Rank, script: Script, location: int, new_network: bool, teams: RecordedTeams | None = None
    ) -> None:
        """With `teams`, those play the parallel regions, and this is a master thread."""
        self._teams = teams
        events = script.trace.events
        self._actor, self._script = actor, script
        self._gates = script.remaining_gates if new_network else script.recorded_gates
        self._calls = script.calls if new_network else {}
        self._progress = actor.simulation.part(_Progress)
        self._readings = Readings()
        self._first, end = events.starts[location : location + 2].tolist()
        own = slice(self._first, end)
        self._time_ns, self._kind, self._ref = (
            column[own].tolist() for column in (events.time_ns, events.kind, events.ref)
        )
        self._cost_ns = script.cost_ns[own].tolist()
        self._work = script.work.of_stretch[own].tolist()
        self._iteration = script.iterations.of_event[own].tolist()
        self._inside_call = script.is_inside_call[own].tolist()
        rows = slice(*events.with_details.searchsorted([self._first, end]))
        self._details: Iterator[list[int]] = iter(events.details[rows].tolist())

    def play(self) -> Program:
        actor, previous = self._actor, NONE
        for here in (index for index, inside in enumerate(self._inside_call) if not inside and index > previous):
            start_ns = actor.now_ns
            if self._first + here in self._gates.waits_for:
                yield from self._wait(self._first + here)
            yield from self._start() if previous == NONE else self._cross(here - 1)
            actor.now_ns = max(actor.now_ns, start_ns)
            if here > previous + 1:
                self._write_inside_call(previous, here, start_ns)
            if self._teams and self._kind[here] == Kind.FORK and self._first + here in self._teams.by_fork:
                previous = yield from self._hand_over(self._teams, here)
            else:
                self._write(here, actor.now_ns)
                self._feed(self._first + here)
                previous = here
            if self._iteration[previous] != actor.iteration:
                actor.move_to_iteration(self._iteration[previous])
        actor.move_to_iteration(OUTSIDE_LOOP)

    def _hand_over(self, teams: RecordedTeams, fork: int) -> Steps[int]:
        """Let the OpenMP runtime play a parallel region, and skip its records. Returns its JOIN."""
        join: int = teams.by_fork[self._first + fork].join_event - self._first
        yield from teams.play(self._actor, self._first + fork)
        for _ in (kind for kind in self._kind[fork:join] if kind >= FIRST_WITH_DETAILS):
            next(self._details)
        return join

    def _start(self) -> tuple[()]:
        """A location begins when it did, or as long after whatever started it."""
        dependences = self._script.dependences
        source = int(dependences.released_by[self._first])
        is_started = source != NONE and self._first in self._gates.waits_for
        self._actor.now_ns += self._time_ns[0] - (int(dependences.time_ns[source]) if is_started else 0)
        return ()

    def _cross(self, stretch: int) -> Program:
        actor, cost_ns = self._actor, self._cost_ns[stretch]
        if call := self._calls.get(self._first + stretch + 1):
            yield from actor.simulation.part(Network).run(actor, call)
        elif self._work[stretch] == NONE or cost_ns <= 0 or self._inside_call[stretch]:
            actor.now_ns += cost_ns
        else:
            actor.open_scopes = [actor.region(self._script.work_regions[self._work[stretch]])]
            done = yield from actor.work(Work(cost_ns / 1e9))
            self._readings.recorded_work_s += cost_ns / 1e9
            self._readings.replayed_work_s += done.seconds

    def _wait(self, event: int) -> Program:
        actor, progress = self._actor, self._progress
        for gate in self._gates.waits_for[event]:
            if progress.fed.get(gate, 0) < self._gates.sources[gate]:
                opening = progress.opening.setdefault(gate, actor.simulation.clock.event())
                yield from actor.block(opening, partial("at its recorded event {}".format, event - self._first))
            actor.now_ns = max(actor.now_ns, progress.last_ns[gate])

    def _feed(self, event: int) -> None:
        progress = self._progress
        for gate in self._gates.feeds.get(event, ()):
            progress.fed[gate] = progress.fed.get(gate, 0) + 1
            progress.last_ns[gate] = max(progress.last_ns.get(gate, 0), self._actor.now_ns)
            if progress.fed[gate] == self._gates.sources[gate] and gate in progress.opening:
                progress.opening.pop(gate).succeed()

    def _write_inside_call(self, enter: int, leave: int, enter_ns: int) -> None:
        """A record keeps its distance from the start of its call, or from the end if it marks a completion."""
        leave_ns, written_ns, recorded_ns = self._actor.now_ns, enter_ns, self._time_ns
        after_waiting_ns = 0 if self._first + leave in self._calls else max(self._cost_ns[leave - 1], 0)
        for event in range(enter + 1, leave):
            if self._kind[event] in STAMPED_ON_ENTRY:
                time_ns = min(enter_ns + recorded_ns[event] - recorded_ns[enter], leave_ns)
            else:
                time_ns = leave_ns - min(recorded_ns[leave] - recorded_ns[event], after_waiting_ns)
            written_ns = max(written_ns, time_ns)
            self._write(event, written_ns)
            self._feed(self._first + event)

    def _write(self, event: int, time_ns: int) -> None:
        kind, ref, log = self._kind[event], self._ref[event], self._actor.log
        details = next(self._details) if kind >= FIRST_WITH_DETAILS else []
        if kind == Kind.COUNTER and self._script.trace.definitions.counters[ref].accumulated:
            details[0] = self._readings.adjusted(ref, details[0])
        log.add(time_ns, kind, ref, *details)


class Readings:
    """One location's counters. What each gains between two readings grows with the work done between them."""

    def __init__(self) -> None:
        self.recorded_work_s = 0.0
        self.replayed_work_s = 0.0
        self._last: dict[int, tuple[float, float, float, float]] = {}

    def adjusted(self, counter: int, bits: int) -> int:
        """A recorded reading of an accumulated counter as it would be now; both are the bits of a float."""
        (recorded,) = struct.unpack("d", struct.pack("q", bits))
        last_recorded, offset, recorded_work_s, replayed_work_s = self._last.get(counter, (recorded, 0.0, 0.0, 0.0))
        if self.recorded_work_s > recorded_work_s:
            growth = (self.replayed_work_s - replayed_work_s) / (self.recorded_work_s - recorded_work_s)
            offset += round((recorded - last_recorded) * (growth - 1))
        self._last[counter] = recorded, offset, self.recorded_work_s, self.replayed_work_s
        return int(struct.unpack("q", struct.pack("d", recorded + offset))[0])
