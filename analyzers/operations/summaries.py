"""One profile's regions, across its threads."""

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.profile import Profile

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
