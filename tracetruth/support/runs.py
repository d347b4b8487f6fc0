"""Runs of neighbouring positions in a series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.signedinteger[Any]]


def runs(positions: Positions, step: float = 1) -> list[Positions]:
    """Rising positions, split wherever the next is more than `step` away."""
    return np.split(positions, np.flatnonzero(np.diff(positions) > step) + 1) if len(positions) else []


def best_runs(scores: NDArray[Any]) -> tuple[Positions, Positions, NDArray[np.float64]]:
    """For each row, the first and last position of the run with the largest sum, and that sum.

    Among equals it is the one that ends first, and then the shortest.
    """
    totals = np.pad(np.cumsum(scores, axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    lowest = np.minimum.accumulate(totals[:, :-1], axis=1)
    gains, position = totals[:, 1:] - lowest, np.arange(scores.shape[1])
    last = gains.argmax(axis=1)
    first = np.where((totals[:, :-1] == lowest) & (position <= last[:, None]), position, 0).max(axis=1)
    return first, last, gains.max(axis=1)


def best_run(scores: NDArray[Any]) -> tuple[int, int, float]:
    """As `best_runs`, for one series."""
    first, last, total = best_runs(scores[None])
    return int(first[0]), int(last[0]), float(total[0])
