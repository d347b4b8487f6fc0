"""The profile that a profiler would have written for a traced run."""

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.events import Kind
from tracetruth.data.grouping import pick
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.model.dependences import Dependences


def sum_by_callpath(trace: Trace, visits: Ints, values: Ints | Floats | None = None) -> Floats:
    """`values`, one for each of `visits`, summed into a row per call path and a column per location."""
    return _sum_into_cells(trace, visits, trace.visits.location[visits], values)


def time_profile(trace: Trace) -> Profile:
    """Time, visits, and how much each accumulated counter rose, all exclusive."""
    visits = np.arange(len(trace.visits))
    values = {"time": _exclusive_ns(trace) / 1e9, "visits": sum_by_callpath(trace, visits)}
    units = {"time": "s"}
    for number, counter in enumerate(trace.definitions.counters):
        if counter.accumulated and counter.name not in values:
            values[counter.name] = _increase(trace, number)
            units |= {} if counter.unit in ("", "#") else {counter.name: counter.unit}
    regions = {region.name: region for region in trace.definitions.regions}
    return Profile(trace.callpath_names, trace.definitions.locations, values, regions, units)


def critical_path_by_callpath(trace: Trace, graph: Dependences) -> Floats:
    """Seconds on the critical path, by call path and location.

    An idle worker or stream is in no region, so the time that it takes to start goes to the region that it enters.
    """
    visits, (firsts, lasts) = trace.visits, graph.critical_path()
    change = np.zeros(len(graph.time_ns), dtype=np.int8)
    change[firsts] += 1
    change[lasts] -= 1
    stretches = np.flatnonzero(np.cumsum(change, dtype=np.int8) > 0)
    woken = firsts[graph.released_by[firsts] != NONE]
    ends = np.append(stretches + 1, woken)
    spent_ns = np.append(graph.cost_ns[stretches], graph.time_ns[woken] - graph.time_ns[graph.released_by[woken]])
    charged = np.where(graph.is_first[ends], NONE, trace.running[ends - 1])
    is_start = (trace.events.kind[ends] == Kind.TEAM_BEGIN) | trace.is_stream[trace.events.location[ends]]
    is_start = (is_start | graph.is_first[ends]) & (charged == NONE)
    charged[is_start] = np.minimum(np.searchsorted(visits.enter_event, ends[is_start]), len(visits) - 1)
    return sum_by_callpath(trace, charged[charged != NONE], np.maximum(spent_ns[charged != NONE], 0)) / 1e9


def _sum_into_cells(trace: Trace, visits: Ints, locations: Ints, values: Ints | Floats | None) -> Floats:
    shape = len(trace.callpaths), len(trace.definitions.locations)
    cell = trace.visits.callpath[visits].astype(np.int64) * shape[1] + locations
    return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def _exclusive_ns(trace: Trace) -> Floats:
    if not len(trace.tasks):
        return sum_by_callpath(trace, np.arange(len(trace.visits)), trace.visits.exclusive_ns)
    # A task may move, and each thread is to show the part that it ran.
    inside = np.flatnonzero(trace.running != NONE)
    spent_ns = trace.events.until_next_ns()[inside]
    return _sum_into_cells(trace, trace.running[inside], trace.events.location[inside], spent_ns)


def _increase(trace: Trace, counter: int) -> Floats:
    """The rise between two readings belongs to the visit that ran up to the second."""
    readings = trace.counters.take(trace.counters.counter == counter)
    # A task's first reading comes after the switch to it, but closes the time of what ran before that.
    others = np.flatnonzero((trace.events.kind != Kind.COUNTER) & (trace.events.kind != Kind.TASK_SWITCH))
    before = pick(others, np.searchsorted(others, readings.event[1:]) - 1)
    visit = trace.running[readings.event[1:]]
    visit = np.where(visit == NONE, pick(trace.running, before), visit)
    counted = (visit != NONE) & (np.diff(readings.location) == 0)
    return _sum_into_cells(trace, visit[counted], readings.location[1:][counted], np.diff(readings.value)[counted])
