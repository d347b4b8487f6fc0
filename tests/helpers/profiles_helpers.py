"""Profiles written by hand."""

from dataclasses import replace

import numpy as np

from tracetruth.data.definitions import Location
from tracetruth.data.profile import summed_profile
from tracetruth.data.region_kinds import region_from_name


def make_profile(time, *, threads=1, metadata=None, **metrics):
    """`time` and each further metric map "main/solve" to a value per location, or to one for all."""
    tables = {"time": time, **metrics}
    paths = list(dict.fromkeys(path for table in tables.values() for path in table))
    count = max(np.size(values) for table in tables.values() for values in table.values())
    locations = [Location(*divmod(column, threads)) for column in range(count)]
    values = {
        metric: np.array([np.broadcast_to(table.get(path, 0.0), count) for path in paths], dtype=float)
        for metric, table in tables.items()
    }
    profile = summed_profile([tuple(path.split("/")) for path in paths], locations, values)
    regions = {name: region_from_name(name) for name in profile.region_names}
    return replace(profile, regions=regions, units={"time": "s"}, metadata=metadata or {})


def row(profile, path, metric="time"):
    return profile.values[metric][profile.callpaths.index(tuple(path.split("/")))].tolist()


def cells(profile):
    return {tuple(key): value for *key, value in profile.to_frame().itertuples(index=False)}
