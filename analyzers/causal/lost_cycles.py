"""Where the processors' time went in one run (the lost cycles of Crovella and LeBlanc, as section 3.1 uses them)."""

from dataclasses import dataclass
from pathlib import Path

from tracetruth.data.columns import NONE
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.model.run import Run
from tracetruth.support.errors import InputError


@dataclass(frozen=True)
class LostCycles:
    """Means over the ranks and threads, which add up to `runtime_s`. Start-up and shutdown are left out."""

    locations: int
    computation_s: float
    communication_s: float
    """Time in MPI or the OpenMP runtime, other than waiting."""
    idle_s: float
    """Waiting for others, or having no work."""
    runtime_s: float


def lost_cycles(source: Trace | str | Path) -> LostCycles:
    """Split the main loop of a trace into computation, communication and idle time."""
    trace = source if isinstance(source, Trace) else read(source)
    if not isinstance(trace, Trace):
        raise InputError(f"{source} is not a trace. Only a trace tells waiting from communication.")
    run = Run(trace)
    locations, runtime_s = len(trace.definitions.locations), run.iterations.span_s
    counted, is_work = run.iterations.of_event != NONE, run.work.of_stretch != NONE
    busy_s = run.dependences.cost_ns / 1e9 / locations
    computation_s = float(busy_s[counted & is_work].sum())
    communication_s = max(0.0, float(busy_s[counted & ~is_work].sum()))
    idle_s = max(0.0, runtime_s - computation_s - communication_s)
    return LostCycles(locations, computation_s, communication_s, idle_s, computation_s + communication_s + idle_s)
