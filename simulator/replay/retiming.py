"""A replay that changes only how long work takes, as the longest path through the recording's dependences.

It gives the same run as `player` does under SimPy, and by the kernel that prices a finding.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.editing import retimed
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.events import Kind
from tracetruth.data.grouping import changes, combined, numbered
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Run, Survey, Tally
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.machine.placement import Placement
from tracetruth.simulator.noted.noting import NeedsSimPyError
from tracetruth.simulator.replay.player import STAMPED_ON_ENTRY
from tracetruth.simulator.replay.script import Script

_LONGEST_S = 2.0**62 / 1e9


def retimed_run(setup: Setup) -> Run:
    """Raises NeedsSimPyError where a network, a shared resource or the threads' schedule has to be simulated."""
    script: Script = setup.parameters["script"]
    is_shared = setup.parameters["new_network"] or setup.background or setup.bottlenecks
    if is_shared or setup.noise != QUIET or script.teams_to_rebuild(setup):
        raise NeedsSimPyError
    timing = _Timing(setup, script)
    trace = cache(timing.trace)
    return Run(timing.runtime_s, False, 0.0, trace, lambda: timing.survey(trace))


class _Timing:
    def __init__(self, setup: Setup, script: Script) -> None:
        self._setup, self._script = setup, script
        self._pieces = np.flatnonzero((script.work.of_stretch != NONE) & (script.cost_ns > 0) & ~script.is_inside_call)
        """The stretches that are work."""
        self._work_s, self._piece_ns = self._changed_work()
        time_ns = self._times_ns()
        self._first_ns = int(time_ns.min())
        self.runtime_s = (int(time_ns.max()) - self._first_ns) / 1e9

    def _times_ns(self) -> Ints:
        """Worked out anew for each use, so that the twins of a large trace keep no column of times."""
        cost_ns = self._script.cost_ns.copy()
        cost_ns[self._pieces] = self._piece_ns
        return self._script.dependences.retimed(cost_ns)

    def _changed_work(self) -> tuple[Floats, Ints]:
        """For each piece: its work as the causes change it, and the time that this takes on the machine."""
        script, machine = self._script, self._setup.machine
        region, work_s = script.work.of_stretch[self._pieces], script.cost_ns[self._pieces] / 1e9
        busy_s, stall_s = work_s / machine.speed, np.zeros(len(work_s))
        for name in {change.region for change in self._setup.work_changes} & set(script.work.names):
            own = np.flatnonzero(region == script.work.names.index(name))
            work = self._with_changes(name, self._pieces[own], work_s[own])
            work_s[own], stall_s[own] = work.seconds, work.stall_s
            busy_s[own] = np.maximum(*machine.executing_and_streaming_s(work))
        if not busy_s.sum() + stall_s.sum() < _LONGEST_S:
            raise NeedsSimPyError
        return work_s, (np.rint(busy_s * 1e9) + np.rint(stall_s * 1e9)).astype(np.int64)

    def _with_changes(self, region: str, pieces: Ints, work_s: Floats) -> Work:
        """A `Work` whose fields are columns."""
        trace = self._script.trace
        location, iteration = trace.events.location[pieces], self._script.iterations.of_event[pieces]
        is_first = np.zeros(len(pieces), dtype=bool)
        is_first[np.unique(combined(location, iteration), return_index=True)[1]] = True
        columns = trace.rank_of[location], trace.thread_of[location], iteration, is_first
        sites = list(map(Site._make, zip(*(column.tolist() for column in columns), strict=True)))
        work = list(map(Work, work_s.tolist()))
        try:
            for change in (each for each in self._setup.work_changes if each.region == region):
                work = list(map(change.apply, work, sites))
            amounts = np.fromiter(chain.from_iterable(work), np.float64).reshape(-1, len(Work._fields))
        except Exception as error:
            raise NeedsSimPyError from error  # SimPy says where a cause of the user's went wrong.
        changed = Work(*amounts.T)
        if not ((amounts >= 0) & (amounts < np.inf)).all() or np.any(changed.nbytes):
            raise NeedsSimPyError
        return changed

    def survey(self, trace: Callable[[], Trace]) -> Survey:
        setup, script = self._setup, self._script
        events, iteration = script.trace.events, script.iterations.of_event
        outside = np.flatnonzero(~script.is_inside_call)
        before = np.where(changes(events.location[outside]), OUTSIDE_LOOP, np.roll(iteration[outside], 1))
        moves, lasts = outside[iteration[outside] != before], events.starts[1:][np.diff(events.starts) > 0] - 1
        lasts = lasts[iteration[lasts] != OUTSIDE_LOOP]
        at, to = np.append(moves, lasts), np.append(iteration[moves], np.full(len(lasts), OUTSIDE_LOOP))
        time_ns = self._times_ns() - self._first_ns
        tallies = self._tallies(time_ns)
        by_name = dict(zip(script.work.names, script.work_regions, strict=True))
        return Survey.of(
            tallies,
            {tally.region: by_name[tally.region] for tally in tallies},
            np.column_stack([script.trace.rank_of[events.location[at]], to, time_ns[at]]),
            runtime_s=self.runtime_s,
            ranks=setup.ranks,
            threads=setup.threads,
            placement=Placement(setup.machine, setup.ranks, setup.threads),
            trace=trace,
        )

    def _tallies(self, time_ns: Ints) -> list[Tally]:
        """In the order in which their work begins."""
        script, pieces = self._script, self._pieces
        location, region = script.trace.events.location[pieces], script.work.of_stretch[pieces]
        iteration, tally = script.iterations.of_event[pieces], numbered(combined(location, region))
        _, first, cell = np.unique(combined(tally, iteration), return_index=True, return_inverse=True)
        work_ns = np.zeros(len(first), np.int64)
        np.add.at(work_ns, cell, self._piece_ns)
        found = []
        for begin, end in pairwise([*np.flatnonzero(changes(tally[first])).tolist(), len(first)]):
            own, piece = slice(begin, end), first[begin:end].min()
            at = script.trace.definitions.locations[location[piece]]
            by_iteration_ns = dict(zip(iteration[first[own]].tolist(), work_ns[own].tolist(), strict=True))
            name = script.work.names[region[piece]]
            found.append((time_ns[pieces[piece]], Tally(name, at.rank, at.thread, by_iteration_ns)))
        return [each for _, each in sorted(found, key=lambda pair: pair[0])]

    def trace(self) -> Trace:
        recorded = self._script.trace
        events = replace(retimed(recorded.events, self._with_calls_spelled_out()), details=self._with_readings())
        return assemble(recorded.definitions, events)

    def _with_calls_spelled_out(self) -> Ints:
        """A record keeps its distance from the start of its call, or from the end if it marks a completion."""
        script, time_ns = self._script, self._times_ns()
        events, is_inside = script.trace.events, script.is_inside_call
        edges = np.flatnonzero(np.diff(is_inside, append=False))
        enter, leave = (np.repeat(ends, edges[1::2] - edges[::2]) for ends in (edges[::2], edges[1::2] + 1))
        recorded_ns, leave_ns = events.time_ns[is_inside], time_ns[leave]
        from_start_ns = np.minimum(time_ns[enter] + recorded_ns - events.time_ns[enter], leave_ns)
        from_end_ns = leave_ns - np.clip(script.cost_ns[leave - 1], 0, events.time_ns[leave] - recorded_ns)
        is_early = np.isin(events.kind[is_inside], list(STAMPED_ON_ENTRY))
        time_ns[is_inside] = np.where(is_early, from_start_ns, from_end_ns)
        return time_ns

    def _with_readings(self) -> Ints:
        """The events' details. What a counter gains between two readings grows with the work done between them."""
        trace = self._script.trace
        if not len(trace.counters):
            return trace.events.details
        details, rows = trace.events.details.copy(), trace.events.rows_of(Kind.COUNTER)
        recorded_s = self._script.cost_ns[self._pieces] / 1e9
        for number in (number for number, each in enumerate(trace.definitions.counters) if each.accumulated):
            is_own = trace.counters.counter == number
            readings = trace.counters.take(is_own)
            closing = np.searchsorted(readings.event, self._pieces, side="right")
            before_s, after_s = (np.bincount(closing, s, len(readings) + 1)[:-1] for s in (recorded_s, self._work_s))
            growth = np.divide(after_s, before_s, out=np.ones(len(readings)), where=before_s > 0)
            is_first = changes(readings.location)
            offset = np.cumsum(np.where(is_first, 0, np.rint(np.diff(readings.value, prepend=0) * (growth - 1))))
            offset -= offset[is_first][np.cumsum(is_first) - 1]
            details[rows[is_own], 0] = (readings.value + offset).view(np.int64)
        return details
