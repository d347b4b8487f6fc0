"""What the causes that rewrite parallel regions have in common, such as a look at their plans before they run."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause, InRegion
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.openmp.plan import Block, Call, Locked, Loop, Spawn, copied, runs, walk
from tracetruth.simulator.openmp.policy import with_rewrite
from tracetruth.simulator.openmp.rewrites import RegionRewrite, Untie
from tracetruth.support.errors import InputError


@dataclass(frozen=True)
class Sample:
    plans: list[tuple[int, int, Block]] = field(default_factory=list)
    """Each parallel region's rank, threads and plan."""

    def apply(self, plan: Block, rank: int, iteration: int, threads: int) -> None:
        self.plans.append((rank, threads, copied(plan)))
        # Other ranks may be waiting for its MPI calls.
        if not any(isinstance(step, Call) for step in walk([plan])):
            plan.body = []


def sample(setup: Setup) -> tuple[Sample, Survey]:
    """The plans, and a survey of what the program does outside them."""
    found = Sample()
    return found, run(replace(with_rewrite(setup, found), noise=QUIET)).survey


_PLACES = {Spawn: "a task", Loop: "a parallel loop", Locked: "a lock", Block: "a parallel region"}


class TeamChange(InRegion):
    """A change to a region that a construct of the sort `needs` runs."""

    needs: ClassVar[type[Block]] = Block
    _is_checked: bool = False

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if survey.threads == 1:
            raise InputError(f"{self.kind} needs a team of threads. Set `threads` under [program].")
        if self.threads is not None:
            raise InputError(f"{self.kind} concerns the whole team. Leave out `threads`.")

    def rewritten(self, setup: Setup, sort: type[RegionRewrite], **settings: Any) -> Setup:
        self.check_plans(setup)
        return with_rewrite(setup, sort(self.region, self.ranks, self.iterations, **settings))

    def check_plans(self, setup: Setup) -> None:
        """A survey does not say which construct runs a region, so this needs the setup."""
        if not self._is_checked:
            steps = walk([root for _, _, root in sample(setup)[0].plans])
            if not any(isinstance(step, self.needs) and runs(step, self.region) for step in steps):
                raise InputError(
                    f"{self.kind} needs a region in {_PLACES[self.needs]}, and {self.region!r} is in none."
                )
            self._is_checked = True


class InTeam(TeamChange, Cause):
    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        # So that both twins of a replay are scheduled anew, and differ by the cause alone.
        return with_rewrite(setup, None) if setup.recorded else setup

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)


def critical_path_first(setup: Setup) -> Setup:
    """The twin of a suspension. Its tasks are untied, or a thread might have to idle beside the ready path."""
    return with_rewrite(setup.with_runtime(scheduler="critical-path-first"), Untie(None))
