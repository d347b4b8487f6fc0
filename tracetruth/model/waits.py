"""Wait states: the time from a call's start until the dependences that end it are met.

They come from the same edges as the critical path, so a call's waits add up to the waiting that the path skips.
"""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Columns, Ints
from tracetruth.data.events import Kind
from tracetruth.data.grouping import largest, pick
from tracetruth.data.trace import Trace
from tracetruth.data.wait_states import WaitState
from tracetruth.model.edges import Edges
from tracetruth.model.mpi_dependences import EdgesByState, edges_by_state

__all__ = ["WaitState", "Waits", "find_waits"]


@dataclass(frozen=True, eq=False)
class Waits(Columns):
    """Each interval in which a location waited in a call. No two on one location overlap."""

    state: Ints
    """A `WaitState`."""
    location: Ints
    visit: Ints
    """The call that waited."""
    begin_ns: Ints
    end_ns: Ints
    cause_visit: Ints
    """The call, on another location, that came late."""
    cause_event: Ints
    """What ended the wait: that call's ENTER, or its LEAVE if it had to finish."""

    @property
    def duration_ns(self) -> Ints:
        return self.end_ns - self.begin_ns


def find_waits(trace: Trace, edges: EdgesByState | None = None) -> Waits:
    """The waits of a trace, state by state. Pass `edges_by_state(trace)` as `edges` if you have it already."""
    edges = edges_by_state(trace) if edges is None else edges
    visits, time_ns = trace.visits, trace.events.time_ns
    waited_until_ns = visits.enter_ns.copy()
    parts = [Waits.empty()]
    for state in sorted(edges):
        calls, causes = _last_causes(trace, edges[state])
        # Bad clocks can put a cause after the call's end.
        begin_ns, end_ns = waited_until_ns[calls], np.minimum(time_ns[causes], visits.leave_ns[calls])
        waited_until_ns[calls] = np.maximum(begin_ns, end_ns)
        cause_visits = trace.running[causes - (trace.events.kind[causes] == Kind.LEAVE)]
        states = np.full(len(calls), int(state))
        waits = Waits(states, visits.location[calls], calls, begin_ns, end_ns, cause_visits, causes)
        parts.append(waits.take(end_ns > begin_ns))
    return Waits(*map(np.concatenate, zip(*(part.columns().values() for part in parts), strict=True)))


def _last_causes(trace: Trace, edges: Edges) -> tuple[Ints, Ints]:
    """The calls that these edges end, and for each the source event that came last."""
    time_ns = trace.events.time_ns
    last_of_group = pick(edges.source_event, largest(edges.source_group, time_ns[edges.source_event], edges.groups))
    causes, targets = last_of_group[edges.target_group], edges.target_event
    is_late = (causes != NONE) & (time_ns[causes] > trace.visits.enter_ns[trace.running[targets - 1]])
    calls, call = np.unique(trace.running[targets[is_late] - 1], return_inverse=True)
    return calls, causes[is_late][largest(call, time_ns[causes[is_late]], len(calls))]
