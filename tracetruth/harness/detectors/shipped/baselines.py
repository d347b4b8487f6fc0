"""Our own diagnosis, which sits the exam like anyone else, and three floors that any real detector must beat."""

from typing import Any

import numpy as np

from tracetruth.data.definitions import Paradigm, Role
from tracetruth.data.experiment import Experiment
from tracetruth.data.finding import KINDS, Finding
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.ground_truth.scoring.rules import REQUIRED_SHARE
from tracetruth.harness import defaults
from tracetruth.harness.detectors.detector import DETECTORS, Detector
from tracetruth.model.time_profile import time_profile

_RUNS = ("profile", "trace")


def silent(data: Any) -> list[Finding]:
    return []


def report_everything(data: Trace | Profile) -> list[Finding]:
    regions = _user_time(data)[1]
    return [Finding(kind=kind, region=region) for region in regions for kind in KINDS]


def max_minus_mean(data: Trace | Profile) -> list[Finding]:
    """The region whose slowest location is furthest above the mean, which is how a profile is read by eye."""
    profile, seconds = _user_time(data)
    if not seconds:
        return []
    region = max(seconds, key=lambda name: seconds[name].max() - seconds[name].mean())
    times = seconds[region]
    excess_s = float(times.max() - times.mean())
    if excess_s < REQUIRED_SHARE * profile.metric("time").sum(axis=0).max():
        return []
    slow = [profile.locations[index] for index in np.flatnonzero(times >= times.mean() + excess_s / 2)]
    ranks, threads = sorted({place.rank for place in slow}), sorted({place.thread for place in slow})
    return [Finding(kind="imbalance", region=region, ranks=tuple(ranks), threads=tuple(threads), impact_s=excess_s)]


def _user_time(data: Trace | Profile) -> tuple[Profile, dict[str, Any]]:
    """The profile, and each user region's exclusive time by location."""
    profile = time_profile(data) if isinstance(data, Trace) else data
    regions = zip(map(profile.region, profile.region_names), profile.by_region("time"), strict=True)
    return profile, {
        region.name: row
        for region, row in regions
        if region.paradigm is Paradigm.USER and region.role is not Role.PROGRAM
    }


DETECTORS.add("silent", Detector(silent, description="baseline: never reports anything"))
DETECTORS.add(
    "everything",
    Detector(report_everything, description="baseline: every kind in every region", coverage=Coverage(inputs=_RUNS)),
)
DETECTORS.add(
    "max-minus-mean",
    Detector(max_minus_mean, description="baseline: the largest max minus mean", coverage=Coverage(inputs=_RUNS)),
)


def diagnose(data: Any) -> Any:
    from tracetruth.analyzers.analysis import analyze

    if isinstance(data, Experiment):
        from tracetruth.analyzers.causal.graph.discovery import discover

        return discover(data)
    return analyze(data)


DETECTORS.add(defaults.DETECTOR, Detector(diagnose, description="the built-in diagnosis, as in `tracetruth analyze`"))
