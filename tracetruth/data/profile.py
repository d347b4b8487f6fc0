"""A run summed over time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location, Region


@dataclass(frozen=True, eq=False)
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
