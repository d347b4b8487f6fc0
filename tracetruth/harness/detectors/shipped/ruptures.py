"""ruptures' change points as a peer: a lasting rise is a degradation."""

from functools import partial
from math import log, sqrt

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import DETECTORS, Detector, missing_peer
from tracetruth.harness.detectors.shipped.outliers import work_by_step

# The best of 18 settings that were tried on development seeds. Without a least rise, a drifting machine gives
# change points in most steady series.
LEAST_RISE, LEAST_RISE_AT_ONSET = 0.2, 0.02
PENALTY_PER_LOG_LENGTH = 4
SHORTEST_SEGMENT = 3


def ruptures_degradations(trace: Trace) -> list[Finding]:
    """PELT on each region's time per iteration and location. The series are cut out by our own code."""
    findings = []
    for region, work_s in work_by_step(trace).items():
        rises = {place: onset for place, row in enumerate(work_s) if (onset := _lasting_rise(row))}
        if rises:
            ranks = tuple(sorted({int(trace.rank_of[place]) for place in rises}))
            span = int(np.median(list(rises.values()))), work_s.shape[1] - 1
            findings.append(Finding(kind="degradation", region=region, ranks=ranks, iterations=span))
    return findings


def _lasting_rise(series: Floats) -> int | None:
    """The change point after which every segment lies above the first."""
    import ruptures

    if len(series) < 2 * SHORTEST_SEGMENT or not series.std():
        return None
    noise = np.diff(series).std() / sqrt(2) or series.std()
    search = ruptures.KernelCPD(kernel="linear", min_size=SHORTEST_SEGMENT).fit((series - series.mean()) / noise)
    *changes, _ = search.predict(pen=PENALTY_PER_LOG_LENGTH * log(len(series)))
    first, *later = (np.median(segment) for segment in np.split(series, changes))
    if not later or later[-1] <= (1 + LEAST_RISE) * first:
        return None
    return next(int(at) for index, at in enumerate(changes) if min(later[index:]) > (1 + LEAST_RISE_AT_ONSET) * first)


DETECTORS.add(
    "ruptures",
    Detector(
        ruptures_degradations,
        description="peer: lasting rises, by ruptures' PELT",
        coverage=Coverage(kinds=("degradation",), inputs=("trace",), fields=("kind", "region", "ranks", "iterations")),
        missing=partial(missing_peer, "ruptures"),
    ),
)
