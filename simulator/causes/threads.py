"""The causes of teams of threads: in their loops, their locks and their tasks."""

from typing import ClassVar, Literal

from pydantic import Field

from tracetruth.data.finding import Word
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.openmp.cause import InTeam, critical_path_first
from tracetruth.simulator.openmp.plan import Block, Loop, Spawn
from tracetruth.simulator.openmp.rewrites import (
    AddLock,
    EvenOut,
    FragmentTasks,
    HoldBack,
    MakeStatic,
    Serialize,
    ShareTasks,
)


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


@CAUSES.register("serialization")
class Serialization(InTeam):
    """This `share` of the region's work moves out of its parallel loop, into a `single` before it."""

    needs: ClassVar[type[Block]] = Loop
    share: float = Field(default=1.0, gt=0, le=1)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, Serialize, share=self.share)


@CAUSES.register("contention/lock")
class LockContention(InTeam):
    """This `share` of each piece of the region's work is done under one lock."""

    resource: Word = "lock"
    share: float = Field(default=1.0, gt=0, le=1)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, AddLock, share=self.share)

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey, resource="lock")


@CAUSES.register("task_overhead")
class SmallTasks(InTeam):
    """Each of the region's tasks is split into `pieces` smaller ones; the work stays the same."""

    needs: ClassVar[type[Block]] = Spawn
    pieces: int = Field(gt=1, le=100_000)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self.rewritten(setup, FragmentTasks, pieces=self.pieces)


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
