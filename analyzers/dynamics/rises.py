"""How far each of many series rises along a given template, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.dynamics.noise import LEAST_NOISE, OUTLIER_SIGMAS, long_run_factor, running_median, spread
from tracetruth.data.columns import Floats


@dataclass(frozen=True)
class Rise:
    """One entry for each row."""

    level: Floats
    rise: Floats
    """As a share of the level."""
    noise: Floats
    error: Floats
    """The standard error of `rise`, allowing for correlated noise."""


def regress(values: Floats, weights: Floats, template: Floats) -> tuple[Floats, Floats]:
    """The level and the height of `template` in each row, by weighted least squares."""
    total = weights.sum(axis=-1)
    mean_template, mean = weights @ template / total, (weights * values).sum(axis=-1) / total
    variance = weights @ template**2 / total - mean_template**2
    height = ((weights * values) @ template / total - mean * mean_template) / np.maximum(variance, 1e-12)
    return mean - height * mean_template, height


def fit_rise(values: Floats, weights: Floats, template: Floats) -> Rise:
    """A fit by relative error, and then again with Huber's weights on the outliers."""
    floor = values.min(axis=1) / 2
    robust = weights / running_median(values) ** 2
    for _ in range(2):
        level, height = regress(values, robust, template)
        fitted = np.maximum(level[:, None] + height[:, None] * template, floor[:, None])
        misses = np.log(values / fitted) * weights
        noise = np.maximum(spread(misses), LEAST_NOISE)
        limit = OUTLIER_SIGMAS * noise[:, None]
        robust = weights / fitted**2 * limit / np.maximum(np.abs(misses), limit)
    long_run_noise = noise * np.sqrt(long_run_factor(np.clip(misses, -limit, limit)))
    level = np.maximum(level, floor)
    error = long_run_noise / max(np.sqrt(np.sum((template - template.mean()) ** 2)), 1e-9)
    return Rise(level, height / level, noise, error)
