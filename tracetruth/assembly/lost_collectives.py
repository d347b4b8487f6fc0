"""Restoring the lost records of collective calls, without which a rank's later calls join the wrong operations."""

import numpy as np

from tracetruth.assembly.editing import inserted
from tracetruth.assembly.holes import calls_without_record
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import OPERATION, ROOT, Events, Kind
from tracetruth.data.grouping import combined, largest, least, numbered, pick
from tracetruth.data.tables import Visits


def with_restored_collectives(events: Events, running: Ints, visits: Visits) -> Events:
    """Each call that lacks its record gets a copy from like calls on its location, if those are all one operation.

    Like calls have the same region or call path and, if that leaves a doubt, the same operation before them.
    """
    event, details = events.detailed(Kind.COLLECTIVE_END)
    holes = calls_without_record(visits, running[event])
    if not len(holes):
        return events
    calls = np.concatenate([running[event], holes])
    operation = numbered(combined(events.ref[event], details[:, OPERATION], details[:, ROOT]))
    in_order, before = np.argsort(np.append(event, visits.leave_event[holes])), np.full(len(calls), NONE)
    # What a hole was is not known yet, so it is like no other call.
    before[in_order[1:]] = np.append(operation, np.arange(len(event), len(calls)))[in_order[:-1]]

    model = np.full(len(holes), NONE)
    location, region, callpath = (pick(column, calls) for column in (visits.location, visits.region, visits.callpath))
    for likeness in ([region], [callpath], [callpath, before], [region, before]):
        sort = numbered(combined(location, *likeness))
        agreed = _agreeing_row(sort[: len(event)], operation, len(calls))[sort[len(event) :]]
        model = np.where(model == NONE, agreed, model)
    holes, model = holes[model != NONE], model[model != NONE]
    kind, communicator = np.full(len(holes), Kind.COLLECTIVE_END), events.ref[event[model]]
    return inserted(events, visits.leave_event[holes] - 1, visits.leave_ns[holes], kind, communicator, details[model])


def _agreeing_row(group: Ints, values: Ints, groups: int) -> Ints:
    """For each group, one of its rows if all have the same value; else -1."""
    row = largest(group, values, groups)
    return np.where(values[row] == least(group, values, groups), row, NONE)
