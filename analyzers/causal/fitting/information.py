"""Entropy, mutual information and a test of conditional independence, in bits (section 2.1 of the paper).

Categories, and numbers with few values, are counted as they are. Other numbers go into bins of equal counts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from tracetruth.analyzers.causal.fitting.regression import fit_curve
from tracetruth.analyzers.causal.fitting.variables import NOISE_FLOOR, Column, column_of
from tracetruth.analyzers.causal.table import columns_named
from tracetruth.data.columns import Floats, Ints
from tracetruth.support.errors import InputError

_BINS = 8
# The test uses coarser bins, and only as many strata as leave this many rows in each, so that its cells are not empty.
_TEST_BINS = 4
_ROWS_PER_STRATUM = 40
# Categories are exact conditions, and are worth smaller strata.
_FEWEST_ROWS_PER_STRATUM = 8


@dataclass(frozen=True)
class IndependenceTest:
    """Whether `first` and `second` are independent once `given` are known. A small p-value says that they are not."""

    first: str
    second: str
    given: tuple[str, ...]
    bits: float
    """The conditional mutual information, less what chance alone would give."""
    p_value: float

    def __str__(self) -> str:
        condition = f" given {', '.join(self.given)}" if self.given else ""
        return f"{self.first} is independent of {self.second}{condition}"


def entropy(*columns: ArrayLike, bins: int = _BINS) -> float:
    """The entropy of a column, or the joint entropy of several."""
    if len({len(np.asarray(column)) for column in columns}) > 1:
        raise InputError("The columns must have the same number of rows.")
    return _entropy(_joint([_binned(column, bins) for column in columns])) if columns else 0.0


def mutual_information(
    first: ArrayLike, second: ArrayLike, *, given: Iterable[ArrayLike] = (), bins: int = _BINS
) -> float:
    """The bits that two columns share, I(first; second | given), where `given` is a list of columns."""
    given = list(given)
    apart = entropy(first, *given, bins=bins) + entropy(second, *given, bins=bins)
    return max(0.0, apart - entropy(first, second, *given, bins=bins) - entropy(*given, bins=bins))


def independence_test(table: pd.DataFrame, first: str, second: str, *, given: Iterable[str] = ()) -> IndependenceTest:
    """Test two columns for conditional independence, by their conditional mutual information."""
    names = columns_named(table.columns, [first, second]) + columns_named(table.columns, given)
    return IndependenceTester(table[list(dict.fromkeys(names))].dropna()).test(names[0], names[1], names[2:])


class IndependenceTester:
    """Tests on one table, which share their fits.

    Bins of a number leave much of it unknown, so conditioning on bins would find dependence everywhere. Each number
    is therefore replaced by its residual from a curve on the conditions, before it is binned within their strata.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self._columns = {str(name): column_of(values) for name, values in table.items()}
        self._rows = len(table)
        self._residuals: dict[tuple[str, tuple[str, ...]], Floats] = {}

    def test(self, first: str, second: str, given: Iterable[str]) -> IndependenceTest:
        given = tuple(sorted(given))
        strata = self._strata([self._columns[name] for name in given])
        a, b = (self._codes(name, given, strata) for name in (first, second))
        counts = np.zeros((strata.max() + 1, a.max() + 1, b.max() + 1))
        np.add.at(counts, (strata, a, b), 1)
        by_a, by_b = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
        expected = np.maximum(by_a * by_b / counts.sum(axis=(1, 2), keepdims=True), 1e-12)
        freedom = int(np.sum(((by_a > 0).sum(axis=(1, 2)) - 1) * ((by_b > 0).sum(axis=(1, 2)) - 1)))
        nats = np.sum(counts * np.log(np.maximum(counts, 1) / expected)) / self._rows
        # Pearson's statistic has the limit of 2 * rows * nats, and is closer to it where cells hold few rows.
        p_value = float(chdtrc(freedom, np.sum((counts - expected) ** 2 / expected))) if freedom else 1.0
        bits = max(0.0, float(nats - freedom / (2 * self._rows)) / float(np.log(2)))
        return IndependenceTest(first, second, given, bits, p_value)

    def _strata(self, given: Sequence[Column]) -> Ints:
        strata = np.zeros(self._rows, dtype=np.int64)
        most = self._rows // _ROWS_PER_STRATUM
        for column in sorted(given, key=lambda column: not column.variable.levels):
            bins = len(column.variable.levels) or min(_TEST_BINS, most // (int(strata.max()) + 1))
            if 1 < bins <= self._rows / _FEWEST_ROWS_PER_STRATUM / (strata.max() + 1):
                strata = _joint([strata, _binned(column.values, bins)])
        return strata

    def _codes(self, name: str, given: tuple[str, ...], strata: Ints) -> Ints:
        column = self._columns[name]
        if column.variable.levels or not given:
            return _binned(column.values, len(column.variable.levels) or _TEST_BINS)
        if (name, given) not in self._residuals:
            fit = fit_curve(column, [self._columns[other] for other in given])
            self._residuals[name, given] = column.values - fit.fitted
        residual = self._residuals[name, given]
        if residual.std() < NOISE_FLOOR / 2:  # The conditions fix it, and what is left is misfit.
            return np.zeros(self._rows, dtype=np.int64)
        ranks = pd.Series(residual).groupby(strata).rank(pct=True).to_numpy()
        return np.ceil(ranks * _TEST_BINS).astype(np.int64) - 1


def _binned(column: Any, bins: int) -> Ints:
    values = pd.Series(np.asarray(column))
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > bins:
        values = (values.rank(pct=True) * bins).apply(np.ceil)
    return pd.factorize(values, use_na_sentinel=False)[0].astype(np.int64)


def _joint(columns: Sequence[Ints]) -> Ints:
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel().astype(np.int64)


def _entropy(codes: Ints) -> float:
    shares = np.bincount(codes) / len(codes)
    return float(np.sum(shares * np.log2(1 / shares)))
