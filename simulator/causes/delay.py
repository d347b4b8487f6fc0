"""A one-off or periodic stall."""

from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, SiteChange
from tracetruth.support.errors import InputError


@CAUSES.register("delay")
class Delay(InRegion, Cause):
    """These ranks stall for `seconds` in the first of the iterations, and again every `period` iterations."""

    seconds: PositiveFloat
    period: PositiveInt = 1

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if survey.iterations and survey.iterations_in(self.region) and not self._stalled(survey):
            raise InputError(f"{self.region!r} runs in none of the iterations that this period picks.")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup.with_work_change(_Stall(self.region, self, frozenset(self._stalled(survey))))

    def describe(self, survey: Survey) -> TrueCause:
        stalled = self._stalled(survey)
        return self.located(survey, iterations=(stalled[0], stalled[-1]) if stalled else None)

    def _stalled(self, survey: Survey) -> list[int]:
        first, last = self.span(survey) or (0, 0)
        wanted = range(first, last + 1, self.period)
        return [number for number in survey.iterations_in(self.region, self.ranks) if number in wanted]


@dataclass(frozen=True)
class _Stall(SiteChange):
    region: str
    cause: Delay
    iterations: frozenset[int]
    """Empty for a region outside the main loop, which stalls once."""

    @property
    def ranks_apart(self) -> tuple[int, ...]:
        return self.cause.ranks or ()

    def stall_s_at(self, site: Site) -> float:
        is_due = site.first and (not self.iterations or site.iteration in self.iterations)
        return self.cause.seconds if is_due and self.cause.covers(site) else 0.0
