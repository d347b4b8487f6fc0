"""All runs of both versions in one table, with the machine's speed taken out and the noise of what is left.

A slow machine or core slows every region on it, and a change to the code only some. So a location's speed in a run is
the median, over its regions, of their time per visit against the earlier version's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tracetruth.analyzers.comparison.alignment import Alignment, stem
from tracetruth.analyzers.comparison.costs import Costs, Path
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Location

_LARGEST_VOTE = 0.1
"""A region's say in a median grows with the root of its share of the work, up to this share."""
_SAME_COUNT = 0.02
"""Loops whose counts differ by less are taken to be the same."""
_SIMILAR_COUNT = 0.25
_POOLED_FREEDOM = 4
"""The noise of all regions together counts as this many repetitions of each."""
_LEAST_NOISE, _LEAST_NOISE_OF_ONE_RUN = 0.02, 0.03
"""Shares of a region's time. Repetitions in a row agree better than runs on different days."""
_LEAST_WITNESS = 0.002
"""The share of a location's work from which a region counts for the scatter."""
_QUIET_QUANTILE = 0.4
"""Of the regions' differences. This many are taken to be noise alone."""


class Unit(NamedTuple):
    """A region's own work, or one of the calls into MPI or OpenMP that it makes."""

    region: str
    call: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """Arrays go by run, unit and location. The earlier version's runs come first."""

    runs: Sequence[Costs]
    is_after: Flags
    units: Sequence[Unit]
    unit_of_row: Sequence[Ints]
    """For each run; -1 for a row that is not compared."""
    paths: Sequence[Sequence[Path]]
    """For each run and row, in common terms."""
    locations: Sequence[Location]
    column_of: Sequence[Ints]
    """For each run's own locations."""
    seconds: Floats
    """By run, unit and location, as are the next two."""
    waiting_s: Floats
    longest_s: Floats
    visits: Floats
    """By run and unit."""
    is_task: Flags
    """By unit. The scheduler chooses a task's thread, so its time is spread evenly over its rank's threads."""
    same_machine: bool
    """Whether the machine's speed is taken to be no part of any difference."""

    @cached_property
    def is_work(self) -> Flags:
        return np.array([not unit.call for unit in self.units], dtype=bool)

    @cached_property
    def ranks(self) -> Ints:
        return np.array([location.rank for location in self.locations])

    @cached_property
    def has_same_locations(self) -> bool:
        """If not, the table's locations are merged from the runs' own."""
        return len({(run.ranks, frozenset(_places(run))) for run in self.runs}) == 1

    def sides(self, values: Floats) -> tuple[Floats, Floats]:
        """The median of each version's runs."""
        return np.median(values[~self.is_after], axis=0), np.median(values[self.is_after], axis=0)

    @cached_property
    def usual_s(self) -> Floats:
        """The earlier version's work."""
        usual: Floats = self.sides(self.seconds)[0] * self.is_work[:, None]
        return usual

    @cached_property
    def visit_ratios(self) -> Floats:
        """By run and unit, against the earlier version; 1 where either is unknown."""
        return _ratio(self.visits, self.sides(self.visits)[0])

    @cached_property
    def loop_ratios(self) -> Floats:
        """For each run, how much more often most of the work is done than in the earlier version."""
        usual_s = self.usual_s.sum(axis=1) * (self.sides(self.visits)[0] > 1)
        ratios = np.array([_common_ratio(own, usual_s) for own in self.visit_ratios])
        return np.where(np.abs(np.log(ratios)) < _SAME_COUNT, 1.0, ratios)

    @cached_property
    def repeats(self) -> Floats:
        """By run and unit: the loop's ratio for what is in the loop, and 1 for the rest."""
        loop, totals = np.log(self.loop_ratios)[:, None], self.seconds.sum(axis=2)
        # The region around the loop has the same visits however long the loop is, so its time must tell.
        own = np.log(np.where(self.visit_ratios == 1, _ratio(totals, self.sides(totals)[0]), self.visit_ratios))
        is_once = self.sides(self.visits)[0] <= len(self.locations)
        follows_loop = (np.abs(own - loop) < np.abs(own)) & (is_once | (self.visit_ratios != 1))
        return np.asarray(np.exp(loop * follows_loop))

    @cached_property
    def slowness(self) -> Floats:
        """By run and location: the machine's time for the same work, against the earlier version's runs."""
        if self.same_machine:
            return np.ones((len(self.runs), len(self.locations)))
        done = np.where(self.visit_ratios == 1, self.repeats, self.visit_ratios)
        ratios = _ratio(self.seconds, self.usual_s * done[:, :, None])
        # A region that is called far more or less often may do other work in each call, and is no witness.
        is_witness = np.abs(np.log(done / self.repeats)) < _SIMILAR_COUNT
        usual_s = self.usual_s * (self.seconds > 0) * is_witness[:, :, None]
        return np.array([_common_ratio(*each) for each in zip(ratios, usual_s, strict=True)])

    @cached_property
    def run_slowness(self) -> Floats:
        """For each run: what its locations' speeds do to the busiest one."""
        busy_s = self.usual_s.sum(axis=0)
        return _ratio((self.slowness * busy_s).max(axis=1), busy_s.max())

    def levelled(self, seconds: Floats) -> Floats:
        """Times as they would be on the earlier version's machine, and with its number of iterations."""
        result: Floats = seconds / self.slowness[:, None, :] / self.repeats[:, :, None]
        return result

    def standard_error_s(self, levelled: Floats, among: Flags) -> Floats:
        """Of the difference between the versions, by unit and column. The units `among` pool their noise.

        Interruptions give a variance in proportion to a region's time. That law, fitted to all regions, steadies each
        region's own estimate, which rests on few repetitions.
        """
        before, after = self.sides(levelled)
        counts = np.array([np.count_nonzero(~self.is_after), np.count_nonzero(self.is_after)])
        freedom, weight, level = int(counts.sum() - 2), float((1 / counts).sum()), np.minimum(before, after)
        squares = counts[0] * levelled[~self.is_after].var(axis=0) + counts[1] * levelled[self.is_after].var(axis=0)
        variance = squares / max(freedom, 1)
        mean = (counts[0] * before + counts[1] * after) / counts.sum()
        # What all regions share is no scatter. It is left in `levelled` where the machine is the same.
        shared = _common_ratio(_ratio(after, before), before * self.is_work[:, None]) if self.same_machine else 1
        per_second = max(
            float(_ratio(variance[among].sum(), mean[among].sum(), 0)),
            _scatter((after / shared - before)[among], level[among]) / weight,
        )
        own = _ratio(variance.sum(axis=1), (mean**2).sum(axis=1), 0)[:, None] * mean**2
        own_freedom = freedom * np.count_nonzero(mean, axis=1)[:, None]
        steadied = (own_freedom * own + _POOLED_FREEDOM * per_second * level) / (own_freedom + _POOLED_FREEDOM)
        least = (_LEAST_NOISE if freedom else _LEAST_NOISE_OF_ONE_RUN) * level
        error: Floats = np.sqrt(weight * (steadied + least**2))
        return error


def table_of(before: Sequence[Costs], after: Sequence[Costs], alignment: Alignment, *, same_machine: bool) -> Table:
    """Runs with other threads are compared by each rank's slowest, and runs with other ranks by their mean rank."""
    runs, is_after = [*before, *after], np.arange(len(before) + len(after)) >= len(before)
    units: dict[Unit, int] = {}
    paths, unit_of_row = [], []
    for run, is_later in zip(runs, is_after, strict=True):
        paths.append([(alignment.after if is_later else alignment.before)[path] for path in run.paths])
        own = (
            None if call is None else Unit(path[-1], stem(call))
            for path, call in zip(paths[-1], run.calls, strict=True)
        )
        unit_of_row.append(np.array([NONE if unit is None else units.setdefault(unit, len(units)) for unit in own]))
    locations, column_of = _columns(runs)
    # The last unit takes the rows that are not compared.
    seconds, waiting_s, longest_s = np.zeros((3, len(runs), len(units) + 1, len(locations)))
    visits, task_s = np.zeros(seconds.shape[:2]), np.zeros(len(units) + 1)
    for number, run in enumerate(runs):
        rows, columns = unit_of_row[number], column_of[number]
        share = len({each.rank for each in locations}) / len({each.rank for each in run.locations})
        seconds[number] = _merged(run.seconds, run, rows, columns, seconds.shape[1:]) * share
        waiting_s[number] = _merged(run.waiting_s, run, rows, columns, seconds.shape[1:]) * share
        np.maximum.at(longest_s[number], np.ix_(rows, columns), run.longest_s)
        np.add.at(task_s, rows, run.seconds.sum(axis=1) * np.where(run.is_task, 1, -1))
        # The visits of an inlined region are not its caller's.
        folded = alignment.extracted if is_after[number] else alignment.inlined
        places = zip(run.paths, paths[number], run.calls, strict=True)
        is_own = [bool(call) or folded.get(path[-1]) != common[-1] for path, common, call in places]
        own_visits = run.visits * np.array(is_own)[:, None]
        visits[number] = _merged(own_visits, run, rows, columns, seconds.shape[1:]).sum(axis=1) * share
    is_task, ranks = task_s > 0, np.array([each.rank for each in locations])
    for unit in np.flatnonzero(is_task):
        seconds[:, unit], waiting_s[:, unit] = (spread(each[:, unit], ranks) for each in (seconds, waiting_s))
    parts = seconds[:, :-1], waiting_s[:, :-1], longest_s[:, :-1], visits[:, :-1], is_task[:-1]
    return Table(runs, is_after, list(units), unit_of_row, paths, locations, column_of, *parts, same_machine)


def spread(seconds: Floats, ranks: Ints) -> Floats:
    """Each row's time on a rank, shared evenly by those of its threads that have time in any row."""
    _, starts, group = np.unique(ranks, return_index=True, return_inverse=True)
    is_active = seconds.any(axis=0)
    means = np.add.reduceat(seconds, starts, axis=1) / np.maximum(np.bincount(group, is_active), 1)
    shared: Floats = means[:, group] * is_active
    return shared


def _places(run: Costs) -> list[tuple[int, int]]:
    return [(location.rank, location.thread) for location in run.locations]


def _columns(runs: Sequence[Costs]) -> tuple[list[Location], list[Ints]]:
    """The table's locations, and the column of each location of each run."""
    places = [_places(run) for run in runs]
    if len({frozenset(rank for rank, _ in own) for own in places}) > 1:
        places = [[(0, thread) for _, thread in own] for own in places]
    if len(set(map(frozenset, places))) > 1:
        places = [[(rank, 0) for rank, _ in own] for own in places]
    columns = {place: column for column, place in enumerate(sorted(set(places[0])))}
    return [Location(*place) for place in columns], [np.array([columns[place] for place in own]) for own in places]


def _merged(values: Floats, run: Costs, units: Ints, columns: Ints, shape: tuple[int, ...]) -> Floats:
    """By unit and column. Of the locations that share a column, a rank's slowest thread counts, and ranks add up."""
    by_unit = np.zeros((shape[0], len(columns)))
    np.add.at(by_unit, units, values)
    pairs, group = np.unique(np.c_[columns, [each.rank for each in run.locations]], axis=0, return_inverse=True)
    slowest, merged = np.zeros((len(pairs), shape[0])), np.zeros(shape)
    np.maximum.at(slowest, group.ravel(), by_unit.T)
    np.add.at(merged.T, pairs[:, 0], slowest)
    return merged


def _ratio(part: Floats, whole: Floats, otherwise: float = 1.0) -> Floats:
    part, whole = np.broadcast_arrays(part, whole)
    return np.asarray(np.divide(part, whole, out=np.full(part.shape, float(otherwise)), where=(part > 0) & (whole > 0)))


def _common_ratio(ratios: Floats, seconds: Floats) -> Floats:
    """A weighted median over the first axis. No change has a vote too, which no single region can outweigh."""
    votes = np.sqrt(np.minimum(_ratio(seconds, seconds.sum(axis=0), 0), _LARGEST_VOTE))
    votes = np.concatenate([votes, votes.max(axis=0, keepdims=True, initial=0) + 1e-9])
    ratios = np.concatenate([ratios, np.ones_like(votes[:1])])
    order = np.argsort(ratios, axis=0)
    below = np.take_along_axis(votes, order, axis=0).cumsum(axis=0)
    middle = np.take_along_axis(order, (2 * below >= below[-1]).argmax(axis=0, keepdims=True), axis=0)
    median: Floats = np.take_along_axis(ratios, middle, axis=0)[0]
    return median


def _scatter(difference_s: Floats, level_s: Floats) -> float:
    """The variance per second that the versions' own differences show, where most regions have not changed."""
    counts = level_s > _LEAST_WITNESS * level_s.sum(axis=0)
    if np.count_nonzero(counts.any(axis=1)) < 3:
        return 0.0
    quiet = np.quantile(np.abs(difference_s[counts]) / np.sqrt(level_s[counts]), _QUIET_QUANTILE)
    return float(quiet / ndtri((1 + _QUIET_QUANTILE) / 2)) ** 2
