"""A machine file from a trace or from ping-pong timings."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.experiment import Experiment
from tracetruth.data.measurements import Measurements
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.scenarios.scenario import path_or_recording
from tracetruth.simulator.machine import MACHINE_FORMAT
from tracetruth.simulator.replay.fitting import fitted_table, rounded
from tracetruth.structure.clocks import corrected
from tracetruth.structure.polling import without_polling
from tracetruth.support.errors import InputError

_SIZE_NAMES = re.compile(r"byte|size|length", re.I)
_ROUND_TRIP_NAMES = re.compile(r"round.?trip|rtt", re.I)
_UNITS = {"n|nano": 1e-9, "[uµμ]|micro": 1e-6, "m|milli": 1e-3}
# No cluster is this slow, so such times are in another unit.
_LONGEST_LATENCY_S = 0.1
_FEWEST_SIZES = 3
_WORTH_A_SWITCH = 0.5
"""A protocol switch must leave no more than this share of the misfit."""


def fit_machine(source: object, *, round_trip: bool | None = None) -> dict[str, Any]:
    """The table of a machine file, from a trace, or from times by message size.

    `round_trip` says whether those times are there and back; by default, they are if their name says so.
    """
    data = read(path_or_recording(source)) if isinstance(source, str | Path) else source
    if isinstance(data, Trace):
        if not len(data.messages) and not len(data.collectives):
            raise InputError("This trace has no messages or collectives, so it says nothing about a network.")
        return {"format": MACHINE_FORMAT, **fitted_table(without_polling(corrected(data)))}
    name, sizes, times = _timings(data)
    unit = _unit_s(name)
    if times.min() * unit > _LONGEST_LATENCY_S:
        raise InputError(
            f"The fastest message in {name!r} would take {times.min() * unit:g} s. "
            'Put the unit into the name of the times, as in "time (us)".'
        )
    is_round_trip = bool(_ROUND_TRIP_NAMES.search(name)) if round_trip is None else round_trip
    return {"format": MACHINE_FORMAT, **_from_ping_pong(sizes, times * unit / (2 if is_round_trip else 1))}


def _unit_s(name: str) -> float:
    words = re.findall(r"[a-zµμ]+", name.lower())
    for prefix, unit_s in _UNITS.items():
        if any(re.fullmatch(f"({prefix})(s|secs?|seconds?)", word) for word in words):
            return unit_s
    return 1.0


def _timings(data: object) -> tuple[str, Floats, Floats]:
    """The name of the times, the sizes in bytes, and the median time at each."""
    if isinstance(data, Measurements) and len(data.parameters) == len(data.series) == 1:
        name, sizes, times = " ".join(data.series[0]), data.points[:, 0], np.nanmedian(data.values[0], axis=1)
    elif isinstance(data, Experiment) and len(numbers := data.table.select_dtypes("number").dropna().columns) == 2:
        size, name = sorted(map(str, numbers), key=lambda column: not _SIZE_NAMES.search(column))
        medians = data.table.groupby(size)[name].median()
        sizes, times = medians.index.to_numpy(np.float64), medians.to_numpy(np.float64)
    else:
        raise InputError("A machine is fitted from a trace, or from one series of ping-pong times by size in bytes.")
    usable = (times > 0) & (sizes >= 0)
    if usable.sum() < _FEWEST_SIZES:
        raise InputError(f"Ping-pong times are needed for at least {_FEWEST_SIZES} message sizes, not {usable.sum()}.")
    return name, sizes[usable], times[usable]


def _from_ping_pong(sizes: Floats, times_s: Floats) -> dict[str, Any]:
    """One way takes 2o + L + size / bandwidth, and from the eager limit up 2L and the handshake more."""
    from scipy.optimize import nnls

    def fit(limit: float) -> tuple[float, float, Floats]:
        terms = np.column_stack([np.ones(len(sizes)), sizes >= limit, sizes]) / times_s[:, None]
        scale = np.where(terms.any(axis=0), terms.max(axis=0), 1.0)
        costs, misfit = nnls(terms / scale, np.ones(len(sizes)))
        return misfit, limit, costs / scale

    plain, switched = fit(sizes.max() + 1), min(map(fit, sizes[1:]), key=lambda result: result[0])
    has_switch = switched[0] < _WORTH_A_SWITCH * plain[0] - 1e-9
    _, limit, (fixed_s, jump_s, s_per_byte) = switched if has_switch else plain
    latency_s = min(fixed_s, jump_s / 2) if has_switch else fixed_s
    costs = {
        "latency_s": rounded(latency_s),
        "overhead_s": rounded((fixed_s - latency_s) / 2),
        "bandwidth": rounded(1 / s_per_byte) if s_per_byte else np.inf,
        "handshake_s": rounded(max(0.0, jump_s - 2 * latency_s)),
    }
    return {"eager_limit_bytes": int(limit), "within_node": costs, "between_nodes": costs}
