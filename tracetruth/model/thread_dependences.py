"""What the threads of a rank wait for: forks, joins, barriers, tasks and locks; and its GPU streams, for their work."""

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.trace import Trace
from tracetruth.model.device_dependences import launch_edges
from tracetruth.model.edges import Edges
from tracetruth.model.strands import TaskGraph
from tracetruth.model.threads import Threads, handed_over


def thread_edges(trace: Trace) -> Edges:
    parts = [_lock_edges(trace), launch_edges(trace)]
    if len(trace.teams):
        graph = TaskGraph(Threads(trace))
        parts += [*_team_edges(trace), _barrier_edges(graph), _task_edges(graph)]
    return Edges.joined([*parts, _start_edges(trace, parts)])


def _start_edges(trace: Trace, others: list[Edges]) -> Edges:
    """A thread or stream whose start no other edge explains follows what its rank's main thread had done by then."""
    events, main_of = trace.events, trace.main_of
    firsts = events.starts[:-1][(np.diff(events.starts) > 0) & ~trace.is_main]
    for edges in others:
        firsts = firsts[~np.isin(firsts, edges.target_event)]
    sources = np.full(len(firsts), NONE)
    for row, rank in enumerate(trace.rank_of[events.location[firsts]].tolist()):
        if rank in main_of:
            begin, end = events.starts[main_of[rank] :][:2]
            own_ns, start_ns = events.time_ns[begin:end], events.time_ns[firsts[row]]
            # Of several events at that very time, the first: the others may wait for the new thread.
            place = min(own_ns.searchsorted(start_ns), own_ns.searchsorted(start_ns, side="right") - 1)
            sources[row] = NONE if place == NONE else begin + place
    sources, firsts = sources[sources != NONE], firsts[sources != NONE]
    running = trace.running[sources]
    in_call = are_calls(trace, running)
    sources[in_call] = trace.visits.enter_event[running[in_call]]
    return Edges.pairs(sources, firsts)


def _lock_edges(trace: Trace) -> Edges:
    taken = handed_over(trace.locks)
    return Edges.pairs(trace.locks.release_event[taken - 1], trace.locks.acquire_event[taken])


def _team_edges(trace: Trace) -> tuple[Edges, Edges]:
    teams = trace.teams
    workers = teams.take((teams.fork_event != NONE) & (trace.events.location[teams.fork_event] != teams.location))
    ended = workers.take((workers.end_event != NONE) & (workers.join_event != NONE))
    joins, group = np.unique(ended.join_event, return_inverse=True)
    joining = Edges(ended.end_event, group, joins, np.arange(len(joins)))
    return Edges.pairs(workers.fork_event, workers.begin_event), joining


def _barrier_edges(graph: TaskGraph) -> Edges:
    """A thread arrives when it last stops working, which may be at the end of a task that it ran in the barrier."""
    trace = graph.threads.trace
    visit, barrier = graph.threads.barriers
    leaves = trace.visits.leave_event[visit]
    arrivals = np.maximum(_idle_since(graph, leaves), trace.visits.enter_event[visit])
    return _ending_the_wait(trace, Edges(arrivals, barrier, leaves, barrier), arrivals)


def _task_edges(graph: TaskGraph) -> Edges:
    strands, edges = graph.strands, graph.edges
    edges = edges.take(strands.member[edges.before] != strands.member[edges.after])
    waiting, group = np.unique(edges.after, return_inverse=True)
    starts = strands.first_event[waiting]
    released = Edges(strands.last_event[edges.before], group, starts, np.arange(len(starts)))
    return _ending_the_wait(graph.threads.trace, released, _idle_since(graph, starts))


def _idle_since(graph: TaskGraph, events: Ints) -> Ints:
    """The event at which the thread of each of these last ended a strand."""
    ends = np.concatenate([[0], graph.strands.last_event])
    stopped = ends[np.searchsorted(ends, events, side="right") - 1]
    all_events = graph.threads.trace.events
    since: Ints = np.maximum(stopped, all_events.starts[all_events.location[events]])
    return since


def _ending_the_wait(trace: Trace, edges: Edges, idle_since: Ints) -> Edges:
    """Move each target back to the first event after its release: a few records follow before work resumes."""
    time_ns, targets = trace.events.time_ns, edges.target_event.copy()
    release_ns = edges.release_ns(time_ns)
    rows = np.arange(len(targets))
    while len(rows):
        rows = rows[(targets[rows] - 1 > idle_since[rows]) & (time_ns[targets[rows] - 1] >= release_ns[rows])]
        targets[rows] -= 1
    return Edges(edges.source_event, edges.source_group, targets, edges.target_group)
