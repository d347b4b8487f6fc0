"""A generic outlier detector as a peer: scikit-learn's isolation forest (Liu et al., ICDM 2008)."""

from functools import partial

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.ground_truth.scoring.rules import DECOY_SHARE
from tracetruth.harness.detectors.detector import DETECTORS, Detector, missing_peer

_SMOOTHED_STEPS = 5


def work_by_step(trace: Trace) -> dict[str, Floats]:
    """The seconds of each user region that matters, by location and iteration, as our own code cuts them out."""
    from tracetruth.analyzers.dynamics.phases import phase_profile

    phases = phase_profile(trace)
    return {
        region: seconds
        for region, seconds in zip(phases.regions, phases.values["time"], strict=True)
        if region not in phases.runtime_regions and seconds.sum(axis=1).max() >= DECOY_SHARE * trace.runtime_s
    }


def isolation_forest(trace: Trace, *, least_share: float = 0.04, contamination: float = 0.2) -> list[Finding]:
    """Each region's time on one location in one step is a sample. Slow outliers are joined into findings.

    A finding needs `least_share` of the runtime. Its kind follows from which steps it covers.
    """
    from scipy.ndimage import median_filter
    from sklearn.ensemble import IsolationForest

    if not (work := work_by_step(trace)):
        return []
    seconds = np.array(list(work.values()))
    # The lower median, so that of two ranks the faster is the norm.
    over_others = seconds - np.quantile(seconds, 0.5, axis=1, keepdims=True, method="lower")
    over_usual = seconds - np.median(seconds, axis=2, keepdims=True)
    lasting = median_filter(over_others, size=(1, 1, _SMOOTHED_STEPS), mode="nearest")
    samples = np.stack([over_others, over_usual, lasting], axis=-1).reshape(-1, 3)
    is_outlier = IsolationForest(contamination=contamination, random_state=0).fit_predict(samples) < 0
    excess_s = np.maximum(over_others, 0 if seconds.shape[1] > 1 else over_usual) * is_outlier.reshape(seconds.shape)
    findings = []
    for region, own in zip(work, excess_s, strict=True):
        totals_s = own.sum(axis=1)
        if totals_s.max() >= least_share * trace.runtime_s:
            ranks = sorted({int(rank) for rank in trace.rank_of[totals_s >= 0.7 * totals_s.max()]})
            kind, span = _shape(own[totals_s.argmax()])
            place = {"region": region, "ranks": ranks, "iterations": span}
            findings.append(Finding.model_validate({"kind": kind, "impact_s": totals_s.max(), **place}))
    return sorted(findings, key=lambda finding: -(finding.impact_s or 0))


def _shape(excess_s: Floats) -> tuple[str, tuple[int, int]]:
    steps, peak = len(excess_s), int(excess_s.argmax())
    if excess_s[peak] >= excess_s.sum() / 2:
        return "delay", (peak, peak)
    first, last = np.searchsorted(excess_s.cumsum() / excess_s.sum(), [0.05, 0.95]).tolist()
    if last < 0.85 * steps:
        return "variability", (first, last)
    return ("imbalance", (0, steps - 1)) if first < 0.2 * steps else ("degradation", (first, steps - 1))


DETECTORS.add(
    "isolation-forest",
    Detector(
        isolation_forest,
        description="peer: outliers among regions, ranks and steps, by scikit-learn's isolation forest",
        coverage=Coverage(kinds=("imbalance", "delay", "degradation", "variability"), inputs=("trace",)),
        missing=partial(missing_peer, "sklearn"),
    ),
)
