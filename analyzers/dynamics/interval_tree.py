"""The interval tree of a series (Witkin's scale-space filtering).

The series is smoothed with ever narrower Gaussians. At each scale its extrema and inflections cut it into intervals,
each with one of Periscope's letters: A concave rising, B concave falling, C convex falling, D convex rising. Less
smoothing only adds such points, so the intervals form a tree, and following a point to the finest scale gives its
true place. An interval that lasts through many scales is stable, and is what the eye picks out.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tracetruth.data.columns import Floats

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
