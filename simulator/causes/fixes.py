"""Improvements to try on a program or a replayed trace. They are effects: the truth does not list them."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import mean, median

from pydantic import PositiveFloat

from tracetruth.simulator.cause import EFFECTS, InRegion
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey, Tally
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work

_FEWEST_USUAL_ITERATIONS = 3


@dataclass(frozen=True)
class _ScaledByLocation:
    region: str
    where: InRegion
    factors: Mapping[tuple[int, int], float | Mapping[int, float]]
    """By rank and thread: one factor, or one for each iteration."""

    def apply(self, work: Work, site: Site) -> Work:
        if not self.where.covers(site):
            return work
        factor = self.factors.get((site.rank, site.thread), 1.0)
        return work.scaled(factor.get(site.iteration, 1.0) if isinstance(factor, Mapping) else factor)


@EFFECTS.register("speed_up")
class SpeedUp(InRegion):
    """The region's own work takes 1 / `factor` of its time."""

    factor: PositiveFloat

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup.with_work_change(ScaledWork(self.region, 1 / self.factor, self))


@EFFECTS.register("even_out")
class EvenOut(InRegion):
    """The ranks and threads that run the region each do their mean share of it; the total stays the same."""

    def present(self, setup: Setup, survey: Survey) -> Setup:
        levels = {
            (tally.rank, tally.thread): _level_ns(tally)
            for tally in survey.tallies[self.region]
            if self.covers(Site(tally.rank, tally.thread, (self.iterations or (0,))[0], first=True))
        }
        even_ns = mean(levels.values())
        factors = {location: even_ns / level_ns for location, level_ns in levels.items() if level_ns}
        return setup.with_work_change(_ScaledByLocation(self.region, self, factors))


def _level_ns(tally: Tally) -> float:
    """Its work in the main loop, going by the median iteration, so that a stall is not taken for a steady load."""
    work_ns = _in_loop(tally) or tally.by_iteration_ns
    return median(work_ns.values()) * len(work_ns)


def _in_loop(tally: Tally) -> dict[int, int]:
    return {number: work_ns for number, work_ns in tally.by_iteration_ns.items() if number != OUTSIDE_LOOP}


@EFFECTS.register("restore")
class Restore(InRegion):
    """In these iterations the region takes its usual time again, which removes a stall, a burst or a slow-down."""

    def present(self, setup: Setup, survey: Survey) -> Setup:
        factors = {(tally.rank, tally.thread): self._factors(tally) for tally in survey.tallies[self.region]}
        return setup.with_work_change(_ScaledByLocation(self.region, self, factors))

    def _factors(self, tally: Tally) -> dict[int, float]:
        in_loop = _in_loop(tally)
        if not in_loop:
            return {}
        first, last = self.iterations or (0, max(in_loop))
        before = [work_ns for number, work_ns in in_loop.items() if number < first]
        after = [work_ns for number, work_ns in in_loop.items() if number > last]
        # What follows a rise may have stayed high.
        sides = [side for side in (before, after) if len(side) >= _FEWEST_USUAL_ITERATIONS]
        usual_ns = min(median(side) for side in sides or [list(in_loop.values())[:_FEWEST_USUAL_ITERATIONS]])
        return {number: usual_ns / work_ns for number, work_ns in in_loop.items() if work_ns}
