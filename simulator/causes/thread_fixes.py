"""What a programmer might do about a team's problems, to try out in a replay."""

from typing import ClassVar

from tracetruth.simulator.cause import EFFECTS
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp import rewrites
from tracetruth.simulator.openmp.cause import TeamChange
from tracetruth.simulator.openmp.plan import Block, Locked, Spawn


@EFFECTS.register("split_tasks")
class SplitTasks(TeamChange):
    """The whole team shares the work of each of the region's tasks."""

    needs: ClassVar[type[Block]] = Spawn

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, rewrites.ShareTasks)


@EFFECTS.register("free_tasks")
class FreeTasks(TeamChange):
    """The region's tasks cost nothing to create and to start, which is the most that a larger grain size can gain."""

    needs: ClassVar[type[Block]] = Spawn

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, rewrites.FreeTasks)


@EFFECTS.register("unlock")
class Unlock(TeamChange):
    """The locks that are held during the region keep nobody waiting."""

    needs: ClassVar[type[Block]] = Locked

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, rewrites.Unshare)
