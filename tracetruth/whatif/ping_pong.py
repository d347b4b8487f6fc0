"""The times of a ping-pong benchmark, whatever their columns are called and whatever their units."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.experiment import Experiment
from tracetruth.data.measurements import Measurements
from tracetruth.support.errors import InputError

_SIZE = re.compile(r"byte|size|length|(?<![a-z])[kmg]i?b(?![a-z])", re.I)
_TIME = re.compile(r"time|latency|trip|rtt|sec|(?<![a-z])[nuµμm]?s(?![a-z])", re.I)
_RATE = re.compile(r"/\s*s|per.?sec|bandwidth|throughput", re.I)
_AVERAGE = re.compile(r"avg|average|mean|median", re.I)
_ROUND_TRIP = re.compile(r"round.?trip|rtt", re.I)
_SECONDS_IN = {
    f"({prefix})(s|secs?|seconds?)": unit_s
    for prefix, unit_s in {"n|nano": 1e-9, "[uµμ]|micro": 1e-6, "m|milli": 1e-3}.items()
}
# Benchmarks double their sizes, so their kilobyte is 1,024 bytes.
_BYTES_IN = {
    f"({prefix})(b|bytes?)": float(1024**power) for power, prefix in enumerate(("ki?|kilo", "mi?|mega", "gi?|giga"), 1)
}
_LONGEST_LATENCY_S = 0.1
"""No cluster is this slow, so such times are in another unit."""
_FEWEST_SIZES = 3


def one_way_times(data: object, round_trip: bool | None) -> tuple[Floats, Floats]:
    """The sizes in bytes, in order, and the median seconds at each."""
    table = _table(data)
    size, time = _size_and_time(list(table.columns))
    medians = table[(table[time] > 0) & (table[size] >= 0)].groupby(size)[time].median()
    if len(medians) < _FEWEST_SIZES:
        raise InputError(f"Ping-pong times are needed for at least {_FEWEST_SIZES} message sizes, not {len(medians)}.")
    times_s = medians.to_numpy(np.float64) * _unit(time, _SECONDS_IN)
    if times_s.min() > _LONGEST_LATENCY_S:
        raise InputError(
            f"The fastest message in {time!r} would take {times_s.min():g} s. "
            'Put the unit into the name of the times, as in "time (us)".'
        )
    is_round_trip = bool(_ROUND_TRIP.search(time)) if round_trip is None else round_trip
    return medians.index.to_numpy(np.float64) * _unit(size, _BYTES_IN), times_s / (2 if is_round_trip else 1)


def _table(data: object) -> pd.DataFrame:
    """The columns of numbers, each with its unit in its name."""
    if isinstance(data, Measurements) and len(data.parameters) == 1:
        names = [" ".join(series) for series in data.series]
        medians = dict(zip(names, np.nanmedian(data.values, axis=2), strict=True))
        return pd.DataFrame({data.parameters[0]: data.points[:, 0], **medians})
    if isinstance(data, Experiment):
        units = data.table.attrs.get("units") or {}
        return data.table.select_dtypes("number").rename(columns=lambda name: f"{name} {units.get(name, '')}".strip())
    raise InputError("A machine is fitted from a trace, or from ping-pong times by size in bytes.")


def _size_and_time(columns: Sequence[str]) -> tuple[str, str]:
    names = [name for name in columns if not _RATE.search(name)]
    size = next(filter(_SIZE.search, names), names[0] if len(names) == 2 else None)
    times = [name for name in names if name != size]
    for wanted in (_TIME, _AVERAGE):
        times = list(filter(wanted.search, times)) or times
    if size is None or len(times) != 1:
        raise InputError(
            "Ping-pong timings need one column of message sizes and one of times, such as `bytes` and `time (us)`. "
            f"The columns of numbers here are: {', '.join(columns) or 'none'}."
        )
    return size, times[0]


def _unit(name: str, units: Mapping[str, float]) -> float:
    words = re.findall(r"[a-zµμ]+", name.lower())
    return next((unit for pattern, unit in units.items() if any(re.fullmatch(pattern, word) for word in words)), 1.0)
