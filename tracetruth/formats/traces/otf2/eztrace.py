"""EZTrace 2.0's own regions and its OpenMP records, turned into what Score-P would have recorded.

Its `openmp` module records forks and joins. With its `ompt` module only the master records a parallel region, and each
worker records an implicit task, of whose end it hears when it is next needed.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetruth.assembly.draft import Draft
from tracetruth.assembly.editing import inserted, kept, retimed
from tracetruth.assembly.teams import find_teams
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Communicator, Definitions, Paradigm, Region, Role
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.data.grouping import changes, combined, least, pick
from tracetruth.formats.traces.otf2.layout import Communicators, Layout
from tracetruth.formats.traces.otf2.library import UNDEFINED
from tracetruth.formats.traces.otf2.records import Records
from tracetruth.model.threads import BARRIERS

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


OPENMP_MODULE_PARALLEL = "OpenMP Parallel"
_NEGLIGIBLE_SHARE = 0.05
UNSEEN = "parallel regions whose barriers, tasks and locks EZTrace records only after eztrace_cc"


def with_observed_teams(draft: Draft, communicators: Communicators, layout: Layout) -> Communicators:
    """A team is the threads that name it. Its definition is of no use: it may share its id with an MPI communicator."""
    marks = draft.raw.of_kind(Kind.TEAM_BEGIN, Kind.TEAM_END)
    locations = draft.raw.location[marks].tolist()
    names = [(layout.locations[each].rank, ref) for each, ref in zip(locations, draft.ref[marks].tolist(), strict=True)]
    threads = defaultdict(set)
    for name, location in zip(names, locations, strict=True):
        threads[name].add(location)
    members_of = {name: tuple(sorted(each)) for name, each in threads.items()}
    ids: dict[tuple[int, ...], int] = {}
    for members in dict.fromkeys(members_of.values()):
        ids[members] = -2 - len(ids)  # No file's id is negative, and -1 stands for none.
        communicators = communicators.including(ids[members], Communicator("", members, Paradigm.OPENMP))
    draft.ref[marks] = [ids[members_of[name]] for name in names]
    tasks, rows = draft.rows(Kind.TASK_CREATE, Kind.TASK_SWITCH, Kind.TASK_COMPLETE)
    draft.ref[tasks] = pick(draft.ref[marks], np.searchsorted(marks, tasks) - 1)
    draft.details[rows, 1] += 1  # It numbers tasks from 0, which elsewhere is the implicit task.
    return communicators


def lacks_barriers(definitions: Definitions) -> bool:
    """Whether the `openmp` module ran without instrumented sources. Then not even a closing barrier is on record."""
    has_barriers = any(each.paradigm == Paradigm.OPENMP and each.role in BARRIERS for each in definitions.regions)
    return not has_barriers and any(region.name == OPENMP_MODULE_PARALLEL for region in definitions.regions)


def with_unseen_tasks(definitions: Definitions, events: Events) -> Events:
    """Threads run tasks in the closing barrier, which this trace lacks, so one that has left may still be working.

    That is to be expected where a thread leaves at once, or where the join comes long after the last one has left.
    In such a region every thread counts as busy until the join, which leaves no ground for a finding about threads.
    """
    teams, time_ns = find_teams(definitions, events), events.time_ns.copy()
    teams = teams.take((teams.end_event != NONE) & (teams.join_event != NONE))
    instance, count = teams.instance, teams.instance.max(initial=NONE) + 1
    begin_ns, end_ns, join_ns = (time_ns[each] for each in (teams.begin_event, teams.end_event, teams.join_event))
    negligible_ns = _NEGLIGIBLE_SHARE * (join_ns - least(instance, begin_ns, count)[instance])
    shortest_ns, tail_ns = (least(instance, each, count)[instance] for each in (end_ns - begin_ns, join_ns - end_ns))
    doubtful = (shortest_ns < negligible_ns) | (tail_ns > negligible_ns)
    time_ns[teams.end_event[doubtful] - 1] = time_ns[teams.end_event[doubtful]] = join_ns[doubtful]
    return retimed(events, time_ns)


def with_nested_teams(definitions: Definitions, events: Events) -> Events:
    """The regions of teams and tasks go inside their records, and a worker is in no region between two teams."""
    ends = events.of_kind(Kind.TEAM_END)
    tasks = Role.TASK, Role.TASK_UNTIED
    early = np.concatenate(
        [
            _marks(definitions, events, ends + 1, Kind.LEAVE, Role.PARALLEL) - 1,
            _marks(definitions, events, events.of_kind(Kind.TASK_SWITCH) - 1, Kind.ENTER, *tasks),
            _marks(definitions, events, events.of_kind(Kind.TASK_COMPLETE) + 1, Kind.LEAVE, *tasks) - 1,
        ]
    )
    order = np.arange(len(events))
    order[early], order[early + 1] = early + 1, early
    events = replace(events, kind=events.kind[order], ref=events.ref[order])
    is_worker = np.zeros(len(definitions.locations), np.bool_)
    is_worker[events.location[ends]] = True
    is_worker[events.location[events.of_kind(Kind.FORK)]] = False
    return kept(events, ~(enters_or_leaves(definitions, events, WORKING) & is_worker[events.location]))


def _marks(definitions: Definitions, events: Events, candidates: Ints, kind: Kind, *roles: Role) -> Ints:
    """The candidates that enter or leave, as `kind` says, a region with one of these roles."""
    regions = [number for number, region in enumerate(definitions.regions) if region.role in roles]
    candidates = candidates[(candidates != NONE) & (candidates < len(events))]
    marks: Ints = candidates[(events.kind[candidates] == kind) & np.isin(events.ref[candidates], regions)]
    return marks


CRITICAL = "OpenMP critical"
BODY = Region("OpenMP critical sblock", Paradigm.OPENMP, Role.CRITICAL_SBLOCK)


def with_locks(definitions: Definitions, events: Events) -> tuple[Definitions, Events]:
    """The `openmp` module records the wait for a critical section and its work as one visit, all under one name.

    So all are taken to share a lock, as unnamed ones do. A thread gets it when the thread that left before it did.
    """
    marks = np.flatnonzero(enters_or_leaves(definitions, events, CRITICAL))
    enter, leave = marks[:-1], marks[1:]
    is_visit = (events.kind[enter] == Kind.ENTER) & (events.kind[leave] == Kind.LEAVE)
    is_visit &= events.location[enter] == events.location[leave]
    if not is_visit.any() or len(events.of_kind(Kind.ACQUIRE_LOCK)):
        return definitions, events
    enter, leave = enter[is_visit], leave[is_visit]
    rank = definitions.rank_of[events.location[enter]]
    order = np.lexsort((events.time_ns[leave], rank))
    enter, leave = enter[order], leave[order]
    release_ns = events.time_ns[leave]
    free_ns = np.where(changes(rank[order]), 0, np.roll(release_ns, 1))
    acquire_ns = np.clip(free_ns, events.time_ns[enter], events.time_ns[enter + 1])

    count, body = len(enter), len(definitions.regions)
    after = np.concatenate([enter, enter, leave - 1, leave - 1])
    time_ns = np.concatenate([acquire_ns, acquire_ns, release_ns, release_ns])
    kind = np.repeat([Kind.ACQUIRE_LOCK, Kind.ENTER, Kind.LEAVE, Kind.RELEASE_LOCK], count)
    details = np.zeros((len(after), DETAILS_PER_EVENT), np.int64)
    details[:, 0] = np.tile(np.arange(count), 4)
    events = inserted(events, after, time_ns, kind, np.repeat([0, body, body, 0], count), details)
    return replace(definitions, regions=(*definitions.regions, BODY)), events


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
