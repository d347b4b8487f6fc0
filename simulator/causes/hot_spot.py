"""An imbalance that moves: a hot spot, such as a front in a refined mesh, drifts across the ranks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field, PositiveFloat

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.support.errors import InputError


@CAUSES.register("imbalance/hot_spot")
class HotSpot(InRegion, Cause):
    """A hot spot with `factor` times the work drifts along these ranks, in their order; the total stays the same."""

    factor: float = Field(gt=1)
    width: PositiveFloat = 1.5
    """In ranks, where it is half as high."""

    def check(self, survey: Survey) -> None:
        super().check(survey)
        first, last = self.span(survey) or (0, 0)
        if len(self._path(survey)) < 2 or first == last or not survey.iterations_in(self.region):
            raise InputError("A hot spot needs two or more ranks to drift across, and two or more iterations.")
        if self.threads is not None:
            raise InputError("A hot spot drifts across whole ranks. Leave `threads` out.")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        first, last = self.span(survey) or (0, 0)
        workers = len(survey.ranks_in(self.region))
        return setup.with_work_change(
            _Drift(self.region, self._path(survey), workers, first, last, self.factor, self.width)
        )

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)

    def _path(self, survey: Survey) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.ranks or survey.ranks_in(self.region)))


@dataclass(frozen=True)
class _Drift:
    region: str
    path: tuple[int, ...]
    workers: int
    first: int
    last: int
    factor: float
    width: float

    def apply(self, work: Work, site: Site) -> Work:
        if not self.first <= site.iteration <= self.last:
            return work
        row = self._row_of.get(site.rank, len(self.path))
        return work.scaled(float(self._factors[row, site.iteration - self.first]))

    @cached_property
    def _row_of(self) -> dict[int, int]:
        return {rank: row for row, rank in enumerate(self.path)}

    @cached_property
    def _factors(self) -> Floats:
        """By rank of the path, then one row for all others, and by iteration."""
        centre = np.linspace(0, len(self.path) - 1, self.last - self.first + 1)
        distance = np.arange(len(self.path))[:, None] - centre
        added = (self.factor - 1) * 0.5 ** ((2 * distance / self.width) ** 2)
        factors: Floats = (1 + np.pad(added, [(0, 1), (0, 0)])) / (1 + added.sum(axis=0) / self.workers)
        return factors
