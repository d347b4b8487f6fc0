"""Some ranks or threads have more work than the others: steadily, or as a hot spot that drifts across them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field, PositiveFloat

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, SiteChange
from tracetruth.support.errors import InputError


@CAUSES.register("imbalance")
class Imbalance(InRegion, Cause):
    """These ranks, or these threads of them, do `factor` times the others' work; the total stays the same."""

    factor: float = Field(gt=1)

    def check(self, survey: Survey) -> None:
        super().check(survey)
        culprits, everyone = self._head_count(survey)
        if culprits in (0, everyone):
            raise InputError(
                f"An imbalance needs some, but not all, of the ranks or threads that run {self.region!r}. "
                "List them under `ranks` or `threads`."
            )

    def present(self, setup: Setup, survey: Survey) -> Setup:
        culprits, everyone = self._head_count(survey)
        return setup.with_work_change(_Shift(self.region, self, everyone / (everyone + culprits * (self.factor - 1))))

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)

    def _head_count(self, survey: Survey) -> tuple[int, int]:
        if self.threads is not None:
            return len(set(self.threads)), len(survey.threads_in(self.region))
        return len(set(self.ranks or ())), len(survey.ranks_in(self.region))


@dataclass(frozen=True)
class _Shift(SiteChange):
    region: str
    cause: Imbalance
    others_factor: float

    @property
    def ranks_apart(self) -> tuple[int, ...]:
        return self.cause.ranks or ()

    def factor_at(self, site: Site) -> float:
        cause = self.cause
        if cause.covers(site):
            return self.others_factor * cause.factor
        # Those who share the work with a culprit: other threads of its rank, or else other ranks, at the same time.
        if cause.threads:
            culprit = site._replace(thread=cause.threads[0])
        else:
            culprit = site._replace(rank=cause.ranks[0] if cause.ranks else 0)
        return self.others_factor if cause.covers(culprit) else 1.0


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
class _Drift(SiteChange):
    region: str
    path: tuple[int, ...]
    workers: int
    first: int
    last: int
    factor: float
    width: float

    @property
    def ranks_apart(self) -> tuple[int, ...]:
        return self.path

    def factor_at(self, site: Site) -> float:
        if not self.first <= site.iteration <= self.last:
            return 1.0
        row = self._row_of.get(site.rank, len(self.path))
        return float(self._factors[row, site.iteration - self.first])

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
