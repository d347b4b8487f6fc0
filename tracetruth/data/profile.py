"""A run summed over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tracetruth.data.columns import NONE, Floats
from tracetruth.data.definitions import Location, Region
from tracetruth.support.errors import known_name

SUMMED_THREADS = "summed threads"
"""A key in the metadata of a profile whose file had added threads up. Its threads' numbers are then made up."""


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Metrics by call path and location. Values are exclusive, in seconds or counts."""

    callpaths: tuple[tuple[str, ...], ...]
    """Region names, outermost first. Every path's parent is listed, and before it."""
    locations: tuple[Location, ...]
    values: Mapping[str, Floats]
    """For each metric, a row per call path and a column per location."""
    regions: Mapping[str, Region] = field(default_factory=dict)
    """What is known about the regions, by name."""
    units: Mapping[str, str] = field(default_factory=dict)
    """`s` for the metrics that are times."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    longest_visit_s: Floats | None = None
    """By call path and location, with callees, where the profiler kept it. It is no metric, as it cannot be summed."""

    def to_frame(self) -> pd.DataFrame:
        """The columns metric, callpath, rank, thread and value, without the values that are zero."""
        paths = np.array(["/".join(path) for path in self.callpaths], dtype=object)
        ranks = np.array([location.rank for location in self.locations])
        threads = np.array([location.thread for location in self.locations])
        parts = []
        for metric, values in self.values.items():
            path, location = np.nonzero(values)
            columns = {"callpath": paths[path], "rank": ranks[location], "thread": threads[location]}
            parts.append(pd.DataFrame({"metric": metric, **columns, "value": values[path, location]}))
        return pd.concat(parts, ignore_index=True)

    def metric(self, name: str) -> Floats:
        """The values of a metric that a user named, in any letter case."""
        return self.values[self.metric_name(name)]

    def metric_name(self, name: str) -> str:
        return known_name("metric", name, self.values)

    def region(self, name: str) -> Region:
        return self.regions.get(name) or Region(name)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """The row of each call path's caller; NONE for a root."""
        rows = {path: row for row, path in enumerate(self.callpaths)}
        return tuple(rows.get(path[:-1], NONE) for path in self.callpaths)

    def inclusive(self, metric: str) -> Floats:
        """A metric with each call path's callees added to it."""
        totals = self.metric(metric).astype(np.float64)
        for row, parent in reversed(list(enumerate(self.parents))):
            if parent != NONE:
                totals[parent] += totals[row]
        return totals

    @cached_property
    def region_names(self) -> tuple[str, ...]:
        """The regions that end a call path, in order of first appearance."""
        return tuple(dict.fromkeys(path[-1] for path in self.callpaths))

    def by_region(self, metric: str) -> Floats:
        """The flat profile: a row for each of `region_names`, summed over the call paths that end in it."""
        rows = {name: row for row, name in enumerate(self.region_names)}
        return _summed(self.metric(metric), [rows[path[-1]] for path in self.callpaths], len(rows))

    def __repr__(self) -> str:
        size = f"{len(self.callpaths):,} call paths, {len(self.locations):,} locations"
        return f"<Profile: {size}, metrics {', '.join(self.values)}>"


def summed_profile(
    callpaths: Sequence[tuple[str, ...]], locations: Sequence[Location], values: Mapping[str, Floats]
) -> Profile:
    """A profile from rows and columns in any order. Equal call paths are summed, and missing callers are added."""
    rows: dict[tuple[str, ...], int] = {}
    for path in callpaths:
        known = len(path)
        while known and path[:known] not in rows:
            known -= 1
        for length in range(known + 1, len(path) + 1):
            rows[path[:length]] = len(rows)
    order = sorted(range(len(locations)), key=lambda column: (locations[column].rank, locations[column].thread))
    targets = [rows[path] for path in callpaths]
    summed = {metric: _summed(table[:, order], targets, len(rows)) for metric, table in values.items()}
    return Profile(tuple(rows), tuple(locations[column] for column in order), summed)


def _summed(table: Floats, targets: Sequence[int], rows: int) -> Floats:
    totals = np.zeros((rows, table.shape[1]))
    np.add.at(totals, np.array(targets, dtype=np.int64), table)
    return totals
