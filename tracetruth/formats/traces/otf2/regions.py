"""Regions as a `Trace` describes them, also where the tracer gave them no paradigm or role."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.formats.traces.otf2.enums import PARADIGM_OF, ROLE_OF
from tracetruth.formats.traces.otf2.library import CREATOR, PROGRAM_DESCRIPTION
from tracetruth.formats.traces.otf2.records import Records, RegionRecord

MPI_CALL = re.compile(r"P?MPI_[A-Z][a-z0-9_]*(\(\))?|mpi_[a-z_]+_")
"""C's spelling, with the brackets that TAU adds, or Fortran's."""
MPI_ROLES = {
    r"i?barrier": Role.BARRIER,
    r"i?(bcast|scatterv?)": Role.COLL_ONE2ALL,
    r"i?(reduce|gatherv?)": Role.COLL_ALL2ONE,
    r"i?(neighbor_)?(allreduce|allgatherv?|alltoall[vw]?|reduce_scatter(_block)?)": Role.COLL_ALL2ALL,
    r"i?(ex)?scan": Role.COLL_OTHER,
    r"i?[bsr]?send(_init)?|i?m?recv(_init)?|i?sendrecv(_replace)?|i?m?probe|start(all)?": Role.POINT2POINT,
}
OPENMP_CONSTRUCT = re.compile(r"(?:!\$omp|OpenMP) (.*)")
OPENMP_ROLES = {
    "parallel": Role.PARALLEL,
    "implicit barrier": Role.IMPLICIT_BARRIER,
    "barrier": Role.BARRIER,
    "taskwait": Role.TASK_WAIT,
    "task wait": Role.TASK_WAIT,
    "create task": Role.TASK_CREATE,
    "task create": Role.TASK_CREATE,
    "untied task create": Role.TASK_CREATE,
    "untied": Role.TASK_UNTIED,
    "task": Role.TASK,
    "loop": Role.LOOP,
    "for": Role.LOOP,
    "critical": Role.CRITICAL,
    "acquire mutex": Role.CRITICAL,
    "single": Role.SINGLE,
    "master": Role.MASTER,
    "sections": Role.SECTIONS,
    "atomic": Role.ATOMIC,
}


def defined_regions(records: Records) -> dict[int, Region]:
    regions = {number: _as_recorded(records, record) for number, record in sorted(records.regions.items())}
    if records.creator == CREATOR:
        return regions
    # A tracer that marks any MPI call marks all, so its `mpi_exchange_` is the user's own function.
    marked = {region.paradigm for region in regions.values()}
    return {number: _classified(region, marked) for number, region in regions.items()}


def _as_recorded(records: Records, record: RegionRecord) -> Region:
    is_program = records.text(record.description) == PROGRAM_DESCRIPTION
    return Region(
        records.text(record.name),
        PARADIGM_OF.get(record.paradigm, Paradigm.OTHER),
        Role.PROGRAM if is_program else ROLE_OF.get(record.role, Role.FUNCTION),
        records.text(record.file),
        max(record.line, 0),
    )


def program_region(path: str) -> Region:
    """Scalasca and Score-P name it after the executable."""
    return Region(PurePosixPath(path).name or "program", Paradigm.USER, Role.PROGRAM)


def _classified(region: Region, marked: set[Paradigm]) -> Region:
    if region.paradigm == Paradigm.USER and region.role == Role.ARTIFICIAL:
        return replace(region, paradigm=Paradigm.OTHER)
    if region.role != Role.FUNCTION:
        return region
    if (region.paradigm == Paradigm.MPI or Paradigm.MPI not in marked) and MPI_CALL.fullmatch(region.name.strip()):
        call = region.name.partition("_")[2].rstrip("_() ").lower()
        role = next((role for calls, role in MPI_ROLES.items() if re.fullmatch(calls, call)), Role.FUNCTION)
        return Region(f"MPI_{call.capitalize()}", Paradigm.MPI, role, "MPI")
    if region.paradigm == Paradigm.USER and (construct := OPENMP_CONSTRUCT.match(region.name)):
        name = construct[1].lower()
        role = next((role for start, role in OPENMP_ROLES.items() if name.startswith(start)), Role.FUNCTION)
        return replace(region, paradigm=Paradigm.OPENMP, role=role)
    return region
