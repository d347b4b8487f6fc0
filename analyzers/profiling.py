"""A profile for any supported input. For a trace, it has the wait states and all else that can be derived."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.tasks.delays import passed_into_teams
from tracetruth.analyzers.tasks.metrics import thread_metrics
from tracetruth.analyzers.waits.delay_costs import delay_costs
from tracetruth.analyzers.waits.efficiency import efficiencies
from tracetruth.analyzers.waits.transfers import attribute
from tracetruth.assembly.parameters import with_parameter_regions
from tracetruth.data.columns import Floats
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.data.trace import Trace
from tracetruth.data.wait_states import TEXTBOOK_STATES
from tracetruth.formats.registry import loaded
from tracetruth.model.run import Run
from tracetruth.model.time_profile import critical_path_by_callpath, sum_by_callpath, time_profile
from tracetruth.model.waits import WaitState, find_waits
from tracetruth.support.errors import InputError


def profile(source: object, *, iteration_region: str | None = None) -> Profile:
    """The profile of a trace, or the one in a profile or series, or in a file that holds one of these.

    A trace's `metadata` has its `runtime_s`, its `iterations`, and POP's `load_balance`, `communication_efficiency`
    and `parallel_efficiency`.
    """
    data = loaded(source)
    if isinstance(data, Profile):
        return data
    if isinstance(data, Trace):
        return run_profile(run_for_profile(data, iteration_region))
    if isinstance(data, PhaseProfile):
        totals = {metric: np.nansum(values, axis=2) for metric, values in data.values.items()}
        return replace(summed_profile([(name,) for name in data.regions], data.locations, totals), units=data.units)
    raise InputError(
        "A profile needs the trace, profile or series of one run. For a sweep over several runs, use `tracetruth "
        "model`; for a table of experiments, `tracetruth causal`."
    )


def run_for_profile(trace: Trace, iteration_region: str | None) -> Run:
    """With the values of parameters as call paths of their own, as in a Score-P profile."""
    return Run(with_parameter_regions(trace), iteration_region)


def run_profile(run: Run) -> Profile:
    """Time and visits are as recorded, without correcting the clocks, as a profiler would see them."""
    base = time_profile(run.recorded)
    derived = _aligned(_wait_states(run), run.with_polling, base)
    for metrics in (_causes_of_waiting, _communication, _threads):
        derived |= _aligned(metrics(run), run.trace, base)
    metadata = {"runtime_s": f"{run.trace.runtime_s:.6g}", "iterations": str(run.iterations.count)}
    if found := efficiencies(run):
        metadata["load_balance"] = f"{found.load_balance:.6f}"
        metadata["communication_efficiency"] = f"{found.communication:.6f}"
        metadata["parallel_efficiency"] = f"{found.parallel:.6f}"
    return replace(
        base,
        values={**base.values, **derived},
        units={**base.units, **dict.fromkeys(derived, "s")},
        metadata={**base.metadata, **metadata},
    )


def _wait_states(run: Run) -> dict[str, Floats]:
    """With polling left as it is, so that each wait is a part of its call path's time."""
    trace = run.with_polling
    waits = run.waits if trace is run.trace else find_waits(trace)
    states = {*TEXTBOOK_STATES, *map(WaitState, np.unique(waits.state))}
    own = {state.metric: waits.take(waits.state == state) for state in sorted(states)}
    return {metric: sum_by_callpath(trace, rows.visit, rows.duration_ns) / 1e9 for metric, rows in own.items()}


def _causes_of_waiting(run: Run) -> dict[str, Floats]:
    costs = delay_costs(run)
    direct_s, propagated_s = passed_into_teams(run.trace, costs.direct_s, costs.propagated_s)
    critical_s = critical_path_by_callpath(run.trace, run.dependences)
    return {"delay_direct": direct_s, "delay_propagated": propagated_s, "critical_path": critical_s}


def _communication(run: Run) -> dict[str, Floats]:
    """The time in point-to-point calls, split by what it went to."""
    calls = attribute(run).calls
    parts = ("partner_wait", "overhead", "flight", "transfer", "queueing") if len(calls) else ()
    return {
        f"p2p_{part}": sum_by_callpath(run.trace, calls.visit, getattr(calls, f"{part}_ns")) / 1e9 for part in parts
    }


def _threads(run: Run) -> dict[str, Floats]:
    return thread_metrics(run.trace) if len(run.trace.teams) else {}


def _aligned(metrics: Mapping[str, Floats], trace: Trace, base: Profile) -> dict[str, Floats]:
    """Metrics by the call paths of `trace`, moved to those of `base`."""
    row_of = {path: row for row, path in enumerate(base.callpaths)}
    rows = np.array([row_of[path] for path in trace.callpath_names], dtype=np.int64)
    aligned = {metric: np.zeros((len(base.callpaths), len(base.locations))) for metric in metrics}
    for metric, values in metrics.items():
        np.add.at(aligned[metric], rows, values)
    return aligned
