"""Threads that queue for a lock."""

from pydantic import Field

from tracetruth.data.finding import Word
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam
from tracetruth.simulator.openmp.rewrites import AddLock


@CAUSES.register("contention/lock")
class LockContention(InTeam):
    """This `share` of each piece of the region's work is done under one lock."""

    resource: Word = "lock"
    share: float = Field(default=1.0, gt=0, le=1)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, AddLock, share=self.share)

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey, resource="lock")
