"""The dynamic phase profile of a trace: its time, visits, wait states and counters in each iteration."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.data.trace import Trace
from tracetruth.model.run import Run
from tracetruth.model.waits import WaitState

MOST_REGIONS = 32
"""The profile is dense, and an application may have thousands of regions. The smallest are summed as `OTHER`."""
OTHER = "(other regions)"


@dataclass(frozen=True)
class _Cells:
    """The cell of the profile that each stretch of a trace belongs to; -1 outside the iterations."""

    of_stretch: Ints
    shape: tuple[int, int, int]

    def summed(self, stretches: Ints | slice, amounts: Ints | Floats | None = None) -> Floats:
        sums = np.bincount(self.of_stretch[stretches] + 1, amounts, int(np.prod(self.shape)) + 1)
        return sums[1:].reshape(self.shape).astype(np.float64)


def phases_of(run: Run) -> PhaseProfile:
    trace, waits, length_ns = run.trace, run.waits, run.trace.events.until_next_ns()
    names, runtime_regions, region = _regions(run, length_ns)
    shape = len(names), len(trace.definitions.locations), run.iterations.count
    cell = (region * shape[1] + trace.events.location) * shape[2] + run.iterations.of_event
    cells = _Cells(np.where(region == NONE, NONE, cell), shape)

    times_ns = {TIME: cells.summed(slice(None), length_ns)}
    for state in map(WaitState, np.unique(waits.state)):
        own = waits.take(waits.state == state)
        times_ns[state.metric] = cells.summed(trace.visits.enter_event[own.visit], own.duration_ns)
    values = {metric: amounts_ns / 1e9 for metric, amounts_ns in times_ns.items() if amounts_ns.any() or metric == TIME}
    values["visits"] = cells.summed(trace.visits.enter_event)
    values |= _counters(trace, cells)
    units = {metric: "s" for metric in times_ns if metric in values}
    return PhaseProfile(names, trace.definitions.locations, values, units, runtime_regions=runtime_regions)


def _regions(run: Run, length_ns: Ints) -> tuple[tuple[str, ...], frozenset[str], Ints]:
    """The profile's regions, the largest first; those that are no work; and the one that each stretch counts for."""
    trace, work = run.trace, run.work
    numbers = {name: number for number, name in enumerate(work.names)}
    of_region = np.array([numbers.setdefault(region.name, len(numbers)) for region in trace.definitions.regions], int)
    innermost = np.append(of_region[trace.visits.region], NONE)[trace.running]
    region = np.where(work.of_stretch == NONE, innermost, work.of_stretch)
    region[run.iterations.of_event == NONE] = NONE
    totals_ns = np.bincount(region + 1, length_ns, len(numbers) + 1)[1:]
    ranked = np.argsort(-totals_ns, kind="stable")[: np.count_nonzero(totals_ns)]
    kept = ranked[:MOST_REGIONS]
    position = np.full(len(numbers) + 1, len(kept) if len(ranked) > len(kept) else NONE)
    position[kept], position[NONE] = np.arange(len(kept)), NONE
    names = tuple(np.array(list(numbers), dtype=object)[kept]) + (OTHER,) * (len(ranked) > len(kept))
    return names, frozenset(names) - set(work.names), position[region]


def _counters(trace: Trace, cells: _Cells) -> dict[str, Floats]:
    """What each counter gained since its last reading; for one that does not count up, the mean of its readings."""
    values = {}
    for number, counter in enumerate(trace.definitions.counters):
        own = trace.counters.take(trace.counters.counter == number)
        if counter.accumulated:
            gains = np.diff(own.value) * (np.diff(own.location) == 0)
            values[counter.name] = cells.summed(own.event[1:], gains)
        else:
            values[counter.name] = cells.summed(own.event, own.value) / np.maximum(cells.summed(own.event), 1)
    return {name: amounts for name, amounts in values.items() if amounts.any()}
