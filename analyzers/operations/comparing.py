"""Trials side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from tracetruth.analyzers.operations.summaries import standardised, statistics
from tracetruth.data.profile import Profile
from tracetruth.data.trial import as_number, metadata_value, trial_metadata
from tracetruth.support.errors import InputError, known_name, unknown_name

# Any two points lie on a line.
_FEWEST_TO_CORRELATE = 3


def _names(trials: Sequence[Profile]) -> "pd.Index[str]":
    if not trials:
        raise InputError("There are no trials.")
    return pd.Index([trial.metadata.get("trial", str(number)) for number, trial in enumerate(trials)], name="trial")


def metadata_table(trials: Sequence[Profile]) -> pd.DataFrame:
    """A row for each trial and a column for each key, as numbers where all its values are numbers."""
    table = pd.DataFrame([trial_metadata(trial) for trial in trials], index=_names(trials))
    for key in table:
        if table[key].dropna().map(as_number).notna().all():
            table[key] = pd.to_numeric(table[key], errors="coerce")
    return table.drop(columns="trial", errors="ignore")


def trial_table(trials: Sequence[Profile], *, metric: str = "time", statistic: str = "mean") -> pd.DataFrame:
    """A row for each trial and a column for each region, holding one column of `statistics`."""
    names, tables = _names(trials), [statistics(trial, metric=metric) for trial in trials]
    statistic = known_name("statistic", statistic, tables[0].columns)
    return pd.DataFrame([table[statistic] for table in tables], index=names).fillna(0.0)


def correlate_with_metadata(trials: Sequence[Profile], *, metric: str = "time") -> pd.DataFrame:
    """Pearson's correlation over the trials of each region's mean (rows) with each number that varies (columns)."""
    if len(trials) < _FEWEST_TO_CORRELATE:
        raise InputError(f"A correlation needs at least {_FEWEST_TO_CORRELATE} trials, and there are {len(trials)}.")
    regions, numbers = trial_table(trials, metric=metric), metadata_table(trials).select_dtypes("number").dropna(axis=1)
    left, right = (standardised(table.to_numpy(float).T) for table in (regions, numbers))
    correlations = np.clip(left @ right.T / len(trials), -1, 1)
    return pd.DataFrame(correlations, index=regions.columns, columns=numbers.columns).dropna(axis=1, how="all")


@dataclass(frozen=True)
class Line:
    """What `regression` gives. Call it with an x for its y."""

    slope: float
    intercept: float
    r_squared: float
    p_value: float
    """For the hypothesis that the slope is zero."""

    def __call__(self, x: float) -> float:
        return self.intercept + self.slope * x


def regression(x: ArrayLike, y: ArrayLike) -> Line:
    """The least-squares line through two columns, such as two of a `thread_table`. Rows with a NaN are left out."""
    xs, ys = np.asarray(x, dtype=float).ravel(), np.asarray(y, dtype=float).ravel()
    if len(xs) != len(ys):
        raise InputError(f"A regression needs as many x values as y values, not {len(xs)} and {len(ys)}.")
    known = np.isfinite(xs) & np.isfinite(ys)
    if len(np.unique(xs[known])) < 2:
        raise InputError("A regression needs at least two different x values.")
    fit = stats.linregress(xs[known], ys[known])
    return Line(float(fit.slope), float(fit.intercept), float(fit.rvalue**2), float(fit.pvalue))


def speedup(
    trials: Sequence[Profile], *, by: str = "threads", region: str | None = None, weak: bool = False
) -> pd.DataFrame:
    """`time_s`, `speedup` and `efficiency` for each value of the metadata `by`, relative to the smallest.

    The time is the longest thread's, in the whole run or in a region with its callees; repetitions are averaged.
    Under `weak` scaling, efficiency is the first time over each time.
    """
    if region is not None and not any(region in trial.region_names for trial in trials):
        raise unknown_name("region", region, (name for trial in trials for name in trial.region_names))
    sizes = pd.Index([as_number(metadata_value(trial, by) or "") for trial in trials], name=by)
    for name, size in zip(_names(trials), sizes, strict=True):
        if not size > 0:
            raise InputError(f"The trial {name} has no metadata {by!r} that is a number above zero.")
    times = pd.Series([_elapsed_s(trial, region) for trial in trials], index=sizes).groupby(level=0).mean()
    gain, growth = times.iloc[0] / times.where(times > 0), times.index.to_numpy() / times.index[0]
    table = pd.DataFrame({"time_s": times, "speedup": gain * growth if weak else gain})
    return table.assign(efficiency=table["speedup"] / growth).rename(index=lambda n: int(n) if n == int(n) else n)


def _elapsed_s(trial: Profile, region: str | None) -> float:
    is_counted = np.array([region is None or region in path for path in trial.callpaths])
    return float(trial.metric("time")[is_counted].sum(axis=0).max())
