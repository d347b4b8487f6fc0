"""The profile that a profiler would have written for a traced run."""

import numpy as np

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace


def sum_by_callpath(trace: Trace, visits: Ints, values: Ints | Floats | None = None) -> Floats:
    """`values`, one for each of `visits`, summed into a row per call path and a column per location."""
    shape = len(trace.callpaths), len(trace.definitions.locations)
    cell = trace.visits.callpath[visits].astype(np.int64) * shape[1] + trace.visits.location[visits]
    return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def time_profile(trace: Trace) -> Profile:
    visits = np.arange(len(trace.visits))
    values = {
        "time": sum_by_callpath(trace, visits, trace.visits.exclusive_ns) / 1e9,
        "visits": sum_by_callpath(trace, visits),
    }
    regions = {region.name: region for region in trace.definitions.regions}
    return Profile(trace.callpath_names, trace.definitions.locations, values, regions, units={"time": "s"})
