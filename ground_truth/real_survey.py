"""What a healthy recording says about a real program: where it works, and how a later run can count its iterations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, is_mpi, mpi_calls
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.grouping import combined, pick
from tracetruth.data.trace import Trace
from tracetruth.model.run import Run
from tracetruth.recorder.plans import Clock
from tracetruth.recorder.sites import Site
from tracetruth.simulator.engine.survey import Survey, Tally
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.placement import Placement
from tracetruth.support.errors import InputError
from tracetruth.support.wording import listed

_POLLS = ("mpi_test", "mpi_testall", "mpi_testany", "mpi_testsome", "mpi_iprobe", "mpi_improbe")
_DOMINANT_SHARE = 0.9
"""A function's name stands for one of its call sites, if that one has this much of their work."""


@dataclass(frozen=True, eq=False)
class RealProgram:
    """A program, as its healthy run showed it. A plan has a *row* for start-up, each iteration, and shutdown."""

    run: Run
    sites: Mapping[str, Sequence[Site]]
    throttled: frozenset[Site] = frozenset()

    @cached_property
    def with_mpi(self) -> bool:
        return bool(len(mpi_calls(self.run.trace, *INITS)))

    @cached_property
    def survey(self) -> Survey:
        """As the simulator has one of its programs, so that the same tables are picked and checked in the same way."""
        trace, work = self.run.trace, self.run.work
        has_sites = np.array([*(name in self.sites for name in work.names), False])
        own = np.flatnonzero(has_sites[work.of_stretch] & self._is_plantable)
        columns = (
            work.of_stretch[own].astype(np.int64),
            trace.events.location[own].astype(np.int64),
            self._iteration[own],
        )
        _, first, group = np.unique(combined(*columns), return_index=True, return_inverse=True)
        work_ns = np.bincount(group, trace.events.until_next_ns()[own]).astype(np.int64)
        tallies: dict[tuple[int, int], Tally] = {}
        for name, location, iteration, ns in np.column_stack([*(each[first] for each in columns), work_ns]).tolist():
            where = trace.definitions.locations[location]
            tally = tallies.setdefault((name, location), Tally(work.names[name], where.rank, where.thread))
            tally.by_iteration_ns[iteration] = ns
        threads, count = int(trace.thread_of.max()) + 1, self.run.iterations.count
        by_region: dict[str, list[Tally]] = {}
        for tally in tallies.values():
            by_region.setdefault(tally.region, []).append(tally)
        return Survey(
            tallies=by_region,
            regions={region.name: region for region in trace.definitions.regions},
            runtime_s=float(np.ptp(trace.events.time_ns[own])) / 1e9 if len(own) else 0.0,
            ranks=trace.ranks,
            threads=threads,
            iterations=count if count > 1 else 0,
            placement=Placement(Machine(), trace.ranks, 1),
            trace=lambda: trace,
        )

    @property
    def rows(self) -> int:
        return self.survey.iterations + 2

    def is_task(self, region: str) -> bool:
        return any(site.sort == "task" for site in self.sites[region])

    def region_meant_by(self, name: str) -> str:
        """A region's full name, from the function alone (`solve`) or the place alone (`app.c:42`)."""
        survey = self.survey
        work_ns = {
            region: sum(tally.work_ns for tally in tallies)
            for region, tallies in survey.tallies.items()
            if _is_called(region, name.strip())
        }
        if name in survey.tallies or not work_ns:
            return name
        ranking = sorted(work_ns, key=lambda region: -work_ns[region])
        if work_ns[ranking[0]] < _DOMINANT_SHARE * sum(work_ns.values()):
            raise InputError(f"{name!r} stands for several regions. Name one of them: {listed(ranking, 8)}.")
        return ranking[0]

    def clock(self, rank: int, region: str | None) -> Clock:
        """The visits by which a rank counts iterations: those to `region`, if it is entered wherever it works."""
        by_region = self._visit_rows[rank]
        if not by_region:
            return Clock((), np.minimum(np.arange(self.rows), 1))
        if region not in by_region or not set(self.survey.iterations_in(region, [rank])) <= set(by_region[region] - 1):
            region = max(by_region, key=lambda name: len(np.unique(by_region[name])))
        return Clock(self.sites[region], np.searchsorted(by_region[region], np.arange(self.rows)))

    @cached_property
    def _iteration(self) -> Ints:
        iterations = self.run.iterations
        return iterations.of_event.astype(np.int64) if iterations.count > 1 else np.full(len(iterations.of_event), NONE)

    @cached_property
    def _is_plantable(self) -> Flags:
        """For each event: a rank has its plan from the end of MPI_Init until MPI_Finalize."""
        trace = self.run.trace
        begin_ns, end_ns = np.full(trace.ranks, np.iinfo(np.int64).min), np.full(trace.ranks, np.iinfo(np.int64).max)
        inits, finalizes = mpi_calls(trace, *INITS), mpi_calls(trace, "mpi_finalize")
        begin_ns[trace.rank_of[trace.visits.location[inits]]] = trace.visits.leave_ns[inits]
        end_ns[trace.rank_of[trace.visits.location[finalizes]]] = trace.visits.enter_ns[finalizes]
        rank = trace.rank_of[trace.events.location]
        return (trace.events.time_ns >= begin_ns[rank]) & (trace.events.time_ns < end_ns[rank])

    @cached_property
    def _visit_rows(self) -> list[dict[str, Ints]]:
        """By rank and region, the row of each visit. Regions are in the order of their first visits."""
        trace, visits = self.run.trace, self.run.trace.visits
        names = [region.name for region in trace.definitions.regions]
        steady = set(self.sites) - _polling_regions(self.run.recorded, trace)
        counted = np.flatnonzero(
            np.array([name in steady for name in names])[visits.region] & self._is_plantable[visits.enter_event]
        )
        rank = trace.rank_of[visits.location[counted]]
        order = np.lexsort((visits.enter_ns[counted], rank))
        numbers = {name: number for number, name in enumerate(names)}
        by_name, rows = np.array([numbers[name] for name in names]), []
        for own in np.split(counted[order], np.searchsorted(rank[order], np.arange(1, trace.ranks))):
            iteration, region = self._iteration[visits.enter_event[own]], by_name[visits.region[own]]
            row = np.maximum.accumulate(iteration + 1)
            if len(inside := np.flatnonzero(iteration != NONE)):
                row[inside[-1] + 1 :] = self.rows - 1
            rows.append({names[each]: row[region == each] for each in dict.fromkeys(region.tolist())})
        return rows


def _is_called(region: str, name: str) -> bool:
    function, _, place = region.partition("@") if "@" in region else region.partition("+0x")
    return name in (function, place, place.partition(" (")[0]) or function.endswith(f"::{name}")


def _polling_regions(recorded: Trace, without_polling: Trace) -> set[str]:
    """Those whose number of visits depends on timing."""
    regions = recorded.definitions.regions
    polls = is_mpi(recorded, *_POLLS)[recorded.visits.region]
    counts = [np.bincount(trace.visits.region, minlength=len(regions)) for trace in (recorded, without_polling)]
    found = {*pick(recorded.visits.region, recorded.visits.parent[polls]), *np.flatnonzero(counts[0] != counts[1])}
    return {regions[number].name for number in found - {NONE}}
