"""One trace under examination: what all analyzers need to know about it, worked out once."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tracetruth.analyzers.stage import Change
from tracetruth.analyzers.suspect import Suspect
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.events import Kind
from tracetruth.model.run import Run
from tracetruth.model.work_queue import WorkQueue, find_work_queue

_LEAST_SHARE = 0.005
"""A region that takes less of the loop's time on every location cannot hold a cause worth reporting."""


class Study(Run):
    """A run, with the work that the diagnosis has not explained yet."""

    @cached_property
    def pooled(self) -> set[str]:
        return set()

    @cached_property
    def queue(self) -> WorkQueue | None:
        return find_work_queue(self.trace, self.iterations, self.work, self.dependences.cost_ns)

    @cached_property
    def remaining_ns(self) -> Ints:
        """The cost of each stretch, less what has been set aside."""
        return self.dependences.cost_ns.copy()

    @cached_property
    def _stretches(self) -> dict[str, Ints]:
        in_loop = np.flatnonzero((self.work.of_stretch != NONE) & (self.iterations.of_event != NONE))
        region = self.work.of_stretch[in_loop]
        ends = np.cumsum(np.bincount(region, minlength=len(self.work.names)))
        return dict(zip(self.work.names, np.split(in_loop[np.argsort(region, kind="stable")], ends[:-1]), strict=True))

    def stretches(self, region: str) -> Ints:
        """The useful work of a user region within the iterations, without that of the user regions inside it."""
        return self._stretches.get(region, np.empty(0, np.int64))

    @cached_property
    def regions(self) -> tuple[str, ...]:
        """The user regions that take enough time to matter, largest first."""
        location, cost_ns = self.trace.events.location, self.dependences.cost_ns
        most_ns = {name: np.bincount(location[own], cost_ns[own], 1).max() for name, own in self._stretches.items()}
        least_ns = _LEAST_SHARE * self.iterations.span_s * 1e9
        return tuple(sorted((name for name in most_ns if most_ns[name] > least_ns), key=lambda name: -most_ns[name]))

    def work_s(self, region: str) -> Floats:
        """The region's remaining work, by location and iteration. Dealt work counts as if all took as many pieces."""
        own = self.stretches(region)
        work_s = self.summed(own, self.remaining_ns[own]) / 1e9
        if self.queue and region in self.queue.regions:
            work_s *= self.queue.pieces[self.queue.pieces > 0].mean() / np.maximum(self.queue.pieces, 1)
        return self.mean_by_rank(work_s)[self.trace.rank_of] if region in self.pooled else work_s

    def visit_counts(self, region: str) -> Ints:
        """How often the region is entered, by location and iteration."""
        own, events = self.stretches(region), self.trace.events
        is_named = np.array([each.name == region for each in self.trace.definitions.regions], dtype=bool)
        entries = own[events.kind[own] == Kind.ENTER]
        return self.summed(entries, is_named[events.ref[entries]]).astype(np.int64)

    def summed(self, stretches: Ints, amounts: Ints | Floats | Flags) -> Floats:
        """An amount for each of some stretches within the iterations, summed by location and iteration."""
        shape = len(self.trace.definitions.locations), self.iterations.count
        sums = np.bincount(self._cells(stretches), amounts, shape[0] * shape[1])
        return sums.astype(np.float64, copy=False).reshape(shape)

    def mean_by_rank(self, by_location: Floats) -> Floats:
        """A row for each rank: the mean of its threads' rows."""
        totals = np.zeros((self.trace.ranks, by_location.shape[1]))
        np.add.at(totals, self.trace.rank_of, by_location)
        return totals / np.maximum(np.bincount(self.trace.rank_of), 1)[:, None]

    def _cells(self, stretches: Ints) -> Ints:
        location = self.trace.events.location[stretches].astype(np.int64)
        return location * self.iterations.count + self.iterations.of_event[stretches]

    def change_for(self, suspect: Suspect) -> Change:
        """The suspect's excess, shared among the stretches of each location and iteration by their length."""
        region = suspect.finding.region or ""
        own, work_s = self.stretches(region), self.work_s(region).ravel()
        share = np.divide(suspect.excess_s.ravel(), work_s, out=np.zeros_like(work_s), where=work_s > 0)
        own = own[share[self._cells(own)] != 0]
        cells, length_ns = self._cells(own), self.remaining_ns[own]
        removed_ns = length_ns * np.minimum(share[cells], 1.0)
        if suspect.finding.kind == "delay" and len(own):
            removed_ns = _from_the_longest(cells, length_ns, removed_ns)
        return Change(own, removed_ns)

    def set_aside(self, change: Change) -> None:
        """Hide explained work from the stages that follow."""
        _apply(change, self.remaining_ns)

    def forget_set_aside(self) -> None:
        """Go back to the recorded costs, and free the memory of `remaining_ns`."""
        vars(self).pop("remaining_ns", None)

    def retimed(self, *changes: Change) -> Ints:
        """When each event would happen after these changes to the recorded run."""
        return self.dependences.retimed(self._costs_after(changes))

    def saving_s(self, *changes: Change) -> float:
        """The wall time that these changes to the recorded run would save together."""
        graph, queue, cost_ns = self.dependences, self.queue, self._costs_after(changes)
        if queue and all(np.isin(change.stretches, queue.stretches).all() for change in changes):
            return queue.elapsed_s(graph.cost_ns) - queue.elapsed_s(cost_ns)
        return (graph.end_ns(graph.time_ns) - graph.end_ns(graph.retimed(cost_ns))) / 1e9

    def _costs_after(self, changes: Iterable[Change]) -> Ints:
        cost_ns = self.dependences.cost_ns.copy()
        for change in changes:
            _apply(change, cost_ns)
        return cost_ns


def _apply(change: Change, cost_ns: Ints) -> None:
    least_ns = np.minimum(cost_ns[change.stretches], 0)
    np.subtract.at(cost_ns, change.stretches, np.rint(change.removed_ns).astype(np.int64))
    cost_ns[change.stretches] = np.maximum(cost_ns[change.stretches], least_ns)


def _from_the_longest(cells: Ints, length_ns: Ints, removed_ns: Floats) -> Floats:
    """A stall is in one visit, even if the region has several in that iteration. Any rest is shared as before."""
    _, cell = np.unique(cells, return_inverse=True)
    order = np.lexsort((length_ns, cell))
    longest = order[np.cumsum(np.bincount(cell)) - 1]
    total_ns = np.bincount(cell, removed_ns)
    stall_ns = np.clip(total_ns, 0, length_ns[longest])
    others_ns = np.bincount(cell, length_ns) - length_ns[longest]
    moved_ns: Floats = length_ns * ((total_ns - stall_ns) / np.maximum(others_ns, 1))[cell]
    moved_ns[longest] = stall_ns
    return moved_ns
