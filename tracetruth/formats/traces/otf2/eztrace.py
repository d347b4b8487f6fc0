"""EZTrace 2.0's own regions and its OpenMP records, turned into what Score-P would have recorded."""

from dataclasses import replace

import numpy as np

from tracetruth.assembly.draft import Draft
from tracetruth.assembly.editing import inserted, kept
from tracetruth.data.columns import NONE, Flags
from tracetruth.data.definitions import Communicator, Definitions, Paradigm, Region, Role
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.data.grouping import changes, combined
from tracetruth.formats.traces.otf2.communicators import Communicators
from tracetruth.formats.traces.otf2.eztrace_forks import with_nested_teams, with_observed_teams
from tracetruth.formats.traces.otf2.eztrace_locks import with_locks
from tracetruth.formats.traces.otf2.eztrace_teams import WORKING, enters_or_leaves, with_teams
from tracetruth.formats.traces.otf2.layout import Layout
from tracetruth.formats.traces.otf2.library import UNDEFINED
from tracetruth.formats.traces.otf2.records import Records

FINALIZE, TASK = "EZTrace finalize", "OpenMP task"
UNNAMED_TEAM = Communicator("unnamed team", (), Paradigm.OPENMP)
"""Stands for the team in EZTrace's records, which they leave undefined."""


def is_eztrace(records: Records) -> bool:
    return not records.creator and any(records.text(each.name) == FINALIZE for each in records.regions.values())


def including_teams(draft: Draft, communicators: Communicators, layout: Layout) -> Communicators:
    """The `openmp` module names its teams in their records. The `ompt` module leaves them undefined."""
    if (draft.ref[draft.raw.of_kind(Kind.TEAM_BEGIN)] != UNDEFINED).any():
        return with_observed_teams(draft, communicators, layout)
    return communicators.including(UNDEFINED, UNNAMED_TEAM)


def normalised(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """`Working` spans a thread's life, so it is the program. The finalize region overlaps its end, and goes."""
    definitions = replace(definitions, regions=tuple(map(_described, definitions.regions)))
    events = kept(events, ~enters_or_leaves(definitions, events, FINALIZE))
    if UNNAMED_TEAM not in definitions.communicators:
        has_teams = len(events.of_kind(Kind.TEAM_END))
        return with_locks(definitions, with_nested_teams(definitions, events)) if has_teams else (definitions, events)
    return with_teams(definitions, _with_tasks(definitions, events))


def _described(region: Region) -> Region:
    """EZTrace gives the executable as every region's source file."""
    file = region.file if region.paradigm == Paradigm.MPI or region.line else ""
    return replace(region, role=Role.PROGRAM if region.name == WORKING else region.role, file=file)


def _with_tasks(definitions: Definitions, events: Events) -> Events:
    """EZTrace leaves the task region before every switch and enters it after, and records no completion.

    Its task numbers count through the whole process, and a switch names the running thread, not the creating one.
    """
    rows = events.rows_of(Kind.TASK_SWITCH)
    switch, number = events.with_details[rows], events.details[rows, 1]
    location = events.location[switch]
    explicit = np.flatnonzero(number != 0)
    task = combined(definitions.rank_of[location[explicit]], number[explicit])
    order = np.lexsort((events.time_ns[switch[explicit]], task))
    is_first = changes(task[order])
    first, last = explicit[order[is_first]], explicit[order[np.roll(is_first, -1)]]
    last = last[np.append(location, NONE)[last + 1] == location[last]]
    ends = switch[last + 1] - 1

    keep: Flags = ~enters_or_leaves(definitions, events, TASK)
    keep[np.minimum(switch[first] + 1, len(events) - 1)] = keep[ends] = True
    details, completed = events.details.copy(), np.zeros((len(last), DETAILS_PER_EVENT), np.int64)
    details[rows[explicit], 0] = details[events.rows_of(Kind.TASK_CREATE), 0] = 0
    completed[:, 1] = number[last]
    completions = events.time_ns[ends], np.full(len(ends), Kind.TASK_COMPLETE), events.ref[ends + 1], completed
    return kept(inserted(replace(events, details=details), ends, *completions), np.insert(keep, ends + 1, True))
