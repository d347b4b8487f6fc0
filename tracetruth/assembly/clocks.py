"""Correcting the skew and drift between the ranks' clocks.

Each rank's clock gets an offset and a rate. Members leave a barrier together, which gives a first estimate. If
messages then still arrive before they are sent, a linear program finds the nearest clocks under which they do not.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.editing import retimed
from tracetruth.assembly.messages import UNSENT
from tracetruth.data.columns import NONE, Columns, Flags, Floats, Ints
from tracetruth.data.definitions import Operation
from tracetruth.data.events import PEER, Kind
from tracetruth.data.grouping import changes, combined, numbered, pick
from tracetruth.data.tables import Collectives, Messages
from tracetruth.data.trace import Trace
from tracetruth.support.errors import TracetruthWarning
from tracetruth.support.wording import duration

# The operations with a count for each member are left out: with a count of 0, a member need not wait.
SYNCHRONISING = (Operation.BARRIER, Operation.ALLREDUCE, Operation.ALLGATHER, Operation.ALLTOALL)
SPREADING = (Operation.BCAST, Operation.SCATTER)
GATHERING = (Operation.REDUCE, Operation.GATHER)


@dataclass(frozen=True, eq=False)
class Bounds(Columns):
    before: Ints
    after: Ints
    visit: Ints
    """The call that cannot end without `before`."""


def binding_calls(trace: Trace, operations: tuple[Operation, ...]) -> Collectives:
    """The instances of these operations that are barriers or move data."""
    calls = trace.collectives
    calls = calls.take(np.isin(calls.operation, operations))
    moved = np.bincount(calls.instance, (calls.sent_bytes > 0) | (calls.received_bytes > 0))
    return calls.take((moved[calls.instance] > 0) | (calls.operation == Operation.BARRIER))


def find_bounds(trace: Trace, time_ns: Ints) -> Bounds:
    """Of a collective's many pairs, only those of the member that comes last by `time_ns` are given."""
    messages = _trusted_messages(trace)
    calls = binding_calls(trace, SYNCHRONISING + SPREADING + GATHERING)
    begin = np.where(calls.start_visit == NONE, calls.end_event, pick(trace.visits.enter_event, calls.start_visit))
    is_root = trace.rank_of[calls.location] == calls.root
    is_awaited = is_root | ~np.isin(calls.operation, SPREADING)
    waits = is_root | ~np.isin(calls.operation, GATHERING)
    last = _last_of_instance(calls.instance, time_ns[begin], is_awaited)
    waits &= is_awaited[last] & (calls.visit[last] != NONE)
    return Bounds(
        np.concatenate([messages.send_event, begin[last[waits]]]),
        np.concatenate([messages.receive_event, calls.end_event[waits]]),
        np.concatenate([messages.receive_visit, calls.visit[waits]]),
    )


def _trusted_messages(trace: Trace) -> Messages:
    """After a lost send record, receives are matched with later sends, which would pass for a bad clock."""
    messages = trace.messages
    if UNSENT not in trace.skipped:
        return messages
    event, details = trace.events.detailed(Kind.RECV, Kind.IRECV)
    unsent = ~np.isin(event, messages.receive_event)
    doubtful = details[unsent, PEER] * trace.ranks + trace.rank_of[trace.events.location[event[unsent]]]
    pairs = trace.rank_of[messages.sender] * trace.ranks + trace.rank_of[messages.receiver]
    return messages.take(~np.isin(pairs, doubtful))


def _last_of_instance(instance: Ints, time_ns: Ints, eligible: Flags) -> Ints:
    """For each row, the eligible row of its instance that has the latest time."""
    if not len(instance):
        return instance
    is_first = changes(instance)
    group, time_ns = np.cumsum(is_first) - 1, np.where(eligible, time_ns, np.iinfo(np.int64).min)
    is_last = time_ns == np.maximum.reduceat(time_ns, np.flatnonzero(is_first))[group]
    last = np.empty(group[-1] + 1, np.int64)
    last[group[is_last]] = np.flatnonzero(is_last)
    return last.take(group)


TOLERANCE_NS = 200_000
"""Score-P's synchronised clocks still differ by tens of microseconds, and no estimate of ours would be closer."""
MOST_UNEXPLAINED = 0.1
"""Clocks that leave more than this share of the impossible time are not its cause."""
LEAST_FOR_DRIFT = 6
"""With fewer barriers, one slow exit would pass for drift. The one that fits the trace best is then used alone."""
PROMPT_QUANTILE = 0.25
"""A rank may leave a barrier late but not early, so its early exits show its clock."""
LARGEST_DRIFT = 0.05
"""Real clocks drift by parts per million. What looks like more than this comes from slow exits or lost records."""
MOST_ROUNDS = 3
MOST_BOUNDS = 20_000
"""The linear program solves this many in about a second."""
PERIODS = 6
"""The tightest bound between two ranks is taken from each of this many parts of the run."""
STEADY_NS = 10_000
"""Latency varies by less than this from one message to the next, and work by more."""
UNSTEADY_WEIGHT = 0.01
# The linear program's costs, for each unit of time. A broken bound costs 1.
COST_OF_DRIFT, COST_OF_SLACK, COST_OF_OFFSET = 1e-3, 1e-2, 1e-6


@dataclass(frozen=True)
class Correction:
    """What to add to each rank's clock: `offset_ns` at the start of the trace, and `drift_ns` more by its end."""

    offset_ns: Floats
    drift_ns: Floats

    def times(self, trace: Trace) -> Ints:
        time_ns, rank = trace.events.time_ns, trace.rank_of[trace.events.location]
        moved = time_ns + np.rint(self.offset_ns[rank] + self.drift_ns[rank] * _progress(trace, time_ns)).astype(int)
        aligned: Ints = moved - moved.min() + time_ns.min()
        return aligned


def corrected(trace: Trace) -> Trace:
    """The trace on one clock, with a warning, if it shows effects before their causes. Otherwise `trace` itself."""
    impossible_ns = _impossible_ns(trace, trace.events.time_ns)
    if not impossible_ns.any():
        return trace
    correction = estimate(trace)
    time_ns = correction.times(trace)
    if _impossible_ns(trace, time_ns).sum() > MOST_UNEXPLAINED * impossible_ns.sum():
        message = (
            f"{np.count_nonzero(impossible_ns):,} receives and collective calls end before their partners begin, and "
            "no skew or drift of the clocks explains it. Records may have been lost, so waiting times are unreliable."
        )
        warnings.warn(message, TracetruthWarning, stacklevel=2)
        return trace
    skew_ns = max(np.ptp(correction.offset_ns), np.ptp(correction.offset_ns + correction.drift_ns))
    message = (
        f"The ranks' clocks differ by up to {duration(skew_ns / 1e9)}. They were corrected from the communication."
    )
    warnings.warn(message, TracetruthWarning, stacklevel=2)
    return assemble(trace.definitions, retimed(trace.events, time_ns), trace.skipped)


def estimate(trace: Trace) -> Correction:
    correction = _from_barriers(trace)
    for _ in range(MOST_ROUNDS):
        time_ns = correction.times(trace)
        if not _impossible_ns(trace, time_ns).any():
            break
        step = _from_bounds(trace, time_ns)
        correction = Correction(correction.offset_ns + step.offset_ns, correction.drift_ns + step.drift_ns)
    return correction


def _impossible_ns(trace: Trace, time_ns: Ints) -> Ints:
    """By how much each bound is broken, beyond the tolerance."""
    bounds = find_bounds(trace, time_ns)
    return np.maximum(time_ns[bounds.before] - time_ns[bounds.after] - TOLERANCE_NS, 0)


def _progress(trace: Trace, time_ns: Ints) -> Floats:
    """From 0 at the first event to 1 at the last."""
    progress: Floats = (time_ns - trace.events.time_ns.min()) / max(trace.runtime_s * 1e9, 1)
    return progress


def _from_barriers(trace: Trace) -> Correction:
    """From the operations that synchronise all ranks, taking the members to leave each at one moment."""
    calls = binding_calls(trace, SYNCHRONISING)
    calls = calls.take(calls.start_visit == calls.visit)
    calls = calls.take(np.bincount(calls.instance)[calls.instance] == trace.ranks)
    still = np.zeros(trace.ranks)
    if not len(calls):
        return Correction(still, still)
    exit_ns = trace.events.time_ns[calls.end_event].reshape(-1, trace.ranks)
    ahead_ns = (exit_ns - exit_ns[:, :1]).astype(np.float64)
    if len(exit_ns) < LEAST_FOR_DRIFT:
        candidates = (Correction(-each, still) for each in ahead_ns)
        return min(candidates, key=lambda each: _impossible_ns(trace, each.times(trace)).sum())
    progress, half = _progress(trace, exit_ns), len(exit_ns) // 2
    apart = np.maximum(progress[-half:] - progress[:half], np.finfo(np.float32).eps)
    drift_ns = np.median((ahead_ns[-half:] - ahead_ns[:half]) / apart, axis=0)
    drift_ns[np.abs(drift_ns) > trace.runtime_s * 1e9 * LARGEST_DRIFT] = 0
    ahead_ns -= drift_ns * progress
    ahead_ns -= np.median(ahead_ns - np.median(ahead_ns, axis=0), axis=1, keepdims=True)
    # Only differences between the rates can be seen, so the middle one is taken as true.
    return Correction(-np.quantile(ahead_ns, PROMPT_QUANTILE, axis=0), np.median(drift_ns) - drift_ns)


def _from_bounds(trace: Trace, time_ns: Ints) -> Correction:
    """Break the bounds least. Then make those tight in which a call really waited, and change the clocks little."""
    from scipy import sparse
    from scipy.optimize import linprog

    bounds, pull = _tightest(trace, time_ns)
    count, ranks = len(bounds), trace.ranks

    def clock_at(event: Ints) -> sparse.csr_array:
        rank, rows = trace.rank_of[trace.events.location[event]], np.arange(count)
        values = np.concatenate([np.ones(count), _progress(trace, trace.events.time_ns[event])])
        cells = np.tile(rows, 2), np.concatenate([rank, rank + ranks])
        return sparse.csr_array((values, cells), shape=(count, 2 * ranks))

    # Solved as its dual, which has a row for each unknown of the clocks and not one for each bound.
    gain = (clock_at(bounds.after) - clock_at(bounds.before)).T
    slack = (time_ns[bounds.after] - time_ns[bounds.before]) / TOLERANCE_NS
    cost = np.repeat([COST_OF_OFFSET, COST_OF_DRIFT], ranks)
    solution = linprog(
        np.concatenate([slack, np.zeros(2 * ranks)]),
        A_eq=sparse.hstack([gain, sparse.eye_array(2 * ranks)]),
        b_eq=np.zeros(2 * ranks),
        bounds=np.column_stack(
            [np.concatenate([-COST_OF_SLACK * pull, -cost]), np.concatenate([np.ones(count), cost])]
        ),
    )
    change_ns = -solution.eqlin.marginals * TOLERANCE_NS if solution.success else np.zeros(2 * ranks)
    largest_ns = trace.runtime_s * 1e9 * LARGEST_DRIFT
    return Correction(change_ns[:ranks], np.clip(change_ns[ranks:], -largest_ns, largest_ns))


def _tightest(trace: Trace, time_ns: Ints) -> tuple[Bounds, Floats]:
    """The tightest bounds between each two ranks, and for each, from 0 to 1, the evidence that it has no slack."""
    bounds = find_bounds(trace, time_ns)
    source, target = (trace.rank_of[trace.events.location[event]] for event in (bounds.before, bounds.after))
    pair, slack_ns = combined(source, target), time_ns[bounds.after] - time_ns[bounds.before]
    period = (_progress(trace, trace.events.time_ns[bounds.after]) * PERIODS).astype(np.int64)
    group = numbered(combined(pair, period))
    order = np.lexsort((slack_ns, group))
    chosen = order[changes(group[order])]
    chosen = chosen[source[chosen] != target[chosen]]
    chosen = chosen[np.argsort(slack_ns[chosen], kind="stable")[:MOST_BOUNDS]]

    # A call that waits for a partner ends a steady time after it, whatever the clocks. Other slack carries noise.
    order = np.lexsort((bounds.after, pair))
    is_steady = np.zeros(len(bounds), np.bool_)
    is_steady[order[1:-1]] = np.abs(np.diff(slack_ns[order], 2)) < STEADY_NS
    has_waited = pick(trace.visits.exclusive_ns, bounds.visit) > TOLERANCE_NS
    evidence = np.bincount(group, has_waited * np.where(is_steady, 1, UNSTEADY_WEIGHT))[group[chosen]]
    return bounds.take(chosen), evidence / evidence.max(initial=1)
