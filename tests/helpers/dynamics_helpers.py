"""Per-iteration times with known shapes in them."""

import numpy as np

from tracetruth.data.definitions import Location
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.support.randomness import Stream

USUAL_S = 0.01


def steady(*shape, sigma=0.0, correlation=0.0, seed=1):
    """10 ms each, with log-normal AR(1) noise along the last axis."""
    noise = Stream(seed, "steady").normals(int(np.prod(shape))).reshape(shape)
    for at in range(1, shape[-1]):
        noise[..., at] = correlation * noise[..., at - 1] + np.sqrt(1 - correlation**2) * noise[..., at]
    return USUAL_S * np.exp(sigma * noise)


def erratic(count, low=1.5, high=5.0, seed=1):
    return Stream(seed, "erratic").uniforms(count, low, high)


def ramp(count, first, last):
    """0 up to `first`, and 1 from `last` on."""
    return np.clip((np.arange(count) - first) / (last - first), 0, 1)


def profile_of(time_s, first=0):
    """Regions named a, b, c and so on."""
    regions, ranks, count = time_s.shape
    locations = tuple(map(Location, range(ranks)))
    return PhaseProfile(
        tuple("abcdefgh"[:regions]), locations, {"time": time_s}, {"time": "s"}, tuple(range(first, first + count))
    )


def summary(findings):
    return [(finding.kind, finding.region, finding.ranks, finding.iterations) for finding in findings]
