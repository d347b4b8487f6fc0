"""The teams and tasks of EZTrace's `openmp` module, which records forks and joins itself, unlike its `ompt` module."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tracetruth.assembly.draft import Draft
from tracetruth.assembly.editing import kept
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Communicator, Definitions, Paradigm, Role
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import pick
from tracetruth.formats.traces.otf2.communicators import Communicators
from tracetruth.formats.traces.otf2.eztrace_teams import WORKING, enters_or_leaves
from tracetruth.formats.traces.otf2.layout import Layout
from tracetruth.model.threads import BARRIERS

PARALLEL = "OpenMP Parallel"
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


def unseen_regions(definitions: Definitions, events: Events) -> dict[str, int]:
    """Without instrumented sources not even the closing barrier is on record, and waiting passes for work."""
    names = {region.name for region in definitions.regions}
    if PARALLEL not in names or any(
        each.paradigm == Paradigm.OPENMP and each.role in BARRIERS for each in definitions.regions
    ):
        return {}
    return {UNSEEN: len(events.of_kind(Kind.FORK))}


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
