"""The rising curve that fits one series best: a step, a ramp, an accelerating ramp or a sawtooth.

Each is a level plus a multiple of a template that runs from 0 to 1, so its weighted least-squares fit has a closed
form. Prefix sums give that for any onset and end in constant time, and the search over both goes coarse to fine.
"""

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from tracetruth.analyzers.dynamics.noise import LEAST_NOISE, OUTLIER_SIGMAS, long_run_factor, running_median, spread
from tracetruth.analyzers.dynamics.pattern import Shape
from tracetruth.analyzers.dynamics.rises import regress
from tracetruth.data.columns import Floats, Ints

PARAMETER_COST = 10.0
"""What an early end or a reset must explain, in long-run variances of the noise: about BIC's cost of a change."""
BEND_COST = 1.5
"""The same for an accelerating ramp over a straight one, which has no further parameter but is the rarer."""
SHORTEST_RAMP = 4
NEAR_START = 0.05
_POWERS = {Shape.STEP: 0, Shape.RAMP: 1, Shape.ACCELERATING: 2}
_GRID = 48


@dataclass(frozen=True)
class Curve:
    shape: Shape
    first: int
    last: int
    holds: bool = False
    """Whether it stays at its height after `last`, or returns to the usual level."""
    resets: tuple[int, ...] = ()
    """For a sawtooth, the iterations at which it is back at the usual level."""

    def template(self, count: int) -> Floats:
        at = np.arange(count)
        if self.shape is Shape.SAWTOOTH:
            starts = np.array([self.first, *self.resets])
            rise = at - starts[np.maximum(np.searchsorted(starts, at, side="right") - 1, 0)]
            inside = rise / max(rise[: self.last + 1].max(), 1)
        else:
            inside = ((at - self.first) / max(self.last - self.first, 1)) ** _POWERS[self.shape]
        return np.where(at < self.first, 0.0, np.where(at > self.last, float(self.holds), inside))

    def shifted(self, by: int) -> "Curve":
        return replace(self, first=self.first + by, last=self.last + by, resets=tuple(at + by for at in self.resets))

    @property
    def period(self) -> int | None:
        return round(float(np.median(np.diff([self.first, *self.resets])))) if self.resets else None


def fit_curve(values: Floats, weights: Floats) -> Curve | None:
    """The best rising curve, by relative error and with outliers weighed down. None if nothing rises."""
    values = values / np.median(values)
    weights = weights / running_median(values) ** 2
    # No curve has spikes, so what the running median drops is an outlier whichever curve is right.
    misses = np.abs(np.log(values / running_median(values)))
    misses[-1] = 0
    limit = OUTLIER_SIGMAS * max(float(spread(np.diff(np.log(values)))), LEAST_NOISE)
    return _best_curve(values, weights * (limit / np.maximum(misses, limit)) ** 2)


def _residuals(values: Floats, weights: Floats, curve: Curve) -> Floats:
    template = curve.template(len(values))
    level, height = regress(values, weights, template)
    return (values - level - height * template) * np.sqrt(weights)


def _best_curve(values: Floats, weights: Floats) -> Curve | None:
    sums = _PrefixSums(values, weights)
    found = [
        sums.search(shape, ending)
        for shape in _POWERS
        for ending in ("never", "returns", "holds")
        if (shape, ending) != (Shape.STEP, "holds")
    ]
    curves = [curve for curve in found if curve] + _sawteeth(values, weights)
    # A ramp that begins about where the series is first seen most likely ran from its start.
    near_start = int(np.argmax(weights > weights.max() / 1e4)) + NEAR_START * len(values)
    early = [curve for curve in curves if curve.shape is not Shape.STEP and curve.first <= near_start]
    curves += [replace(curve, first=0) for curve in early]
    if not curves:
        return None
    residuals = np.array([_residuals(values, weights, curve) for curve in curves])
    errors = np.sum(residuals**2, axis=1)
    variance = max(errors.min() / len(values), LEAST_NOISE**2) * long_run_factor(residuals[errors.argmin()])
    costs = [
        PARAMETER_COST * ((curve.last < len(values) - 1) + min(len(curve.resets), 2))
        + BEND_COST * (curve.shape is Shape.ACCELERATING)
        + PARAMETER_COST / 2 * (curve.first > 0 and curve in early)
        for curve in curves
    ]
    return curves[int(np.argmin(errors / variance + costs))]


class _PrefixSums:
    """Running moments of the weights and of the centred values, over a time axis from 0 to 1."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        self.count = len(values)
        weights = weights / weights.sum()
        powers = (np.arange(self.count) / self.count) ** np.arange(5)[:, None]
        centred = weights * (values - weights @ values)
        self.of_weights = np.pad(np.cumsum(powers * weights, axis=1), [(0, 0), (1, 0)])
        self.of_values = np.pad(np.cumsum(powers[:3] * centred, axis=1), [(0, 0), (1, 0)])

    def search(self, shape: Shape, ending: str) -> Curve | None:
        end = self.count - 1
        firsts, lasts = (0, end), (end, end) if ending == "never" else (0, end - 2)
        while True:
            stride = max(-(-max(firsts[1] - firsts[0], lasts[1] - lasts[0]) // _GRID), 1)
            first = np.arange(firsts[0], firsts[1] + 1, stride)[:, None]
            last = np.arange(lasts[0], lasts[1] + 1, stride)[None, :]
            gains = self._gains(_POWERS[shape], first, last, holds=ending == "holds")
            row, column = np.unravel_index(gains.argmax(), gains.shape)
            best_first, best_last = int(first[row, 0]), int(last[0, column])
            if gains.max() <= 0:
                return None
            if stride == 1:
                return Curve(shape, best_first, best_last, holds=ending == "holds")
            firsts = max(best_first - 2 * stride, 0), min(best_first + 2 * stride, end)
            lasts = max(best_last - 2 * stride, lasts[0]), min(best_last + 2 * stride, lasts[1])

    def _gains(self, power: int, first: Ints, last: Ints, *, holds: bool) -> Floats:
        """The variance that each template explains; 0 where it would fall, or is too short."""
        mean, square = (self._sum(self.of_weights, each, first, last, holds) for each in (power, 2 * power))
        covariance = self._sum(self.of_values, power, first, last, holds)
        variance = square - mean**2
        # Over a very short ramp the difference of prefix sums loses its digits, and a step fits as well.
        shortest = max(SHORTEST_RAMP, self.count // 100) if power else SHORTEST_RAMP - 1
        # A step needs a before: one from the start that ends is an improvement.
        earliest = 0 if power else 2
        usable = (last - first >= shortest) & (first >= earliest) & (covariance > 0) & (variance > 1e-6)
        return np.where(usable, covariance**2 / np.maximum(variance, 1e-6), 0.0)

    def _sum(self, moments: Floats, power: int, first: Ints, last: Ints, holds: bool) -> Floats:
        origin, length = first / self.count, np.maximum(last - first, 1) / self.count
        inside = sum(
            comb(power, order) * (-origin) ** (power - order) * (moments[order][last + 1] - moments[order][first])
            for order in range(power + 1)
        )
        total: Floats = inside / length**power + holds * (moments[0][-1] - moments[0][last + 1])
        return total


def _sawteeth(values: Floats, weights: Floats) -> list[Curve]:
    """Sawteeth that reset at the series' steep drops, which need not be evenly spaced."""
    count = len(values)
    low, high = np.quantile(values, [0.1, 0.97])
    drops = np.pad(-np.diff(values), (1, 0)) * (weights > 0)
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
    for choice in choices:
        at = tuple(choice.tolist())
        onsets = np.unique(np.linspace(0, max(at[0] - 2, 0), _GRID).astype(int)).tolist()
        teeth = [Curve(Shape.SAWTOOTH, first, count - 1, resets=at) for first in onsets]
        best = min(teeth, key=lambda curve: np.sum(_residuals(values, weights, curve) ** 2))
        curves += [best, replace(best, last=at[-1] - 1, resets=at[:-1])] if len(at) > 1 else [best]
    return [curve for curve in curves if regress(values, weights, curve.template(count))[1] > 0]
