"""The patterns in one region's work, as possible causes."""

from collections.abc import Sequence

import numpy as np

from tracetruth.analyzers.dynamics.pattern import KIND_OF, Pattern, Shape
from tracetruth.analyzers.dynamics.search import find_patterns
from tracetruth.analyzers.dynamics.wording import ADVICE, course, members, place
from tracetruth.analyzers.suspect import Suspect
from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.finding import Finding

LEAST_SHARE = 0.005
"""Of the runtime. What costs less is never a finding, so its wall time need not be worked out."""
LEAST_WITNESS_SHARE = 0.02
"""Of all work. A smaller region's time is mostly the tracer's, and says little about the machine's speed."""
MOST_WITNESSES = 5


def find_suspects(
    region: str,
    work_s: Floats,
    locations: Sequence[Location],
    *,
    runtime_s: float,
    others: Sequence[Floats] = (),
    numbers: Sequence[int] = (),
) -> list[Suspect]:
    """Delays, degradation, variability and a drifting hot spot in one region's work by location and iteration.

    `others` is the work of the other regions, which tells the machine's drift from this region's own. The excesses
    of the suspects do not overlap: with all of them taken off, what is left of the work is steady. `numbers` are
    what the findings call the iterations, if not 0, 1, 2 and so on.
    """
    patterns = find_patterns(work_s, LEAST_SHARE * runtime_s, witnesses(work_s, others))
    return [_suspect(region, each.renumbered(numbers) if numbers else each, work_s, locations) for each in patterns]


def witnesses(work_s: Floats, others: Sequence[Floats]) -> list[Floats]:
    """The largest of the other regions."""
    totals = np.array([other.sum() for other in others])
    least = LEAST_WITNESS_SHARE * (totals.sum() + work_s.sum())
    return [others[index] for index in np.argsort(-totals)[:MOST_WITNESSES] if totals[index] >= least]


def _suspect(region: str, pattern: Pattern, work_s: Floats, locations: Sequence[Location]) -> Suspect:
    excess_s = np.zeros(work_s.shape)
    excess_s[pattern.rows] = pattern.excess
    if pattern.shape is Shape.HOT_SPOT:
        working = work_s > 0
        excess_s -= working * excess_s.sum(axis=0) / np.maximum(working.sum(axis=0), 1)
    ranks, threads = members(pattern.rows.tolist(), locations)
    evidence = {"shape": pattern.shape.value, "usual_s": round(pattern.usual, 9), "peak_s": round(pattern.peak, 9)}
    finding = Finding(
        kind=KIND_OF[pattern.shape],
        region=region,
        ranks=ranks,
        threads=threads,
        iterations=(pattern.first, pattern.last),
        # A half at the threshold of detection, and nearer 1 the further it is above. It orders; it is no probability.
        confidence=round(min(1 - 0.5 / max(pattern.clarity, 1) ** 2, 0.99), 2),
        explanation=f"On {place(ranks, threads)}, {region} {course(pattern)}.",
        advice=ADVICE[pattern.shape],
        evidence=evidence | ({"period": pattern.period} if pattern.period else {}),
    )
    return Suspect(finding, excess_s)
