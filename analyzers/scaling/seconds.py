"""From a metric's values to the seconds that a run takes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from tracetruth.data.columns import Floats
from tracetruth.data.measurements import Measurements
from tracetruth.formats.tables import SECONDS_IN, split_unit


def seconds_per_unit(measurements: Measurements, metric: str, at: Mapping[str, ArrayLike]) -> Floats:
    """1, unless the metric's name has another unit of time, or its values are sums over the ranks."""
    ranks = at[measurements.rank_parameter or measurements.parameters[0]] if measurements.is_summed else 1
    seconds: Floats = SECONDS_IN.get(split_unit(metric)[1], 1.0) / np.asarray(ranks, dtype=float)
    return seconds
