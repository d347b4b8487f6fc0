"""Where one run's time went, in the same terms for a trace and a profile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.profile_causes.uses import WORKING, stated_uses
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Location, Paradigm, Region, Role
from tracetruth.data.profile import Profile
from tracetruth.formats.profiles.caliper import WORLD_SIZE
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
    """0 where they are not known, or the row is part of its caller's work."""
    longest_s: Floats
    """The longest stretch of work; 0 where it is not known."""
    is_task: Flags
    """Whether the row runs in OpenMP tasks."""
    locations: Sequence[Location]
    regions: Mapping[str, Region]
    runtime_s: float
    start_up_s: float
    ranks: int
    """Of the run. A profile may hold only their mean."""
    sent_bytes: float | None
    is_trace: bool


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
    works = np.asarray(work_s.any(axis=1) | ~other_s.any(axis=1))
    works[:-1] &= [region.paradigm is not Paradigm.MPI for region in regions]
    is_named = (work.named_path == np.arange(len(regions))).tolist()
    parents = [*trace.callpaths.parent.tolist(), NONE]
    paths, calls = _places([*regions, Region(UNINSTRUMENTED)], parents, [*is_named, True], works.tolist())
    seconds = np.where(works[:, None], work_s, other_s)
    waiting_s = np.where(works[:, None], 0, np.maximum(other_s - summed(run.dependences.cost_ns * ~is_work), 0))
    waiting_s[[*(_is_lock(region) for region in regions), False]] = 0
    visits = np.zeros(shape)
    np.add.at(visits, (trace.visits.callpath, trace.visits.location), 1)
    visits[works & ~np.array([*is_named, False])] = 0
    longest_ns = np.zeros(shape[0] * shape[1], np.int64)
    np.maximum.at(longest_ns, cell, length_ns * is_work)
    return Costs(
        paths,
        calls,
        seconds,
        waiting_s,
        visits,
        longest_s=longest_ns.reshape(shape) / 1e9,
        is_task=np.isin(np.arange(shape[0]), trace.visits.callpath[trace.visits.task != NONE]),
        locations=trace.definitions.locations,
        regions={region.name: region for region in regions},
        runtime_s=trace.runtime_s,
        start_up_s=_start_up_s(regions, seconds),
        ranks=trace.ranks,
        sent_bytes=float(trace.messages.nbytes.sum() + trace.collectives.sent_bytes.sum()),
        is_trace=True,
    )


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
    visits = profile.values.get("visits", np.zeros_like(seconds)) * (np.array(is_named) | ~np.array(works))[:, None]
    # A visit's length includes its callees, so it is a stretch of work only where there are none.
    is_leaf = np.isin(np.arange(len(paths)), profile.parents, invert=True)
    longest_s = np.zeros_like(seconds) if profile.longest_visit_s is None else profile.longest_visit_s
    tasks = {region.name for region in regions if region.role in (Role.TASK, Role.TASK_UNTIED)}
    stated_ranks = profile.metadata.get(WORLD_SIZE, "")
    return Costs(
        paths,
        calls,
        seconds,
        np.zeros_like(seconds),
        visits,
        longest_s=longest_s * (is_leaf & works)[:, None],
        is_task=np.array([not tasks.isdisjoint(path) for path in profile.callpaths]),
        locations=profile.locations,
        regions={region.name: region for region in regions},
        runtime_s=float(seconds.sum(axis=0).max()),
        start_up_s=_start_up_s(regions, seconds),
        ranks=int(stated_ranks) if stated_ranks.isdecimal() else len({each.rank for each in profile.locations}),
        sent_bytes=float(profile.values["bytes_sent"].sum()) if "bytes_sent" in profile.values else None,
        is_trace=False,
    )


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
