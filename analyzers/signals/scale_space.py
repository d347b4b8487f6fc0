"""A series described by letters, and searched for peaks, valleys and rises at all scales.

After Witkin's scale-space filtering: the series is smoothed with ever narrower Gaussians. At each scale its extrema and
inflections cut it into intervals, each with one of Periscope's letters: A concave rising, B concave falling, C convex
falling, D convex rising. Less smoothing only adds such points, so the intervals form a tree, and following a point to
the finest scale gives its true place. An interval that lasts through many scales is stable.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from tracetruth.analyzers.signals.noise import spread
from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError

LEVELS_PER_OCTAVE = 4


@dataclass(eq=False)
class Point:
    """An extremum or an inflection, as it moves through the scales."""

    kind: int
    """1 for a minimum, -1 for a maximum, 2 and -2 where the series turns convex and concave, 0 for an end."""
    at: float


@dataclass(eq=False)
class Interval:
    """A node of the interval tree."""

    letter: str
    left: Point
    right: Point
    levels: int = 0
    children: list["Interval"] = field(default_factory=list)

    @property
    def first(self) -> int:
        return round(self.left.at)

    @property
    def last(self) -> int:
        return round(self.right.at)

    @property
    def stability(self) -> float:
        """The octaves of scale through which it stays whole."""
        return self.levels / LEVELS_PER_OCTAVE


def interval_levels(series: Floats, scales: Floats) -> list[list[Interval]]:
    """The intervals at each scale, the widest first. Those of the first are the roots of the tree."""
    if not np.ptp(series):
        return [[] for _ in scales]
    levels = [[Interval("", Point(0, 0), Point(0, len(series) - 1))]]
    for scale in scales:
        levels.append(_refined(levels[-1], smooth(series, scale)))
    return levels[1:]


def smooth(series: Floats, scale: float) -> Floats:
    """A Gaussian blur with mirrored ends, done on the spectrum so that a wide one costs no more than a narrow one."""
    mirrored = np.concatenate([series, series[::-1]])
    # The discrete Gaussian, which unlike a sampled one never makes a new extremum.
    gain = np.exp(scale**2 * (np.cos(2 * np.pi * np.fft.rfftfreq(len(mirrored))) - 1))
    return np.fft.irfft(np.fft.rfft(mirrored) * gain)[: len(series)]


def _signs(values: Floats, tolerance: float) -> Floats:
    """Where the values are 0 but for rounding, the sign before them goes on."""
    signs = np.sign(values) * (np.abs(values) > tolerance)
    known = np.flatnonzero(signs)
    if not len(known):
        return np.ones(len(values))
    filled: Floats = signs[known[np.maximum(np.searchsorted(known, np.arange(len(values)), side="right") - 1, 0)]]
    return filled


def _refined(leaves: list[Interval], smoothed: Floats) -> list[Interval]:
    """The intervals at the next finer scale. The old points move to their new places, and new ones split leaves."""
    tolerance = 1e-10 * float(np.ptp(smoothed))
    slope = _signs(np.diff(smoothed), tolerance)
    bend = _signs(np.diff(np.pad(smoothed, 1, mode="edge"), 2), tolerance)
    fresh = [Point(int(slope[at + 1]), at + 1.0) for at in np.flatnonzero(np.diff(slope))]
    fresh += [Point(2 * int(bend[at + 1]), at + 0.5) for at in np.flatnonzero(np.diff(bend))]
    fresh.sort(key=lambda point: point.at)
    refined, used = [], 0
    for leaf in leaves:
        follows = _successor(leaf.right, fresh, used)
        inner, used = (fresh[used:follows], follows + 1) if follows is not None else ([], used)
        if follows is not None and follows < len(fresh):
            leaf.right.at = fresh[follows].at
        if inner or not leaf.letter:
            points = [leaf.left, *inner, leaf.right]
            leaf.children = [Interval(_letter(slope, bend, *ends), *ends) for ends in pairwise(points)]
        refined += leaf.children or [leaf]
    for leaf in refined:
        leaf.levels += 1
    return refined


def _successor(point: Point, fresh: list[Point], start: int) -> int | None:
    """The nearest of the fresh points of the same kind, from `start` on; for the right end, the place after them."""
    if point.kind == 0:
        return len(fresh)
    best = None
    for index in range(start, len(fresh)):
        if fresh[index].kind == point.kind:
            if best is not None and abs(fresh[index].at - point.at) >= abs(fresh[best].at - point.at):
                break
            best = index
    return best


def _letter(slope: Floats, bend: Floats, left: Point, right: Point) -> str:
    middle = (left.at + right.at) / 2
    rising, convex = slope[min(int(middle), len(slope) - 1)] > 0, bend[round(middle)] > 0
    return ("D" if convex else "A") if rising else ("C" if convex else "B")


FINEST_SCALES_PER_RUN = 256
"""Narrower Gaussians show only noise, of which a long series has a great deal."""
LEAST_SIZE = 0.1
"""Of the series' range. The eye passes over anything smaller."""
_UP, _DOWN = "(?<![DA])[DA]+", "(?<![BC])[BC]+"
NAMED_SHAPES = {"peak": _UP + _DOWN, "valley": _DOWN + _UP, "rise": _UP, "fall": _DOWN}
"""Periscope's AB, CD, DA and BC, each taken out to the extrema on either side."""
_VISIBLE_SIGMAS = 4.0
_FLANK = 0.01


@dataclass(frozen=True)
class Feature:
    """A run of intervals whose letters match a search."""

    letters: str
    first: int
    last: int
    extreme: int
    """The iteration of its highest value, or of its lowest if it begins by falling."""
    size: float
    """How far it rises or falls; for a peak or a valley, on its smaller side."""
    stability: float
    """The octaves of scale through which it stays whole."""


class ScaleSpace:
    """The interval tree of a series, searchable by letters."""

    def __init__(self, series: Floats) -> None:
        self._series = np.asarray(series, dtype=float)
        if self._series.ndim != 1 or len(self._series) < 2 or not np.isfinite(self._series).all():
            raise InputError("Scale-space filtering needs one series of two or more finite numbers.")
        count = len(self._series)
        finest = max(1.0, count / FINEST_SCALES_PER_RUN)
        steps = max(int(np.log2(max(count / 2 / finest, 1)) * LEVELS_PER_OCTAVE), 0)
        self.scales: Floats = finest * 2 ** (np.arange(steps, -1, -1) / LEVELS_PER_OCTAVE)
        """The widths of the Gaussians in iterations, the widest first."""
        self._sharp = smooth(self._series, finest)
        self._noise = float(spread(np.diff(self._series))) / np.sqrt(2)
        self.levels = interval_levels(self._series, self.scales)
        """The intervals at each scale. Those of the first are the roots of the tree."""

    @cached_property
    def _most_stable(self) -> int:
        """The level whose intervals are large and last long. Each small one counts against it."""
        least = LEAST_SIZE * np.ptp(self._sharp)
        scores = [
            sum(part.stability * ((self._sharp[part.last] - self._sharp[part.first]) ** 2 - least**2) for part in level)
            for level in self.levels
        ]
        return int(np.argmax(scores))

    @property
    def letters(self) -> str:
        """The most stable description, such as DA for one rise and DABC for one peak."""
        return _spelled(self.levels[self._most_stable])

    def search(self, shape: str) -> list[Feature]:
        """Each peak, valley, rise, fall or run of letters at any scale, by stability times size, the largest first."""
        return sorted(self._matches(shape, range(len(self.levels))), key=lambda found: -found.stability * found.size)

    def peaks(self) -> list[Feature]:
        """The peaks of the most stable description, in order."""
        found = self._matches("peak", range(self._most_stable, self._most_stable + 1))
        return sorted(self._visible(found), key=lambda peak: peak.extreme)

    def outstanding_valley(self) -> Feature | None:
        return next(iter(self._visible(self.search("valley"))), None)

    def largest_rise(self) -> Feature | None:
        return max(self._visible(self.search("rise")), key=lambda rise: rise.size, default=None)

    def _visible(self, features: list[Feature]) -> list[Feature]:
        least = max(LEAST_SIZE * float(np.ptp(self._sharp)), _VISIBLE_SIGMAS * self._noise)
        return [feature for feature in features if feature.size >= least]

    def _matches(self, shape: str, levels: range) -> list[Feature]:
        name = shape.strip().lower()
        if name not in NAMED_SHAPES and not re.fullmatch("[a-d]+", name):
            raise InputError(f"{shape!r} is no shape. Give the letters A to D, or one of: {', '.join(NAMED_SHAPES)}.")
        seen: dict[tuple[Point, Point], list[int]] = {}
        letters: dict[tuple[Point, Point], str] = {}
        for index, level in enumerate(self.levels):
            for match in re.finditer(f"(?=({NAMED_SHAPES.get(name, name.upper())}))", _spelled(level)):
                ends = level[match.start(1)].left, level[match.end(1) - 1].right
                seen.setdefault(ends, []).append(index)
                letters.setdefault(ends, match[1])
        return [self._feature(letters[ends], ends, len(at)) for ends, at in seen.items() if set(at) & set(levels)]

    def _feature(self, letters: str, ends: tuple[Point, Point], levels: int) -> Feature:
        first, last = sorted(round(end.at) for end in ends)
        values = self._sharp[first : last + 1]
        slopes = [rising for rising, _ in groupby(letter in "AD" for letter in letters)]
        extreme, size = int(values.argmax() if slopes[0] else values.argmin()), float(np.ptp(values))
        if len(slopes) == 2:
            size = float(np.abs(values[[0, -1]] - values[extreme]).min())
        extreme += first
        if len(slopes) == 1 and (size := float(abs(values[-1] - values[0]))):
            # Leave off the flat ends, where it has not yet begun or is all but over.
            progress, flank = (values - values[0]) / (values[-1] - values[0]), min(_FLANK + self._noise / size, 0.25)
            done = int(np.argmax(progress >= 1 - flank))
            first, last = first + int(np.flatnonzero(progress[:done] <= flank)[-1]), first + done
        return Feature(letters, first, last, extreme, size, levels / LEVELS_PER_OCTAVE)


def _spelled(intervals: list[Interval]) -> str:
    return "".join(interval.letter for interval in intervals)
