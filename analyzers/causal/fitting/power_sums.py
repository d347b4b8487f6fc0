"""Sums, maxima and minima of power laws, as one smooth family of curves.

On log scales a power law is a plane. The curve is log(sum(exp(sharpness * plane))) / sharpness: a sum of the laws at
sharpness 1, their maximum (a knee, a bottleneck) as it grows, and their minimum (a roofline) when it is negative.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from tracetruth.analyzers.causal.fitting.variables import Column, plane_features
from tracetruth.data.columns import Floats

_MOST_STEPS = 25
# Fitting stops once a step removes less than this share of the squared error.
_SMALL_GAIN = 0.003
_BLUNTEST, _SHARPEST = 0.2, 60.0
# A second direction of curvature, at this share of the first, suggests a third law.
_SECOND_BEND = 0.08


@dataclass(frozen=True, eq=False)
class PowerSum:
    planes: Floats
    """[law, feature], with the constant first."""
    sharpness: float

    def __call__(self, features: Floats) -> Floats:
        """`features` is [feature, row], with a row of ones first."""
        return self.with_shares(features)[0]

    def with_shares(self, features: Floats) -> tuple[Floats, Floats]:
        exponents = (self.sharpness * self.planes) @ features
        top = exponents.max(axis=0)
        terms = np.exp(exponents - top)
        total = terms.sum(axis=0)
        return (top + np.log(total)) / self.sharpness, terms / total


def fit_power_sum(start: PowerSum, features: Floats, target: Floats, weights: Floats) -> tuple[PowerSum, float]:
    """Levenberg-Marquardt from `start`: the curve, and its weighted squared error."""
    curve, damping = start, 1e-3
    fitted, shares = curve.with_shares(features)
    error = float(weights @ (target - fitted) ** 2)
    slopes = np.empty((curve.planes.size + 1, len(target)))
    identity = np.eye(len(slopes))
    moved = True
    for _ in range(_MOST_STEPS):
        if moved:
            slopes[:-1] = (shares[:, None] * features).reshape(-1, len(target))
            slopes[-1] = curve.planes.ravel() @ slopes[:-1] - fitted
            weighted = slopes * weights
            gram, pull = weighted @ slopes.T, weighted @ (target - fitted)
        step = np.linalg.solve(gram + damping * (gram.diagonal() + 1e-3 * len(target)) * identity, pull)
        trial = _stepped(curve, step.astype(float))
        trial_fitted, trial_shares = trial.with_shares(features)
        gain = error - float(weights @ (target - trial_fitted) ** 2)
        moved = gain > 0
        damping = max(damping / 8, 1e-9) if moved else damping * 12
        if moved:
            curve, fitted, shares, error = trial, trial_fitted, trial_shares, error - gain
        if abs(gain) < _SMALL_GAIN * error:
            break
    return curve, error


def _stepped(curve: PowerSum, step: Floats) -> PowerSum:
    """The step's last entry is in the log of the sharpness, which so keeps its sign."""
    size = abs(curve.sharpness) * np.exp(min(max(step[-1], -1), 1))
    size = min(max(size, _BLUNTEST), _SHARPEST)
    return PowerSum(curve.planes + step[:-1].reshape(curve.planes.shape), float(np.copysign(size, curve.sharpness)))


def starts_from_curvature(features: Floats, target: Floats) -> Iterator[PowerSum]:
    """Curves of two and of three laws, as tangents to the best quadratic along its directions of most curvature."""
    inputs = features[1:]
    centre = inputs.mean(axis=1)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(inputs)))
    whitening = (axes / np.sqrt(np.maximum(variances, 0) + 0.02)).T
    white = whitening @ (inputs - centre[:, None])
    first, second = np.triu_indices(len(white))
    design = np.vstack([features[:1], white, white[first] * white[second]])
    solution = np.linalg.solve(design @ design.T + 1e-3 * np.eye(len(design)), design @ target)
    level, slope = solution[0], solution[1 : len(white) + 1]
    hessian = np.zeros((len(white), len(white)))
    hessian[first, second] = solution[len(white) + 1 :]
    hessian += hessian.T
    bends, directions = np.linalg.eigh(hessian)
    sign = 1.0 if bends[-1] > -bends[0] else -1.0
    bends, directions = (bends[::-1], directions.T[::-1]) if sign > 0 else (-bends, directions.T)

    def tangents(points: Floats) -> PowerSum:
        slopes = (slope + points @ hessian) @ whitening
        constants = level - np.sum(points @ hessian * points, axis=1) / 2 - slopes @ centre
        return PowerSum(np.column_stack([constants, slopes]), sign * float(np.clip(2 / (bends[0] + 1e-9), 2, 20)))

    yield tangents(np.array([directions[0], -directions[0]]))
    if len(bends) > 1 and bends[1] > _SECOND_BEND * bends[0]:
        yield tangents(np.array([[1.0, 0.0], [-0.5, 0.87], [-0.5, -0.87]]) @ directions[:2])


def start_from_parts(features: Floats, target: Floats, spreads: Floats, target_spread: float) -> PowerSum:
    """The target as a plain sum of the features, whose coded units are `spreads` logs each."""
    parts = np.exp(np.clip(features[1:] * spreads[:, None] - target * target_spread, -30, 30))
    sizes = parts.mean(axis=1)
    parts /= sizes[:, None]
    shares = np.linalg.solve(parts @ parts.T + 1e-6 * np.eye(len(parts)), parts.sum(axis=1))
    constants = np.log(np.maximum(shares, 0.05) / sizes)
    return PowerSum(np.column_stack([constants, np.diag(spreads)]) / target_spread, target_spread)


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
