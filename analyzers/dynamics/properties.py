"""The static properties of a run, each evaluated again in every iteration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.dynamics.lockstep import runtime_of
from tracetruth.analyzers.dynamics.suspects import LEAST_SHARE, witnesses
from tracetruth.data.columns import Floats
from tracetruth.data.phase_profile import TIME, PhaseProfile

IMBALANCE = "imbalance"
WAITING_PEDESTAL = 0.5
"""Of an iteration's time. Waiting is a difference of times: it may be zero, and its noise is that of the whole
iteration. Stood on this pedestal it is judged like work, and a rise of a tenth is 5% of an iteration."""


@dataclass(frozen=True, eq=False)
class Property:
    """One metric of one region, by location and iteration. An imbalance has one row, for all locations."""

    metric: str
    region: str
    unit: str
    values: Floats
    whole: float
    """What severities are shares of: the runtime, or for a count its own total on the busiest location."""
    pedestal: float = 0.0
    """What is added to the values so that changes in them can be judged as ratios."""
    others: Sequence[Floats] = ()
    """For work, that of the other regions."""


def properties(profile: PhaseProfile) -> Iterator[Property]:
    """Time, imbalance, each wait state and each counter, for every region where it is large enough to matter."""
    runtime_s = runtime_of(profile)
    for metric, by_region in profile.values.items():
        is_time = metric == TIME or profile.units.get(metric) == "s"
        for region, values in zip(profile.regions, by_region, strict=True):
            size = float(np.abs(values).max(axis=0).sum())
            if not size or (is_time and size < LEAST_SHARE * runtime_s):
                continue
            if is_time and runtime_s:
                yield from _timed(profile, metric, region, values, runtime_s)
            else:
                yield Property(metric, region, profile.units.get(metric, ""), values, size, _pedestal(profile, values))


def _timed(profile: PhaseProfile, metric: str, region: str, values: Floats, runtime_s: float) -> Iterator[Property]:
    pedestal = WAITING_PEDESTAL * runtime_s / values.shape[1]
    if metric != TIME or region in profile.runtime_regions:
        yield Property(metric, region, "s", values, runtime_s, pedestal - min(values.min(), 0))
        return
    work = zip(profile.regions, profile.values[TIME], strict=True)
    others = [time_s for name, time_s in work if name != region and name not in profile.runtime_regions]
    yield Property(metric, region, "s", values, runtime_s, others=witnesses(values, others))
    workers = values[values.any(axis=1)]
    imbalance_s = workers.max(axis=0, keepdims=True) - workers.mean(axis=0)
    if imbalance_s.sum() >= LEAST_SHARE * runtime_s:
        yield Property(IMBALANCE, region, "s", imbalance_s, runtime_s, pedestal)


def _pedestal(profile: PhaseProfile, values: Floats) -> float:
    """A count of 0 is a count like any other, unless nothing at all was measured there."""
    if values.min() < 0:
        return float(np.ptp(values) - values.min()) or 1.0
    is_often_zero = np.mean(values[values.any(axis=1)] == 0) > 0
    return float(values[values > 0].mean()) if is_often_zero and not _is_absence(profile, values) else 0.0


def _is_absence(profile: PhaseProfile, values: Floats) -> bool:
    return TIME in profile.values and any(np.array_equal(time_s > 0, values > 0) for time_s in profile.values[TIME])
