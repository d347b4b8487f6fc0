"""Work by region, location and iteration, in which a trace or a series is searched for causes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.signals.pace import witnesses
from tracetruth.analyzers.signals.pattern import Bars
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.definitions import Location
from tracetruth.data.finding import Finding

LEAST_SHARE = 0.005
"""Of the time examined. What costs less is never a finding, so its wall time need not be worked out."""
_SLACK = 1.0
"""Markov's inequality bounds the false alarms at given odds, and is loose by about this much evidence."""
_SUREST = 0.98
"""However clear a pattern is, its kind or its edges may be given wrongly."""


@dataclass(frozen=True, eq=False)
class Suspect:
    """A pattern in the work that stands out from the noise. It is reported only if it costs wall time."""

    finding: Finding
    """All but its cost."""
    code: int | None
    """Its position in the table; None for all the work of its locations."""
    rows: Ints
    excess_s: Floats
    """The time that fixing it would remove, by row and iteration; negative where work would move to."""
    part: str = "finding"
    """What it is in the account of lost time. Only a `finding` is reported as one."""


@dataclass(frozen=True, eq=False)
class Table:
    """A *code* is a region, or one call path of a region."""

    names: Sequence[str]
    work_s: Sequence[Floats]
    """For each code, by location and iteration."""
    locations: Sequence[Location]
    numbers: Sequence[int]
    """What findings call the iterations."""
    span_s: float
    thresholds: Thresholds
    small_s: Sequence[Floats] = ()
    """The work of the regions that are too small to hold a cause."""
    visits: Mapping[int, Floats] = field(default_factory=dict)
    """For the codes that are not entered equally often in each iteration: how often a typical location does."""
    occasions: Sequence[Ints] = ()
    """Groups of iterations that make other calls than their neighbours do, such as those that rebuild a list."""
    volume: Floats | None = None
    """By location and iteration: a measure of the problem's size that no slow core changes, such as bytes sent."""
    skipped: frozenset[int] = frozenset()
    """Codes that only serve as witnesses."""
    noise: float = 0.0
    """Of a large region's work in a time step, in the logarithm. It stands in where a code runs only once."""

    @property
    def codes(self) -> list[int]:
        return [code for code in range(len(self.names)) if code not in self.skipped]

    @cached_property
    def total_s(self) -> Floats:
        return np.asarray(sum([*self.work_s, *self.small_s], np.zeros_like(self.work_s[0])))

    @cached_property
    def rank_of(self) -> Ints:
        """Each location's position among the ranks."""
        return np.unique([each.rank for each in self.locations], return_inverse=True)[1]

    def by_rank(self, by_location: Floats) -> Floats:
        return mean_by_rank(by_location, self.rank_of)

    @cached_property
    def _paced(self) -> list[tuple[int, Floats]]:
        """Witnesses tell the machine's speed, so they are taken per visit."""
        chosen = {id(each) for each in witnesses(self.work_s, float(self.total_s.sum()))}
        return [(code, each / self.exposure(code)) for code, each in enumerate(self.work_s) if id(each) in chosen]

    def witnesses(self, but: int | None = None) -> list[Floats]:
        return [work_s for code, work_s in self._paced if code != but]

    def exposure(self, code: int) -> Floats:
        """How much of its usual work a code has to do in each iteration, as when a solver needs more rounds."""
        visits, work_s = self.visits.get(code), self.work_s[code].sum(axis=0)
        if visits is None or (ran := (visits > 0) & (work_s > 0)).sum() < 2:
            return self._on_occasions(self.work_s[code])
        whole, each = (np.abs(np.diff(np.log(series))).mean() for series in (work_s[ran], work_s[ran] / visits[ran]))
        return np.where(ran & (each < whole), visits / np.median(visits[ran]), 1.0)

    def _on_occasions(self, work_s: Floats) -> Floats:
        """More work on all locations, whenever the program also makes other calls, is that of the occasion."""
        exposure, padded_s = np.ones(work_s.shape[1]), np.pad(work_s, [(0, 0), (1, 1)], mode="reflect")
        for own in self.occasions:
            around_s = (padded_s[:, own] + padded_s[:, own + 2]) / 2
            if (rows := around_s.all(axis=1)).any():
                factor = np.median(work_s[rows][:, own] / around_s[rows], axis=1).min()
                exposure[own] = factor if factor > 1 + self.thresholds.least_rise else 1
        return exposure

    @cached_property
    def bars(self) -> Bars:
        """The more codes are searched, the more evidence it takes to keep to the rate of false alarms."""
        evidence = np.log(max(len(self.names), 2) / self.thresholds.false_alarm_rate) - _SLACK
        return Bars(LEAST_SHARE * self.span_s, float(evidence), self.thresholds.least_rise)

    def confidence(self, evidence: float, onset_chance: float = 1.0) -> float:
        """The probability that a pattern with this evidence is a cause, and is placed rightly."""
        return round(float(_SUREST * expit((evidence - self.bars.evidence) / 3 + 0.5) * onset_chance), 2)

    def without(self, suspects: Iterable[Suspect]) -> "Table":
        table = self
        for suspect in suspects:
            work_s, rows = list(table.work_s), suspect.rows
            for code in range(len(work_s)) if suspect.code is None else [suspect.code]:
                share = work_s[code][rows] / np.maximum(table.total_s[rows], 1e-18) if suspect.code is None else 1
                work_s[code] = work_s[code].copy()
                work_s[code][rows] -= suspect.excess_s * share
            table = replace(table, work_s=work_s)
        return table


Search = Callable[[Table], Iterable[Suspect]]


def mean_by_rank(by_location: Floats, rank_of: Ints) -> Floats:
    """A row for each rank: the mean of its threads' rows."""
    if len(rank_of) == rank_of.max() + 1:
        return by_location
    totals = np.zeros((rank_of.max() + 1, by_location.shape[1]))
    np.add.at(totals, rank_of, by_location)
    return totals / np.maximum(np.bincount(rank_of), 1)[:, None]
