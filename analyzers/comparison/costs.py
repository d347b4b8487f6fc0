"""Where one run's time went, in the same terms for a trace and a profile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.profile_causes.uses import WORKING, stated_uses
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Location, Paradigm, Region, Role
from tracetruth.data.profile import Profile
from tracetruth.model.run import Run
from tracetruth.model.work import UNINSTRUMENTED

Path = tuple[str, ...]

_START_AND_END = ("mpi_init", "mpi_init_thread", "mpi_finalize")


@dataclass(frozen=True, eq=False)
class Costs:
    """A row for each call path, and a column for each location."""

    paths: Sequence[Path]
    """The user's regions around each row, outermost first."""
    calls: Sequence[str | None]
    """The MPI call or OpenMP construct; "" for work; None for what is not compared, such as MPI_Init."""
    seconds: Floats
    waiting_s: Floats
    """The part of `seconds` that a call spent waiting for another rank or thread, where a trace shows it."""
    visits: Floats
    """Summed over the locations. 0 where they are not known, or the row is part of its caller's work."""
    locations: Sequence[Location]
    regions: Mapping[str, Region]
    runtime_s: float
    start_up_s: float
    sent_bytes: int | None = None


def trace_costs(run: Run) -> Costs:
    """The rows are the trace's call paths, and then one for the time outside all regions."""
    trace, work = run.trace, run.work
    regions = [trace.definitions.regions[each] for each in trace.callpaths.region.tolist()]
    shape = len(regions) + 1, len(trace.definitions.locations)
    cell = stretch_rows(run) * shape[1] + trace.events.location

    def summed(values_ns: Ints) -> Floats:
        return np.bincount(cell, values_ns, shape[0] * shape[1]).reshape(shape) / 1e9

    is_work, length_ns = work.of_stretch != NONE, trace.events.until_next_ns()
    work_s, other_s = summed(length_ns * is_work), summed(length_ns * ~is_work)
    works = work_s.any(axis=1) | ~other_s.any(axis=1)
    works[:-1] &= [region.paradigm is not Paradigm.MPI for region in regions]
    is_named = (work.named_path == np.arange(len(regions))).tolist()
    parents = [*trace.callpaths.parent.tolist(), NONE]
    paths, calls = _places([*regions, Region(UNINSTRUMENTED)], parents, [*is_named, True], works.tolist())
    seconds = np.where(works[:, None], work_s, other_s)
    waiting_s = np.where(works[:, None], 0, np.maximum(other_s - summed(run.dependences.cost_ns * ~is_work), 0))
    waiting_s[[*(_is_lock(region) for region in regions), False]] = 0
    visits = np.bincount(trace.visits.callpath, minlength=shape[0]) * (~works | [*is_named, False])
    known = {region.name: region for region in regions}
    start_up_s = _start_up_s(regions, seconds)
    sent_bytes = int(trace.messages.nbytes.sum() + trace.collectives.sent_bytes.sum())
    totals = trace.runtime_s, start_up_s, sent_bytes
    return Costs(paths, calls, seconds, waiting_s, visits, trace.definitions.locations, known, *totals)


def stretch_rows(run: Run) -> Ints:
    """The row of each stretch of a trace."""
    rows: Ints = np.append(run.trace.visits.callpath, len(run.trace.callpaths))[run.trace.running].astype(np.int64)
    return rows


def profile_costs(profile: Profile) -> Costs:
    regions = [profile.region(path[-1]) for path in profile.callpaths]
    works = [use in WORKING for use in stated_uses(profile)]
    is_named = [own and region.paradigm is Paradigm.USER for region, own in zip(regions, works, strict=True)]
    paths, calls = _places(regions, profile.parents, is_named, works)
    seconds = np.maximum(profile.values["time"], 0)
    visits = profile.values["visits"].sum(axis=1) if "visits" in profile.values else np.zeros(len(paths))
    visits = visits * (np.array(is_named) | ~np.array(works))
    known, runtime_s = {region.name: region for region in regions}, float(seconds.sum(axis=0).max())
    waiting_s, start_up_s = np.zeros_like(seconds), _start_up_s(regions, seconds)
    return Costs(paths, calls, seconds, waiting_s, visits, profile.locations, known, runtime_s, start_up_s)


def _places(
    regions: Sequence[Region], parents: Sequence[int], is_named: Sequence[bool], works: Sequence[bool]
) -> tuple[list[Path], list[str | None]]:
    paths: list[Path] = []
    calls: list[str | None] = []
    for region, parent, named, is_work in zip(regions, parents, is_named, works, strict=True):
        outer, outer_call = (paths[parent], calls[parent]) if parent != NONE else ((), "")
        paths.append((*outer, region.name) if named or not outer else outer)
        if is_work:
            calls.append("")
        elif region.name.lower() in _START_AND_END or region.role is Role.ARTIFICIAL:
            calls.append(None)
        else:
            # What a sample finds inside an MPI call is that call's time.
            calls.append((outer_call or None) if region.paradigm is Paradigm.USER else region.name)
    return paths, calls


def _is_lock(region: Region) -> bool:
    """Waiting for a lock is its own cause: it can grow while no work does."""
    return region.role is Role.CRITICAL or (region.paradigm is not Paradigm.USER and "lock" in region.name.split("_"))


def _start_up_s(regions: Sequence[Region], seconds: Floats) -> float:
    rows = [row for row, region in enumerate(regions) if region.name.lower() in _START_AND_END]
    spent_s = seconds[rows].sum(axis=0)
    # The rank that came last waited for no other.
    return float(spent_s[spent_s > 0].min()) if spent_s.any() else 0.0
