"""EZTrace 2.0's own regions, and its OpenMP records, turned into what Score-P would have recorded."""

from dataclasses import replace

import numpy as np

from tracetruth.data.columns import NONE, Flags
from tracetruth.data.definitions import Communicator, Definitions, Paradigm, Region, Role
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.formats.otf2.records import Records
from tracetruth.structure.editing import inserted, kept
from tracetruth.structure.grouping import changes, combined

FINALIZE, WORKING = "EZTrace finalize", "Working"
PARALLEL, IMPLICIT_TASK, TASK = "OpenMP parallel", "OpenMP implicit task", "OpenMP task"
UNNAMED_TEAM = Communicator("", (), Paradigm.OPENMP)
"""Stands for the team in EZTrace's records, which they leave undefined."""


def is_eztrace(records: Records) -> bool:
    return not records.creator and any(records.text(each.name) == FINALIZE for each in records.regions.values())


def normalised(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """`Working` spans a thread's life, so it is the program. The finalize region overlaps its end, and goes."""
    regions = tuple(map(_described, definitions.regions))
    definitions = replace(definitions, regions=regions)
    events = kept(events, ~_in_region(definitions, events, FINALIZE))
    if UNNAMED_TEAM not in definitions.communicators:
        return definitions, events
    return _with_teams(definitions, _with_tasks(definitions, events))


def _described(region: Region) -> Region:
    """EZTrace gives the executable as every region's source file."""
    file = region.file if region.paradigm == Paradigm.MPI or region.line else ""
    return replace(region, role=Role.PROGRAM if region.name == WORKING else region.role, file=file)


def _in_region(definitions: Definitions, events: Events, name: str) -> Flags:
    """Whether each event enters or leaves the region."""
    numbers = [number for number, region in enumerate(definitions.regions) if region.name == name]
    return (events.kind <= Kind.LEAVE) & np.isin(events.ref, numbers)


def _with_tasks(definitions: Definitions, events: Events) -> Events:
    """EZTrace leaves the task region before every switch and enters it after, and records no completion.

    Its task numbers count through the whole process, and a switch names the running thread, not the creating one.
    """
    switch, details = events.detailed(Kind.TASK_SWITCH)
    location, number = events.location[switch], details[:, 1]
    rank = np.array([each.rank for each in definitions.locations])[location]
    is_task_region = np.append(_in_region(definitions, events, TASK), False)
    runs = np.flatnonzero(number != 0)
    task = combined(rank[runs], number[runs])
    order = np.lexsort((events.time_ns[switch[runs]], task))
    is_first = changes(task[order])
    first, last = runs[order[is_first]], runs[order[np.roll(is_first, -1)]]
    last = last[(last + 1 < len(switch)) & (np.append(location, NONE)[last + 1] == location[last])]

    keep = ~is_task_region
    keep[switch[first] + 1] = keep[switch[last + 1] - 1] = True
    named = events.details.copy()
    names_task = (events.kind[events.with_details] == Kind.TASK_CREATE) | np.isin(events.with_details, switch[runs])
    named[names_task, 0] = 0
    after, completed = switch[last + 1] - 1, np.zeros((len(last), DETAILS_PER_EVENT), np.int64)
    completed[:, 1] = number[last]
    kinds = np.full(len(after), Kind.TASK_COMPLETE)
    events = inserted(
        replace(events, details=named), after, events.time_ns[after], kinds, events.ref[after + 1], completed
    )
    return kept(events, np.insert(keep[:-1], after + 1, True))


def _with_teams(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """Only the master records a parallel region. The workers record implicit tasks, and learn of their end late."""
    teams = _Teams(definitions, events)
    is_parallel = _in_region(definitions, events, PARALLEL)
    for master, location in enumerate(definitions.locations):
        own = np.arange(events.starts[master], events.starts[master + 1])
        marks = own[is_parallel[own]] if location.thread == 0 else own[:0]
        depth = np.cumsum(np.where(events.kind[marks] == Kind.ENTER, 1, -1))
        enters = marks[(depth == 1) & (events.kind[marks] == Kind.ENTER)]
        for enter, leave in zip(enters.tolist(), marks[depth == 0].tolist(), strict=False):
            teams.add(master, enter, leave)
    return teams.finished()


class _Teams:
    """The edits that turn parallel regions into forks, teams and joins."""

    def __init__(self, definitions: Definitions, events: Events) -> None:
        self._definitions, self._events = definitions, events
        self._communicators = {each: number for number, each in enumerate(definitions.communicators)}
        self._added: list[Communicator] = []
        self._new: list[tuple[int, int, int, int]] = []
        self._time_ns, self._ref = events.time_ns.copy(), events.ref.copy()
        is_implicit = _in_region(definitions, events, IMPLICIT_TASK)
        self._keep = ~is_implicit & (events.kind != Kind.TEAM_BEGIN) & (events.kind != Kind.TEAM_END)
        self._ends = np.flatnonzero(is_implicit | _in_region(definitions, events, WORKING))
        begins = np.flatnonzero(is_implicit & (events.kind == Kind.ENTER))
        self._begins = begins[np.argsort(events.time_ns[begins], kind="stable")]
        self._begin_ns = events.time_ns[self._begins]

    def add(self, master: int, enter: int, leave: int) -> None:
        events, locations = self._events, self._definitions.locations
        fork_ns, join_ns, region = int(events.time_ns[enter]), int(events.time_ns[leave]), int(events.ref[enter])
        during = self._begins[slice(*np.searchsorted(self._begin_ns, [fork_ns, join_ns]))]
        begins = {
            worker: begin
            for begin, worker in zip(during[::-1].tolist(), events.location[during[::-1]].tolist(), strict=True)
            if worker != master and locations[worker].rank == locations[master].rank
        }
        team = self._team((master, *sorted(begins)))
        self._keep[enter] = False
        self._new += [(enter, fork_ns, Kind.FORK, len(begins) + 1), (enter, fork_ns, Kind.TEAM_BEGIN, team)]
        self._new += [(enter, fork_ns, Kind.ENTER, region), (leave, join_ns, Kind.TEAM_END, team)]
        self._new += [(leave, join_ns, Kind.JOIN, 0)]
        self._name_team(enter, leave, team)
        for worker, begin in begins.items():
            later = self._ends[np.searchsorted(self._ends, begin, side="right") :]
            last = min([*later[:1].tolist(), int(events.starts[worker + 1])]) - 1
            begin_ns = int(events.time_ns[begin])
            self._new += [(begin, begin_ns, Kind.TEAM_BEGIN, team), (begin, begin_ns, Kind.ENTER, region)]
            if events.kind[last] == Kind.ENTER and last != begin:
                self._new += [(last, join_ns, Kind.LEAVE, int(events.ref[last]))]
            self._new += [(last, join_ns, Kind.LEAVE, region), (last, join_ns, Kind.TEAM_END, team)]
            np.minimum(self._time_ns[begin : last + 1], join_ns, out=self._time_ns[begin : last + 1])
            self._name_team(begin, last + 1, team)
            own = self._ends[slice(*np.searchsorted(self._ends, events.starts[worker : worker + 2]))]
            self._keep[own[[0, -1]]] = False

    def _team(self, members: tuple[int, ...]) -> int:
        team = Communicator("", members, Paradigm.OPENMP)
        if team not in self._communicators:
            self._communicators[team] = len(self._definitions.communicators) + len(self._added)
            self._added.append(team)
        return self._communicators[team]

    def _name_team(self, begin: int, end: int, team: int) -> None:
        kind = self._events.kind[begin:end]
        self._ref[begin:end][(kind >= Kind.TASK_CREATE) & (kind <= Kind.TASK_COMPLETE)] = team

    def finished(self) -> tuple[Definitions, Events]:
        after, time_ns, kind, ref = np.array(self._new, np.int64).reshape(-1, 4).T
        events = inserted(replace(self._events, time_ns=self._time_ns, ref=self._ref), after, time_ns, kind, ref)
        events = kept(events, np.insert(self._keep, after + 1, True))
        communicators = (*self._definitions.communicators, *self._added)
        return replace(self._definitions, communicators=communicators), events
