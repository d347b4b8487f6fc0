"""Matching the calls of one collective operation, also where records were lost."""

from collections import Counter

import numpy as np

from tracetruth.assembly.editing import inserted
from tracetruth.assembly.lost_messages import Side, aligned, calls_without_record
from tracetruth.assembly.nesting import LEFT_OPEN, NEVER_ENTERED
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Definitions, Operation, Role
from tracetruth.data.events import OPERATION, RECEIVED, REQUEST, ROOT, SENT, Events, Kind
from tracetruth.data.grouping import (
    changes,
    combined,
    largest,
    latest_before,
    least,
    numbered,
    numbered_by,
    occurrence,
    pick,
    quantile_by,
)
from tracetruth.data.tables import Collectives, Visits

INCOMPLETE = "collective calls that lack a member"
_MEETINGS = (Operation.BARRIER, Operation.ALLREDUCE, Operation.ALLGATHER, Operation.ALLTOALL)
_CLOCK_ERROR_NS, _CLOCK_DRIFT = 200_000, 1e-4
_LOSS_WITHOUT_HOLE = 1.0
"""As much as the largest jump in time costs, so that noise alone shifts no call."""
_OPERATION_OF_ROLE = {
    Role.COLL_NEIGHBOR: Operation.NEIGHBORHOOD,
    Role.RMA: Operation.WINDOW,
    Role.FILE_IO: Operation.FILE,
}
"""Whatever their records say, these calls need not wait for every member."""


def match_collectives(
    definitions: Definitions, events: Events, running: Ints, visits: Visits, skipped: Counter[str]
) -> Collectives:
    """The n-th call that each member begins on a communicator is one operation, if all agree on what it is."""
    event, details = events.detailed(Kind.COLLECTIVE_END)
    if not len(event):
        return Collectives.empty()
    rank_of = definitions.rank_of
    start = _starts(events, event, rank_of)
    order = np.argsort(events.time_ns[start], kind="stable")
    event, start, details = event[order], start[order], details.take(order, axis=0)
    location, communicator = events.location[event].astype(np.int64), events.ref[event].astype(np.int64)
    size = np.array([len(each.members) for each in definitions.communicators])[communicator]
    rank, operation = rank_of[location], details[:, OPERATION]
    by_role = np.array([_OPERATION_OF_ROLE.get(region.role, NONE) for region in definitions.regions], np.int64)
    series = combined(communicator, np.where(size == 0, rank, NONE))
    if (by_role != NONE).any():
        special = pick(by_role, pick(visits.region, running[start]))
        operation, series = np.where(special == NONE, operation, special), combined(series, special)

    turn = occurrence(combined(series, rank))
    instance = numbered(combined(series, turn, operation))
    is_whole = np.bincount(instance)[instance] >= size
    # A recording that merely stops leaves regions open, and shifts nothing.
    if skipped[NEVER_ENTERED] or (not is_whole.all() and not skipped[LEFT_OPEN]):
        sort, holes_ns = combined(operation, details[:, ROOT]), _holes_ns(events, running, visits, rank_of)
        turn = _turns_by_time(series, rank, sort, events.time_ns[event], holes_ns)
        instance = numbered(combined(series, turn, operation))
        meets = np.flatnonzero(np.isin(operation, _MEETINGS) & (turn != NONE) & (running[start] != NONE))
        begin_ns, end_ns = visits.enter_ns[running[start[meets]]], events.time_ns[event[meets]]
        turn[meets[~_overlap(instance[meets], rank[meets], begin_ns, end_ns)]] = NONE
        instance = numbered(combined(series, turn, operation))
        is_whole = (np.bincount(instance)[instance] >= size) & (turn != NONE)
    whole = np.flatnonzero(is_whole)
    skipped[INCOMPLETE] = len(event) - len(whole)

    instance = numbered_by(instance[whole], whole)
    by_instance = np.argsort(combined(instance, location[whole]), kind="stable")
    rows = whole[by_instance]
    root, sent, received = (details[rows, column] for column in (ROOT, SENT, RECEIVED))
    return Collectives(
        instance[by_instance], location[rows], running[event[rows]], communicator[rows],
        operation[rows], root, sent, received, event[rows], running[start[rows]],
    )  # fmt: skip


def _starts(events: Events, ends: Ints, rank_of: Ints) -> Ints:
    """For each COLLECTIVE_END, the record of its request if it has one, or else itself."""
    completes = np.flatnonzero(events.kind[ends - 1] == Kind.ICOLLECTIVE_COMPLETE)
    if not len(completes):
        return ends
    requested, completed = events.of_kind(Kind.ICOLLECTIVE_REQUEST), ends[completes] - 1
    both = np.append(requested, completed)
    request = combined(rank_of[events.location[both]], events.details[events.with_details.searchsorted(both), REQUEST])
    time_ns, count = events.time_ns[both], len(requested)
    found = pick(requested, latest_before(request[:count], time_ns[:count], request[count:], time_ns[count:]))
    starts = ends.copy()
    starts[completes[found != NONE]] = found[found != NONE]
    return starts


def _holes_ns(events: Events, running: Ints, visits: Visits, rank_of: Ints) -> list[Ints]:
    """For each rank, when it has a trace of a collective call without its COLLECTIVE_END, in rising order."""
    marks = events.of_kind(Kind.COLLECTIVE_BEGIN, Kind.COLLECTIVE_END)
    is_end = events.kind[marks] == Kind.COLLECTIVE_END
    calls = np.flatnonzero(np.isin(visits.region, pick(visits.region, running[marks])))
    holes = np.append(marks[~is_end & ~np.roll(is_end, -1)], visits.enter_event[np.setdiff1d(calls, running[marks])])
    rank, time_ns = rank_of[events.location[holes]], events.time_ns[holes]
    return np.split(time_ns[np.lexsort((time_ns, rank))], np.bincount(rank, minlength=len(rank_of)).cumsum())


def _turns_by_time(series: Ints, rank: Ints, sort: Ints, end_ns: Ints, holes_ns: list[Ints]) -> Ints:
    """Each call's place in its series, or -1, from aligning its rank's calls with those of the rank that has most.

    Members end an operation a steady time apart, whatever their clocks, so a jump in that time marks a lost call.
    """
    turn, order = np.full(len(rank), NONE), np.lexsort((rank, series))
    for rows in np.split(order, np.flatnonzero(changes(series[order]))[1:]):
        members = np.split(rows, np.flatnonzero(changes(rank[rows]))[1:])
        sides = [Side(end_ns[own], sort[own], end_ns[own], holes_ns[rank[own[0]]]) for own in members]
        reference = max(sides, key=lambda side: len(side.time_ns))
        for own, side in zip(members, sides, strict=True):
            if np.array_equal(side.nbytes, reference.nbytes) and not (len(side.holes_ns) and len(reference.holes_ns)):
                turn[own] = np.arange(len(own))
            elif (places := aligned(side, reference, _LOSS_WITHOUT_HOLE)) is not None:
                turn[own] = places
    return turn


def _overlap(instance: Ints, rank: Ints, begin_ns: Ints, end_ns: Ints) -> Flags:
    """Whether each call overlaps that of its operation's lowest rank, under a skew that most such pairs allow."""
    if not len(instance):
        return np.ones(0, dtype=bool)
    first = largest(instance, -rank, instance.max() + 1)[instance]
    pair, error_ns = numbered(combined(rank, rank[first])), _CLOCK_ERROR_NS + _CLOCK_DRIFT * np.ptp(end_ns)
    least_ns, most_ns = begin_ns - end_ns[first], end_ns - begin_ns[first]
    apart_ns = np.maximum(least_ns - quantile_by(pair, most_ns, 0.25), quantile_by(pair, least_ns, 0.75) - most_ns)
    return np.asarray(apart_ns <= error_ns)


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
