"""Intervals and tests over cases. They use fixed random streams, so the same results give the same figures."""

from collections.abc import Sequence
from math import comb, sqrt

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.ground_truth.scoring.outcome import Counts

RESAMPLES = 2000
CONFIDENCE = 0.95
_Z = 1.959964
_TAILS = ((1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)


def total(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def _rates(sums: Floats) -> dict[str, Floats]:
    """`Counts`' three rates, for a row of sums per resample."""
    required, found, right, wrong = sums.T
    with np.errstate(invalid="ignore", divide="ignore"):
        recall = np.where(required > 0, found / required, 1.0)
        precision = np.where(right + wrong > 0, right / (right + wrong), 1.0)
        f1 = np.where(precision + recall > 0, 2 * precision * recall / (precision + recall), 0.0)
    return {"f1": np.where(right + wrong > 0, f1, recall), "precision": precision, "recall": recall}


def _resampled_sums(rows: Sequence[Sequence[float]]) -> Floats:
    """The sums of the columns in each resample of the rows. Equal rows are drawn together, which bounds the memory."""
    distinct, repeats = np.unique(np.array(rows, dtype=np.float64), axis=0, return_counts=True)
    # Unlike NumPy's newer generators, this one gives the same numbers in every version.
    draws = np.random.RandomState(0).multinomial(len(rows), repeats / len(rows), RESAMPLES)
    sums: Floats = draws @ distinct
    return sums


def _middle(values: Floats) -> list[float]:
    return [float(bound) for bound in np.quantile(values, _TAILS)]


def intervals(counts: Sequence[Counts]) -> dict[str, list[float]]:
    """The percentile bootstrap's interval for F1, precision and recall, resampling cases.

    Where all resamples agree, as for 9 of 9, that has no width, and Wilson's interval is given.
    """
    sums = _resampled_sums(counts)
    # A resample that drew no cause says nothing about recall, and one with no claim nothing about precision.
    telling = {"f1": sums.any(axis=1), "precision": sums[:, 2:].any(axis=1), "recall": sums[:, 0] > 0}
    spans = {name: _middle(rate[telling[name]] if telling[name].any() else rate) for name, rate in _rates(sums).items()}
    required, found, right, wrong = total(counts)
    # F1 is 2j / (1 + j), where j is the share of hits among hits, misses and false positives.
    f1 = [2 * share / (1 + share) for share in share_interval(found, required + wrong) or ()]
    wilson = {"f1": f1, "precision": share_interval(right, right + wrong), "recall": share_interval(found, required)}
    return {name: span if span[0] < span[1] else wilson[name] or span for name, span in spans.items()}


def share_interval(hits: int, tries: int) -> list[float] | None:
    """Wilson's interval, which unlike the bootstrap's does not shrink to a point at 0 of 100."""
    if not tries:
        return None
    centre = (hits + _Z**2 / 2) / (tries + _Z**2)
    half = _Z * sqrt(hits * (tries - hits) / tries + _Z**2 / 4) / (tries + _Z**2)
    return [max(0.0, centre - half) if hits else 0.0, min(1.0, centre + half) if hits < tries else 1.0]


def mean_interval(values: Sequence[float]) -> list[float] | None:
    return _middle(_resampled_sums([[value] for value in values])[:, 0] / len(values)) if values else None


def median_interval(values: Sequence[float]) -> list[float] | None:
    """From order statistics: the number of values below the median is binomial."""
    if not values:
        return None
    ordered = sorted(values)
    outside = max(0, int((len(ordered) - _Z * sqrt(len(ordered))) / 2) - 1)
    return [ordered[outside], ordered[-1 - outside]]


def difference_interval(first: Sequence[Counts], second: Sequence[Counts]) -> list[float]:
    """The interval of the first F1 minus the second, with both on the same resampled cases.

    Where all resamples agree, it is as wide as the share of cases that could differ without one being drawn.
    """
    ours, theirs = np.hsplit(_resampled_sums([(*one, *other) for one, other in zip(first, second, strict=True)]), 2)
    low, high = _middle(_rates(ours)["f1"] - _rates(theirs)["f1"])
    unseen = 0.0 if low < high else _Z**2 / (sum(map(any, first)) + _Z**2)
    return [max(-1.0, low - unseen), min(1.0, high + unseen)]


def paired_p_value(first: Sequence[Counts], second: Sequence[Counts], *, one_sided: bool = False) -> float:
    """A permutation test of F1. If the two were equally good, swapping their results on any case would not matter.

    One-sided, it asks whether the first is better. It is exact where few cases differ.
    """
    ours, theirs = np.array(first, dtype=np.float64), np.array(second, dtype=np.float64)
    changes = (theirs - ours)[(theirs != ours).any(axis=1)]
    if 2 ** len(changes) <= 4 * RESAMPLES:
        swaps = (np.arange(2 ** len(changes))[:, None] >> np.arange(len(changes))) & 1
    else:
        changes, repeats = np.unique(changes, axis=0, return_counts=True)
        swaps = np.random.RandomState(0).binomial(repeats, 0.5, (4 * RESAMPLES, len(changes)))
        swaps[0] = 0
    moved = swaps @ changes
    gaps = _rates(ours.sum(axis=0) + moved)["f1"] - _rates(theirs.sum(axis=0) - moved)["f1"]
    gaps = gaps if one_sided else np.abs(gaps)
    return float(np.mean(gaps >= gaps[0] - 1e-12))


def sign_p_value(losses: int, gains: int) -> float:
    """The chance of at least so many losses if a loss and a gain were equally likely."""
    return float(sum(comb(losses + gains, count) for count in range(gains + 1)) / 2 ** (losses + gains))
