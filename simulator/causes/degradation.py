"""Work that grows over the iterations."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, SiteChange
from tracetruth.support.errors import InputError

_SYNONYMS = {"ramp": "linear", "quadratic": "accelerating"}


def _plain(shape: object) -> str:
    word = str(shape).strip().lower()
    return _SYNONYMS.get(word, word)


Shape = Annotated[Literal["linear", "accelerating", "step", "sawtooth"], BeforeValidator(_plain)]


@CAUSES.register("degradation")
class Degradation(InRegion, Cause):
    """The work rises over the iterations to `factor` times the usual: linear, accelerating, a step or a sawtooth."""

    factor: float = Field(gt=1)
    shape: Shape = "linear"
    period: int | None = Field(None, ge=3)
    """For a sawtooth: the iterations from one rebalancing to the next."""
    lasting: bool = False
    """Whether the work stays at its height after the last of the iterations, or is back to the usual."""

    @model_validator(mode="after")
    def _suits_its_shape(self) -> Self:
        if self.shape == "sawtooth" and self.period is None:
            raise ValueError("a sawtooth needs a `period`, the iterations from one rebalancing to the next")
        if self.shape != "sawtooth" and self.period is not None:
            raise ValueError('`period` is only for shape = "sawtooth"')
        if self.lasting and self.shape in ("step", "sawtooth"):
            raise ValueError(f"`lasting` is only for ramps; let the {self.shape}'s iterations run to the end instead")
        return self

    def check(self, survey: Survey) -> None:
        super().check(survey)
        first, last = self.span(survey) or (0, 0)
        if not survey.iterations_in(self.region):
            raise InputError(f"{self.region!r} is outside the main loop, so it cannot degrade over the iterations.")
        if first == last and self.shape != "step":
            raise InputError("A ramp needs two or more iterations: give the first and the last, as in [20, 63].")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        first, last = self.span(survey) or (0, 0)
        # A lasting rise goes on after the last of its iterations, so `covers` must not end it there.
        unbounded = self.model_copy(update={"iterations": None})
        return setup.with_work_change(_Growth(self.region, unbounded, first, last))

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)


@dataclass(frozen=True)
class _Growth(SiteChange):
    region: str
    cause: Degradation
    first: int
    last: int

    @property
    def ranks_apart(self) -> tuple[int, ...]:
        return self.cause.ranks or ()

    def factor_at(self, site: Site) -> float:
        if site.iteration < self.first or not self.cause.covers(site):
            return 1.0
        return 1 + (self.cause.factor - 1) * self._progress(site.iteration)

    def _progress(self, iteration: int) -> float:
        cause, elapsed = self.cause, iteration - self.first
        if iteration > self.last:
            return float(cause.lasting)
        if cause.shape == "step":
            return 1.0
        if cause.period:
            return elapsed % cause.period / (cause.period - 1)
        share = elapsed / (self.last - self.first)
        return share * share if cause.shape == "accelerating" else share
