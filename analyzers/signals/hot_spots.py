"""A hot spot that drifts: at any time some locations have more work, and which ones moves along the ranks."""

import numpy as np

from tracetruth.analyzers.signals.noise import evidence_of
from tracetruth.analyzers.signals.pattern import Pattern, Shape
from tracetruth.data.columns import Floats
from tracetruth.support.runs import best_run

FEWEST_VISITED = 3
SHORTEST_DRIFT = 8
LEAST_HEAT = 0.15
HEAT_SIGMAS = 6.0
"""The hottest of many locations is some sigmas up in any iteration."""
LEAST_STRAIGHTNESS = 0.85
"""The correlation of its place with time. The hottest location of noise or of a burst jumps about."""
LONGEST_STAY = 0.7
"""The share of the drift for which a typical location may be hot. Behind a spreading slowdown they stay hot."""
_STRIDES = 12


def find_hot_spot(values: Floats, noise: Floats) -> Pattern | None:
    """The hot spot, with the excess that spreading its work evenly would move; its rows are those that it visits."""
    locations, count = values.shape
    if locations < FEWEST_VISITED or count < SHORTEST_DRIFT:
        return None
    # Against each location's own cool level, and then against what all locations do in that iteration.
    relative = values / np.quantile(values, 0.25, axis=1, keepdims=True)
    heat = relative / np.quantile(relative, 0.4, axis=0, method="lower") - 1
    sigma = float(np.median(noise))
    least_heat = max(LEAST_HEAT, HEAT_SIGMAS * sigma)
    first, last, _ = best_run(np.where(heat.max(axis=0) > least_heat, 1.0, -1.0))
    if last - first + 1 < SHORTEST_DRIFT:
        return None
    during = heat[:, first : last + 1]
    height = float(np.median(during.max(axis=0)))
    # A stall elsewhere must not pull the spot's place away, so its neighbours in time vote too.
    capped = np.pad(np.minimum(during, 1.5 * height), [(0, 0), (1, 1)], mode="edge")
    hottest = (capped[:, :-2] + 1.1 * capped[:, 1:-1] + capped[:, 2:]).argmax(axis=0)
    hot = during > height / 2
    visited, width = np.flatnonzero(hot.any(axis=1)), float(np.median(hot.sum(axis=0)))
    if min(len(np.unique(hottest)), len(visited)) < FEWEST_VISITED:
        return None
    if not _travels(hottest.astype(float), locations, width):
        return None
    apart = np.abs((np.arange(locations)[:, None] - hottest + locations / 2) % locations - locations / 2)
    is_one_spot = np.mean(apart[hot] <= width) >= LEAST_STRAIGHTNESS
    if not is_one_spot or np.median(hot[visited].mean(axis=1)) > LONGEST_STAY:
        return None
    added = np.zeros_like(values)
    added[:, first : last + 1] = np.where(during > 3 * sigma, during / (1 + during), 0) * values[:, first : last + 1]
    usual = float(np.median((values - added)[visited, first : last + 1]))
    evidence = evidence_of(height / sigma)
    return Pattern(Shape.HOT_SPOT, visited, first, last, added[visited], usual, usual * (1 + height), evidence)


def _travels(place: Floats, locations: int, width: float) -> bool:
    """Whether the place of a spot of that width moves steadily one way, perhaps around the end of the ranks."""
    path = np.unwrap(place, period=locations)
    moves = np.diff(path)
    steady = np.mean(np.abs(moves - moves.mean()) <= max(1.0, width / 2) + min(abs(moves.mean()), 0.5))
    # An unwrapped random walk can look straight too, but it goes back nearly as often as forth.
    strides = np.diff(path[:: max(len(path) // _STRIDES, 1)])
    one_way = abs(strides.sum()) / max(np.abs(strides).sum(), 1)
    straight = abs(np.corrcoef(path, np.arange(len(path)))[0, 1])
    return bool(np.ptp(path) >= width and min(steady, one_way, straight) >= LEAST_STRAIGHTNESS)
