"""A table's columns as the fits see them: categories as codes, and numbers on a standardised log scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.data.columns import Floats
from tracetruth.support.errors import unknown_name

# Up to this many distinct values each get a knot, so that numbers which are really codes can have any effect.
_MOST_SETTINGS = 9
_KNOT_QUANTILES = (0.1, 0.26, 0.42, 0.58, 0.74, 0.9)
# No curve is exact, so scatter below this share of a variable's spread is not worth explaining.
NOISE_FLOOR = 0.01
# A count can follow from its causes exactly, as a timing cannot. So the count is the effect in an exact relation.
_COUNT_NOISE_FLOOR = 0.004
# Zeros are shifted by this quantile of the other values, so that the log makes no cliff of them.
_SHIFT_QUANTILE = 0.25
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Variable:
    """How one column is coded. Performance relations are mostly power laws with relative noise, hence the logs."""

    name: str
    levels: tuple[str, ...] = ()
    """A category's values; empty for a number."""
    shift: float | None = 0.0
    """Added before the log, where there are zeros. None if there are negative values, and so no log is taken."""
    centre: float = 0.0
    spread: float = 1.0
    low: float = 0.0
    high: float = 0.0
    """The measured range, in the column's own unit."""
    knots: tuple[float, ...] = ()
    """Where on the coded scale its effect may bend."""
    is_count: bool = False

    @property
    def noise_floor(self) -> float:
        return _COUNT_NOISE_FLOOR if self.is_count else NOISE_FLOOR

    def coded(self, values: Any) -> Floats:
        if self.levels:
            codes = pd.Index(self.levels).get_indexer(pd.Index(np.asarray(values).astype(str)))
            if (codes < 0).any():
                raise unknown_name(
                    f"measured value of {self.name} named", str(np.asarray(values)[codes < 0][0]), self.levels
                )
            return codes.astype(float)
        return (_on_log_scale(np.asarray(values, dtype=float), self.shift) - self.centre) / self.spread

    def decoded(self, coded: Floats) -> NDArray[Any]:
        if self.levels:
            return np.asarray(np.take(self.levels, coded.astype(int)))
        scaled = coded * self.spread + self.centre
        return scaled if self.shift is None else np.maximum(np.exp(np.minimum(scaled, _LARGEST_LOG)) - self.shift, 0)


@dataclass(frozen=True, eq=False)
class Column:
    """A variable's coded values, and the features that a fit can build on."""

    variable: Variable
    values: Floats

    @cached_property
    def straight(self) -> Floats:
        """[feature, row]: the value itself, or an indicator for each level but the first."""
        if self.variable.levels:
            return np.equal.outer(np.arange(1, len(self.variable.levels)), self.values).astype(float)
        return self.values[None, :]

    @cached_property
    def factors(self) -> Floats:
        """[feature, row]: what interactions multiply. They stop growing outside the measured range."""
        if self.variable.levels:
            return np.equal.outer(np.arange(len(self.variable.levels)), self.values).astype(float)
        low, high = self.variable.coded([self.variable.low, self.variable.high])
        return np.clip(self.straight, float(low), float(high))

    @cached_property
    def hinges(self) -> Floats:
        hinges: Floats = np.maximum(self.values - np.array(self.variable.knots)[:, None], 0)
        return hinges


def column_of(series: "pd.Series[Any]") -> Column:
    name = str(series.name)
    if not pd.api.types.is_numeric_dtype(series):
        variable = Variable(name, tuple(sorted(set(map(str, series)))))
        return Column(variable, variable.coded(series))
    values = series.to_numpy(dtype=float)
    shift = _shift(values)
    scaled = _on_log_scale(values, shift)
    centre, spread = float(scaled.mean()), float(scaled.std()) or 1.0
    coded = (scaled - centre) / spread
    distinct = np.unique(coded)
    knots = distinct if len(distinct) <= _MOST_SETTINGS else np.unique(np.quantile(coded, _KNOT_QUANTILES))
    inner = tuple(float(knot) for knot in knots if distinct[0] < knot < distinct[-1])
    low, high, is_count = float(values.min()), float(values.max()), bool(np.all(values % 1 == 0))
    return Column(Variable(name, (), shift, centre, spread, low, high, inner, is_count), coded)


def plane_features(inputs: Sequence[Column], rows: int) -> Floats:
    """[feature, row], with a row of ones first."""
    return np.vstack([np.ones((1, rows)), *(column.straight for column in inputs)])


def products(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])


def _shift(values: Floats) -> float | None:
    if values.min() < 0 or values.max() == 0:
        return None
    return 0.0 if values.min() > 0 else float(np.quantile(values[values > 0], _SHIFT_QUANTILE))


def _on_log_scale(values: Floats, shift: float | None) -> Floats:
    return values if shift is None else np.log(np.maximum(values + shift, np.exp(-_LARGEST_LOG)))
