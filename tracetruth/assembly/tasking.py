"""Which OpenMP task each event belongs to."""

from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.teams import team_rows
from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import changes, combined, count_below, least, numbered_by, pick
from tracetruth.data.tables import TaskEdges, Tasks, Teams, Visits
from tracetruth.support.compiled import compiled

TEAM_BEGIN, TEAM_END, TASK_SWITCH = int(Kind.TEAM_BEGIN), int(Kind.TEAM_END), int(Kind.TASK_SWITCH)


@dataclass(frozen=True)
class TaskRecords:
    """The events that name a task."""

    event: Ints
    kind: Ints
    task: Ints
    """-1 for an implicit task."""
    team_row: Ints

    @property
    def tasks(self) -> int:
        return int(self.task.max(initial=NONE)) + 1


@dataclass(frozen=True)
class Spans:
    """Runs of events, in the events' order, that each belong to one thread and one task."""

    begin: Ints
    end: Ints
    task: Ints
    owner: Ints
    """Whose region stack the events use: a number for each location and for each explicit task."""

    def task_at(self, events: Ints) -> Ints:
        """The task of each of these sorted events."""
        if self.task.max(initial=NONE) == NONE:
            return np.full(len(events), NONE, Row)
        return self.task[count_below(self.begin, events + 1) - 1]

    def by_owner(self, events: Events) -> Ints:
        """The spans of one owner after another, each owner's in the order of time, on whatever thread."""
        order = np.argsort(self.owner, kind="stable")
        owner = self.owner[order]
        moves = ~changes(owner) & changes(events.location[self.begin[order]])
        if moves.any():
            places = np.isin(owner, owner[moves])
            rows = order[places]
            first_ns, last_ns = events.time_ns[self.begin[rows]], events.time_ns[self.end[rows] - 1]
            order[places] = rows[np.lexsort((last_ns, first_ns, owner[places]))]
        return order


def task_records(events: Events, teams: Teams, rank_of: Ints) -> TaskRecords:
    rows = events.rows_of(Kind.TASK_CREATE, Kind.TASK_DEPENDS, Kind.TASK_SWITCH, Kind.TASK_COMPLETE).astype(Row)
    event, kind = events.with_details[rows].astype(Row), events.detailed_kind[rows]
    if not len(event):
        return TaskRecords(event, kind, event, event)
    team_row, task = team_rows(events, teams, event), np.full(len(event), NONE, Row)
    explicit = events.details[rows, 1] != 0
    rows, named = rows[explicit], event[explicit]
    # Generation numbers may start again in each execution of a parallel region.
    identity = combined(rank_of[events.location[named]], pick(teams.instance, team_row[explicit]))
    for column in range(2):
        identity = combined(identity, events.details[rows, column])
    task[explicit] = numbered_by(identity, np.where(kind[explicit] == Kind.TASK_CREATE, named - len(events), named))
    return TaskRecords(event, kind, task, team_row)


def find_spans(events: Events, records: TaskRecords) -> Spans:
    firsts = events.starts[:-1][np.diff(events.starts) > 0]
    begin, task = firsts, np.full(len(firsts), NONE)
    if records.tasks:
        moves = (records.kind == Kind.TASK_SWITCH) | (records.kind == Kind.TASK_COMPLETE)
        is_mark = (events.kind == TEAM_BEGIN) | (events.kind == TEAM_END)
        is_mark[firsts] = is_mark[records.event[moves]] = True
        begin = np.flatnonzero(is_mark)
        task = np.full(len(begin), NONE)
        task[count_below(begin, records.event[moves])] = records.task[moves]
        came_from, bases = np.full(records.tasks, NONE), np.empty(len(begin), np.int64)
        _follow_tasks(events.kind[begin], events.location[begin], _stay_put(events, records), task, came_from, bases)
    owner = np.where(task == NONE, events.location[begin], len(events.starts) + task)
    return Spans(*(column.astype(Row) for column in (begin, np.append(begin, len(events))[1:], task, owner)))


def _stay_put(events: Events, records: TaskRecords) -> Flags:
    """Whether each task runs on one thread only."""
    switches = (records.kind == Kind.TASK_SWITCH) & (records.task != NONE)
    task, location = records.task[switches], events.location[records.event[switches]].astype(np.int64)
    stays = np.ones(records.tasks, np.bool_)
    stays[task[location != least(task, location, records.tasks)[task]]] = False
    return stays


@compiled
def _follow_tasks(kind: Ints, location: Ints, can_resume: Flags, task: Ints, came_from: Ints, bases: Ints) -> None:
    """Replace the task that each mark names by the task that runs after it.

    Score-P records no switch when a task completes: its thread is back where it took the task up.
    `base` stands for the implicit task, which is an explicit one if that has forked a team of its own.
    """
    current, base, depth = NONE, NONE, 0
    for mark in range(len(kind)):
        if mark and location[mark] != location[mark - 1]:
            current, base, depth = NONE, NONE, 0
        named = task[mark]
        if kind[mark] == TEAM_BEGIN:
            bases[depth], base, depth = base, current, depth + 1
        elif kind[mark] == TEAM_END and depth:
            current, base, depth = base, bases[depth - 1], depth - 1
        elif kind[mark] == TASK_SWITCH:
            if named != NONE and came_from[named] == NONE:
                came_from[named] = mark
            current = base if named == NONE else named
        elif named != NONE and named == current:
            can_resume[named] = False
            taken_up = came_from[named]
            back = task[taken_up - 1] if taken_up and location[taken_up - 1] == location[mark] else NONE
            current = back if back != NONE and can_resume[back] else base
        task[mark] = current


def task_table(records: TaskRecords, teams: Teams, spans: Spans, events: Events, visits: Visits) -> Tasks:
    if not records.tasks:
        return Tasks.empty()
    record_ns = events.time_ns[records.event]

    def first(task: Ints, time_ns: Ints) -> Ints:
        rows = np.full(records.tasks, NONE)
        _find_earliest(task, time_ns, rows)
        return rows

    def first_of(kind: Kind) -> Ints:
        return first(np.where(records.kind == int(kind), records.task, NONE), record_ns)

    instance = pick(teams.instance, records.team_row[first(records.task, record_ns)])
    create, start, complete = map(first_of, (Kind.TASK_CREATE, Kind.TASK_SWITCH, Kind.TASK_COMPLETE))
    parent, visit = pick(spans.task_at(records.event), create), first(visits.task, visits.enter_ns)
    columns = instance, parent, visit, *(pick(records.event, rows) for rows in (create, start, complete))
    return Tasks(*(column.astype(Row) for column in columns))


@compiled
def _find_earliest(task: Ints, time_ns: Ints, earliest: Ints) -> None:
    for row, own in enumerate(task):
        if own != NONE and (earliest[own] == NONE or time_ns[row] < time_ns[earliest[own]]):
            earliest[own] = row


def task_edges(records: TaskRecords) -> TaskEdges:
    depends = np.flatnonzero(records.kind == Kind.TASK_DEPENDS)
    creates = np.flatnonzero(records.kind == Kind.TASK_CREATE)
    after = pick(records.task, pick(creates, count_below(creates, depends) - 1))
    edges = TaskEdges(records.task[depends], after.astype(Row))
    return edges.take((edges.before != NONE) & (edges.after != NONE))
