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
_POOLED_FREEDOM = 4
"""The noise of all regions together counts as this many repetitions of each."""
_LEAST_NOISE, _LEAST_NOISE_OF_ONE_RUN = 0.02, 0.03
"""Shares of a region's time. Repetitions in a row agree better than runs on different days."""
_LEAST_WITNESS = 0.002
_QUIET_QUANTILE = 0.4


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
    waiting_s: Floats
    visits: Floats
    """By run and unit."""
    same_machine: bool
    """Whether the machine's speed is taken to be no part of any difference."""

    @cached_property
    def is_work(self) -> Flags:
        return np.array([not unit.call for unit in self.units], dtype=bool)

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
        return np.exp(loop * ((np.abs(own - loop) < np.abs(own)) & (is_once | (self.visit_ratios != 1))))

    @cached_property
    def slowness(self) -> Floats:
        """By run and location: the machine's time for the same work, against the earlier version's runs."""
        if self.same_machine:
            return np.ones((len(self.runs), len(self.locations)))
        done = np.where(self.visit_ratios == 1, self.repeats, self.visit_ratios)
        ratios = _ratio(self.seconds, self.usual_s * done[:, :, None])
        usual_s = self.usual_s * (self.seconds > 0)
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
    """Runs with different numbers of ranks are compared by their mean rank."""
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
    ranks = [{each.rank for each in run.locations} for run in runs]
    is_pooled = any(own != ranks[0] for own in ranks)
    places = [[(0 if is_pooled else each.rank, each.thread) for each in run.locations] for run in runs]
    columns = {place: column for column, place in enumerate(sorted({place for own in places for place in own}))}
    column_of = [np.array([columns[place] for place in own]) for own in places]
    # The last unit takes the rows that are not compared.
    seconds, waiting_s = np.zeros((2, len(runs), len(units) + 1, len(columns)))
    visits = np.zeros(seconds.shape[:2])
    for number, run in enumerate(runs):
        cells, share = np.ix_(unit_of_row[number], column_of[number]), 1 / len(ranks[number]) if is_pooled else 1
        np.add.at(seconds[number], cells, run.seconds * share)
        np.add.at(waiting_s[number], cells, run.waiting_s * share)
        # The visits of an inlined region are not its caller's.
        folded = alignment.extracted if is_after[number] else alignment.inlined
        rows = zip(run.paths, paths[number], run.calls, strict=True)
        is_own = [bool(call) or folded.get(path[-1]) != common[-1] for path, common, call in rows]
        np.add.at(visits[number], unit_of_row[number], run.visits * is_own * share)
    locations = [Location(*place) for place in columns]
    parts = seconds[:, :-1], waiting_s[:, :-1], visits[:, :-1]
    return Table(runs, is_after, list(units), unit_of_row, paths, locations, column_of, *parts, same_machine)


def _ratio(part: Floats, whole: Floats, otherwise: float = 1.0) -> Floats:
    part, whole = np.broadcast_arrays(part, whole)
    return np.divide(part, whole, out=np.full(part.shape, float(otherwise)), where=(part > 0) & (whole > 0))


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
