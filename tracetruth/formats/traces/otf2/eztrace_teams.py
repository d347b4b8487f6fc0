"""Forks, teams and joins for EZTrace's parallel regions.

Only the master records the region. Each worker records an implicit task, and hears of its end when it is next needed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetruth.assembly.editing import inserted, kept
from tracetruth.data.columns import Flags
from tracetruth.data.definitions import Communicator, Definitions, Paradigm
from tracetruth.data.events import Events, Kind

WORKING, PARALLEL, IMPLICIT_TASK = "Working", "OpenMP parallel", "OpenMP implicit task"


def enters_or_leaves(definitions: Definitions, events: Events, name: str) -> Flags:
    numbers = [number for number, region in enumerate(definitions.regions) if region.name == name]
    return (events.kind <= Kind.LEAVE) & np.isin(events.ref, numbers)


def with_teams(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    edits = _Edits(definitions, events)
    for enter, leave in _outermost_parallel_regions(definitions, events):
        edits.add_team(enter, leave)
    return edits.applied()


def _outermost_parallel_regions(definitions: Definitions, events: Events) -> Iterator[tuple[int, int]]:
    marks = np.flatnonzero(enters_or_leaves(definitions, events, PARALLEL))
    for master, location in enumerate(definitions.locations):
        if location.thread == 0:
            own = marks[slice(*np.searchsorted(marks, events.starts[master : master + 2]))]
            enters = events.kind[own] == Kind.ENTER
            depth = np.cumsum(np.where(enters, 1, -1))
            yield from zip(own[enters & (depth == 1)].tolist(), own[~enters & (depth == 0)].tolist(), strict=False)


class _Edits:
    def __init__(self, definitions: Definitions, events: Events) -> None:
        self._definitions, self._events = definitions, events
        self._teams: dict[tuple[int, ...], int] = {}
        self._new: list[tuple[int, int, int, int]] = []
        """Rows of the event to follow, time, kind and ref."""
        self._time_ns, self._ref = events.time_ns.copy(), events.ref.copy()
        is_implicit, is_life = (enters_or_leaves(definitions, events, name) for name in (IMPLICIT_TASK, WORKING))
        self._keep = ~is_implicit & (events.kind != Kind.TEAM_BEGIN) & (events.kind != Kind.TEAM_END)
        self._lives = np.flatnonzero(is_life)
        self._boundaries = np.append(np.flatnonzero(is_implicit | is_life), len(events))
        begins = np.flatnonzero(is_implicit & (events.kind == Kind.ENTER))
        self._begins = begins[np.argsort(events.time_ns[begins], kind="stable")]
        self._begin_ns = events.time_ns[self._begins]

    def add_team(self, enter: int, leave: int) -> None:
        events, locations = self._events, self._definitions.locations
        master, region = int(events.location[enter]), int(events.ref[enter])
        fork_ns, join_ns = int(events.time_ns[enter]), int(events.time_ns[leave])
        begins: dict[int, int] = {}
        for begin in self._begins[slice(*np.searchsorted(self._begin_ns, [fork_ns, join_ns]))].tolist():
            worker = int(events.location[begin])
            if worker != master and locations[worker].rank == locations[master].rank:
                begins.setdefault(worker, begin)
        members = (master, *sorted(begins))
        team = self._teams.setdefault(members, len(self._definitions.communicators) + len(self._teams))
        self._keep[enter] = False
        self._add(enter, fork_ns, (Kind.FORK, len(members)), (Kind.TEAM_BEGIN, team), (Kind.ENTER, region))
        self._add(leave, join_ns, (Kind.TEAM_END, team), (Kind.JOIN, 0))
        self._name_team(slice(enter, leave), team)
        for worker, begin in begins.items():
            self._add_worker(worker, begin, team, region, join_ns)

    def _add_worker(self, worker: int, begin: int, team: int, region: int, join_ns: int) -> None:
        events = self._events
        end = int(min(self._boundaries[np.searchsorted(self._boundaries, begin) + 1], events.starts[worker + 1]))
        self._add(begin, int(events.time_ns[begin]), (Kind.TEAM_BEGIN, team), (Kind.ENTER, region))
        if events.kind[end - 1] == Kind.ENTER and end - 1 != begin:
            # The closing barrier of the run's last parallel region is never left.
            self._add(end - 1, join_ns, (Kind.LEAVE, int(events.ref[end - 1])))
        self._add(end - 1, join_ns, (Kind.LEAVE, region), (Kind.TEAM_END, team))
        self._time_ns[begin:end] = np.minimum(self._time_ns[begin:end], join_ns)
        self._name_team(slice(begin, end), team)
        self._keep[self._lives[slice(*np.searchsorted(self._lives, events.starts[worker : worker + 2]))]] = False

    def _add(self, after: int, time_ns: int, *kinds_and_refs: tuple[Kind, int]) -> None:
        self._new += [(after, time_ns, kind, ref) for kind, ref in kinds_and_refs]

    def _name_team(self, span: slice, team: int) -> None:
        kind = self._events.kind[span]
        self._ref[span][(kind >= Kind.TASK_CREATE) & (kind <= Kind.TASK_COMPLETE)] = team

    def applied(self) -> tuple[Definitions, Events]:
        after, time_ns, kind, ref = np.array(self._new, np.int64).reshape(-1, 4).T
        events = inserted(replace(self._events, time_ns=self._time_ns, ref=self._ref), after, time_ns, kind, ref)
        teams = (Communicator("", members, Paradigm.OPENMP) for members in self._teams)
        definitions = replace(self._definitions, communicators=(*self._definitions.communicators, *teams))
        return definitions, kept(events, np.insert(self._keep, after + 1, True))
