"""A chain of tasks that is too long, or that is kept from running."""

from typing import ClassVar, Literal

from pydantic import Field

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam, critical_path_first
from tracetruth.simulator.openmp.plan import Block, Spawn
from tracetruth.simulator.openmp.rewrites import HoldBack, ShareTasks


@CAUSES.register("critical_path_imbalance")
class LongChain(InTeam):
    """The region's tasks take `factor` times as long. In the twin the team shares each of them, so no work is lost."""

    needs: ClassVar[type[Block]] = Spawn
    factor: float = Field(default=1.0, ge=1)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        self.check_plans(setup)
        return setup.with_work_change(ScaledWork(self.region, self.factor, self))

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(self.present(setup, survey), ShareTasks, costs=False)


@CAUSES.register("critical_path_suspension")
class SuspendedChain(InTeam):
    """The region's tasks yield to all others, from the `start` or `midway`. The twin runs the critical path first."""

    needs: ClassVar[type[Block]] = Spawn
    when: Literal["start", "midway"] = "start"
    blames: str | None = None
    """For the truth: the region that runs instead."""

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, HoldBack, from_start=self.when == "start")

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return critical_path_first(setup)

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey, **({"blames": self.blames} if self.blames else {}))
