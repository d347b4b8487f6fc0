"""Which stretches of a trace are useful work, and of which user region."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.data.region_kinds import works_for_caller
from tracetruth.data.trace import Trace

UNINSTRUMENTED = "(uninstrumented code)"
"""Stands for the work outside every region, which is all of it in a trace of MPI calls alone."""

_OPENMP_WORK = frozenset(
    {
        Role.PARALLEL,
        Role.LOOP,
        Role.SECTIONS,
        Role.SECTION,
        Role.SINGLE_SBLOCK,
        Role.MASTER,
        Role.CRITICAL_SBLOCK,
        Role.TASK,
        Role.TASK_UNTIED,
    }
)


@dataclass(frozen=True, eq=False)
class Work:
    """Work goes by the name of its innermost user region; where there is none, by that of its OpenMP construct."""

    names: tuple[str, ...]
    of_stretch: Ints
    """Each stretch's region, as a position in `names`; -1 in MPI, OpenMP or the tracer, or idle."""
    named_path: Ints
    """For each call path, the one around it that ends in that region; -1 if there is none."""


def find_work(trace: Trace) -> Work:
    numbers, regions = {UNINSTRUMENTED: 0}, trace.definitions.regions
    named_path: list[int] = []
    in_users: list[bool] = []
    in_mpi: list[bool] = []
    of_path: list[int] = []
    indices = trace.callpaths.region.tolist()
    for path, parent in enumerate(trace.callpaths.parent.tolist()):
        region, is_root = regions[indices[path]], parent == NONE
        is_users = region.paradigm is Paradigm.USER and region.role is not Role.PROGRAM
        in_users.append(is_users or (not is_root and in_users[parent]))
        in_mpi.append(region.paradigm is Paradigm.MPI or (not is_root and in_mpi[parent]))
        is_work = is_users or region.role is Role.PROGRAM or _is_work_of_caller(region, bool(trace.is_stream.any()))
        is_named = is_users or (is_work and not in_users[-1] and region.paradigm is not Paradigm.OTHER)
        named_path.append(path if is_named or region.role is Role.PROGRAM else NONE if is_root else named_path[parent])
        name = UNINSTRUMENTED if named_path[-1] == NONE else regions[indices[named_path[-1]]].name
        of_path.append(numbers.setdefault(name, len(numbers)) if is_work and not in_mpi[-1] else NONE)
    of_visit = np.array(of_path, dtype=np.int32)[trace.visits.callpath]
    of_stretch = np.append(of_visit, np.int32(0))[trace.running]

    outside = np.flatnonzero(trace.running == NONE)
    of_stretch[outside[trace.thread_of[trace.events.location[outside]] > 0]] = NONE
    switches = trace.events.of_kind(Kind.MEASUREMENT)
    of_stretch[switches[trace.events.ref[switches] == 0]] = NONE
    return Work(tuple(numbers), of_stretch, np.array(named_path, dtype=np.int32))


def _is_work_of_caller(region: Region, has_streams: bool) -> bool:
    is_body = region.paradigm is Paradigm.OPENMP and region.role in _OPENMP_WORK
    return is_body or works_for_caller(region, has_streams=has_streams)
