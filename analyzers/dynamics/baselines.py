"""Measures of a stretch of iterations, against the cost on either side of it."""

import numpy as np

from tracetruth.analyzers.dynamics.noise import BEND_TO_SIGMA, LEAST_NOISE, MAD_TO_SIGMA, bends, spread
from tracetruth.data.columns import Floats

_NEIGHBOURS = 5
_CALMER = 5.0


def baseline(values: Floats, first: int, last: int) -> Floats:
    """The line across a stretch, from the level just before it to the level just after."""
    sides = [values[:, max(first - _NEIGHBOURS, 0) : first], values[:, last + 1 : last + 1 + _NEIGHBOURS]]
    # A side that the run cuts short may be part of the burst, and so may one that is far less calm than the other.
    longest = max(side.shape[1] for side in sides)
    sides = [side for side in sides if side.shape[1] == longest]
    if len(sides) > 1:
        moves = [float(np.median(np.abs(np.diff(np.log(side))))) for side in sides]
        sides = [side for side, move in zip(sides, moves, strict=True) if move <= _CALMER * min(moves) + LEAST_NOISE]
    levels = [np.median(side, axis=1) for side in sides]
    return np.linspace(levels[0], levels[-1], last - first + 1, axis=1)


def offsets_in(values: Floats, first: int, last: int) -> Floats:
    """The logarithm of each value over the baseline."""
    return np.log(values[:, first : last + 1] / baseline(values, first, last))


def unrest_in(values: Floats, first: int, last: int) -> Floats:
    """The standard deviation within a stretch, from its bends, so that a step or a ramp has none."""
    unrest: Floats = np.median(np.abs(bends(np.log(values[:, first : last + 1]))), axis=1)
    return unrest * MAD_TO_SIGMA * BEND_TO_SIGMA


def steadiness_of(values: Floats) -> Floats:
    """The typical step up over the steps' spread. A sawtooth is rough too, but it climbs in many even steps."""
    steps = np.diff(values)
    steadiness: Floats = np.median(steps, axis=-1) / np.maximum(spread(steps), LEAST_NOISE * values.mean(axis=-1))
    return steadiness
