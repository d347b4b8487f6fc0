"""Causes that show only across the runs of a sweep."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveFloat

from tracetruth.data.formula import Formula, parse_formula
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.support.errors import InputError, unknown_name


@dataclass(frozen=True)
class _AddedWork:
    region: str
    seconds: float
    """In each iteration."""

    def apply(self, work: Work, site: Site) -> Work:
        return work._replace(seconds=work.seconds + self.seconds) if site.first else work


class SweepCause(Cause):
    """A change to one region's work that depends on the point of the sweep."""

    region: str

    def check(self, survey: Survey) -> None:
        if self.region not in survey.tallies:
            raise unknown_name("region with work of its own named", self.region, survey.tallies)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        raise InputError(f"{self.kind} shows only across several runs. Add a [sweep] table, such as p = [4, 8, 16].")

    def describe(self, survey: Survey) -> TrueCause:
        return TrueCause(kind=self.kind, region=self.region)

    @abstractmethod
    def at_point(self, setup: Setup, point: Mapping[str, float], survey: Survey) -> Setup: ...


@CAUSES.register("algorithm_switch")
class MethodSwitch(SweepCause):
    """From `parameter` = `at` on, the region uses a method with `factor` times the work, growing by `power` more."""

    parameter: str = "p"
    at: PositiveFloat
    factor: PositiveFloat = 2.0
    power: Annotated[float, Field(ge=-3, le=3)] = 0.0

    def at_point(self, setup: Setup, point: Mapping[str, float], survey: Survey) -> Setup:
        beyond = point[self.parameter] / self.at
        change = ScaledWork(self.region, self.factor * beyond**self.power)
        return setup.with_work_change(change) if beyond >= 1 else setup


@CAUSES.register("scalability_bug")
class ScalabilityBug(SweepCause):
    """The region gets further work that grows as `term`, and is `share` of the runtime at the target scale."""

    term: str = "p^2"
    share: Annotated[float, Field(gt=0, lt=1)] = 0.6
    coefficient: PositiveFloat | None = None
    """The seconds of a whole run per unit of `term`, in place of `share`."""

    def formula(self, parameters: tuple[str, ...]) -> Formula:
        return parse_formula(self.term, parameters).times(self.coefficient or 1.0)

    def sized(self, target: Mapping[str, float], runtime_s: float) -> "ScalabilityBug":
        """With the coefficient that gives its share, if the run at `target` takes `runtime_s` without it."""
        if self.coefficient:
            return self
        size = float(self.formula(tuple(target))(target))
        if not 0 < size < float("inf"):
            raise InputError(f"The term {self.term!r} must be above 0 at the target scale.")
        return self.model_copy(update={"coefficient": runtime_s * self.share / (1 - self.share) / size})

    def at_point(self, setup: Setup, point: Mapping[str, float], survey: Survey) -> Setup:
        visits = max(len(tally.iterations) for tally in survey.tallies[self.region])
        seconds = max(float(self.formula(tuple(point))(point)), 0) * setup.machine.speed / visits
        return setup.with_work_change(_AddedWork(self.region, seconds))
