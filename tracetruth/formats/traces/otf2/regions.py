"""An archive's regions, and the records that become visits to one: programs, buffer flushes and a GPU's copies."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from tracetruth.assembly.draft import Draft, look_up
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.data.grouping import pick
from tracetruth.data.region_kinds import classified, mpi_function
from tracetruth.formats.traces.otf2.callbacks import RawKind
from tracetruth.formats.traces.otf2.enums import PARADIGM_OF, ROLE_OF, WRITTEN_AS
from tracetruth.formats.traces.otf2.library import CREATOR, PROGRAM_DESCRIPTION
from tracetruth.formats.traces.otf2.records import Records, RegionRecord

FLUSH = Region("TRACE BUFFER FLUSH", Paradigm.OTHER, Role.ARTIFICIAL)
# A copy is recorded on the stream, as a one-sided access to the host's memory.
_COPIES = {
    RawKind.GET: Region("copy to device", Paradigm.OTHER, Role.DATA_TRANSFER),
    RawKind.PUT: Region("copy from device", Paradigm.OTHER, Role.DATA_TRANSFER),
}
_MPI_RECORDS = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV, Kind.IRECV_REQUEST, Kind.COLLECTIVE_END)


def read_regions(draft: Draft, records: Records, is_stream: Flags) -> tuple[Region, ...]:
    """Regions that are defined several times merge. Other tracers' unused ones, which are hundreds, are left out.

    Raises LookupError if an event names a region that is not defined.
    """
    regions: dict[Region, int] = {}
    defined = _defined_regions(draft, records, is_stream)
    used = draft.renumber_regions({number: regions.setdefault(each, len(regions)) for number, each in defined.items()})
    if NONE in used:
        raise LookupError
    used |= _read_programs(draft, records, regions)
    for region, begins, ends in _other_visits(draft, is_stream):
        if len(begins):
            used.add(number := regions.setdefault(region, len(regions)))
            draft.kind[begins], draft.kind[ends] = Kind.ENTER, Kind.LEAVE
            draft.ref[begins] = draft.ref[ends] = number
    if records.creator == CREATOR:
        return tuple(regions)
    draft.renumber_regions({number: place for place, number in enumerate(sorted(used))})
    return tuple(region for region, number in regions.items() if number in used)


def _defined_regions(draft: Draft, records: Records, is_stream: Flags) -> dict[int, Region]:
    stated = {number: _as_stated(records, record) for number, record in sorted(records.regions.items())}
    marked = {region.paradigm for region in stated.values()}
    regions = {number: classified(region, marked) for number, region in stated.items()}
    if records.creator == CREATOR:
        return {
            number: region if region.role in WRITTEN_AS and region.paradigm is own.paradigm else own
            for (number, region), own in zip(regions.items(), stated.values(), strict=True)
        }
    doubted = {each for each in stated if stated[each].paradigm is Paradigm.MPI is not regions[each].paradigm}
    for number in doubted & _holding_mpi_records(draft) if doubted else ():
        regions[number] = classified(stated[number], marked, holds_mpi_records=True)
    for number in _kernels(draft, stated, is_stream):
        regions[number] = replace(stated[number], paradigm=Paradigm.USER, role=Role.KERNEL)
    return {number: _in_one_spelling(region) for number, region in regions.items()}


def _as_stated(records: Records, record: RegionRecord) -> Region:
    is_program = records.text(record.description) == PROGRAM_DESCRIPTION
    return Region(
        records.text(record.name),
        Paradigm.USER if is_program else PARADIGM_OF.get(record.paradigm, Paradigm.OTHER),
        Role.PROGRAM if is_program else ROLE_OF.get(record.role, Role.WRAPPER),
        records.text(record.file),
        max(record.line, 0),
    )


def _in_one_spelling(region: Region) -> Region:
    """Fortran's `mpi_send_` and TAU's `MPI_Send()` are MPI_Send."""
    function = mpi_function(region.name) if region.paradigm is Paradigm.MPI else None
    return Region(f"MPI_{function.capitalize()}", Paradigm.MPI, region.role, "MPI") if function else region


def _holding_mpi_records(draft: Draft) -> set[int]:
    """The regions in which an MPI record comes before any inner region."""
    brackets = draft.raw.of_kind(Kind.ENTER, Kind.LEAVE)
    before = pick(brackets, np.searchsorted(brackets, draft.raw.of_kind(*_MPI_RECORDS)) - 1)
    return set(draft.ref[before[(before != NONE) & (draft.kind[before] == Kind.ENTER)]].tolist())


def _kernels(draft: Draft, stated: dict[int, Region], is_stream: Flags) -> set[int]:
    """What runs on a stream is a kernel. The visits that Score-P makes up for its idle time are dropped."""
    if not is_stream.any():
        return set()
    brackets = np.flatnonzero(is_stream[draft.raw.location] & (draft.kind <= Kind.LEAVE))
    entered = set(draft.ref[brackets].tolist()) & stated.keys()
    idle = [number for number in entered if stated[number].role is Role.ARTIFICIAL]
    draft.drop(brackets[np.isin(draft.ref[brackets], idle)])
    return {number for number in entered if stated[number].role not in (Role.ARTIFICIAL, Role.DATA_TRANSFER)}


def _read_programs(draft: Draft, records: Records, regions: dict[Region, int]) -> set[int]:
    """Turn a program's begin and end into a visit, and return the regions, which are added to `regions` if new."""
    (begins, _), (ends, _) = draft.rows(RawKind.PROGRAM_BEGIN), draft.rows(RawKind.PROGRAM_END)
    defined = {region.name: region for region in regions if region.role == Role.PROGRAM}
    names = {each: records.text(each) for each in np.unique(draft.ref[begins]).tolist()}
    number_of = {
        each: regions.setdefault(defined.get(name) or _program_region(name), len(regions))
        for each, name in names.items()
    }
    begun = look_up(number_of, draft.ref[begins])
    ended = pick(begun, np.searchsorted(begins, ends) - 1)
    draft.ref[begins], draft.ref[ends] = begun, ended
    draft.kind[begins], draft.kind[ends] = Kind.ENTER, Kind.LEAVE
    draft.drop(ends[ended == NONE], "regions left but never entered")
    return set(number_of.values())


def _program_region(path: str) -> Region:
    """Scalasca and Score-P name it after the executable."""
    return Region(PurePosixPath(path).name or "program", Paradigm.USER, Role.PROGRAM)


def _other_visits(draft: Draft, is_stream: Flags) -> list[tuple[Region, Ints, Ints]]:
    """Regions that no file defines, each with the events that begin and end it."""
    visits = [(FLUSH, draft.rows(RawKind.FLUSH_BEGIN)[0], draft.rows(RawKind.FLUSH_END)[0])]
    accesses, _ = draft.rows(RawKind.GET, RawKind.PUT, RawKind.ACCESS_COMPLETE)
    if len(accesses):
        kind, location = draft.kind[accesses], draft.raw.location[accesses]
        is_copy = is_stream[location[1:]] & (np.diff(location) == 0) & (kind[1:] == RawKind.ACCESS_COMPLETE)
        for sort, region in _COPIES.items():
            rows = np.flatnonzero(is_copy & (kind[:-1] == sort))
            visits.append((region, accesses[rows], accesses[rows + 1]))
        taken = np.concatenate([events for _, *both in visits for events in both])
        draft.drop(np.setdiff1d(accesses, taken), "one-sided records")
    return visits
