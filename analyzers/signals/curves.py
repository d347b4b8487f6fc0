"""The curves that a cost may follow, and the one that fits a series best.

A curve multiplies the usual cost by 1 + rise * template, where the template runs from 0 to 1. It is fitted to the
logarithm, by least squares after the noise's correlation is taken out.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from tracetruth.analyzers.signals.noise import LEAST_NOISE, in_blocks, log_sum
from tracetruth.analyzers.signals.pattern import Shape
from tracetruth.data.columns import Floats

SHORTEST_CURVE = 4
"""Iterations. What is over sooner is a stall."""
SAME_ONSET = 0.1
"""Onsets within this share of the run are the same."""
_FAMILIES = {
    (Shape.STEP, "never"): 0.3,
    (Shape.RAMP, "never"): 0.3,
    (Shape.ACCELERATING, "never"): 0.08,
    (Shape.STEP, "returns"): 0.08,
    (Shape.RAMP, "holds"): 0.05,
    (Shape.RAMP, "returns"): 0.02,
}
"""By shape and by how it ends: its prior probability."""
SAWTOOTH_PRIOR = 0.05
_POWERS = {Shape.STEP: 0, Shape.RAMP: 1, Shape.ACCELERATING: 2}
_GRID = 48


@dataclass(frozen=True)
class Curve:
    shape: Shape
    first: int
    last: int
    ending: str = "never"
    """Whether after `last` it `holds` its height or `returns` to the usual cost; `never` if the run ends there."""
    resets: tuple[int, ...] = ()
    """For a sawtooth, the iterations at which it is back at the usual cost."""

    def template(self, count: int) -> Floats:
        if self.shape is not Shape.SAWTOOTH:
            return templates([self], count).ravel()
        at, starts = np.arange(count), np.array([self.first, *self.resets])
        rise = at - starts[np.maximum(np.searchsorted(starts, at, side="right") - 1, 0)]
        return np.where((at < self.first) | (at > self.last), 0.0, rise / max(rise[: self.last + 1].max(), 1))

    def shifted(self, by: int) -> "Curve":
        return replace(self, first=self.first + by, last=self.last + by, resets=tuple(at + by for at in self.resets))

    def is_possible(self, count: int) -> bool:
        # A step needs a before, and an early end an after.
        earliest, latest = 2 * (self.shape is Shape.STEP), count - 1 - 2 * (self.ending != "never")
        return self.first >= earliest and self.first + SHORTEST_CURVE - 1 <= self.last <= latest

    def log_prior(self, count: int) -> float:
        """Each onset and each end is equally likely, but many a ramp runs from the very start."""
        if self.shape is Shape.SAWTOOTH:
            return float(np.log(SAWTOOTH_PRIOR / count) - np.log(count / 2) * min(len(self.resets), 2))
        onset = 1 / count + (self.first == 0) / 8
        return float(np.log(_FAMILIES[self.shape, self.ending] * onset * (1 if self.ending == "never" else 2 / count)))

    @property
    def period(self) -> int | None:
        return round(float(np.median(np.diff([self.first, *self.resets])))) if self.resets else None


def templates(curves: list[Curve], count: int) -> Floats:
    """A row for each curve. None is a sawtooth."""
    columns = np.array([(each.first, each.last, _POWERS[each.shape], each.ending == "holds") for each in curves])
    first, last, power, holds = columns.T[:, :, None]
    at = np.arange(count)
    share = np.clip((at - first) / np.maximum(last - first, 1), 0, 1)
    inside = np.where(power == 0, 1.0, np.where(power == 1, share, share * share))
    return np.where(at < first, 0.0, np.where(at > last, holds, inside))


@lru_cache(maxsize=_GRID)
def catalogue(count: int) -> tuple[list[Curve], Floats, Floats]:
    """The curves over a few points, with their templates and the logarithms of their priors."""
    curves, weights = [], []
    for shape, ending in _FAMILIES:
        stride = 1 if shape is Shape.STEP or ending == "never" else count // 12 + 1
        lasts = [count - 1] if ending == "never" else range(count - 3, 0, -stride)
        own = (Curve(shape, first, last, ending) for first in range(0, count, stride) for last in lasts)
        for curve in (each for each in own if each.is_possible(count)):
            curves.append(curve)
            weights.append(curve.log_prior(count) + 2 * np.log(stride))
    return curves, templates(curves, count), np.array(weights)


def lifts(heights: Floats, shapes: Floats) -> Floats:
    """What templates add to the logarithm, given what they add at their tops."""
    return np.log1p(np.expm1(heights)[:, None] * shapes)


def fit_heights(logs: Floats, shapes: Floats, memory: float, start: float) -> tuple[Floats, Floats]:
    """The height of each template in each series, by Gauss-Newton, and the squares that are left.

    Either the series or the templates may be a single row. `memory` is the noise's correlation.
    """
    level = _whitened(np.ones(logs.shape[1]), memory)
    level /= np.linalg.norm(level)

    def plain(values: Floats) -> Floats:
        white = _whitened(values, memory)
        return np.asarray(white - np.outer(white @ level, level))

    seen, heights = plain(logs), np.full(max(len(logs), len(shapes)), start)
    for _ in range(6):
        lifted = lifts(heights, shapes)
        left, slope = seen - plain(lifted), plain(shapes * np.exp(heights[:, None] - lifted))
        move = np.clip((left * slope).sum(axis=1) / np.maximum((slope**2).sum(axis=1), 1e-12), -1, 1)
        heights = heights + move
        if np.abs(move).max() < LEAST_NOISE / 10:
            break
    return heights, ((left - move[:, None] * slope) ** 2).sum(axis=1)


def _whitened(values: Floats, memory: float) -> Floats:
    return np.concatenate([values[..., :1] * np.sqrt(1 - memory**2), values[..., 1:] - memory * values[..., :-1]], -1)


@dataclass(frozen=True)
class Fit:
    curve: Curve
    height: float
    onset_chance: float
    """The probability that the true onset is the same as the curve's."""


def fit_curve(logs: Floats, memory: float, height: float) -> Fit:
    """The likeliest curve of a series that rises, or falls, by about this height."""
    count = len(logs)

    def scored(curves: list[Curve], shapes: Floats, series: Floats = logs) -> tuple[Floats, Floats]:
        heights, squares = fit_heights(series[None], shapes, memory ** (count / len(series)), height)
        misfit = len(series) / 2 * np.log(squares / len(series) + LEAST_NOISE**2 / 10)
        priors = np.array([each.log_prior(len(series)) for each in curves])
        return np.where(heights * height > 0, priors - misfit, -1e9), heights

    def refined(curve: Curve, stride: int) -> Curve:
        moves = (-2, -1, 0, 1, 2)
        while stride:
            ends = product(moves, moves if curve.ending != "never" else [0])
            near = (replace(curve, first=curve.first + a * stride, last=curve.last + b * stride) for a, b in ends)
            curves = [each for each in near if each.is_possible(count)] or [curve]
            curve, stride = curves[scored(curves, templates(curves, count))[0].argmax()], stride // 2 + (stride == 3)
        return curve

    points = min(count, _GRID)
    coarse, shapes, _ = catalogue(points)
    rough = scored(coarse, shapes, in_blocks(logs, points))[0]
    best = {(coarse[index].shape, coarse[index].ending): index for index in np.argsort(rough).tolist()}
    curves: list[Curve] = []
    for index in best.values():
        curve = coarse[index]
        last = count - 1 if curve.ending == "never" else (curve.last + 1) * count // points - 1
        curve = refined(replace(curve, first=curve.first * count // points, last=last), count // 16 + 1)
        onsets = {0, *range(curve.first % (count // points), count, count // points)}
        curves += [
            curve,
            *(each for at in onsets - {curve.first} if (each := replace(curve, first=at)).is_possible(count)),
        ]
    teeth = sawteeth(np.exp(logs)) if height > 0 else []
    shapes = np.vstack([templates(curves, count), *(each.template(count) for each in teeth)])
    scores, heights = scored(curves + teeth, shapes)
    return _surest(curves + teeth, scores, heights, count)


def _surest(curves: list[Curve], scores: Floats, heights: Floats, count: int) -> Fit:
    """In loud noise the likeliest curve may have an onset that most of the other likely ones disagree with."""
    chances, onsets = np.exp(scores - log_sum(scores)), np.array([each.first for each in curves])
    near = (np.abs(onsets[:, None] - onsets) <= SAME_ONSET * count) @ chances
    best = int(np.argmax(np.where(near >= 0.97 * near.max(), scores, -np.inf)))
    return Fit(curves[best], float(heights[best]), float(near[best]))


def sawteeth(values: Floats) -> list[Curve]:
    """Sawteeth that reset at the series' steep drops, which need not be evenly spaced."""
    count = len(values)
    low, high = np.quantile(values, [0.1, 0.97])
    drops = np.pad(-np.diff(values), (1, 0))
    resets = np.flatnonzero((drops > (high - low) / 2) & (drops >= np.roll(drops, 1)) & (drops > np.roll(drops, -1)))
    if not 0 < len(resets) <= count // 3:
        return []
    choices = [resets]
    if len(resets) > 1:
        # Noise hides some drops and fakes others, so also try the even beat that most of them keep.
        period = max(int(np.bincount(np.diff(resets)).argmax()), 2)
        on_beat = resets[resets % period == np.bincount(resets % period).argmax()]
        choices += [np.arange(on_beat[0], end, period) for end in (count, on_beat[-1] + 1)]
    curves = []
    for at in {tuple(choice.tolist()) for choice in choices}:
        for first in np.unique(np.linspace(0, max(at[0] - 2, 0), _GRID).astype(int)).tolist():
            curves.append(Curve(Shape.SAWTOOTH, first, count - 1, resets=at))
            curves += [Curve(Shape.SAWTOOTH, first, at[-1] - 1, "returns", at[:-1])] * (len(at) > 1)
    return curves
