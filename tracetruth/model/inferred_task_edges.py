"""The `depend` edges that Score-P does not record, as far as the threads' behaviour gives them away."""

from typing import TYPE_CHECKING

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Kind
from tracetruth.data.grouping import combined, least, numbered, pick
from tracetruth.model.threads import BARRIERS

if TYPE_CHECKING:
    from tracetruth.model.strands import TaskGraph

IDLE_SHARE = 0.5
"""A thread that idles for this share of a task's run while another task seems ready shows that it was not ready."""
SLOWEST_WAKE_UP_NS = 100_000
"""Idling for less than this shows nothing: a sleeping thread may take that long to pick up a task."""


def inferred_task_edges(graph: "TaskGraph") -> tuple[Ints, Ints]:
    """Pairs of tasks, the earlier first. There are none in a trace that records its edges."""
    tasks = np.flatnonzero((graph.creator != NONE) & (graph.ends[0] != NONE))
    if len(graph.threads.trace.task_edges) or not len(tasks):
        return tasks[:0], tasks[:0]
    before, after = _held_back(graph, tasks)
    if not len(after):
        return before, after
    waited_for = np.full(len(graph.creator), NONE)
    waited_for[after] = before
    earlier = waited_for.copy()
    # The narrowest first, so that a chain which alternates between two regions keeps its own order.
    for family in reversed(_families(graph, tasks)):
        before, after = _whole_chains(graph, tasks, family, waited_for)
        earlier[after] = before
    after = np.flatnonzero(earlier != NONE)
    return earlier[after], after


def _held_back(graph: "TaskGraph", tasks: Ints) -> tuple[Ints, Ints]:
    """A runtime leaves no thread idle in a barrier while a task is ready.

    So a task that was left waiting beside an idle thread, and started once an elder sibling had completed, depended
    on that sibling.
    """
    strands, (first, last) = graph.strands, graph.ends
    by_end = tasks[np.argsort(strands.end_ns[last[tasks]], kind="stable")]
    latest = np.searchsorted(strands.end_ns[last[by_end]], strands.start_ns[first[tasks]], side="right") - 1
    before, after = by_end[latest[latest != NONE]], tasks[latest != NONE]
    done_ns = strands.end_ns[last[before]]
    long_ns = np.maximum(IDLE_SHARE * (done_ns - strands.start_ns[last[before]]), SLOWEST_WAKE_UP_NS)
    since_ns = done_ns - long_ns.astype(np.int64)
    created_ns = strands.end_ns[graph.creator]
    siblings = strands.owner[graph.creator[before]] == strands.owner[graph.creator[after]]
    held = siblings & (before != after) & (created_ns[before] <= created_ns[after]) & (created_ns[after] < since_ns)
    held &= _idle_until(graph, since_ns) >= done_ns
    return before[held], after[held]


def _idle_until(graph: "TaskGraph", moments_ns: Ints) -> Ints:
    """When the longest stay in a barrier without a task ends, of those that had begun by each moment."""
    strands, trace = graph.strands, graph.threads.trace
    in_barrier = np.zeros(len(trace.visits) + 1, dtype=bool)
    in_barrier[graph.threads.waits(BARRIERS)] = True
    # Score-P goes from task to task without a return to the barrier, so ask where the thread's own task stopped.
    implicit = strands.owner >= len(trace.tasks)
    own = np.maximum.accumulate(np.where(implicit, np.arange(len(strands)), 0))[:-1]
    goes_on = strands.member[1:] == strands.member[:-1]
    idles = np.flatnonzero(in_barrier[trace.running[strands.last_event[own]]] & goes_on)
    idles = idles[np.argsort(strands.end_ns[idles])]
    until_ns = np.maximum.accumulate(strands.start_ns[idles + 1])
    return pick(until_ns, np.searchsorted(strands.end_ns[idles], moments_ns, side="right") - 1)


def _families(graph: "TaskGraph", tasks: Ints) -> list[Ints]:
    """Siblings from one construct; those of them that first enter the same region; and with the same parameter too."""
    trace = graph.threads.trace
    visits, count = trace.visits, len(trace.tasks)
    inner = np.flatnonzero((visits.task != NONE) & (visits.parent != NONE))
    inner = inner[visits.parent[inner] == trace.tasks.visit[visits.task[inner]]]
    given = trace.events.of_kind(Kind.PARAMETER)
    given = given[pick(visits.task, trace.running[given]) != NONE]
    traits = (
        pick(visits.region, trace.tasks.visit),
        pick(visits.region, least(visits.task[inner], inner, count)),
        pick(trace.events.ref, least(visits.task[trace.running[given]], given, count)),
    )
    families = [graph.strands.owner[graph.creator[tasks]]]
    for trait in traits:
        families.append(numbered(combined(families[-1], trait[tasks])))
    return families[1:]


def _whole_chains(graph: "TaskGraph", tasks: Ints, family: Ints, waited_for: Ints) -> tuple[Ints, Ints]:
    """While all threads are busy, a dependence does not show.

    But the tasks of a family that ran strictly one after another, and of which one is known to have waited for the
    one before, are taken to be one chain.
    """
    strands, (first, last) = graph.strands, graph.ends
    order = np.lexsort((strands.end_ns[graph.creator[tasks]], family))
    tasks, family = tasks[order], family[order]
    follows = family[1:] == family[:-1]
    before, after, family = tasks[:-1][follows], tasks[1:][follows], family[1:][follows]
    overlaps = strands.end_ns[last[before]] > strands.start_ns[first[after]]
    is_chain = np.isin(family, family[waited_for[after] == before]) & ~np.isin(family, family[overlaps])
    return before[is_chain], after[is_chain]
