"""The engine's actor: one thread of one rank, with a clock of its own.

An actor runs ahead of global time, and yields to SimPy only when it blocks or touches something shared.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import simpy

from tracetruth.data.definitions import Region
from tracetruth.data.events import Kind
from tracetruth.simulator.engine.clock import Program, Steps, to_ns
from tracetruth.simulator.engine.counters import counts
from tracetruth.simulator.engine.recorder import pack_time
from tracetruth.simulator.engine.shorthand import Entry, packer
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.engine.source import program_line
from tracetruth.simulator.engine.survey import Tally
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work
from tracetruth.simulator.machine.sharing import Flow
from tracetruth.support import limits
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

# Noise that makes a piece of work half as long again could be taken for a stall.
STALL_FACTOR = 1.5
_pack_visit = packer(2)

Waiting = Iterable[simpy.Event]
"""Run it with `yield from`. It is empty where the actor can work out the end by itself."""


class Scope:
    """One region on one actor. Entering and leaving it are recorded."""

    __slots__ = ("_actor", "changes", "enter_code", "factors", "leave_code", "name", "tally", "visit_code", "worked_ns")

    def __init__(self, actor: "Actor", region: Region) -> None:
        simulation = actor.simulation
        recorder = simulation.recorder
        ref = recorder.region(region)
        self._actor = actor
        self.name = region.name
        self.enter_code, self.leave_code = recorder.codes[Kind.ENTER, ref], recorder.codes[Kind.LEAVE, ref]
        self.visit_code = recorder.patterns[Entry(Kind.ENTER, ref), Entry(Kind.LEAVE, ref, time=2)]
        self.changes = simulation.work_changes.get(region.name)
        self.factors = simulation.noise.factors(region.name, actor.rank, actor.thread)
        self.tally = Tally(region.name, actor.rank, actor.thread)
        self.worked_ns = self.tally.by_iteration_ns
        simulation.tallies.append(self.tally)

    def __enter__(self) -> None:
        actor = self._actor
        actor.records += pack_time(self.enter_code, actor.log_number, actor.now_ns)
        actor.open_scopes.append(self)

    def __exit__(self, *_: object) -> None:
        actor = self._actor
        actor.records += pack_time(self.leave_code, actor.log_number, actor.now_ns)
        actor.open_scopes.pop()


class Actor:
    def __init__(self, simulation: Simulation, rank: int, thread: int = 0) -> None:
        self.simulation = simulation
        self.rank = rank
        self.thread = thread
        self.location = simulation.location(rank, thread)
        self.socket = simulation.placement.socket(rank, thread)
        self.now_ns = 0
        self.iteration = OUTSIDE_LOOP
        self.log = simulation.recorder.log_of(self.location)
        self.records, self.log_number = self.log.records, self.log.number
        self.open_scopes: list[Scope] = []
        self.call_not_begun = ""
        """The name of a call that has been made, until `yield from` runs it."""
        self.waiting: tuple[Any, ...] | None = None
        """While it is blocked: a function that says what for, and its arguments."""
        self._scopes: dict[str, Scope] = {}
        self._next_iteration = 0
        self._speed = simulation.setup.machine.speed
        self._counting = simulation.setup.counters
        self._interruptions = simulation.noise.interruptions(rank, thread)
        self._interruption = next(self._interruptions)
        simulation.actors.append(self)

    def region(self, name: str | Region) -> Scope:
        """Mark a region, with `with`. One that is given by name is recorded at the line that first uses it."""
        key = name.name if isinstance(name, Region) else name
        if key not in self._scopes:
            if not isinstance(key, str) or not key:
                raise InputError(f'A region needs a name, as in compute("solve", 0.01), not {key!r}.')
            regions = self.simulation.regions
            if key not in regions:
                file, line = program_line()
                regions[key] = Region(key, file=file, line=line) if isinstance(name, str) else name
            self._scopes[key] = Scope(self, regions[key])
        return self._scopes[key]

    def iterations(self, count: int) -> Iterator[int]:
        """The program's main loop. It leaves no mark in the trace, and a second such loop counts on from the first."""
        if self.iteration != OUTSIDE_LOOP:
            raise InputError("iterations() is for the main loop alone. Use range() for a loop inside it.")
        # Each iteration enters and leaves at least one region on each rank.
        limits.EVENTS.check(2 * count * self.simulation.setup.ranks, "At the least, this run")
        try:
            for number in range(count):
                self.move_to_iteration(self._next_iteration)
                self._next_iteration += 1
                yield number
        finally:
            self.move_to_iteration(OUTSIDE_LOOP)

    def compute(
        self,
        region: str,
        seconds: float = 0.0,
        *,
        instructions: float = 0.0,
        nbytes: float = 0.0,
        flops: float = 0.0,
        remote: float = 0.0,
        item: int | None = None,
    ) -> Waiting:
        """Work in a region, given in seconds or as instructions and bytes; see `Work`.

        `item` numbers a piece that could be done elsewhere in a twin, so that it takes its noise along.
        """
        scope = self._scopes.get(region) or self.region(region)
        if not 0 <= seconds < math.inf:
            raise InputError(f"The work in {region!r} must be a finite time and not negative, but is {seconds} s.")
        if instructions or nbytes or flops or scope.changes or self._counting:
            self.announce("compute")
            return self._compute(scope, Work(seconds, instructions, nbytes, flops, remote), item)
        start_ns, work_ns = self.now_ns, self._noisy_ns(scope, seconds / self._speed, item)
        if self._interruption[0] < start_ns + work_ns:
            work_ns = self._interrupted_ns(work_ns)
        end_ns = self.now_ns = start_ns + work_ns
        scope.worked_ns[self.iteration] = scope.worked_ns.get(self.iteration, 0) + work_ns
        self.records += _pack_visit(scope.visit_code, self.log_number, start_ns, end_ns)
        return ()

    def random(self, *key: int | str) -> Stream:
        """Random numbers for the program's own choices: the same on every rank, and in every twin."""
        return Stream(self.simulation.setup.seed, "program", *key)

    # What follows is for runtimes that are built on the actor, not for programs.

    def work(self, work: Work, item: int | None = None) -> Steps[Work]:
        """Work in the innermost open region. Gives the work as the causes changed it."""
        if not all(0 <= amount < math.inf for amount in work):
            raise InputError(f"Work must be finite and not negative, but is {work}.")
        simulation, scope, start_ns = self.simulation, self.open_scopes[-1], self.now_ns
        site = Site(self.rank, self.thread, self.iteration, self.iteration not in scope.worked_ns)
        for change in scope.changes or ():
            work = change.apply(work, site)
        alone_ns = self._noisy_ns(scope, simulation.setup.machine.seconds_for(work), item)
        if work.nbytes and alone_ns and (bus := simulation.hardware.resource("memory", self.socket)):
            streamed = simulation.clock.event()
            simulation.hardware.sharing.start(
                Flow(bus, work.nbytes, work.nbytes / alone_ns, streamed.succeed), start_ns
            )
            alone_ns = (yield streamed) - start_ns
        self.now_ns += self._interrupted_ns(alone_ns) + to_ns(work.stall_s)
        scope.worked_ns[self.iteration] = scope.worked_ns.get(self.iteration, 0) + self.now_ns - start_ns
        scope.tally.nbytes += work.nbytes
        if self._counting:
            self.log.count(counts(work, (self.now_ns - start_ns) / 1e9, simulation.setup.machine))
        return work

    def work_for(self, region: Region, seconds: float) -> Waiting:
        """Work that counts for a region, which is not entered for it."""
        self.open_scopes.append(self.region(region))
        yield from self.work(Work(seconds))
        self.open_scopes.pop()

    def move_to_iteration(self, iteration: int) -> None:
        simulation = self.simulation
        if iteration != OUTSIDE_LOOP or self.iteration != OUTSIDE_LOOP:
            simulation.moves.extend((self.rank, iteration, self.now_ns))
        self.iteration = iteration
        for load in simulation.loads:
            simulation.clock.call_at(self.now_ns, partial(load.rank_moves, self.rank, iteration))

    def catch_up(self) -> Program:
        """Let global time reach this actor's, so that all that others do before then has happened."""
        clock = self.simulation.clock
        yield clock.timeout(max(0, self.now_ns - clock.now))
        self.now_ns = max(self.now_ns, int(clock.now))

    def block(self, event: simpy.Event, describe: Callable[[], str]) -> Steps[Any]:
        """Wait for `event` and give its value; the caller then sets `now_ns`. `describe` words a deadlock."""
        self.waiting = (describe,)
        value = yield event
        self.waiting = None
        return value

    def announce(self, call: str) -> None:
        """Note a call that needs `yield from`. Without that it would do nothing, so the next call reports it."""
        if self.call_not_begun:
            raise InputError(f"An earlier {self.call_not_begun}() never ran. Write `yield from` before it.")
        self.call_not_begun = call

    def _compute(self, scope: Scope, work: Work, item: int | None) -> Program:
        self.call_not_begun = ""
        with scope:
            yield from self.work(work, item)

    def _noisy_ns(self, scope: Scope, seconds: float, item: int | None) -> int:
        noise = self.simulation.noise
        factor = next(scope.factors) if item is None else noise.item_factor(scope.name, self.rank, item)
        if factor > STALL_FACTOR:
            self._note_stall(to_ns(seconds * (factor - 1)))
        return round(seconds * factor * 1e9)

    def _interrupted_ns(self, work_ns: int) -> int:
        """Work that starts now, with the interruptions that fall into it. Those while it waited cost nothing."""
        end_ns = self.now_ns + work_ns
        while self._interruption[0] < end_ns:
            start_ns, length_ns = self._interruption
            if start_ns >= self.now_ns:
                end_ns += length_ns
                if length_ns > work_ns * (STALL_FACTOR - 1):
                    self._note_stall(length_ns)
            self._interruption = next(self._interruptions)
        return end_ns - self.now_ns

    def _note_stall(self, stall_ns: int) -> None:
        self.simulation.worst_noise_stall_ns = max(self.simulation.worst_noise_stall_ns, stall_ns)
