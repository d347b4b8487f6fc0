"""One value per point from the repetitions, with what they say about the noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Measure

# A point whose repetitions vary this many times more than the typical point's holds an outlier, and counts for less.
_UNUSUAL_VARIANCE = 6.0
# For normal noise, the variance of the median of many values over that of their mean.
_MEDIAN_VARIANCE = np.pi / 2
# Below this relative variance, repetitions differ by rounding alone.
ROUNDING = 1e-18
# Real repetitions are never independent enough for more degrees of freedom to be believed.
_MOST_FREEDOM = 60
_EXTREMES = {"minimum": np.fmin, "maximum": np.fmax}


@dataclass(frozen=True, eq=False)
class Sample:
    """Series that share their points."""

    points: Floats
    values: Floats
    """By series and point."""
    weights: Floats
    """The precision of each value, relative to the typical one of its series."""
    variance: Floats
    """For each series, the relative variance of a typical value; 0 where repetitions do not tell."""
    freedom: Floats
    """The degrees of freedom behind `variance`."""

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, rows: Ints | Flags | slice) -> Self:
        return type(self)(self.points, self.values[rows], self.weights[rows], self.variance[rows], self.freedom[rows])

    def at(self, points: Ints | Flags | slice) -> Self:
        return replace(self, points=self.points[points], values=self.values[:, points], weights=self.weights[:, points])

    def along(self, line: Ints, parameter: int) -> Self:
        """The points of one line, as an experiment with that parameter alone."""
        return replace(self.at(line), points=self.points[line, parameter, None])

    def grouped(self, rows: Ints, masks: Flags) -> Iterator[tuple[Ints, Self]]:
        """For each different mask over the points: the positions in `rows` that have it, and their sample."""
        if len(rows) and (masks == masks[0]).all():
            yield np.arange(len(rows)), self.rows(rows).at(masks[0])
            return
        groups: dict[bytes, list[int]] = {}
        for position, mask in enumerate(masks):
            groups.setdefault(mask.tobytes(), []).append(position)
        for positions in groups.values():
            yield np.array(positions), self.rows(rows[positions]).at(masks[positions[0]])

    @cached_property
    def is_positive(self) -> Flags:
        return np.asarray((self.values > 0).all(axis=1))

    @cached_property
    def scale(self) -> Floats:
        return error_scale(self.values)

    @property
    def varying(self) -> list[int]:
        return [int(index) for index in np.flatnonzero(np.ptp(self.points, axis=0))]


def error_scale(values: Floats) -> Floats:
    """What errors are relative to: the value itself, unless it is zero or the series changes sign."""
    size = np.abs(values)
    smallest = np.where(size > 0, size, np.inf).min(axis=1)
    floor = np.where((values < 0).any(axis=1), np.nansum(size, axis=1) / size.shape[1], smallest)
    return np.maximum(size, np.where(np.isfinite(floor), floor, 1.0)[:, None])


def median_of(values: Floats) -> Floats:
    """Along the last axis, without the NaNs; much faster than `np.nanmedian`, and silent where all are."""
    ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(ordered, (count - 1) // 2, -1) + np.take_along_axis(ordered, count // 2, -1)
    median: Floats = middle[..., 0] / 2
    return median


def variance_of(values: Floats) -> Floats:
    """Along the last axis, without the NaNs; NaN for fewer than two values."""
    count = (~np.isnan(values)).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.nansum((values - (np.nansum(values, axis=-1) / count)[..., None]) ** 2, axis=-1)
        return np.where(count > 1, squares / (count - 1), np.nan)


def _robust_variance(values: Floats, median: Floats, count: Ints) -> Floats:
    """Without the repetition farthest from the median. The factor roughly makes up for that under normal noise."""
    farthest = np.nan_to_num(np.abs(values - median[..., None]), nan=-1).argmax(axis=2)
    others = np.where(np.arange(values.shape[2]) == farthest[..., None], np.nan, values)
    return np.where(count > 2, variance_of(others) * (1 + 6 / count), variance_of(values))


def summarise(measurements: Measurements, measure: Measure) -> Sample:
    """NaN stands where a series has no value at a point."""
    values = measurements.values
    count = (~np.isnan(values)).sum(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = median_of(values) if measure == "median" else np.nansum(values, axis=2) / count
        spread = _robust_variance(values, centre, count) if measure == "median" else variance_of(values)
        if measure in _EXTREMES:
            # The spread of the repetitions does not say how far their extreme would move in another set of them.
            centre, spread = _EXTREMES[measure].reduce(values, axis=2), np.full(centre.shape, np.nan)
        own = np.where(centre != 0, spread / error_scale(centre) ** 2, np.nan)
        # With two or three repetitions, variances differ widely by chance.
        unusual = _UNUSUAL_VARIANCE ** np.maximum(1, 3 / np.maximum(count - 1, 1)) * median_of(own)[:, None]
        freedom = np.where(own <= unusual, count - 1, 0)
        pooled = np.nansum(own * freedom, axis=1) / freedom.sum(axis=1)
        is_known = pooled > ROUNDING
        of_value = np.where(own > unusual, own, pooled[:, None]) / np.where(count, count, np.nan)
        of_value *= np.where(count > 2, _MEDIAN_VARIANCE, 1) if measure == "median" else 1
        typical = median_of(of_value)
        weights = np.where(is_known[:, None], typical[:, None] / of_value, 1.0)
    known_freedom = np.where(is_known, np.minimum(freedom.sum(axis=1), _MOST_FREEDOM), 0.0)
    return Sample(measurements.points, centre, weights, np.where(is_known, typical, 0.0), known_freedom)
