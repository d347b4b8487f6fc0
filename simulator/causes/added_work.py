"""Causes as they are planted in real applications: so many seconds of extra work in one function, however small."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

Step = tuple[int, int, int]
"""A rank, a thread and an iteration."""


@dataclass(frozen=True)
class ScaledByStep:
    region: str
    factors: Mapping[Step, float]

    def apply(self, work: Work, site: Site) -> Work:
        factor = self.factors.get((site.rank, site.thread, site.iteration))
        return work if factor is None else work.scaled(factor)


class _AddedWork(InRegion, Cause):
    seconds: PositiveFloat
    """The extra work of each of these ranks or threads, over all of the iterations."""

    @abstractmethod
    def course(self, steps: int, stream: Stream) -> Floats:
        """The extra work in each step, in any unit."""

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if not self._steps(survey, self):
            raise InputError(f"{self.region!r} does no work in these iterations of the main loop to add to.")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return self._added(setup, survey, self, self.seconds)

    def describe(self, survey: Survey) -> TrueCause:
        steps = [step for own in self._steps(survey, self).values() for step in own]
        return self.located(survey, iterations=(min(steps), max(steps)))

    def _steps(self, survey: Survey, where: InRegion) -> dict[tuple[int, int], dict[int, int]]:
        """By rank and thread, the region's work in each step that the cause covers."""
        found = {
            (tally.rank, tally.thread): {
                step: work_ns
                for step, work_ns in sorted(tally.by_iteration_ns.items())
                if step >= 0 and work_ns and where.covers(Site(tally.rank, tally.thread, step, first=True))
            }
            for tally in survey.tallies[self.region]
        }
        return {location: own for location, own in found.items() if own}

    def _added(self, setup: Setup, survey: Survey, where: InRegion, seconds: float) -> Setup:
        factors = {}
        for location, work_ns in self._steps(survey, where).items():
            course = self.course(len(work_ns), Stream(setup.seed, "added", self.region, *location))
            extra_ns: Sequence[float] = (course / course.sum() * seconds * 1e9).tolist()
            for (step, own_ns), more_ns in zip(work_ns.items(), extra_ns, strict=True):
                factors[*location, step] = 1 + more_ns / own_ns
        return setup.with_work_change(ScaledByStep(self.region, factors))


@CAUSES.register("imbalance/added")
class AddedImbalance(_AddedWork):
    """These ranks or threads have `seconds` more work. In the twin, all who run the region share it."""

    def course(self, steps: int, stream: Stream) -> Floats:
        return np.ones(steps)

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if len(self._steps(survey, self)) == len(self._steps(survey, self._everyone)):
            raise InputError(f"An imbalance needs some, but not all, of the ranks or threads that run {self.region!r}.")

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        share = len(self._steps(survey, self)) / len(self._steps(survey, self._everyone))
        return self._added(setup, survey, self._everyone, share * self.seconds)

    @property
    def _everyone(self) -> InRegion:
        return self.model_copy(update={"ranks": None, "threads": None})


@CAUSES.register("degradation/added")
class AddedDegradation(_AddedWork):
    """`seconds` more work over these iterations, as a step or as a ramp."""

    shape: Literal["ramp", "step"] = "ramp"

    def course(self, steps: int, stream: Stream) -> Floats:
        return np.ones(steps) if self.shape == "step" else np.arange(1.0, steps + 1)


@CAUSES.register("variability/added")
class AddedVariability(_AddedWork):
    """`seconds` more work over these iterations, of which each gets a uniformly random amount."""

    def course(self, steps: int, stream: Stream) -> Floats:
        return stream.uniforms(steps)
