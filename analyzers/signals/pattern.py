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


@dataclass(frozen=True)
class Bars:
    """What a pattern must reach to be returned."""

    least_cost: float = 0.0
    """Of `Pattern.most_cost`."""
    evidence: float = 5.0
    least_rise: float = 0.1
    """As a share of the usual cost. This is Periscope's threshold; identical cores differ by a few per cent."""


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
    evidence: float
    """The logarithm of the odds by which the data favour it over noise."""
    onset_chance: float = 1.0
    """The probability that it begins about where it is said to."""
    period: int | None = None

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def renumbered(self, numbers: Sequence[int]) -> "Pattern":
        """With the first and last iteration and the period in the iterations' own numbers."""
        period = self.period and round(self.period * float(np.median(np.diff(numbers))))
        return replace(self, first=int(numbers[self.first]), last=int(numbers[self.last]), period=period)

    def joined(self, other: "Pattern") -> "Pattern":
        """This pattern, with the rows and the excess of `other` too."""
        rows = np.union1d(self.rows, other.rows)
        excess = np.zeros((len(rows), self.excess.shape[1]))
        for each in (self, other):
            excess[np.searchsorted(rows, each.rows)] += each.excess
        return replace(self, rows=rows, excess=excess)

    @property
    def most_cost(self) -> float:
        """What it costs if every iteration waits for its worst location, which bounds the wall time that it costs."""
        return float(np.maximum(self.excess.max(axis=0), 0).sum())
