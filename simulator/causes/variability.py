"""Work that is erratic for some iterations."""

from dataclasses import dataclass
from functools import lru_cache

from pydantic import Field

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, SiteChange
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream


@CAUSES.register("variability")
class Variability(InRegion, Cause):
    """In each of these iterations the work is drawn anew, between `least_factor` and `factor` times the usual."""

    factor: float = Field(gt=1)
    least_factor: float = Field(1.0, gt=0)
    together: bool = False
    """Whether all these ranks and threads get the same draw."""

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if self.least_factor >= self.factor:
            raise InputError(f"least_factor, {self.least_factor}, must be below factor, {self.factor}.")
        if not survey.iterations_in(self.region):
            raise InputError(f"{self.region!r} is outside the main loop, so it cannot vary over the iterations.")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        first, last = self.span(survey) or (0, 0)
        return setup.with_work_change(_Erratic(self.region, self, setup.seed, first, last))

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)


@dataclass(frozen=True)
class _Erratic(SiteChange):
    region: str
    cause: Variability
    seed: int
    first: int
    last: int

    @property
    def ranks_apart(self) -> tuple[int, ...] | None:
        return self.cause.ranks or (() if self.cause.together else None)

    def factor_at(self, site: Site) -> float:
        cause = self.cause
        if site.iteration < self.first or not cause.covers(site):
            return 1.0
        location = (0, 0) if cause.together else (site.rank, site.thread)
        draws = _draws(self.seed, self.region, location, self.first, self.last)
        share = draws[site.iteration - self.first]
        return cause.least_factor + share * (cause.factor - cause.least_factor)


@lru_cache(maxsize=1 << 15)
def _draws(seed: int, region: str, location: tuple[int, int], first: int, last: int) -> list[float]:
    draws: list[float] = Stream(seed, "variability", region, *location, first).uniforms(last - first + 1).tolist()
    return draws
