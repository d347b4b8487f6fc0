"""Which columns were set by the experimenter, when the user does not say."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tracetruth.analyzers.causal.information import independence_test

# With fewer rows a bell curve cannot be told from an even spread.
_FEWEST_ROWS = 100
_ROWS_PER_SETTING = 10
_SIGNIFICANCE = 0.005


def guess_knobs(table: pd.DataFrame) -> tuple[str, ...]:
    """Designs spread each knob evenly and independently of the others; measurements are hardly ever like that.

    Of two even columns that depend on each other the left one is taken, since tables list their inputs first.
    """
    knobs: list[str] = []
    for name in table.columns if len(table) >= _FEWEST_ROWS else ():
        if _is_even(table[name]) and all(
            independence_test(table, name, knob).p_value > _SIGNIFICANCE for knob in knobs
        ):
            knobs.append(name)
    return tuple(knobs)


def _is_even(values: "pd.Series[Any]") -> bool:
    counts = values.value_counts()
    if not pd.api.types.is_numeric_dtype(values) or len(counts) * _ROWS_PER_SETTING <= len(values):
        return bool(stats.chisquare(counts).pvalue > _SIGNIFICANCE)
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    return any(stats.kstest(x, "uniform", (x.min(), np.ptp(x))).pvalue > _SIGNIFICANCE for x in scales)
