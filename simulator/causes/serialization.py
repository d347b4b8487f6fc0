"""One thread works while its team idles."""

from typing import ClassVar

from pydantic import Field

from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam
from tracetruth.simulator.openmp.plan import Block, Loop
from tracetruth.simulator.openmp.rewrites import Serialize


@CAUSES.register("serialization")
class Serialization(InTeam):
    """This `share` of the region's work moves out of its parallel loop, into a `single` before it."""

    needs: ClassVar[type[Block]] = Loop
    share: float = Field(default=1.0, gt=0, le=1)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, Serialize, share=self.share)
