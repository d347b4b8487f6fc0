"""A part of a run as a table of work, and a pattern in that table as a change to the run.

The parts are the loops and what lies before, between and after them, so that every second is in one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.diagnosis.table import LEAST_SHARE, Suspect, Table, mean_by_rank
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.grouping import ordinals, pick
from tracetruth.data.trace import Trace
from tracetruth.model.iterations import Iterations
from tracetruth.model.loops import FEWEST_REPEATS
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run

_ON_ANY_THREAD = (Role.TASK, Role.TASK_UNTIED, Role.SINGLE_SBLOCK, Role.SECTION)
_MOST_SMALL = 8
"""Groups into which the small regions are summed."""


@dataclass(frozen=True, eq=False)
class Part:
    run: Run
    iterations: Iterations
    by_path: bool = False
    """Whether a code is one call path of a region, and not all of them."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.run.trace.definitions.locations), self.iterations.count

    @cached_property
    def _codes(self) -> tuple[list[str], list[Ints], list[Ints]]:
        """The codes, largest first: their names and their stretches. Then the stretches of those too small to list."""
        run, cost_ns = self.run, self.run.dependences.cost_ns
        own = np.flatnonzero((run.work.of_stretch != NONE) & (self.iterations.of_event != NONE) & (cost_ns > 0))
        own = own.astype(np.int32)
        key = pick(run.work.named_path, self.paths(own)) + 1 if self.by_path else run.work.of_stretch[own]
        sizes, location = np.bincount(key), run.trace.events.location
        groups = np.split(own[np.argsort(key, kind="stable")], np.cumsum(sizes)[:-1]) if len(own) else []
        most_ns = np.array([np.bincount(location[each], cost_ns[each], 1).max() for each in groups])
        is_large = most_ns > LEAST_SHARE * self.iterations.span_s * 1e9
        ranked = [groups[index] for index in np.argsort(-most_ns) if most_ns[index]]
        large, small = ranked[: is_large.sum()], ranked[is_large.sum() :]
        small[_MOST_SMALL:] = [np.concatenate(small[_MOST_SMALL:])] if len(small) > _MOST_SMALL else []
        return [run.work.names[run.work.of_stretch[each[0]]] for each in large], large, small

    @property
    def names(self) -> list[str]:
        return self._codes[0]

    def stretches(self, code: int | None) -> Ints:
        """A code's work, without that of the regions inside it; for None, all work."""
        _, large, small = self._codes
        return np.concatenate([*large, *small]) if code is None else large[code]

    def paths(self, stretches: Ints) -> Ints:
        return pick(self.run.trace.visits.callpath, self.run.trace.running[stretches])

    def cells(self, events: Ints) -> Ints:
        location = self.run.trace.events.location[events].astype(np.int64)
        return location * self.iterations.count + self.iterations.of_event[events]

    def summed(self, events: Ints, amounts: Ints | Floats | None = None) -> Floats:
        """An amount for each of some events of this part, summed by location and iteration."""
        return np.bincount(self.cells(events), amounts, int(np.prod(self.shape))).astype(np.float64).reshape(self.shape)

    @cached_property
    def pooled(self) -> frozenset[int]:
        """The codes with work that lands on whichever thread is free, so that only a rank's sum means anything."""
        lands_anywhere, cost_ns = _lands_anywhere(self.run.trace), self.run.dependences.cost_ns
        return frozenset(
            code
            for code, own in enumerate(self._codes[1] if lands_anywhere.any() else ())
            if cost_ns[own] @ lands_anywhere[self.paths(own)] > cost_ns[own].sum() / 20
        )

    def work_s(self, code: int, cost_ns: Ints) -> Floats:
        """By location and iteration. Work that is dealt on demand counts as if all had taken as many pieces."""
        own, queue, rank_of = self.stretches(code), self.run.queue, self.run.trace.rank_of
        work_s = self.summed(own, cost_ns[own]) / 1e9
        if queue and self.iterations is self.run.iterations and self.names[code] in queue.regions:
            work_s *= queue.pieces[queue.pieces > 0].mean() / np.maximum(queue.pieces, 1)
        return mean_by_rank(work_s, rank_of)[rank_of] if code in self.pooled else work_s

    @cached_property
    def _visits(self) -> dict[int, Floats]:
        trace, varying = self.run.trace, {}
        for code, own in enumerate(self._codes[1]):
            visits = trace.running[own]
            entered = own[(visits != NONE) & (trace.visits.enter_event[visits] == own)]
            counts = self.summed(entered)
            typical = np.median(counts[counts.any(axis=1)], axis=0) if len(entered) else np.zeros(1)
            if len(np.unique(typical[typical > 0])) > 1:
                varying[code] = typical
        return varying

    @cached_property
    def _occasions(self) -> list[Ints]:
        events = np.diff(max(self.iterations.cuts.values(), key=len))
        last = len(events) - 1
        groups = [np.flatnonzero(events == count) for count in np.unique(events)]
        groups = [own for own in groups if len(own) >= FEWEST_REPEATS and np.mean(np.diff(own) > 1) > 0.8]
        # The last iteration may make some closing calls too.
        return [np.append(own, last) if 2 * own[-1] - own[-2] == last else own for own in groups]

    @cached_property
    def _bytes_sent(self) -> Floats:
        messages = self.run.trace.messages
        inside = self.iterations.of_event[messages.send_event] != NONE
        return self.summed(messages.send_event[inside], messages.nbytes[inside])

    def table(self, cost_ns: Ints, thresholds: Thresholds) -> Table:
        names, _, small = self._codes
        return Table(
            names,
            [self.work_s(code, cost_ns) for code in range(len(names))],
            self.run.trace.definitions.locations,
            range(self.iterations.count),
            self.iterations.span_s,
            thresholds,
            small_s=[self.summed(own, cost_ns[own]) / 1e9 for own in small],
            visits=self._visits,
            occasions=self._occasions,
            volume=self._bytes_sent,
            skipped=frozenset(code for code, name in enumerate(names) if self.by_path and names.count(name) == 1),
        )

    def change_for(self, suspect: Suspect, table: Table, cost_ns: Ints) -> Change:
        """The suspect's excess, taken from the stretches that are longer than the same ones elsewhere."""
        own, excess_ns = self.stretches(suspect.code), np.zeros(self.shape)
        excess_ns[suspect.rows] = suspect.excess_s * 1e9
        cells, length_ns = self.cells(own), cost_ns[own].astype(np.float64)
        sums_ns = self.summed(own, length_ns)
        listed_ns = (table.total_s if suspect.code is None else table.work_s[suspect.code]) * 1e9
        wanted_ns = np.minimum(excess_ns * np.divide(sums_ns, listed_ns, out=sums_ns * 0, where=listed_ns > 0), sums_ns)
        touched = wanted_ns.ravel()[cells] != 0
        oddness_ns = np.zeros(len(own))
        if suspect.code is not None and suspect.code not in self.pooled:
            oddness_ns = self._oddness_ns(own, cells, length_ns, wanted_ns, suspect.finding.kind == "imbalance")
        removed_ns = _shared_out(wanted_ns.ravel(), cells[touched], length_ns[touched], oddness_ns[touched])
        lacking_ns = np.where((listed_ns == 0) & (excess_ns < 0), excess_ns, 0)
        return Change.joined([Change(own[touched], removed_ns), self._beside(own, cells, length_ns, lacking_ns)])

    def _oddness_ns(self, own: Ints, cells: Ints, length_ns: Floats, wanted_ns: Floats, is_steady: bool) -> Floats:
        """How much longer each stretch is than its like: the nth of its call path in another iteration or location."""
        paths = self.paths(own).astype(np.int64) + 1
        width = paths.max() + 1
        slot = np.unique(ordinals(cells * width + paths) * width + paths, return_inverse=True)[1]
        if is_steady:
            compared = wanted_ns.any(axis=1).take(cells // self.shape[1])
        else:
            slot = np.unique(slot * self.shape[0] + cells // self.shape[1], return_inverse=True)[1]
            compared = wanted_ns.ravel()[cells] == 0
        # Where no iteration is free of the pattern, none of its stretches is odder than another.
        usual_ns = np.bincount(slot, length_ns * compared) / np.maximum(np.bincount(slot, compared), 1)
        return np.asarray(length_ns - usual_ns[slot])

    def _beside(self, own: Ints, cells: Ints, length_ns: Floats, lacking_ns: Floats) -> Change:
        """Locations that never run the code get their share where they work when the others begin it."""
        events, of_stretch, count = self.run.trace.events, self.run.work.of_stretch, self.shape[1]
        begins_ns, order = np.zeros(count, dtype=np.int64), np.argsort(length_ns)
        begins_ns[cells[order] % count] = events.time_ns[own[order]]
        stretches, removed_ns = [np.empty(0, np.int64)], [np.empty(0)]
        for location in np.flatnonzero(lacking_ns.any(axis=1)).tolist():
            cuts, columns = self.iterations.all_cuts[location], np.flatnonzero(lacking_ns[location])
            columns = columns[columns < len(cuts) - 1]
            work = cuts[0] + np.flatnonzero(of_stretch[cuts[0] : cuts[-1]] != NONE)
            if len(work):
                before = np.searchsorted(events.time_ns[work], begins_ns[columns], side="right") - 1
                first, end = np.searchsorted(work, cuts[columns]), np.searchsorted(work, cuts[columns + 1])
                stretches.append(work[np.clip(before, first, end - 1)])
                removed_ns.append(lacking_ns[location, columns])
        return Change(np.concatenate(stretches), np.concatenate(removed_ns))

    def interval_s(self, rows: Ints, first: int, last: int) -> tuple[float, float]:
        """When these locations run these iterations, in seconds from the trace's first event."""
        trace, cuts = self.run.trace, (self.iterations.all_cuts[row] for row in rows.tolist())
        bounds = np.array([own[np.minimum([first, last + 1], len(own) - 1)] for own in cuts])
        ends = trace.events.starts[rows + 1] - 1
        times_ns = trace.events.time_ns[np.minimum(bounds, ends[:, None])]
        return self.run.seconds(times_ns[:, 0].min()), self.run.seconds(times_ns[:, 1].max())


def _shared_out(wanted_ns: Floats, cells: Ints, length_ns: Floats, oddness_ns: Floats) -> Floats:
    """Each cell's amount goes to its stretches as far as they are odd in that direction, and the rest by length."""
    odd_ns = np.maximum(oddness_ns * np.sign(wanted_ns[cells]), 0)
    all_odd_ns = np.bincount(cells, odd_ns, len(wanted_ns))
    by_oddness_ns = np.clip(wanted_ns, -all_odd_ns, all_odd_ns)
    first_ns = odd_ns * (by_oddness_ns / np.maximum(all_odd_ns, 1))[cells]
    left_ns = length_ns - first_ns
    rest = (wanted_ns - by_oddness_ns) / np.maximum(np.bincount(cells, left_ns, len(wanted_ns)), 1)
    return np.asarray(first_ns + left_ns * rest[cells])


def _lands_anywhere(trace: Trace) -> Flags:
    """For each call path and for none, whether it is inside a task, a section or a single block."""
    inside = np.zeros(len(trace.callpaths) + 1, dtype=bool)
    for path, (parent, region) in enumerate(zip(trace.callpaths.parent, trace.callpaths.region, strict=True)):
        inside[path] = inside[parent] or trace.definitions.regions[region].role in _ON_ANY_THREAD
    return inside


def find_parts(run: Run) -> list[Part]:
    """The chosen loop first. Where a region has several call paths, a loop is listed again to tell them apart."""
    loops = (run.iterations, *run.loops.others)
    parts = [Part(run, each) for each in (*loops, *_between(run.trace, loops)) if each.cuts]
    named = np.unique(run.work.named_path[run.work.named_path != NONE])
    if len(np.unique(run.trace.callpaths.region[named])) < len(named):
        parts += [replace(part, by_path=True) for part in parts[: len(loops)]]
    return [part for part in parts if part.names and len(set(part.names)) < len(part.names) + (not part.by_path)]


def _between(trace: Trace, loops: tuple[Iterations, ...]) -> Iterator[Iterations]:
    """What comes before, between and after the loops, each as a single iteration, unless it is too short to matter."""
    starts, cuts = trace.events.starts, [each.all_cuts for each in sorted(loops, key=lambda each: each.start_ns)]
    places = [place for place in cuts[0] if starts[place] < starts[place + 1]]
    edges = [{place: starts[place : place + 1] for place in places}, *cuts]
    for before, after in pairwise([*edges, {place: starts[place + 1 : place + 2] for place in places}]):
        own = {place: np.minimum([before[place][-1], after[place][0]], starts[place + 1] - 1) for place in places}
        gap = Iterations(trace, {place: np.maximum.accumulate(each) for place, each in own.items()})
        if gap.span_s > 2 * LEAST_SHARE * trace.runtime_s:
            yield gap
