"""A run summed per iteration: the dynamic phase profile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location

TIME = "time"


@dataclass(frozen=True, eq=False)
class PhaseProfile:
    """Metrics by region, location and iteration. Values are exclusive, in seconds or counts."""

    regions: tuple[str, ...]
    locations: tuple[Location, ...]
    values: Mapping[str, Floats]
    """For each metric, an array indexed by region, location and iteration."""
    units: Mapping[str, str] = field(default_factory=dict)
    """`s` for the metrics that are times."""
    numbers: tuple[int, ...] = ()
    """What the iterations are called, if not 0, 1, 2 and so on."""
    runtime_regions: frozenset[str] = frozenset()
    """The calls into MPI or OpenMP, whose time is mostly waiting: it shows a cause, but is none."""

    @property
    def iterations(self) -> tuple[int, ...]:
        return self.numbers or tuple(range(next((values.shape[2] for values in self.values.values()), 0)))

    def merged(self, other: "PhaseProfile") -> "PhaseProfile":
        """The sum of two parts of one run, which may differ in their regions, locations, iterations and metrics."""
        regions = tuple(dict.fromkeys(self.regions + other.regions))
        locations = tuple(sorted({*self.locations, *other.locations}, key=lambda each: (each.rank, each.thread)))
        numbers = tuple(sorted({*self.iterations, *other.iterations}))
        axes = [{key: at for at, key in enumerate(axis)} for axis in (regions, locations, numbers)]
        values = {metric: np.zeros(tuple(map(len, axes))) for metric in {**self.values, **other.values}}
        for part in (self, other):
            own = part.regions, part.locations, part.iterations
            places = np.ix_(*(np.array([at[key] for key in keys], int) for at, keys in zip(axes, own, strict=True)))
            for metric, amounts in part.values.items():
                values[metric][places] += amounts
        waiting = self.runtime_regions | other.runtime_regions
        return PhaseProfile(regions, locations, values, {**self.units, **other.units}, numbers, waiting)

    def to_frame(self) -> pd.DataFrame:
        """A row for each iteration, region and location in which anything was measured, and a column per metric."""
        measured = np.any([values != 0 for values in self.values.values()], axis=0)
        iteration, region, location = np.nonzero(measured.transpose(2, 0, 1))
        columns = {
            "iteration": np.array(self.iterations, dtype=int)[iteration],
            "region": np.array(self.regions, dtype=object)[region],
            "rank": np.array([each.rank for each in self.locations], dtype=int)[location],
            "thread": np.array([each.thread for each in self.locations], dtype=int)[location],
        }
        metrics = {name: values[region, location, iteration] for name, values in self.values.items()}
        return pd.DataFrame(columns | metrics)
