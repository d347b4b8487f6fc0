"""The alternative to any formula: a trend in log-log space that may bend and wander.

Real programs often follow no formula. This is a Gaussian process with a grid of sizes for the slope, its bending
and the scatter. Its evidence is on the same scale as the formulas', so it takes over the prediction, and widens the
interval, just as far as it explains the data better.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.scaling.evidence import MISFIT, NOISE_ALONE
from tracetruth.analyzers.scaling.sample import Sample
from tracetruth.data.columns import Floats

# The work grows with the cube of the points; so many of them pin a formula down well. Beyond that, a trend through a
# few of them serves only where every formula turns negative.
_MOST_POINTS, _LAST_RESORT_POINTS, _LAST_RESORT = 130, 30, -1e7

# Standard deviations: of the exponent, from flat to polynomial; and of its change per factor e, relative to that.
_SLOPES, _BENDS = (0.04, 0.3, 1.2), (0.15, 0.45)
_SCATTERS = 0.002 * 2.0 ** np.arange(11)
# Scatter is either independent between the points, or mostly carried on to the next, as after a small step.
_CARRIED = (0.0, 0.8, 0.99)
_SLOPE, _BEND, _SCATTER, _WALK = np.array(list(product(_SLOPES, _BENDS, _SCATTERS, _CARRIED))).T[..., None, None]
# How much one parameter changes the exponent of another.
_INTERACTION = 0.2
# The variance of a smooth parameter's bending and wandering, relative to an erratic one's.
_SMOOTH = 0.02
# The variance of the level: wide enough to stand for a flat prior.
_LEVEL = 400.0
# A larger run meets limits that the smaller ones did not, so real surprises are larger than a Gaussian's.
_SURPRISE = 1.2


class Outlook(NamedTuple):
    """Normal distributions of the transformed value, by series and component."""

    log_weight: Floats
    mean: Floats
    deviation: Floats


def transformed(values: Floats, unit: Floats) -> Floats:
    """A logarithm that also takes zero and negative values: it turns linear below `unit`."""
    return np.arcsinh(values / unit[:, None])


def unit_of(sample: Sample) -> Floats:
    unit: Floats = sample.scale.min(axis=1) * np.where(sample.is_positive, 1e-30, 1)
    return unit


def log_evidence(sample: Sample) -> Floats:
    """By series and component."""
    return outlook(sample, sample.points[-1]).log_weight


def outlook(sample: Sample, at: Floats) -> Outlook:
    values = transformed(sample.values, unit_of(sample))
    handicap = 0.0
    if len(sample.points) > _MOST_POINTS:
        kept = np.linspace(0, len(sample.points) - 1, _LAST_RESORT_POINTS).astype(int)
        sample, values, handicap = sample.at(kept), values[:, kept], _LAST_RESORT
    count = len(sample.points)
    level = values.mean(axis=1, keepdims=True)
    logs = np.log(np.vstack([sample.points, at])[:, sample.varying] / sample.points.max(axis=0)[sample.varying])
    # Often one parameter, such as the ranks, is erratic while the others are smooth.
    width = logs.shape[1]
    roughness = [np.ones(width), *(np.maximum(np.eye(width), _SMOOTH) if width > 1 else ())]
    covariance = np.concatenate([_covariance(logs, rough) for rough in roughness])
    lower = np.linalg.cholesky(covariance)
    whitening = np.linalg.inv(lower[:, :count, :count])
    weights, means = [], []
    for root, towards in zip(whitening, lower[:, count, :count], strict=True):
        whitened = (values - level) @ root.T
        weights.append(-np.einsum("sp,sp->s", whitened, whitened) / 2)
        means.append(whitened @ towards)
    log_scale = np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1)
    log_scale += (np.log(2 * np.pi * _LEVEL) - count * np.log(2 * np.pi)) / 2 + handicap
    log_weight = (
        np.transpose(weights) + log_scale + np.tile(_log_prior(sample), len(roughness)) - np.log(len(roughness))
    )
    deviation = np.broadcast_to(_SURPRISE * lower[:, count, count], log_weight.shape)
    return Outlook(log_weight, level + np.transpose(means), deviation)


def _log_prior(sample: Sample) -> Floats:
    """The scatter that is independent between the points is at least about what the repetitions show."""
    noise = np.minimum(np.sqrt(sample.variance), _SCATTERS[-1])
    is_possible = (_SCATTER * np.sqrt(1 - _WALK)).ravel() >= 0.7 * noise[:, None]
    return np.where(is_possible, np.log((1 - NOISE_ALONE - MISFIT) / is_possible.sum(axis=1, keepdims=True)), -np.inf)


def _covariance(logs: Floats, roughness: Floats) -> Floats:
    """By component, point and point. Bending and wandering start from the largest point, in both directions."""
    total = _LEVEL + _SCATTER**2 * (1 - _WALK) * np.eye(len(logs))
    slopes = np.zeros((len(logs), len(logs)))
    for column, rough in zip(logs.T, roughness, strict=True):
        line, size = np.outer(column, column), np.abs(column)
        near, far = np.minimum.outer(size, size) * (line > 0), np.maximum.outer(size, size)
        bending = near**2 * (3 * far - near) / 6
        total = total + _SLOPE**2 * (line + _BEND**2 * (rough * bending + _INTERACTION * slopes * line))
        total = total + _SCATTER**2 * _WALK * rough * near
        slopes = slopes + line
    covariance: Floats = total
    return covariance
