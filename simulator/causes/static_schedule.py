"""An imbalance among threads from a static schedule on uneven iterations."""

from typing import ClassVar

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam
from tracetruth.simulator.openmp.plan import Block, Loop
from tracetruth.simulator.openmp.rewrites import EvenOut, MakeStatic


@CAUSES.register("imbalance/static_schedule")
class StaticSchedule(InTeam):
    """The region's loop gets a static schedule. In the twin every thread has the same work."""

    needs: ClassVar[type[Block]] = Loop

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, MakeStatic)

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(self.present(setup, survey), EvenOut, machine=setup.machine)

    def describe(self, survey: Survey) -> TrueCause:
        """Which threads get the long iterations is up to the loop, so the truth leaves them open."""
        return TrueCause.model_validate(self.located(survey).model_dump(exclude_unset=True, exclude={"threads"}))
