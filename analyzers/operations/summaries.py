"""Profiles as tables: one profile's regions across its threads, and trials side by side."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tracetruth.data.columns import Floats
from tracetruth.data.profile import Profile
from tracetruth.data.trial import as_number, metadata_value, trial_metadata
from tracetruth.formats.registry import write
from tracetruth.formats.tables import table_text
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.output import json_text, write_text

_CLOCKS = ("time", "PAPI_TOT_CYC")
# Values that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-12


def clock_of(profile: Profile) -> str | None:
    """The metric that says how long things take: time, or else cycles."""
    return next((metric for metric in _CLOCKS if metric in profile.values), None)


def flat_values(profile: Profile, metric: str, *, inclusive: bool = False) -> Floats:
    """A row for each region and a column for each thread. A recursive call counts once in an inclusive value."""
    if not inclusive:
        return profile.by_region(metric)
    is_outermost = np.array([path[-1] not in path[:-1] for path in profile.callpaths])
    values = {metric: profile.inclusive(metric) * is_outermost[:, np.newaxis]}
    return Profile(profile.callpaths, profile.locations, values).by_region(metric)


def thread_table(profile: Profile, *, metric: str = "time", inclusive: bool = False) -> pd.DataFrame:
    """A row for each thread, indexed by rank and thread, and a column for each region."""
    threads = pd.MultiIndex.from_tuples([(at.rank, at.thread) for at in profile.locations], names=["rank", "thread"])
    values = flat_values(profile, metric, inclusive=inclusive)
    return pd.DataFrame(values.T, index=threads, columns=pd.Index(profile.region_names, name="region"))


def statistics(profile: Profile, *, metric: str = "time", inclusive: bool = False) -> pd.DataFrame:
    """Each region's mean, stddev, min, max and sum across all threads, the largest mean first.

    `ratio` is stddev over mean. `severity` is the mean over the sum of all regions' exclusive means.
    """
    table = thread_table(profile, metric=metric, inclusive=inclusive)
    mean, stddev, whole = table.mean(), table.std(ddof=0), profile.metric(metric).mean(axis=1).sum()
    columns = {"mean": mean, "stddev": stddev, "min": table.min(), "max": table.max(), "sum": table.sum()}
    shares = {"ratio": stddev / mean.where(mean != 0), "severity": mean / (whole or np.nan)}
    return pd.DataFrame(columns | shares).sort_values("mean", ascending=False, kind="stable")


def severities(profile: Profile) -> dict[str, float]:
    clock = clock_of(profile)
    if clock is None:
        return {}
    return {str(name): share for name, share in statistics(profile, metric=clock)["severity"].items()}


def standardised(rows: Floats) -> Floats:
    """Each row with mean 0 and variance 1; NaN for a row that does not vary."""
    spread = rows.std(axis=1, keepdims=True)
    varies = spread > _ROUNDING * np.abs(rows).max(axis=1, keepdims=True)
    scores: Floats = (rows - rows.mean(axis=1, keepdims=True)) / np.where(varies, spread, np.nan)
    return scores


def correlate_regions(profile: Profile, *, metric: str = "time") -> pd.DataFrame:
    """Pearson's correlation across threads between each two regions; NaN for one that is the same on all."""
    scores = standardised(profile.by_region(metric))
    regions = pd.Index(profile.region_names, name="region")
    return pd.DataFrame(np.clip(scores @ scores.T / scores.shape[1], -1, 1), index=regions, columns=regions)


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
    """The least-squares line through two columns, such as two of a `thread_table`. Rows with a NaN are left out.

    >>> import pandas as pd
    >>> round(regression(pd.Series([1, 2, 3]), pd.Series([3, 5, 7])).slope, 9)
    2.0
    """
    xs, ys = np.asarray(x, dtype=float).ravel(), np.asarray(y, dtype=float).ravel()
    if len(xs) != len(ys):
        raise InputError(f"A regression needs as many x values as y values, not {len(xs)} and {len(ys)}.")
    known = np.isfinite(xs) & np.isfinite(ys)
    if len(np.unique(xs[known])) < 2:
        raise InputError("A regression needs at least two different x values.")
    from scipy.stats import linregress  # Slow to import, and `analyze` needs none of it.

    fit = linregress(xs[known], ys[known])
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


TABLE_FORMAT = 1


def save(result: "Profile | pd.DataFrame | pd.Series[Any]", path: str | Path, *, force: bool = False) -> None:
    """A table or a profile's values as `.csv` or `.json`. A profile may also go into a folder, as CUBE."""
    path = Path(path)
    if isinstance(result, Profile) and not path.suffix:
        return write(result, path, force=force)
    table = result.to_frame() if isinstance(result, Profile | pd.Series) else result
    if any(table.index.names) or not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    if path.suffix.lower() == ".csv":
        return write_text(path, table_text(table), force=force)
    if path.suffix.lower() != ".json":
        raise InputError(f"Cannot tell how to save {path}. End its name with .csv or .json.")
    split = json.loads(table.to_json(orient="split", index=False, double_precision=15))
    document = {"format": TABLE_FORMAT, "columns": split["columns"], "rows": split["data"]}
    return write_text(path, json_text(document), force=force)
