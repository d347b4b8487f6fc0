"""The sum of power laws that fits a variable best."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from tracetruth.analyzers.causal.power_sums import PowerSum, fit_power_sum, start_from_parts, starts_from_curvature
from tracetruth.analyzers.causal.variables import Column, plane_features
from tracetruth.data.columns import Floats

# These bound the time of one fit.
_MOST_INPUTS = 8
_MOST_FEATURES = 16
_ROWS_TO_CHOOSE = 300
_ROWS_PER_FEATURE = 8
# A power this close to 0, 1 or -1 is taken to be exactly that.
_ROUND_POWER = 0.04


def best_laws(target: Column, inputs: Sequence[Column], weights: Floats) -> PowerSum | None:
    """The best of a few starts, chosen on some rows and then fitted to all. None if there are too many inputs."""
    features = plane_features(inputs, len(weights))
    rows = min(len(weights), _ROWS_TO_CHOOSE)
    if len(inputs) > _MOST_INPUTS or len(features) > min(_MOST_FEATURES, rows / _ROWS_PER_FEATURE):
        return None
    some, values = np.ascontiguousarray(features[:, :rows]), target.values[:rows]
    scoring = _categories_as_scores(inputs, features, target.values)
    starts = list(starts_from_curvature(scoring @ some, values))
    if len(inputs) > 1 and all(column.variable.shift is not None for column in (target, *inputs)):
        spreads = np.array([column.variable.spread for column in inputs])
        starts.append(start_from_parts(scoring @ some, values, spreads, target.variable.spread))

    def cost(fitted: tuple[PowerSum, float]) -> float:
        curve, error = fitted
        return float(rows * np.log(error / rows + target.variable.noise_floor**2) + curve.planes.size * np.log(rows))

    widened = (PowerSum(start.planes @ scoring, start.sharpness) for start in starts)
    best, _ = min((fit_power_sum(start, some, values, weights[:rows]) for start in widened), key=cost)
    return best if rows == len(weights) else fit_power_sum(best, features, target.values, weights)[0]


def round_powers(slopes: Floats, target: Column, inputs: Sequence[Column]) -> int:
    """How many of the slopes [law, feature] say "no effect" or "in proportion", and so cost nothing to describe."""
    spreads = np.array([column.variable.spread for column in inputs for _ in column.straight])
    powers = np.abs(slopes) * target.variable.spread / spreads
    return int(np.sum(np.minimum(powers, np.abs(powers - 1)) < _ROUND_POWER))


def _categories_as_scores(inputs: Sequence[Column], features: Floats, target: Floats) -> Floats:
    """[1 + input, feature]: turns each category's indicators into one number, its standardised effect."""
    slopes = np.linalg.solve(features @ features.T + 1e-6 * np.eye(len(features)), features @ target)
    blocks, start = [np.ones(1)], 1
    for column in inputs:
        effects = slopes[start : start + len(column.straight)]
        blocks.append(effects / (np.std(effects @ column.straight) + 1e-12) if column.variable.levels else np.ones(1))
        start += len(effects)
    scoring: Floats = block_diag(*blocks)
    return scoring
