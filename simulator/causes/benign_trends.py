"""Changes over the iterations that are no problem: warm-up, improvement and the machine's drift."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache

from pydantic import Field, PositiveFloat

from tracetruth.data.finding import Members
from tracetruth.simulator.cause import EFFECTS, Effect, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work
from tracetruth.support.randomness import Stream


class _Course(Effect):
    """A factor on the work that depends on the iteration."""

    region: str | None = None
    """None means every region."""
    ranks: Members | None = None

    @abstractmethod
    def factor_at(self, site: Site, progress: float, seed: int) -> float:
        """`progress` runs from 0 in the first iteration to 1 in the last."""

    def check(self, survey: Survey) -> None:
        # Without a region, the ranks are checked against the region that most of them run.
        region = self.region or max(survey.tallies, key=lambda name: len(survey.ranks_in(name)), default="")
        _Place(kind=self.kind, region=region, ranks=self.ranks).check(survey)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        for region in [self.region] if self.region else survey.tallies:
            setup = setup.with_work_change(_ScaledByIteration(region, self, max(survey.iterations - 1, 1), setup.seed))
        return setup


class _Place(InRegion):
    """Only for the checks of `InRegion`."""

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup


@dataclass(frozen=True)
class _ScaledByIteration:
    region: str
    course: _Course
    last: int
    seed: int

    def apply(self, work: Work, site: Site) -> Work:
        ranks = self.course.ranks
        if site.iteration == OUTSIDE_LOOP or (ranks is not None and site.rank not in ranks):
            return work
        return work.scaled(self.course.factor_at(site, site.iteration / self.last, self.seed))


@EFFECTS.register("warm_up")
class WarmUp(_Course):
    """The first iteration takes `factor` times as long, and the surplus halves every `half_life` iterations."""

    factor: float = Field(2.0, gt=1)
    half_life: PositiveFloat = 1.0

    def factor_at(self, site: Site, progress: float, seed: int) -> float:
        return 1 + (self.factor - 1) * math.pow(0.5, site.iteration / self.half_life)


@EFFECTS.register("improvement")
class Improvement(_Course):
    """The work falls steadily to `factor` times the first iteration's, as when a solver converges faster."""

    factor: float = Field(0.7, gt=0, lt=1)

    def factor_at(self, site: Site, progress: float, seed: int) -> float:
        return 1 + (self.factor - 1) * progress


@EFFECTS.register("drift")
class Drift(_Course):
    """The machine's speed wanders slowly, by up to `amplitude` either way, as with its temperature."""

    amplitude: float = Field(0.05, gt=0, lt=1)
    cycles: PositiveFloat = 0.5
    """Full swings in the run. Below a half, the whole run may be one rise."""
    together: bool = True
    """Whether all ranks drift alike, or each in a phase of its own."""

    def factor_at(self, site: Site, progress: float, seed: int) -> float:
        phase = _phase(seed, 0 if self.together else site.rank)
        return 1 + self.amplitude * math.sin(2 * math.pi * (self.cycles * progress + phase))


@lru_cache(maxsize=1 << 15)
def _phase(seed: int, rank: int) -> float:
    return Stream(seed, "drift", rank).uniform()
