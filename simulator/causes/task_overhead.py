"""Tasks too small to pay for their management."""

from typing import ClassVar

from pydantic import Field

from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam
from tracetruth.simulator.openmp.plan import Block, Spawn
from tracetruth.simulator.openmp.rewrites import FragmentTasks


@CAUSES.register("task_overhead")
class SmallTasks(InTeam):
    """Each of the region's tasks is split into `pieces` smaller ones; the work stays the same."""

    needs: ClassVar[type[Block]] = Spawn
    pieces: int = Field(gt=1, le=100_000)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, FragmentTasks, pieces=self.pieces)
