"""From events to a `Trace`. The simulator and the file readers both come through here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tracetruth.assembly.callpaths import find_callpaths
from tracetruth.assembly.collectives import INCOMPLETE, match_collectives, with_restored_collectives
from tracetruth.assembly.editing import going_back, retimed
from tracetruth.assembly.messages import match_messages
from tracetruth.assembly.nesting import Nesting, mended, nest
from tracetruth.assembly.tasking import find_spans, task_edges, task_records, task_table
from tracetruth.assembly.teams import find_teams, match_locks
from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.data.tables import Readings, Visits
from tracetruth.data.trace import Trace
from tracetruth.support import limits


def assemble(definitions: Definitions, events: Events, skipped: Mapping[str, int] | None = None) -> Trace:
    """Derive every table. Events that are out of order or badly nested are mended first, and counted in `skipped`."""
    counts = Counter(skipped or {})
    definitions, events = standardised(definitions, events)
    if backwards := len(going_back(events)):
        counts["timestamps that run backwards"] += backwards
        events = retimed(events, events.time_ns)
    rank_of = definitions.rank_of
    teams = find_teams(definitions, events)
    records = task_records(events, teams, rank_of)
    spans = find_spans(events, records)
    nesting = nest(events, spans, len(definitions.regions))
    if not nesting.is_sound:
        return assemble(definitions, mended(events, nesting, spans, counts), counts)
    limits.NESTING.check(nesting.depth, "The trace")

    running, task = nesting.running, spans.task_at(nesting.enter_event)
    callpaths, callpath = find_callpaths(definitions, events, nesting, teams, task)
    visits = _visits(events, nesting, callpath, task)
    collectives = match_collectives(definitions, events, running, visits, counts)
    if counts[INCOMPLETE] and len(restored := with_restored_collectives(events, running, visits)) > len(events):
        added = Counter({"collective records that were restored": len(restored) - len(events)})
        trace = assemble(definitions, restored, counts + added)
        if trace.skipped.get(INCOMPLETE, 0) < counts[INCOMPLETE]:
            return trace
    return Trace(
        definitions,
        events,
        running,
        callpaths,
        visits,
        match_messages(events, running, visits, rank_of, counts),
        collectives,
        teams,
        task_table(records, teams, spans, events, visits),
        task_edges(records),
        match_locks(events, running, rank_of, counts),
        _readings(events),
        dict(sorted((+counts).items())),
    )


def standardised(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """The same content in the one form that a `Trace` holds."""
    return _with_sorted_parameters(definitions, _in_standard_types(events))


def _in_standard_types(events: Events) -> Events:
    """Other types would each compile the kernels again."""
    return Events(
        np.ascontiguousarray(events.starts, np.int64),
        np.ascontiguousarray(events.time_ns, np.int64),
        np.ascontiguousarray(events.kind, np.int8),
        np.ascontiguousarray(events.ref, np.int32),
        np.ascontiguousarray(events.details, np.int64).reshape(-1, DETAILS_PER_EVENT),
    )


def _with_sorted_parameters(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """Files have no table of parameter values, so only those in use, in one fixed order, can be read back."""
    if not definitions.parameters:
        return definitions, events
    given = events.of_kind(Kind.PARAMETER)
    parameters = tuple(sorted({definitions.parameters[each] for each in np.unique(events.ref[given])}))
    number_of = {parameter: number for number, parameter in enumerate(parameters)}
    ref = events.ref.copy()
    ref[given] = np.array([number_of.get(each, 0) for each in definitions.parameters])[ref[given]]
    return replace(definitions, parameters=parameters), replace(events, ref=ref)


def _visits(events: Events, nesting: Nesting, callpath: Ints, task: Ints) -> Visits:
    enter, leave = nesting.enter_event, nesting.leave_event
    nesting.running.flags.writeable = False
    return Visits(
        location=events.location[enter].astype(np.int64),
        region=events.ref[enter],
        callpath=callpath,
        parent=nesting.parent,
        task=task,
        enter_ns=events.time_ns[enter],
        leave_ns=events.time_ns[leave],
        exclusive_ns=nesting.exclusive_ns,
        enter_event=enter,
        leave_event=leave,
    )


def _readings(events: Events) -> Readings:
    event, details = events.detailed(Kind.COUNTER)
    value = np.ascontiguousarray(details[:, 0]).view(np.float64)
    counter, location = events.ref[event].astype(np.int64), events.location[event].astype(np.int64)
    return Readings(counter, location, events.time_ns[event], value, event)
