"""From an OTF2 archive to a `Trace`."""

from pathlib import Path

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.completions import lacks_completions, with_completions, without_false_completions
from tracetruth.assembly.draft import Draft, look_up, looking_up
from tracetruth.assembly.editing import retimed
from tracetruth.data.columns import NONE, ROWS_AT_ONCE, Ints
from tracetruth.data.definitions import Definitions, Operation, Paradigm
from tracetruth.data.events import OPERATION, PEER, ROOT, Events, Kind
from tracetruth.data.trace import Trace
from tracetruth.formats.traces.otf2 import eztrace
from tracetruth.formats.traces.otf2.anchor import archive_files
from tracetruth.formats.traces.otf2.archive import Archive, damaged, load
from tracetruth.formats.traces.otf2.callbacks import RawKind
from tracetruth.formats.traces.otf2.enums import MEASUREMENT_ON, ROOT_IS_SELF, Model
from tracetruth.formats.traces.otf2.finalize import without_held_finalize
from tracetruth.formats.traces.otf2.layout import Communicators, read_communicators
from tracetruth.formats.traces.otf2.library import CREATOR, NS_PER_S
from tracetruth.formats.traces.otf2.records import Records
from tracetruth.formats.traces.otf2.regions import read_regions
from tracetruth.formats.traces.otf2.samples import CONTEXT_KINDS, with_contexts_as_visits
from tracetruth.formats.traces.otf2.values import read_counters, read_dependences, read_parameters

LONGEST_RUN_S = 366 * 24 * 3600
MESSAGE_KINDS = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV, RawKind.MRECV, RawKind.IMRECV)
TEAM_KINDS = (Kind.TEAM_BEGIN, Kind.TEAM_END, Kind.TASK_CREATE, Kind.TASK_DEPENDS, Kind.TASK_SWITCH, Kind.TASK_COMPLETE)


def read_otf2(path: Path) -> Trace:
    anchor, folder = archive_files(path)
    archive = load(anchor, folder)
    is_ours, is_eztrace = archive.records.creator == CREATOR, eztrace.is_eztrace(archive.records)
    parts = _translated(archive, anchor, is_eztrace)
    del archive  # Its events take as much memory as the translated ones.
    trace = without_false_completions(assemble(*parts)) if is_eztrace else assemble(*parts)
    return with_completions(trace) if not is_ours and lacks_completions(trace) else trace


def _translated(archive: Archive, anchor: Path, is_eztrace: bool) -> tuple[Definitions, Events, dict[str, int]]:
    records = archive.records
    draft = _draft(archive)
    communicators = read_communicators(records, archive.layout)
    if is_eztrace and len(draft.raw.of_kind(*TEAM_KINDS)):
        communicators = eztrace.including_teams(draft, communicators, archive.layout)
    try:
        regions = read_regions(draft, records, np.array([each.is_stream for each in archive.layout.locations]))
    except LookupError:
        raise damaged(anchor, "an event names a region that is not defined") from None
    _read_window_and_file_collectives(draft, records, communicators)
    _read_matched_probes(draft)
    _read_mpi(draft, communicators, np.array([each.rank for each in archive.layout.locations], np.int64))
    _read_threads(draft, communicators)
    read_dependences(draft, records)
    counters, parameters = read_counters(draft, records), read_parameters(draft, records)
    definitions = Definitions(archive.layout.locations, regions, communicators.definitions, counters, parameters)
    events = draft.finished(_nanoseconds(draft.raw.time_ns, records, anchor))
    if len(draft.raw.rows_of(RawKind.FLUSH_END)):
        # The event that filled the buffer follows the flush, but has the time at which that began.
        events = retimed(events, events.time_ns)
    if records.finalize_is_held:
        events = without_held_finalize(definitions, events)
    if is_eztrace:
        definitions, events = eztrace.normalised(definitions, events)
        if eztrace.lacks_barriers(definitions):
            events = eztrace.with_unseen_tasks(definitions, events)
            draft.skipped[eztrace.UNSEEN] = len(events.of_kind(Kind.FORK))
    return definitions, events, draft.skipped


def _draft(archive: Archive) -> Draft:
    if not any((archive.columns[2] == int(kind)).any() for kind in CONTEXT_KINDS):
        return Draft(archive.columns, archive.skipped)
    events, spare = with_contexts_as_visits(Events(*archive.columns), archive.records)
    columns = events.starts, events.time_ns, events.kind, events.ref, events.details
    return Draft([column.copy() for column in columns], {**archive.skipped, "call stack samples": spare})


def _nanoseconds(ticks: Ints, records: Records, anchor: Path) -> Ints:
    """Counted from the first event. Our own files keep their origin, so that they read back as they were."""
    if not len(ticks):
        return ticks
    first, last = int(ticks.min()), int(ticks.max())
    if last - first > min(LONGEST_RUN_S * records.ticks_per_s, np.iinfo(np.int64).max):
        raise damaged(anchor, "its timestamps span more than a year")
    if records.creator != CREATOR:
        ticks = ticks - first
    if records.ticks_per_s == NS_PER_S:
        return ticks
    time_ns: Ints = np.rint(ticks * (NS_PER_S / records.ticks_per_s)).astype(np.int64)
    return time_ns


def _read_window_and_file_collectives(draft: Draft, records: Records, communicators: Communicators) -> None:
    """They become collectives on the communicator of their window or file."""
    numbers = _numbers(communicators, Paradigm.MPI)
    for kind, communicator_of in (
        (RawKind.WINDOW_COLLECTIVE, records.window_communicators),
        (RawKind.FILE_COLLECTIVE, records.file_communicators),
    ):
        event, _ = draft.rows(kind)
        draft.kind[event] = Kind.COLLECTIVE_END
        draft.ref[event] = look_up(numbers, look_up(communicator_of, draft.ref[event]))
        not_mpi = event[draft.ref[event] == NONE]
        draft.drop(np.append(not_mpi - 1, not_mpi))


def _read_matched_probes(draft: Draft) -> None:
    """MPI_Mrecv and MPI_Imrecv become plain receives, with the sender and tag that their probe found."""
    found: dict[tuple[int, str, int], tuple[int, int, int]] = {}
    events, rows = draft.rows(RawKind.PROBE, RawKind.MRECV, RawKind.IMRECV_REQUEST, RawKind.IMRECV)
    for event, row in zip(events.tolist(), rows.tolist(), strict=True):
        location, kind = int(draft.raw.location[event]), draft.kind[event]
        first, second, third, last = draft.details[row].tolist()
        if kind == RawKind.PROBE:
            found[location, "message", third] = draft.ref[event], first, second
            draft.drop(np.array([event]), "probe records")
        elif kind == RawKind.IMRECV_REQUEST:
            found[location, "request", last] = found.pop((location, "message", first), (NONE, NONE, NONE))
            draft.kind[event], draft.details[row] = Kind.IRECV_REQUEST, (0, 0, 0, last)
        else:
            blocks = kind == RawKind.MRECV
            key = location, "message" if blocks else "request", first
            draft.ref[event], sender, tag = found.pop(key, (NONE, NONE, NONE))
            draft.kind[event] = Kind.RECV if blocks else Kind.IRECV
            draft.details[row] = sender, tag, last, 0 if blocks else first


def _numbers(communicators: Communicators, paradigm: Paradigm) -> dict[int, int]:
    numbers = communicators.number_of.items()
    return {each: number for each, number in numbers if communicators.definitions[number].paradigm == paradigm}


def _read_mpi(draft: Draft, communicators: Communicators, rank_of: Ints) -> None:
    number_of = looking_up(_numbers(communicators, Paradigm.MPI))
    for wanted, column in ((MESSAGE_KINDS, PEER), ((Kind.COLLECTIVE_END,), ROOT)):
        all_rows, ranks = draft.raw.rows_of(*wanted), draft.details[:, column]
        for rows in np.split(all_rows, range(ROWS_AT_ONCE, len(all_rows), ROWS_AT_ONCE)):
            event = draft.raw.with_details[rows]
            draft.ref[event] = communicator = number_of(draft.ref[event])
            draft.drop(event[communicator == NONE], "MPI records on undefined communicators")
            if (communicator != NONE).any():
                own = rank_of[np.searchsorted(draft.raw.starts, event, side="right") - 1]
                world = communicators.world_rank(communicator, ranks[rows], own)
                ranks[rows] = np.where(ranks[rows] == ROOT_IS_SELF, own, world) if column == ROOT else world
    event, rows = draft.rows(Kind.COLLECTIVE_END)
    draft.drop(event[draft.details[rows, OPERATION] >= Operation.NEIGHBORHOOD], "records of unknown type")


def _read_threads(draft: Draft, communicators: Communicators) -> None:
    event = draft.raw.of_kind(*TEAM_KINDS)
    draft.ref[event] = look_up(_numbers(communicators, Paradigm.OPENMP), draft.ref[event])
    draft.drop(event[draft.ref[event] == NONE], "records of undefined thread teams")
    _, rows = draft.rows(Kind.ACQUIRE_LOCK, Kind.RELEASE_LOCK)
    draft.details[rows[draft.details[rows, 1] == Model.OPENMP], 1] = 0
    switches = draft.raw.of_kind(Kind.MEASUREMENT)
    draft.ref[switches] = draft.ref[switches] == MEASUREMENT_ON
