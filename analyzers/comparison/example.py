"""The run that stands for one version: what a difference costs in it, and in which iterations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.comparison.costs import stretch_rows
from tracetruth.analyzers.comparison.table import Table, spread
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.model.pricing import Change, saving_s
from tracetruth.model.run import Run

_FEWEST_ITERATIONS = 4
_MOST = 0.8
"""The share of the iterations that counts as the whole loop."""
_STALLS_HOLD, _MOST_STALLS = 0.6, 0.15
"""Stalls hold this share of the extra time, in at most that share of the iterations."""
_ERRATIC = 0.3
"""The extra time of a burst varies between iterations by this share of its mean."""


class Excess(NamedTuple):
    """A unit's time beyond what the other version needs for it."""

    unit: int
    seconds: Floats
    """By location; negative where the work moved away from."""
    by_iteration: Floats | None = None
    """The same with a row for each iteration, and a last one for the time outside the loop."""
    stalls: Change | None = None
    """If the excess lies in single stretches."""


@dataclass(frozen=True, eq=False)
class Example:
    table: Table
    number: int
    """In the table."""
    run: Run | None
    """None for a profile, or where the table's locations are not the trace's."""

    @cached_property
    def seconds(self) -> Floats:
        seconds: Floats = self.table.seconds[self.number]
        return seconds

    @cached_property
    def iterations(self) -> int:
        return self.run.iterations.count if self.run else 0

    @cached_property
    def _unit_of_stretch(self) -> Ints:
        assert self.run
        units = self.table.unit_of_row[self.number][stretch_rows(self.run)]
        return np.where(self.run.work.of_stretch == NONE, NONE, units)

    def _stretches(self, unit: int) -> tuple[Ints, Ints, Ints]:
        """A unit's stretches, with the column and the length of each."""
        assert self.run
        events, stretches = self.run.trace.events, np.flatnonzero(self._unit_of_stretch == unit)
        column = self.table.column_of[self.number][events.location[stretches]]
        return stretches, column, events.until_next_ns()[stretches]

    def by_iteration(self, unit: int) -> Floats:
        seconds = self._summed(*self._stretches(unit))
        return spread(seconds, self.table.ranks) if self.table.is_task[unit] else seconds

    def _summed(self, stretches: Ints, column: Ints, length_ns: Ints | Floats) -> Floats:
        assert self.run
        seconds = np.zeros((self.iterations + 1, len(self.table.locations)))
        np.add.at(seconds, (self.run.iterations.of_event[stretches], column), length_ns / 1e9)
        return seconds

    def stalls(self, unit: int, columns: Flags, usual_s: float, above_s: float) -> Excess:
        """The unit's stretches that are longer than `above_s`, each by what it takes beyond `usual_s`."""
        if self.run is None:
            return Excess(unit, np.maximum(self.table.longest_s[self.number, unit] - usual_s, 0) * columns)
        stretches, column, length_ns = self._stretches(unit)
        stalled = columns[column] & (length_ns > above_s * 1e9)
        change = Change(stretches[stalled], np.asarray(length_ns[stalled] - usual_s * 1e9))
        by_iteration = self._summed(change.stretches, column[stalled], change.removed_ns)
        return Excess(unit, by_iteration.sum(axis=0), by_iteration if self.iterations > 1 else None, change)

    def is_in_step_with(self, other: "Example") -> bool:
        return self.iterations == other.iterations >= _FEWEST_ITERATIONS

    def excess(self, unit: int, seconds: Floats, other: "Example") -> Excess:
        """Where both runs have the same iterations, the excess is placed in those that differ."""
        if not self.is_in_step_with(other):
            return Excess(unit, seconds)
        own, usual = self.by_iteration(unit), other.by_iteration(unit)
        usual *= (own.sum(axis=0) - seconds) / np.maximum(usual.sum(axis=0), 1e-12)
        return Excess(unit, seconds, (own - usual) * (seconds != 0))

    def cost_s(self, excesses: Sequence[Excess]) -> float:
        """The wall time that the run would save without them. A profile is taken to wait after each region."""
        if not excesses:
            return 0.0
        if self.run is None:
            parts = ((self.seconds[each.unit], each.seconds) for each in excesses)
            return float(sum(own_s.max() - (own_s - extra_s).max() for own_s, extra_s in parts))
        return saving_s(self.run, *map(self._change, excesses))

    def _change(self, excess: Excess) -> Change:
        assert self.run
        if excess.stalls:
            return excess.stalls
        stretches, column, length_ns = self._stretches(excess.unit)
        if excess.by_iteration is None:
            share = excess.seconds[column] / np.maximum(self.seconds[excess.unit, column], 1e-12)
            return Change(stretches, length_ns * share)
        # Noise makes single iterations differ in both directions, and only the excess's own direction is undone.
        along = np.maximum(excess.by_iteration * np.sign(excess.seconds), 0)
        removed_s = along * excess.seconds / np.maximum(along.sum(axis=0), 1e-12)
        shares = removed_s / np.maximum(self.by_iteration(excess.unit), 1e-12)
        return Change(stretches, length_ns * shares[self.run.iterations.of_event[stretches], column])


def course(extra_s: Floats) -> tuple[str | None, tuple[int, int]]:
    """The kind and the iterations of extra time that is given by iteration. A steady one has no kind of its own."""
    count, last = len(extra_s), len(extra_s) - 1
    stalls = np.flatnonzero(extra_s > extra_s.max() / 3)
    are_few = 0 < len(stalls) <= max(_MOST_STALLS * count, 1) and extra_s[stalls].sum() >= _STALLS_HOLD * extra_s.sum()
    if are_few and (len(stalls) <= 2 or np.diff(stalls).mean() > 2):
        return "delay", (int(stalls[0]), int(stalls[-1]))
    first, end = _best_window(extra_s)
    window = extra_s[first:end]
    onset, ramp_fit = _best_ramp(extra_s)
    if ramp_fit > window.sum() ** 2 / len(window):
        return "degradation", (onset, last)
    if len(window) >= _MOST * count:
        return None, (0, last)
    if count - end <= (1 - _MOST) / 2 * count:
        return "degradation", (first, last)
    return "variability" if window.std() > _ERRATIC * window.mean() else None, (first, end - 1)


def _best_window(values: Floats) -> tuple[int, int]:
    """The slice whose mean, with zero outside it, fits best: it holds the values above half of that mean."""
    first, end = 0, len(values)
    for _ in range(10):
        sums = np.concatenate([[0], np.cumsum(values - max(values[first:end].mean(), 0) / 2)])
        end = max(int((sums - np.minimum.accumulate(sums)).argmax()), 1)
        first = int(sums[:end].argmin())
    return first, end


def _best_ramp(values: Floats) -> tuple[int, float]:
    """The start of the straight rise to the end that fits best, and the sum of squares that it explains."""
    length = np.arange(len(values), 0, -1, dtype=np.float64)
    weighted = np.cumsum(np.cumsum(values[::-1]))[::-1]
    explained = np.maximum(weighted, 0) ** 2 / (length * (length + 1) * (2 * length + 1) / 6)
    return int(explained.argmax()), float(explained.max())
