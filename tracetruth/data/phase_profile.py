"""A run summed per iteration: the dynamic phase profile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location


@dataclass(frozen=True, eq=False)
class PhaseProfile:
    """Metrics by region, location and iteration. Values are exclusive, in seconds or counts."""

    regions: tuple[str, ...]
    locations: tuple[Location, ...]
    values: Mapping[str, Floats]
    """For each metric, an array indexed by region, location and iteration."""
    units: Mapping[str, str] = field(default_factory=dict)
    """`s` for the metrics that are times."""
