"""A machine file from a trace or from ping-pong timings."""

from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.assembly.clocks import corrected
from tracetruth.assembly.polling import without_polling
from tracetruth.data.columns import Floats
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.scenarios.scenario import path_or_recording
from tracetruth.simulator.machine.description import MACHINE_FORMAT
from tracetruth.simulator.replay.fitting import fitted_table, rounded
from tracetruth.support.errors import InputError
from tracetruth.whatif.ping_pong import one_way_times

_FEWEST_SIZES_FOR_A_SWITCH = 5
"""With a switch the model has four unknowns, so it would fit fewer sizes whether there is one or not."""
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
    return {"format": MACHINE_FORMAT, **_from_ping_pong(*one_way_times(data, round_trip))}


def _from_ping_pong(sizes: Floats, times_s: Floats) -> dict[str, Any]:
    """One way takes 2o + L + size / bandwidth, and from the eager limit up 2L and the handshake more."""
    from scipy.optimize import nnls

    def fit(limit: float) -> tuple[float, float, Floats]:
        terms = np.column_stack([np.ones(len(sizes)), sizes >= limit, sizes]) / times_s[:, None]
        scale = np.where(terms.any(axis=0), terms.max(axis=0), 1.0)
        costs, misfit = nnls(terms / scale, np.ones(len(sizes)))
        return misfit, limit, costs / scale

    plain, switched = fit(sizes.max() + 1), min(map(fit, sizes[1:]), key=lambda result: result[0])
    has_switch = len(sizes) >= _FEWEST_SIZES_FOR_A_SWITCH and switched[0] < _WORTH_A_SWITCH * plain[0] - 1e-9
    _, limit, (fixed_s, jump_s, s_per_byte) = switched if has_switch else plain
    latency_s = min(fixed_s, jump_s / 2) if has_switch else fixed_s
    costs = {
        "latency_s": rounded(latency_s),
        "overhead_s": rounded((fixed_s - latency_s) / 2),
        "bandwidth": rounded(1 / s_per_byte) if s_per_byte else np.inf,
        "handshake_s": rounded(max(0.0, jump_s - 2 * latency_s)),
    }
    return {"eager_limit_bytes": int(limit), "within_node": costs, "between_nodes": costs}
