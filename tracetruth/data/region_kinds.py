"""What a region is: the application's own code, or a call into MPI, OpenMP, a device's runtime or the tracer.

Tracers state a paradigm and a role, but each has habits that mislead. `classified` weighs what a file states against
the region's name and records, for traces and profiles alike. A new tracer's names are new lines in `KINDS`.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tracetruth.data.definitions import Paradigm, Region, Role


class RegionKind(NamedTuple):
    pattern: str
    """Matches the start of a name, or for MPI the whole of the function's name after `MPI_`, in lower case."""
    paradigm: Paradigm
    role: Role
    overrules: bool = False
    """Whether this role holds even where the tracer states another."""


_MPI, _OPENMP, _OTHER = Paradigm.MPI, Paradigm.OPENMP, Paradigm.OTHER
_OMP = r"(?i)(!\$omp|OpenMP) "
_GPU = r"(cu|cuda|hip)"
KINDS = (
    # Score-P 9 gives these the roles, and the records, of the collectives of all ranks.
    RegionKind(r"i?neighbor_\w+", _MPI, Role.COLL_NEIGHBOR, overrules=True),
    RegionKind(r"win_\w+|r?(put|get|accumulate|get_accumulate)|fetch_and_op|compare_and_swap", _MPI, Role.RMA, True),
    RegionKind(r"file_\w+", _MPI, Role.FILE_IO, overrules=True),
    RegionKind(r"i?barrier", _MPI, Role.BARRIER),
    RegionKind(r"i?(bcast|scatterv?)", _MPI, Role.COLL_ONE2ALL),
    RegionKind(r"i?(reduce|gatherv?)", _MPI, Role.COLL_ALL2ONE),
    RegionKind(r"i?(allreduce|allgatherv?|alltoall[vw]?|reduce_scatter(_block)?)", _MPI, Role.COLL_ALL2ALL),
    RegionKind(r"i?(ex)?scan", _MPI, Role.COLL_OTHER),
    RegionKind(r"i?[bsr]?send(_init)?|i?m?recv(_init)?|i?sendrecv(_replace)?|i?m?probe", _MPI, Role.POINT2POINT),
    RegionKind(r"start(all)?", _MPI, Role.POINT2POINT),
    RegionKind(r"(wait|test)(all|any|some)?|init(_thread|ialized)?|finalized?|abort|cancel|wtime", _MPI, Role.FUNCTION),
    RegionKind(r"(un)?pack|(alloc|free)_mem|get_(count|elements|address|processor_name)", _MPI, Role.FUNCTION),
    RegionKind(r"(comm|intercomm|group|type|cart|graph|dist|dims|info|op|request|buffer)_\w+", _MPI, Role.FUNCTION),
    # Score-P's OMPT adapter calls the first two barriers, and a taskloop a loop that all threads share.
    RegionKind(_OMP + r"(task ?wait|taskgroup)|OpenMP_.*task(wait|group)", _OPENMP, Role.TASK_WAIT, overrules=True),
    RegionKind(_OMP + r"taskloop|OpenMP_.*taskloop", _OPENMP, Role.TASK_CREATE, overrules=True),
    RegionKind(_OMP + r"(create task|(untied )?task create)", _OPENMP, Role.TASK_CREATE),
    RegionKind(_OMP + r"untied", _OPENMP, Role.TASK_UNTIED),
    RegionKind(_OMP + r"task\b", _OPENMP, Role.TASK),
    RegionKind(_OMP + r"(implicit |i)barrier", _OPENMP, Role.IMPLICIT_BARRIER),
    RegionKind(r"(?i)OpenMP_.*(implicit_?barrier|barrier_implicit)", _OPENMP, Role.IMPLICIT_BARRIER),
    RegionKind(_OMP + r"barrier|OpenMP_.*barrier|barrier.*\[OpenMP", _OPENMP, Role.BARRIER),
    RegionKind(_OMP + r"parallel|OpenMP_PARALLEL_REGION|parallel.*\[OpenMP", _OPENMP, Role.PARALLEL),
    RegionKind(_OMP + r"(for|do|loop|workshare)\b|OpenMP_(Work_)?LOOP|(for|do)\b.*\[OpenMP", _OPENMP, Role.LOOP),
    RegionKind(_OMP + r"(master|masked)|OpenMP_MASTER|master.*\[OpenMP", _OPENMP, Role.MASTER),
    RegionKind(_OMP + r"single sblock", _OPENMP, Role.SINGLE_SBLOCK),
    RegionKind(_OMP + r"single|OpenMP_(Work_)?SINGLE|single.*\[OpenMP", _OPENMP, Role.SINGLE),
    RegionKind(_OMP + r"(critical|ordered) sblock", _OPENMP, Role.CRITICAL_SBLOCK),
    RegionKind(_OMP + r"(critical|acquire mutex)", _OPENMP, Role.CRITICAL),
    RegionKind(_OMP + r"sections", _OPENMP, Role.SECTIONS),
    RegionKind(_OMP + r"section", _OPENMP, Role.SECTION),
    RegionKind(_OMP + r"atomic", _OPENMP, Role.ATOMIC),
    RegionKind(r"OpenMP ", _OPENMP, Role.FUNCTION),
    RegionKind(r"(?i)!\$omp|omp_(set|unset|test|init|destroy)_|OpenMP_|.*\[OpenMP", _OPENMP, Role.WRAPPER),
    RegionKind(_GPU + r"\w*Launch|clEnqueue(NDRangeKernel|Task)", _OTHER, Role.DEVICE_LAUNCH, overrules=True),
    RegionKind(_GPU + r"Memcpy|clEnqueue(Read|Write|Copy)", _OTHER, Role.DEVICE_COPY, overrules=True),
    RegionKind(_GPU + r"(\w+Synchronize|(Mem)?Free(_v2)?$)|cl(Finish|WaitFor)", _OTHER, Role.DEVICE_WAIT, True),
    RegionKind(r"acc_wait|Kokkos::\w*fence", _OTHER, Role.DEVICE_WAIT, overrules=True),
    RegionKind(r"_*(cu|cuda|hip|cl)[A-Z]|acc_[a-z_]+(@|$)|pthread_|shmem_", _OTHER, Role.WRAPPER),
    RegionKind(r"TRACE BUFFER FLUSH|MEASUREMENT OFF", _OTHER, Role.ARTIFICIAL),
)
"""The first match counts."""

_MPI_NAME = re.compile(r"P?MPIX?_(\w+?)_*(\(\))?( C)?\s*", re.IGNORECASE)
"""In C or Fortran, with what TAU appends."""
_SPELLED_LIKE_MPI = re.compile(r"P?MPIX?(_[A-Z][a-z0-9_]*(\(\))?$| )")
_VAGUE_ROLES = (Role.FUNCTION, Role.WRAPPER)
_LIBRARY_WORK = (*_VAGUE_ROLES, Role.FILE_IO, Role.DEVICE_LAUNCH)
_ROLES_OF_KERNELS = (Role.PARALLEL, Role.LOOP, Role.TASK, Role.KERNEL)


def classified(region: Region, marked: Collection[Paradigm] = (), *, holds_mpi_records: bool = False) -> Region:
    """The region with its true paradigm and role.

    Args:
        region: As the file states it. `Region(name)` stands for a file that states nothing.
        marked: The paradigms that the file gives to any of its regions.
        holds_mpi_records: Whether messages or collectives are recorded directly in it.

    >>> classified(Region("apply_damping", Paradigm.MPI)).paradigm.name
    'USER'
    """
    if region.role is Role.PROGRAM:
        return replace(region, paradigm=Paradigm.USER)
    kind = _kind_of(region.name)
    # A tracer that marks any call of a runtime marks all, so its `mpi_wait_` is the user's own function.
    if kind and (region.paradigm is kind.paradigm or kind.paradigm not in marked):
        is_vague = region.role is Role.FUNCTION or (region.role is Role.WRAPPER and kind.role not in _VAGUE_ROLES)
        return replace(region, paradigm=kind.paradigm, role=kind.role if kind.overrules or is_vague else region.role)
    if region.role is Role.ARTIFICIAL:
        return replace(region, paradigm=Paradigm.OTHER) if region.paradigm is Paradigm.USER else region
    if region.paradigm is Paradigm.OTHER and region.role in _ROLES_OF_KERNELS:
        # Kokkos and its like run the user's code under their own paradigm.
        role = Role.KERNEL if region.role is Role.KERNEL else Role.FUNCTION
        return replace(region, paradigm=Paradigm.USER, role=role)
    if region.role is Role.FUNCTION and not holds_mpi_records:
        # TAU marks by a part of the name, which also hits `apply_damping`, and APEX marks nothing as the user's.
        return replace(region, paradigm=Paradigm.USER)
    return region


def region_from_name(name: str) -> Region:
    """A region of a format that stores neither paradigm nor role."""
    return classified(Region(name))


def works_for_caller(region: Region, *, has_streams: bool = False) -> bool:
    """Whether it is a call into a library that is not modelled, such as POSIX I/O, and so its caller's work.

    Where a GPU's streams are not analyzed, the host's waiting has to stand for their kernels.
    """
    if region.paradigm is not Paradigm.OTHER:
        return False
    if region.role in (Role.DEVICE_WAIT, Role.DEVICE_COPY):
        return not has_streams
    return region.role in _LIBRARY_WORK and not region.name.startswith("pthread_")


def mpi_function(name: str) -> str | None:
    """`comm_rank` for any tracer's spelling of MPI_Comm_rank."""
    return found[1].lower() if (found := _MPI_NAME.fullmatch(name)) else None


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> RegionKind | None:
    function = mpi_function(name)
    for kind in KINDS:
        if re.fullmatch(kind.pattern, function or "") if kind.paradigm is _MPI else re.match(kind.pattern, name):
            return kind
    return RegionKind("", _MPI, Role.FUNCTION) if _SPELLED_LIKE_MPI.match(name) else None
