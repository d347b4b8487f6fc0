"""A profile as rules see it: a row for each region, one for the whole program, and a column for each thread."""

import numpy as np

from tracetruth.analyzers.operations.formula import metric_key
from tracetruth.analyzers.operations.summaries import clock_of, flat_values
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.profile import Profile


class RegionTable:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.names = profile.region_names
        self.main = len(self.names)
        """The row of the whole program. The one after it, all unknown, stands for a region that is not there."""
        self.size = self.main + 2
        self.clock = clock_of(profile)
        self._metrics = {metric_key(name): name for name in reversed(list(profile.values))}
        self._tables: dict[tuple[str, bool], Floats] = {}
        self._rows = {name.lower(): row for row, name in enumerate(self.names)}
        self._rows |= {name: row for row, name in enumerate(self.names)}
        edges = {(self._rows[path[-2]], self._rows[path[-1]]) for path in profile.callpaths if len(path) > 1}
        self.calls: Ints = np.array([caller * self.size + callee for caller, callee in edges], dtype=np.int64)

    def has(self, metric: str) -> bool:
        return metric_key(metric) in self._metrics

    def row(self, name: str) -> int:
        return self._rows.get(name, self._rows.get(name.lower(), self.main + 1))

    def name(self, row: int) -> str:
        return self.names[row] if row < self.main else "the whole program"

    def values(self, metric: str, *, inclusive: bool = False) -> Floats:
        name = self._metrics[metric_key(metric)]
        if (name, inclusive) not in self._tables:
            whole = self.profile.values[name].sum(axis=0)
            rows = [flat_values(self.profile, name, inclusive=inclusive), whole, np.full_like(whole, np.nan)]
            self._tables[name, inclusive] = np.vstack(rows)
        return self._tables[name, inclusive]
