"""One run of a schedule: on a machine, under noise, and with the causes' changes to its work."""

from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Communicator, Definitions, Location, Region
from tracetruth.data.events import DETAILS_PER_EVENT, Events
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.actor import STALL_FACTOR
from tracetruth.simulator.engine.clock import Clock, to_ns
from tracetruth.simulator.engine.counters import COUNTERS, counts, cycles_per_s, with_readings
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Run, Survey, Tally
from tracetruth.simulator.engine.work import Work
from tracetruth.simulator.machine.hardware import Hardware
from tracetruth.simulator.machine.noise import NoiseSource
from tracetruth.simulator.machine.placement import Placement
from tracetruth.simulator.noted import kernels as k
from tracetruth.simulator.noted.noting import NeedsSimPyError, noted
from tracetruth.simulator.noted.schedule import RegionWork, Schedule
from tracetruth.support import limits
from tracetruth.support.errors import InputError

_LONGEST_NS = 2.0**62
_SCHEDULES_KEPT = 2
# By kind of step, without the completions of requests.
_EVENTS = {
    **dict.fromkeys((k.ENTER, k.LEAVE, k.SEND, k.WAIT, k.FINISH), 1),
    **dict.fromkeys((k.WORK, k.BEGIN, k.END), 2),
    **dict.fromkeys((k.ISEND, k.IRECV), 3),
}


def compiled_run(setup: Setup) -> Run:
    """Raises NeedsSimPyError unless the run is one that ends, and in which no order depends on time."""
    if setup.threads > 1 or setup.copied or setup.background:
        raise NeedsSimPyError
    hardware = Hardware(setup.machine, Placement(setup.machine, setup.ranks, 1), Clock(), setup.bottlenecks)
    if hardware.shares_links:
        raise NeedsSimPyError
    timing = _Timing(setup, _schedule_of(setup), hardware)
    trace = cache(timing.trace)
    worst_s, stalls_s = timing.worst_stall_ns / 1e9, np.concatenate(timing.work_stalls_s)
    return Run(timing.runtime_s, False, worst_s, trace, lambda: timing.survey(trace), stalls_s)


def _schedule_of(setup: Setup) -> Schedule:
    key = setup.program, setup.ranks, setup.parameters, setup.seed, setup.machine.collectives
    if not (known := [schedule for other, schedule in setup.schedules if other == key]):
        try:
            known = [Schedule(noted(setup))]
        except MemoryError:
            raise
        except Exception:
            # The program's own mistakes too: SimPy meets them in their order, and says where they are.
            known = [None]
        setup.schedules[:] = [(key, known[0]), *setup.schedules][:_SCHEDULES_KEPT]
    schedule: Schedule | None = known[0]
    if schedule is None:
        raise NeedsSimPyError
    return schedule


class _Timing:
    def __init__(self, setup: Setup, schedule: Schedule, hardware: Hardware) -> None:
        self._setup, self._schedule, self._hardware = setup, schedule, hardware
        self._columns = columns = schedule.columns
        self.worst_stall_ns = 0
        self.work_stalls_s = [np.empty(0)]
        key = setup.noise, setup.noise_draw
        if schedule.noise is None or schedule.noise[0] != key:
            schedule.noise = key, NoiseSource(setup.noise, (setup.seed, setup.noise_draw), setup.ranks)
        noise = schedule.noise[1]
        try:
            self._work = {each: each.changed(self._changes(each.name)) for each in schedule.work}
        except Exception as error:
            raise NeedsSimPyError from error
        costs = self._costs(noise)
        while (outcome := self._time(costs)) == k.OUT_OF_INTERRUPTIONS:
            try:
                costs = costs._replace(interruptions=noise.interruption_table(2 * costs.interruptions.shape[1]))
            except InputError as error:
                raise NeedsSimPyError from error
        if outcome != k.ENDED:
            raise NeedsSimPyError
        self.runtime_s = int(self._times.clock_ns[columns.starts[1:] - 1].max()) / 1e9

    def _changes(self, region: str) -> list[Any]:
        return [change for change in self._setup.work_changes if change.region == region]

    def _costs(self, noise: NoiseSource) -> k.Costs:
        machine, hardware = self._setup.machine, self._hardware
        work_ns, stall_ns = np.empty((2, len(self._schedule.work_steps)))
        for region, work in self._work.items():
            if hardware.shares_memory and work.nbytes.any():
                raise NeedsSimPyError
            seconds, factors = np.maximum(*machine.executing_and_streaming_s(work)), region.noise_factors(noise)
            work_ns[region.pieces] = np.rint(seconds * factors * 1e9)
            stall_ns[region.pieces] = np.rint(work.stall_s * 1e9)
            self.work_stalls_s.append((seconds * (factors - 1))[factors > STALL_FACTOR])
            worst_s = self.work_stalls_s[-1].max(initial=0)
            self.worst_stall_ns = max(self.worst_stall_ns, to_ns(min(worst_s, _LONGEST_NS)))
        routes = hardware.within_node, hardware.within_switch, hardware.between_switches
        costs_ns = [(each.latency_ns, each.overhead_ns, each.gap_ns, each.answer_ns) for each in routes]
        ns_per_byte = np.array([each.ns_per_byte for each in routes])
        startup_ns = [to_ns(machine.startup_s) + skew_ns for skew_ns in noise.launch_skews_ns()]
        # Compiled integers would overflow silently.
        message_ns = 2 * max(map(sum, costs_ns)) + ns_per_byte.max() * self._schedule.most_bytes
        most_rounds = 1 + int(np.diff(self._columns.calls[:, k.FIRST_ROUND :]).max(initial=0))
        messages_ns = message_ns * len(self._columns.steps) * most_rounds
        if not max(startup_ns) + work_ns.sum() + stall_ns.sum() + messages_ns < _LONGEST_NS:
            raise NeedsSimPyError
        return k.Costs(
            work_ns.astype(np.int64),
            stall_ns.astype(np.int64),
            np.array(startup_ns, np.int64),
            noise.interruption_table(1),
            np.array(hardware.placement.node, np.int64),
            np.array(hardware.placement.switch, np.int64),
            np.array(costs_ns, np.int64),
            ns_per_byte,
            min(machine.eager_limit_bytes, int(_LONGEST_NS)),
            STALL_FACTOR - 1,
        )

    def _time(self, costs: k.Costs) -> int:
        count = len(self._columns.steps)
        self._times = k.Times(np.zeros(count, np.int64), np.full(count, NONE, np.int32), np.zeros(count, bool))
        state = np.zeros((11, self._setup.ranks + len(self._schedule.groups)), np.int64)
        outcome, stall_ns = k.time_steps(self._columns, costs, self._times, np.full(count, NONE, np.int64), state)
        self.worst_stall_ns = max(self.worst_stall_ns, stall_ns)
        return outcome

    @cached_property
    def _elapsed_ns(self) -> Ints:
        """For each piece of work."""
        at = self._schedule.work_steps
        elapsed_ns: Ints = self._times.clock_ns[at] - self._times.clock_ns[at - 1]
        return elapsed_ns

    @cached_property
    def _first_uses(self) -> list[tuple[int, int]]:
        """The rank and label of each first use of a region by the program, in their order."""
        at = np.flatnonzero(self._schedule.kind == k.FIRST_USE)
        at = at[np.argsort(self._times.turn[at])]
        rank = self._columns.starts.searchsorted(at, side="right") - 1
        return list(zip(rank.tolist(), self._columns.steps["label"][at].tolist(), strict=True))

    @cached_property
    def _own_regions(self) -> dict[str, Region]:
        """Each as the rank that came to it first has it."""
        regions: dict[str, Region] = {}
        for label in dict.fromkeys(label for _, label in self._first_uses):
            regions.setdefault(self._schedule.regions[label].name, self._schedule.regions[label])
        return regions

    def survey(self, trace: Any) -> Survey:
        tallies = {(each.name, tally.rank): tally for each in self._work for tally in self._tallies(each)}
        names = [region.name for region in self._schedule.regions]
        in_order = (tallies.get((names[label], rank)) for rank, label in self._first_uses)
        at = np.flatnonzero(self._schedule.kind == k.ITERATION)
        rank = self._columns.starts.searchsorted(at, side="right") - 1
        return Survey.of(
            filter(None, in_order),
            self._own_regions,
            np.column_stack([rank, self._columns.steps["amount"][at], self._times.clock_ns[at]]),
            runtime_s=self.runtime_s,
            ranks=self._setup.ranks,
            threads=1,
            placement=self._hardware.placement,
            trace=trace,
        )

    def _tallies(self, region: RegionWork) -> list[Tally]:
        first, inverse = region.rank_iterations
        sums_ns = np.zeros(len(first), np.int64)
        np.add.at(sums_ns, inverse, self._elapsed_ns[region.pieces])
        ranks, starts = (each.tolist() for each in np.unique(region.rank[first], return_index=True))
        iterations, work_ns = region.iteration[first].tolist(), sums_ns.tolist()
        nbytes = np.bincount(region.rank, self._work[region].nbytes).tolist()
        return [
            Tally(region.name, rank, 0, dict(zip(iterations[start:end], work_ns[start:end], strict=True)), nbytes[rank])
            for rank, (start, end) in zip(ranks, pairwise([*starts, len(first)]), strict=True)
        ]

    def trace(self) -> Trace:
        regions, region_of = self._numbered_regions()
        communicators, communicator_of = self._numbered_communicators()
        place = self._hardware.placement.place
        locations = tuple(Location(rank, 0, place(rank)) for rank in range(self._setup.ranks))
        definitions = Definitions(locations, regions, communicators, COUNTERS if self._setup.counters else (), ())
        return assemble(definitions, self._events(region_of, communicator_of))

    def _numbered_regions(self) -> tuple[tuple[Region, ...], Ints]:
        """In the order of their first use, and the number for each label."""
        kind, labelled = self._schedule.kind, self._schedule.regions
        at = np.flatnonzero(np.isin(kind, (k.FIRST_USE, k.ENTER, k.BEGIN, k.ISEND, k.IRECV), kind="sort"))
        first_turn = np.full(len(labelled), len(kind), np.int32)
        np.minimum.at(first_turn, self._columns.steps["label"][at], self._times.turn[at])
        own = {label for _, label in self._first_uses}
        numbers: dict[Region, int] = {}
        region_of = np.zeros(len(labelled), np.int64)
        for label in np.argsort(first_turn)[: np.count_nonzero(first_turn < len(kind))].tolist():
            region = self._own_regions[labelled[label].name] if label in own else labelled[label]
            region_of[label] = numbers.setdefault(region, len(numbers))
        return tuple(numbers), region_of

    def _numbered_communicators(self) -> tuple[tuple[Communicator, ...], Ints]:
        """In the order in which their splits ended, and the number for each context."""
        groups, at = self._schedule.groups, np.flatnonzero(self._schedule.kind == k.BEGIN)
        last_turn = np.full(len(self._columns.calls) + 1, NONE, np.int32)
        np.maximum.at(last_turn, self._columns.steps["tag"][at], self._times.turn[at])
        order = np.argsort(last_turn[[made_by for _, made_by in groups]], kind="stable")
        communicators = (
            Communicator(f"Comm {number}" if number else "MPI_COMM_WORLD", groups[context][0])
            for number, context in enumerate(order.tolist())
        )
        return tuple(communicators), np.argsort(order)

    def _events(self, region_of: Ints, communicator_of: Ints) -> Events:
        kind, is_seen = self._schedule.kind, self._columns.steps["context"] >= 0
        steps = {each: np.count_nonzero((kind == each) & is_seen) for each in _EVENTS}
        completions = np.count_nonzero(self._times.is_awaited & is_seen & (kind != k.SEND))
        count = int(sum(steps[each] * events for each, events in _EVENTS.items()) + completions)
        rows = sum(steps[each] for each in (k.ISEND, k.SEND, k.IRECV, k.END)) + completions
        limits.EVENTS.check(count, "The simulated trace")
        room = k.Room(
            np.zeros(self._setup.ranks + 1, np.int64),
            np.empty(count, np.int64),
            np.empty(count, np.int8),
            np.empty(count, np.int32),
            np.empty((rows, DETAILS_PER_EVENT), np.int64),
            np.empty(len(self._schedule.work_steps), np.int64),
        )
        numbers = np.empty(len(kind), np.int32)
        k.spell_out(self._columns, self._times.clock_ns, region_of, communicator_of, numbers, room)
        events = Events(*room[:-1])
        if not self._setup.counters:
            return events
        machine, increments = self._setup.machine, np.empty((len(room.piece_ends), len(COUNTERS)))
        for region, work in self._work.items():
            pieces = zip(*(each.tolist() for each in (self._elapsed_ns[region.pieces], *work)), strict=True)
            increments[region.pieces] = [counts(Work(*each), time_ns / 1e9, machine) for time_ns, *each in pieces]
        return with_readings(events, room.piece_ends, increments, cycles_per_s(machine))
