"""A series described by letters, and searched for peaks, valleys and rises at all scales."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from tracetruth.analyzers.dynamics.interval_tree import LEVELS_PER_OCTAVE, Interval, Point, interval_levels, smooth
from tracetruth.analyzers.dynamics.noise import spread
from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError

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
