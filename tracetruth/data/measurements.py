"""Repeated measurements of call paths at several values of some parameters."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.profile import Profile
from tracetruth.support.assignments import assignments
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.limits import Limit

CALLS = "->"
"""Between a caller and its callee in a call path, as in Extra-P's files."""
ROOT = "<root>"
DEFAULT_METRIC = "<default>"

VALUES = Limit("values (series by points by repetitions)", "TRACETRUTH_MAX_MEASUREMENTS", 200_000_000)

RANK_NAMES = re.compile(
    r"p|np|(n|num|mpi)?[ _-]?(ranks?|procs?|process(es|ors)?|nodes|cores|cpus|gpus|tasks|threads|workers)", re.I
)
TIME_NAMES = re.compile(r"time|seconds|duration|latency|elapsed|^(t|secs?|wall)$|[ _(\[][nuµm]?s(ec)?[)\]]?$", re.I)

# Far enough for a wrong term to show, and near enough for five points to say something.
_DEFAULT_GROWTH = 16

START_AND_END = frozenset({"MPI_Init", "MPI_Init_thread", "MPI_Finalize"})
"""Regions that are modelled, but are never findings."""

Point = tuple[float, ...]


class SeriesName(NamedTuple):
    callpath: str
    metric: str


class Record(NamedTuple):
    """Repetitions of one measurement."""

    callpath: str
    metric: str
    point: Point
    values: Sequence[float]


@dataclass(frozen=True, eq=False)
class Measurements:
    """A scaling experiment. A series is one metric of one call path."""

    parameters: tuple[str, ...]
    points: Floats
    """A row per point, in rising order, and a column per parameter."""
    series: tuple[SeriesName, ...]
    values: Floats
    """By series, point and repetition. NaN where nothing was measured."""
    target: Mapping[str, float] = field(default_factory=dict)
    """The scale at which the program is meant to run, if that is known."""
    runs: Mapping[tuple[int, int], Profile] = field(default_factory=dict)
    """By point and repetition, the per-rank profiles behind a simulated sweep."""
    is_summed: bool = False
    """Whether each value is the sum over the ranks, and not their mean."""

    @classmethod
    def from_records(
        cls,
        parameters: Sequence[str],
        records: Iterable[tuple[str, str, Point, Sequence[float]]],
        target: Mapping[str, float] | None = None,
        source: str = "The experiment",
    ) -> Self:
        """From `(callpath, metric, point, values)`. Records of the same series and point add repetitions."""
        cells: dict[SeriesName, dict[Point, list[float]]] = {}
        for callpath, metric, point, repetitions in records:
            if len(repetitions):
                name = SeriesName(normalize("NFC", callpath), normalize("NFC", metric))
                cells.setdefault(name, {}).setdefault(tuple(point), []).extend(repetitions)
        points = sorted({point for series in cells.values() for point in series})
        _check(parameters, points, source)
        most = max(len(repetitions) for series in cells.values() for repetitions in series.values())
        VALUES.check(len(cells) * len(points) * most, source)
        values = np.full((len(cells), len(points), most), np.nan)
        position = {point: index for index, point in enumerate(points)}
        for row, series in zip(values, cells.values(), strict=True):
            for point, repetitions in series.items():
                row[position[point], : len(repetitions)] = repetitions
        measurements = cls(tuple(parameters), np.array(points, dtype=float), tuple(cells), values)
        return replace(measurements, target=measurements.named(target or {}))

    def records(self) -> list[Record]:
        points = [tuple(point) for point in self.points.tolist()]
        return [
            Record(*name, point, measured)
            for name, rows in zip(self.series, self.values.tolist(), strict=True)
            for point, row in zip(points, rows, strict=True)
            if (measured := [value for value in row if value == value])
        ]

    def to_frame(self) -> pd.DataFrame:
        """A row per measured value, with the parameters, callpath, metric, repetition and value."""
        rows = [
            (*record.point, record.callpath, record.metric, repetition, value)
            for record in self.records()
            for repetition, value in enumerate(record.values, 1)
        ]
        return pd.DataFrame(rows, columns=[*self.parameters, "callpath", "metric", "repetition", "value"])

    def parameter(self, name: str) -> str:
        """The parameter that a user named, in any letter case."""
        return known_name("parameter", name, self.parameters)

    def named(self, values: Mapping[str, float]) -> dict[str, float]:
        """Parameter values that a user gave, checked and under the parameters' own names."""
        for name, value in values.items():
            is_positive = isinstance(value, int | float | np.number) and 0 < value < np.inf
            # A parameter that never varied may well be 0.
            if not is_positive and value != self.largest[self.parameter(name)]:
                raise InputError(f"The value of {name} must be a number above 0, not {value!r}.")
        return {self.parameter(name): float(value) for name, value in values.items()}

    @property
    def rank_parameter(self) -> str | None:
        """The parameter whose name says that it counts ranks, nodes or threads."""
        return next((name for name in self.parameters if RANK_NAMES.fullmatch(name)), None)

    @property
    def smallest(self) -> dict[str, float]:
        return dict(zip(self.parameters, self.points.min(axis=0).tolist(), strict=True))

    @property
    def largest(self) -> dict[str, float]:
        return dict(zip(self.parameters, self.points.max(axis=0).tolist(), strict=True))

    def target_scale(self, at: Mapping[str, float] | None = None) -> dict[str, float]:
        """Where costs are weighed: `at`, else the stated target, else 16 times the ranks. Others stay their largest."""
        return scale_to_weigh_at(self.largest, {**self.target, **self.named(at or {})})

    @property
    def time_metric(self) -> str | None:
        """The metric that is a time, or that has no name."""
        metrics = list(dict.fromkeys(name.metric for name in self.series))
        exact = [metric for metric in metrics if metric.lower() == "time"]
        likely = [metric for metric in metrics if metric in ("", DEFAULT_METRIC) or TIME_NAMES.search(metric)]
        return next(iter(exact + likely), None)

    def of_metric(self, metric: str) -> Self:
        metrics = {name.metric for name in self.series}
        wanted = {metric} & metrics or {known for known in metrics if known.lower() == metric.strip().lower()}
        if not wanted:
            raise unknown_name("metric", metric, metrics)
        rows = [row for row, name in enumerate(self.series) if name.metric in wanted]
        return replace(self, series=tuple(self.series[row] for row in rows), values=self.values[rows], runs={})

    def summed_over_ranks(self) -> Self:
        """Each value times the number of ranks, which is constant under ideal strong scaling."""
        if self.is_summed:
            return self
        if self.rank_parameter is None and len(self.parameters) > 1:
            raise InputError(
                f"Strong scaling needs to know which of {', '.join(self.parameters)} counts the ranks. Name it p."
            )
        ranks = self.points[:, self.parameters.index(self.rank_parameter or self.parameters[0])]
        return replace(self, values=self.values * ranks[:, None], runs={}, is_summed=True)


def scale_to_weigh_at(largest: Mapping[str, float], stated: Mapping[str, float]) -> dict[str, float]:
    grown = next(filter(RANK_NAMES.fullmatch, largest), next(iter(largest)))
    return {**largest, **(stated or {grown: largest[grown] * _DEFAULT_GROWTH})}


def lines(points: Floats, parameter: int, shortest: int) -> list[Ints]:
    """The sets of points that differ in one parameter only, longest first, each in rising order."""
    groups: dict[bytes, list[int]] = {}
    for index, others in enumerate(np.delete(points, parameter, axis=1)):
        groups.setdefault(others.tobytes(), []).append(index)
    return sorted((np.array(line) for line in groups.values() if len(line) >= shortest), key=len, reverse=True)


def parse_scale(texts: Iterable[str]) -> dict[str, float]:
    """The values in texts such as `p=4096` and `p=4096,n=1e6`."""
    scale: dict[str, float] = {}
    for text in texts:
        try:
            scale |= {name: float(value) for name, value in assignments(text, "NAME=NUMBER").items()}
        except ValueError:
            raise InputError(f"{text!r} is not a scale. Write it as p=4096, or as p=4096,n=1e6.") from None
    return scale


def describe_scale(scale: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={value:.12g}" for name, value in scale.items())


def _check(parameters: Sequence[str], points: Sequence[Point], source: str) -> None:
    if not points:
        raise InputError(f"{source} holds no measurements.")
    if not parameters or len(set(parameters)) < len(parameters) or not all(parameters):
        raise InputError(f"{source} needs parameters with different names, and has {list(parameters)}.")
    for point in points:
        if len(point) != len(parameters) or not np.isfinite(point).all():
            raise InputError(f"{source}: the point {point} needs one number for each of {', '.join(parameters)}.")
