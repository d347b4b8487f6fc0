"""Scaling models: a formula for each series, or one for each side of a switch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.formula import Factor, Formula
from tracetruth.data.measurements import Measurements
from tracetruth.support.errors import unknown_name

Measure = Literal["mean", "median", "minimum", "maximum"]


class Alternatives(NamedTuple):
    """The most probable formulas, best first, which predictions average over. Term 0 is the constant."""

    exponents: Floats
    """By formula, term and parameter: the power, and the exponent of the logarithm."""
    coefficients: Floats
    covariance: Floats
    """Of the coefficients, for a relative variance of 1 in the measurements."""
    log_evidence: Floats
    """By formula and kind of error: noise alone, or misfit as well. The next two have the same shape."""
    variance: Floats
    """The relative variance of a measurement around the formula."""
    freedom: Floats
    """The degrees of freedom of that variance."""


class Piece(NamedTuple):
    """The part of a model between two switches."""

    formula: Formula
    fitted: Flags
    """Which of the measured points it was fitted to."""
    alternatives: Alternatives


class Switch(NamedTuple):
    parameter: str
    between: tuple[float, float]
    """The measured values on either side."""
    jump: float
    """The first measurement after it, over what the formula before it gives there."""
    confidence: float


class Quality(NamedTuple):
    rss: float
    adjusted_r2: float | None
    """None for a constant, which explains no variance by definition, and where there are too few points to tell."""
    smape: float
    """In percent."""
    noise: float | None
    """The half-width of the repetitions' 95% confidence interval relative to the value, pooled over the points."""


class Prediction(NamedTuple):
    """The median and the 90% interval of the value at some point."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Model:
    """How one metric of one call path scales: a formula, or one for each side of its switches."""

    callpath: str
    metric: str
    pieces: tuple[Piece, ...]
    switches: tuple[Switch, ...]
    """All in the same parameter, in rising order."""
    quality: Quality
    warnings: tuple[str, ...] = ()

    @property
    def formula(self) -> Formula:
        """The formula that holds after the last switch."""
        return self.pieces[-1].formula

    @property
    def lead(self) -> dict[str, Factor]:
        return self.formula.lead

    def __call__(self, at: Mapping[str, ArrayLike]) -> Floats:
        """What the formulas give at one point, or at arrays of them. To look beyond the data, use `predict`."""
        index = self._piece_index(at)
        return np.select(
            [index == own for own in range(len(self.pieces))], [piece.formula(at) for piece in self.pieces]
        )

    def piece_at(self, at: Mapping[str, float]) -> Piece:
        return self.pieces[int(self._piece_index(at)) if self.switches else 0]

    def _piece_index(self, at: Mapping[str, ArrayLike]) -> Ints:
        """Between the two sides of a switch, the nearer one on a logarithmic scale."""
        middles = [(switch.between[0] * switch.between[1]) ** 0.5 for switch in self.switches]
        return np.asarray(np.searchsorted(middles, np.asarray(at[self.switches[0].parameter])) if middles else 0)

    def ranges(self) -> list[str]:
        """Where each piece holds, such as `p <= 64` and `p >= 128`."""
        if not self.switches:
            return [""]
        name, sides = (
            self.switches[0].parameter,
            [f"{side:.12g}" for switch in self.switches for side in switch.between],
        )
        inner = [f"{low} <= {name} <= {high}" for low, high in zip(sides[1:-1:2], sides[2::2], strict=True)]
        return [f"{name} <= {sides[0]}", *inner, f"{name} >= {sides[-1]}"]

    def text(self, digits: int = 4) -> str:
        return "; ".join(
            piece.formula.text(digits) + (f" for {where}" if where else "")
            for piece, where in zip(self.pieces, self.ranges(), strict=True)
        )

    def __repr__(self) -> str:
        return f"<Model of {self.callpath}, {self.metric}: {self.text()}>"


@dataclass(frozen=True, eq=False)
class Models:
    """A model for each series of an experiment, in its order."""

    measurements: Measurements
    models: tuple[Model, ...]
    measure: Measure = "mean"
    warnings: tuple[str, ...] = ()
    """What is wrong with the experiment as a whole."""

    def __iter__(self) -> Iterator[Model]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    def find(self, callpath: str, metric: str | None = None) -> Model:
        """A call path's model of `metric`, or else of time, or else its first."""
        found = {model.metric: model for model in self.models if model.callpath == callpath}
        if not found:
            raise unknown_name("call path", callpath, (model.callpath for model in self.models))
        if metric is not None and metric not in found:
            raise unknown_name("metric", metric, found)
        return found.get(metric or self.measurements.time_metric or "", next(iter(found.values())))
