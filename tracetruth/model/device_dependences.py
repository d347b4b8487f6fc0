"""What a GPU and its host wait for: a kernel or copy for its launch, and a blocking call for the device."""

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.grouping import latest_before, occurrence
from tracetruth.data.trace import Trace
from tracetruth.model.edges import Edges
from tracetruth.model.hidden_waits import CLOCK_ERROR_NS, clock_slack_ns


def launch_edges(trace: Trace) -> Edges:
    """From the ENTER of a call on the host to the ENTER of what it starts on a stream."""
    if not trace.is_stream.any():
        return Edges.joined([])
    calls, activities = _launches(trace)
    return Edges.pairs(trace.visits.enter_event[calls], trace.visits.enter_event[activities])


def device_wait_edges(trace: Trace) -> Edges:
    """From the LEAVE of a kernel or copy to the LEAVE of a call that waits for it.

    Traces do not say which stream a call waits for, so it waits for all that its rank's streams finish before it does.
    """
    if not trace.is_stream.any():
        return Edges.joined([])
    visits, (launches, activities) = trace.visits, _launches(trace)
    is_async = np.array(["Async" in region.name for region in trace.definitions.regions])[visits.region]
    is_leaf = ~np.isin(np.arange(len(visits)), visits.parent)
    copies = _have_role(trace, Role.DEVICE_COPY) & is_leaf
    calls = np.flatnonzero((_have_role(trace, Role.DEVICE_WAIT) & is_leaf) | (copies & ~is_async))
    end_ns = visits.leave_ns + clock_slack_ns(visits.leave_ns - visits.enter_ns)

    # Even an asynchronous copy blocks if its memory is not pinned.
    blocked = copies[launches] & (visits.leave_ns[activities] <= end_ns[launches])
    sources, targets = [activities[blocked]], [launches[blocked]]
    started_ns = visits.enter_ns.copy()
    started_ns[activities] = visits.enter_ns[launches]
    for stream in np.flatnonzero(trace.is_stream):
        own = np.arange(*np.searchsorted(visits.location, [stream, stream + 1]))
        own = own[visits.parent[own] == NONE]
        waiting = calls[trace.rank_of[visits.location[calls]] == trace.rank_of[stream]]
        finished = np.searchsorted(visits.leave_ns[own], end_ns[waiting], "right")
        started = np.searchsorted(np.maximum.accumulate(started_ns[own]), visits.leave_ns[waiting])
        last = np.minimum(finished, started) - 1
        sources.append(own[last[last != NONE]])
        targets.append(waiting[last != NONE])
    return Edges.pairs(visits.leave_event[np.concatenate(sources)], visits.leave_event[np.concatenate(targets)])


def _have_role(trace: Trace, role: Role) -> Flags:
    return np.array([region.role is role for region in trace.definitions.regions])[trace.visits.region]


def _launches(trace: Trace) -> tuple[Ints, Ints]:
    """Pairs of a call and what it started. A rank's n-th call starts its n-th kernel, or copy, if they are as many.

    Otherwise each is tied to the last such call before it.
    """
    visits, pairs = trace.visits, []
    rank, on_stream = trace.rank_of[visits.location], trace.is_stream[visits.location]
    for starting, started in ((Role.DEVICE_LAUNCH, Role.KERNEL), (Role.DEVICE_COPY, Role.DATA_TRANSFER)):
        is_call = _have_role(trace, starting)
        # With both of CUDA's interfaces recorded, cudaLaunchKernel calls cuLaunchKernel.
        is_call[visits.parent[is_call & (visits.parent != NONE)]] = False
        calls, activities = (
            rows[np.lexsort((visits.enter_ns[rows], rank[rows]))]
            for rows in map(np.flatnonzero, (is_call, on_stream & _have_role(trace, started)))
        )
        start_ns, own = visits.enter_ns[activities], rank[activities]
        call = latest_before(rank[calls], visits.enter_ns[calls], own, start_ns)
        as_many = np.bincount(rank[calls], minlength=trace.ranks) == np.bincount(own, minlength=trace.ranks)
        rows = np.flatnonzero(as_many[own])
        nth = np.searchsorted(rank[calls], own[rows]) + occurrence(own[rows])
        in_time = visits.enter_ns[calls[nth]] <= start_ns[rows] + CLOCK_ERROR_NS
        call[rows[in_time]] = nth[in_time]
        pairs.append((calls[call[call != NONE]], activities[call != NONE]))
    return np.append(pairs[0][0], pairs[1][0]), np.append(pairs[0][1], pairs[1][1])
