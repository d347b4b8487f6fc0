"""Phases: the parts of a parallel region that all its work must finish before the next can begin."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Columns, Ints
from tracetruth.data.grouping import largest, least
from tracetruth.model.strands import TaskGraph


@dataclass(frozen=True, eq=False)
class Phases(Columns):
    instance: Ints
    """Of the team."""
    rank: Ints
    threads: Ints
    wall_ns: Ints
    """From the start of its first strand to the end of its last."""


def barrier_cuts_ns(graph: TaskGraph) -> Ints:
    """When each team begins and each barrier opens, on the teams' clock."""
    threads, trace = graph.threads, graph.threads.trace
    visit, barrier = threads.barriers
    member = threads.member[trace.visits.enter_event[visit]]
    left_ns = threads.team_time_ns(trace.visits.leave_event[visit], member)
    began_ns = threads.team_time_ns(trace.teams.begin_event, np.arange(len(trace.teams)))
    opened_ns = least(barrier, left_ns, barrier.max(initial=NONE) + 1)
    return np.concatenate([opened_ns, least(trace.teams.instance, began_ns, len(threads.team_size))])


def quiet_taskwaits_ns(graph: TaskGraph) -> Ints:
    """When a thread leaves a taskwait with nothing else running or queued in its team: as good as a barrier."""
    trace, strands = graph.threads.trace, graph.strands
    resumed = graph.after_taskwait[strands.owner[graph.after_taskwait] >= len(trace.tasks)]
    moments_ns = strands.start_ns[resumed]
    if not len(moments_ns):
        return moments_ns
    last = graph.ends[1]
    known = (graph.creator != NONE) & (last != NONE)
    begin_ns = np.concatenate([strands.start_ns, strands.end_ns[graph.creator[known]]])
    end_ns = np.concatenate([strands.end_ns, strands.end_ns[last[known]]])
    lasts = begin_ns < end_ns
    begun = np.searchsorted(np.sort(begin_ns[lasts]), moments_ns)
    quiet_ns: Ints = moments_ns[begun == np.searchsorted(np.sort(end_ns[lasts]), moments_ns, side="right")]
    return quiet_ns


def cut_into_phases(graph: TaskGraph, cuts_ns: Ints) -> tuple[Phases, Ints]:
    """The phases between the cuts that have any strand, and the phase of each strand."""
    threads, trace, strands = graph.threads, graph.threads.trace, graph.strands
    window = np.searchsorted(np.sort(cuts_ns), strands.start_ns, side="right")
    used = np.bincount(window) > 0
    phase = (np.cumsum(used) - 1).astype(np.int32)[window]
    member = np.zeros(used.sum(), dtype=np.int64)
    member[phase] = strands.member
    instance = trace.teams.instance[member]
    wall_ns = strands.end_ns[largest(phase, strands.end_ns, len(member))] - least(phase, strands.start_ns, len(member))
    return Phases(instance, trace.rank_of[trace.teams.location[member]], threads.team_size[instance], wall_ns), phase
