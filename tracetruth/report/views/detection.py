"""How often a benchmark's causes were located, by how much they cost."""

from collections import defaultdict
from collections.abc import Sequence
from math import floor, log2
from typing import NamedTuple

from tracetruth.ground_truth.scoring import Level
from tracetruth.ground_truth.scoring.rules import impacts_of
from tracetruth.harness.results.records import Results
from tracetruth.harness.results.statistics import share_interval

_UNIT_SHARE = 0.01
"""Classes of cost double from here: 1-2%, 2-4% and so on."""


class RatePoint(NamedTuple):
    x: float
    rate: float
    interval: Sequence[float] | None


def class_name(middle: float) -> str:
    return f"{100 * middle / 1.5:.3g}-{min(200 * middle / 1.5, 100):.3g}%"


def rates_by_impact(results: Results) -> dict[str, list[RatePoint]]:
    """By detector, a point in the middle of each class of cost. Only the causes that must be found count."""
    curves = {}
    for name in results.detectors:
        located = defaultdict(list)
        for graded in results.graded(name):
            runtime_s = graded.case.truth.runtime_s
            for outcome in graded.score.required:
                impact_s = max(impacts_of(outcome.cause), default=0.0)
                if runtime_s and 0 < impact_s <= runtime_s:
                    located[floor(log2(impact_s / runtime_s / _UNIT_SHARE))].append(outcome.level >= Level.LOCATED)
        curves[name] = [
            RatePoint(1.5 * _UNIT_SHARE * 2.0**size, sum(hits) / len(hits), share_interval(sum(hits), len(hits)))
            for size, hits in sorted(located.items())
        ]
    return curves
