"""Some ranks or threads steadily have more work than the others."""

from dataclasses import dataclass

from pydantic import Field

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.support.errors import InputError


@CAUSES.register("imbalance")
class Imbalance(InRegion, Cause):
    """These ranks, or these threads of them, do `factor` times the others' work; the total stays the same."""

    factor: float = Field(gt=1)

    def check(self, survey: Survey) -> None:
        super().check(survey)
        culprits, everyone = self._head_count(survey)
        if culprits in (0, everyone):
            raise InputError(
                f"An imbalance needs some, but not all, of the ranks or threads that run {self.region!r}. "
                "List them under `ranks` or `threads`."
            )

    def present(self, setup: Setup, survey: Survey) -> Setup:
        culprits, everyone = self._head_count(survey)
        return setup.with_work_change(_Shift(self.region, self, everyone / (everyone + culprits * (self.factor - 1))))

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)

    def _head_count(self, survey: Survey) -> tuple[int, int]:
        if self.threads is not None:
            return len(set(self.threads)), len(survey.threads_in(self.region))
        return len(set(self.ranks or ())), len(survey.ranks_in(self.region))


@dataclass(frozen=True)
class _Shift:
    region: str
    cause: Imbalance
    others_factor: float

    def apply(self, work: Work, site: Site) -> Work:
        cause = self.cause
        if cause.covers(site):
            return work.scaled(self.others_factor * cause.factor)
        # Those who share the work with a culprit: other threads of its rank, or else other ranks, at the same time.
        if cause.threads:
            culprit = site._replace(thread=cause.threads[0])
        else:
            culprit = site._replace(rank=cause.ranks[0] if cause.ranks else 0)
        return work.scaled(self.others_factor) if cause.covers(culprit) else work
