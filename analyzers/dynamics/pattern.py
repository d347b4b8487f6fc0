"""A way in which some locations' cost changes over the iterations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

import numpy as np

from tracetruth.data.columns import Floats, Ints


class Shape(StrEnum):
    STALL = auto()
    PERIODIC_STALL = auto()
    BURST = auto()
    STEP = auto()
    RAMP = auto()
    ACCELERATING = auto()
    SAWTOOTH = auto()
    HOT_SPOT = auto()


TRENDS = (Shape.STEP, Shape.RAMP, Shape.ACCELERATING, Shape.SAWTOOTH)

KIND_OF = {
    Shape.STALL: "delay",
    Shape.PERIODIC_STALL: "delay",
    Shape.BURST: "variability",
    Shape.HOT_SPOT: "imbalance",
} | dict.fromkeys(TRENDS, "degradation")


@dataclass(frozen=True, eq=False)
class Pattern:
    """One shape, shared by some rows of a matrix of locations by iterations."""

    shape: Shape
    rows: Ints
    first: int
    last: int
    excess: Floats
    """What it adds to each of its rows in each iteration."""
    usual: float
    """The value without it."""
    peak: float
    """The value at its height."""
    clarity: float
    """Its size as a multiple of the least that would be told from noise."""
    period: int | None = None

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def renumbered(self, numbers: Sequence[int]) -> "Pattern":
        """With the first and last iteration and the period in the iterations' own numbers."""
        period = self.period and round(self.period * float(np.median(np.diff(numbers))))
        return replace(self, first=int(numbers[self.first]), last=int(numbers[self.last]), period=period)

    def joined(self, other: "Pattern") -> "Pattern":
        """This pattern, also on the rows of `other` that it lacks."""
        added = ~np.isin(other.rows, self.rows)
        rows, excess = np.concatenate([self.rows, other.rows[added]]), np.vstack([self.excess, other.excess[added]])
        return replace(self, rows=np.sort(rows), excess=excess[np.argsort(rows)])

    @property
    def most_cost(self) -> float:
        """What it costs if every iteration waits for its worst location, which bounds the wall time that it costs."""
        return float(np.maximum(self.excess.max(axis=0), 0).sum())
