"""Which stretches of a trace are useful work, and of which user region."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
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
    names: tuple[str, ...]
    of_stretch: Ints
    """Each stretch's innermost user region, as a position in `names`; -1 in MPI, OpenMP or the tracer, or idle."""


def find_work(trace: Trace) -> Work:
    numbers = {UNINSTRUMENTED: 0}
    innermost: list[int] = []
    in_mpi: list[bool] = []
    of_path: list[int] = []
    for parent, index in zip(trace.callpaths.parent.tolist(), trace.callpaths.region.tolist(), strict=True):
        region = trace.definitions.regions[index]
        outer = 0 if parent == NONE else innermost[parent]
        is_own = region.paradigm is Paradigm.USER or region.role is Role.PROGRAM
        innermost.append(numbers.setdefault(region.name, len(numbers)) if is_own else outer)
        in_mpi.append(region.paradigm is Paradigm.MPI or (parent != NONE and in_mpi[parent]))
        of_path.append(innermost[-1] if (is_own or _works_for_caller(region)) and not in_mpi[-1] else NONE)
    of_visit = np.array(of_path, dtype=np.int32)[trace.visits.callpath]
    of_stretch = np.append(of_visit, np.int32(0))[trace.running]

    outside = np.flatnonzero(trace.running == NONE)
    of_stretch[outside[trace.thread_of[trace.events.location[outside]] > 0]] = NONE
    switches = trace.events.of_kind(Kind.MEASUREMENT)
    of_stretch[switches[trace.events.ref[switches] == 0]] = NONE
    return Work(tuple(numbers), of_stretch)


def _works_for_caller(region: Region) -> bool:
    """The body of an OpenMP construct, or a call into a library that is not modelled, such as CUDA or I/O."""
    if region.paradigm is Paradigm.OTHER:
        return region.role in (Role.FUNCTION, Role.WRAPPER) and not region.name.startswith("pthread_")
    return region.paradigm is Paradigm.OPENMP and region.role in _OPENMP_WORK
