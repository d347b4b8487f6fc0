"""From what a user passes, a file or the data itself, to what a picture needs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tracetruth.analyzers.profiling import profile, run_profile
from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Location
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import loaded
from tracetruth.model.run import Run
from tracetruth.support.errors import InputError

TraceSource = str | Path | Trace | Run


def run_of(source: object, picture: str, iteration_region: str | None = None) -> Run:
    data = loaded(source)
    trace = data.recorded if isinstance(data, Run) else data
    if not isinstance(trace, Trace):
        raise InputError(f"{picture} needs a trace, and this is a {type(data).__name__}.")
    if not len(trace.events):
        raise InputError(f"{picture} needs events, and this trace has none.")
    return data if isinstance(data, Run) else Run(trace, iteration_region)


def profile_from(source: object) -> Profile:
    return run_profile(source) if isinstance(source, Run) else profile(source)


def main_metric(data: Profile | PhaseProfile) -> str:
    """Time, or else the first."""
    return next((name for name in data.values if name.lower() == "time"), next(iter(data.values)))


def location_names(locations: Sequence[Location]) -> tuple[str, ...]:
    """`rank 3`, `thread 1` or `rank 3.1`, whichever tells them apart."""
    if not any(each.thread for each in locations):
        return tuple(f"rank {each.rank}" for each in locations)
    if not any(each.rank for each in locations):
        return tuple(f"thread {each.thread}" for each in locations)
    return tuple(f"rank {each.rank}.{each.thread}" for each in locations)


def rows_of(locations: Sequence[Location], ranks: Iterable[int] | None, threads: Iterable[int] | None = None) -> Ints:
    """The positions of these ranks' and threads' locations. None stands for all."""
    chosen = np.ones(len(locations), dtype=bool)
    if ranks is not None:
        chosen &= np.isin([each.rank for each in locations], list(ranks))
    if threads is not None:
        chosen &= np.isin([each.thread for each in locations], list(threads))
    return np.flatnonzero(chosen)


def required_rows(locations: Sequence[Location], ranks: Iterable[int] | None) -> Ints:
    rows = rows_of(locations, ranks)
    if not len(rows):
        raise InputError(f"The run has none of these ranks. Its last is {max(each.rank for each in locations)}.")
    return rows
