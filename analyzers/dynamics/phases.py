"""The dynamic phase profile of any input that has iterations."""

from pathlib import Path

from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.formats.series import is_table, read_series
from tracetruth.support.errors import InputError


def phase_profile(source: object, *, iteration_region: str | None = None) -> PhaseProfile:
    """The values by region, location, metric and iteration, of a trace or a per-iteration table, or of its file."""
    data = read_iterations(Path(source)) if isinstance(source, str | Path) else source
    if isinstance(data, PhaseProfile):
        return data
    if not isinstance(data, Trace):
        raise _no_iterations(f"A {type(source).__name__}")
    # Not at the top, so that reading a table does not wait for the compiler's import.
    from tracetruth.analyzers.dynamics.trace_phases import phases_of
    from tracetruth.model.run import Run

    return phases_of(Run(data, iteration_region))


def read_iterations(path: Path) -> Trace | PhaseProfile:
    """Unlike `read`, this takes any table for a series, even one with no column for the iteration."""
    data = read_series(path) if is_table(path) else read(path)
    if not isinstance(data, Trace | PhaseProfile):
        raise _no_iterations(str(path))
    return data


def _no_iterations(what: str) -> InputError:
    return InputError(f"{what} has no iterations. Give a trace, or a CSV table with a column `iteration`.")
