"""A master that deals out pieces of work on demand.

The recorded dependences fix who got which piece, but after a fix the pieces would go to other workers. So savings
are estimated by dealing again: in each iteration, the next piece goes to the worker that is free first.
"""

import heapq
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tracetruth.assembly.mpi_calls import are_calls, previous_calls
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.trace import Trace
from tracetruth.model.iterations import Iterations
from tracetruth.model.work import Work

_BEFORE, _AFTER = -1, -2
_LARGEST_MISFIT = 0.1
"""Dealing the recorded pieces again must give the recorded time this closely, or the program does something else."""
_LEAST_SHARE_DEALT = 0.9
"""Of a region's time, for it to count as a part of the pieces."""
_LEAST_SHARE_TO_MASTER = 0.75
"""Of the messages that the workers send."""


@dataclass(frozen=True, eq=False)
class WorkQueue:
    pieces: Ints
    """How many each location took in each iteration."""
    regions: frozenset[str]
    """Those that the pieces consist of."""
    stretches: Ints
    """All the work of the workers."""
    _part: Ints
    """For each of these, its piece, or whether it comes before or after its worker's pieces."""
    _cell: Ints
    _piece_cell: Ints
    """By piece, in the order of dealing: its location times the number of iterations, plus its iteration."""

    _cost_ns: Ints
    """Of all the run's stretches."""
    _iterations: Iterations

    def after_dealing_again(self, stretches: Ints, removed_ns: Ints | Floats) -> tuple[Ints, Floats] | None:
        """A change to the workers' work as one that keeps the recorded order: each iteration shrinks as a whole.

        None if the change is also to other work.
        """
        if not np.isin(stretches, self.stretches).all():
            return None
        cost_ns = self._cost_ns - np.bincount(stretches, removed_ns, len(self._cost_ns))
        kept = self.elapsed_s(np.maximum(cost_ns, 0)) / np.maximum(self.elapsed_s(self._cost_ns), 1e-12)
        inside = np.flatnonzero(self._iterations.of_event != NONE)
        return inside, self._cost_ns[inside] * (1 - kept[self._iterations.of_event[inside]])

    def elapsed_s(self, cost_ns: Ints | Floats) -> Floats:
        """The time that each iteration would take if the stretches had these costs."""
        cost_s, dealt = cost_ns[self.stretches] / 1e9, self._part >= 0
        workers = np.flatnonzero(self.pieces.any(axis=1))
        before_s, after_s = (self._by_cell(cost_s * (self._part == part))[workers] for part in (_BEFORE, _AFTER))
        piece_s = np.bincount(self._part[dealt], cost_s[dealt], len(self._piece_cell))
        location, iteration = np.divmod(self._piece_cell, self.pieces.shape[1])
        slowness = np.maximum(pd.Series(piece_s).groupby(location).median().to_numpy(), 1e-12)
        sizes = piece_s / slowness[np.searchsorted(workers, location)]
        by_iteration = np.split(sizes[np.argsort(iteration, kind="stable")], np.cumsum(self.pieces.sum(axis=0))[:-1])
        return np.array([_deal(own, slowness, before_s[:, i], after_s[:, i]) for i, own in enumerate(by_iteration)])

    def _by_cell(self, values: Floats) -> Floats:
        return np.bincount(self._cell, values, self.pieces.size).reshape(self.pieces.shape).astype(np.float64)


def _deal(sizes: Floats, slowness: Floats, before_s: Floats, after_s: Floats) -> float:
    free = sorted(zip(before_s.tolist(), range(len(before_s)), strict=True))
    for size in sizes.tolist():
        time_s, worker = free[0]
        heapq.heapreplace(free, (time_s + size * slowness[worker], worker))
    return float(max(time_s + after_s[worker] for time_s, worker in free))


def find_work_queue(trace: Trace, iterations: Iterations, work: Work, cost_ns: Ints) -> WorkQueue | None:
    """The queue, if several ranks ask one other for work, and do not always get the same number of pieces."""
    handed, returned, replies = _pieces(trace, iterations)
    location, shape = trace.events.location, (len(trace.definitions.locations), iterations.count)

    def cells(events: Ints) -> Ints:
        return location[events].astype(np.int64) * shape[1] + iterations.of_event[events]

    pieces = np.bincount(cells(handed), minlength=shape[0] * shape[1]).reshape(shape)
    is_worker = pieces.sum(axis=1) > 0
    if is_worker.sum() < 2 or np.ptp(pieces[is_worker], axis=0).max() == 0:
        return None
    if not _talk_to_one_rank(trace, iterations, is_worker):
        return None
    stretches = np.flatnonzero((work.of_stretch != NONE) & (iterations.of_event != NONE) & is_worker[location])
    last_reply = np.zeros(pieces.size, dtype=np.int64)
    np.maximum.at(last_reply, cells(replies), replies)
    order = np.argsort(trace.events.time_ns[handed], kind="stable")
    latest = np.searchsorted(handed, stretches, side="right") - 1
    is_dealt = (latest >= 0) & (stretches < returned[latest])
    outside = np.where(stretches < last_reply[cells(stretches)], _BEFORE, _AFTER)
    part = np.where(is_dealt, np.argsort(order)[latest], outside)

    by_region = [np.bincount(work.of_stretch[stretches], cost_ns[stretches] * which) for which in (is_dealt, 1)]
    regions = frozenset(work.names[row] for row in np.flatnonzero(by_region[0] > _LEAST_SHARE_DEALT * by_region[1]))
    queue = WorkQueue(pieces, regions, stretches, part, cells(stretches), cells(handed[order]), cost_ns, iterations)
    misfit_s = abs(queue.elapsed_s(cost_ns).sum() - iterations.span_s)
    return queue if misfit_s <= _LARGEST_MISFIT * iterations.span_s else None


def _talk_to_one_rank(trace: Trace, iterations: Iterations, is_worker: Flags) -> bool:
    """Neighbours in a grid also answer each other's messages, but they have further partners."""
    messages = trace.messages
    receivers = messages.receiver[is_worker[messages.sender] & (iterations.of_event[messages.send_event] != NONE)]
    return bool(np.bincount(receivers, minlength=1).max() >= _LEAST_SHARE_TO_MASTER * len(receivers))


def _pieces(trace: Trace, iterations: Iterations) -> tuple[Ints, Ints, Ints]:
    """The events at which each piece begins and ends, and those at which any reply of the master has arrived.

    A piece lies between a receive from the master and a send to it.
    """
    messages, visits = trace.messages, trace.visits
    known = are_calls(trace, messages.send_visit, messages.receive_visit)
    master = np.argmax(np.bincount(messages.sender[known], minlength=1))
    replies = messages.receive_visit[known & (messages.sender == master)]
    replies = replies[iterations.of_event[visits.leave_event[replies]] != NONE]
    requests = np.unique(messages.send_visit[known & (messages.receiver == master)])
    before = previous_calls(trace, requests)
    is_piece = np.isin(before, replies)
    handed, returned = visits.leave_event[before[is_piece]], visits.enter_event[requests[is_piece]]
    within = iterations.of_event[handed] == iterations.of_event[returned]
    return handed[within], returned[within], visits.leave_event[replies]
