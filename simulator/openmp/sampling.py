"""A look at a program's parallel regions without running them."""

from dataclasses import dataclass, field, replace

from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.openmp.plan import Block, Call, copied, walk
from tracetruth.simulator.openmp.policy import with_rewrite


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
