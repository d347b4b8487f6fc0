"""Whom an MPI call may have waited for, beyond what MPI demands. `hidden_waits` decides whether it did."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetruth.assembly.mpi_calls import are_calls, is_mpi, mpi_calls
from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.definitions import FROM_ROOT, TO_ROOT, Operation
from tracetruth.data.events import PEER, Kind
from tracetruth.data.grouping import changes, latest_before, pick
from tracetruth.data.tables import Messages
from tracetruth.data.trace import Trace
from tracetruth.data.wait_states import WaitState
from tracetruth.model.edges import Edges
from tracetruth.model.hidden_waits import CLOCK_ERROR_NS, Partners, clock_slack_ns
from tracetruth.support.compiled import compiled

RENDEZVOUS_BYTES = 4096
"""The lowest eager limit in common use. It stands in where a trace does not show its own."""
_SYNCHRONOUS = ("mpi_ssend", "mpi_issend")
_BUFFERED = ("mpi_bsend", "mpi_ibsend")

WINDOW_COLLECTIVES = tuple(
    f"mpi_win_{each}" for each in ("fence", "create", "create_dynamic", "allocate", "allocate_shared", "free")
)
FILE_COLLECTIVES = (
    *(f"mpi_file_{each}" for each in ("open", "close", "sync", "set_view", "set_size", "preallocate")),
    *(
        f"mpi_file_{access}_{form}{half}"
        for access in ("read", "write")
        for form in ("all", "at_all", "ordered")
        for half in ("", "_begin", "_end")
    ),
)
_WAIT_FOR_ALL = (Operation.BARRIER, Operation.ALLREDUCE)
_UNLOCKS = ("mpi_win_unlock", "mpi_win_unlock_all")
_RELEASED_BY = (
    (WaitState.WAIT_AT_FENCE, WINDOW_COLLECTIVES, WINDOW_COLLECTIVES),
    (WaitState.WAIT_AT_COLLECTIVE_IO, FILE_COLLECTIVES, FILE_COLLECTIVES),
    (WaitState.WAIT_AT_EPOCH, ("mpi_win_start", "mpi_win_complete"), ("mpi_win_post",)),
    (WaitState.WAIT_AT_EPOCH, ("mpi_win_wait",), ("mpi_win_complete",)),
    # A library may put off taking a lock until the accesses are flushed.
    (WaitState.WAIT_AT_WINDOW_LOCK, ("mpi_win_lock", "mpi_win_lock_all", "mpi_win_flush", *_UNLOCKS), _UNLOCKS),
)
"""For calls whose partner is not on record: their state, the functions that wait, and those that end the wait."""

_MAY_BLOCK = re.compile(
    r"mpi_(?!i(?!probe|mprobe|ntercomm)|\w+_init$)"
    r"\w*(wait|test|recv|probe|barrier|lock|flush|all(gather|reduce|toall)|scan|neighbor|create|split|dup|cart_sub|merge)"
)
"""Matches the names of the MPI functions that can wait for another rank."""


def needs_receiver(trace: Trace) -> Flags:
    """For each message, whether its send blocks until the receive is posted, as far as the trace shows its protocol."""
    messages = trace.messages
    is_large = np.zeros(len(messages), dtype=bool)
    _, node = np.unique(["/".join(each.place) for each in trace.definitions.locations], return_inverse=True)
    # Shared memory and the network have limits of their own.
    is_local = node[messages.sender] == node[messages.receiver]
    for rows in filter(np.any, (is_local, ~is_local)):
        is_large[rows] = messages.nbytes[rows] >= eager_limit_bytes(trace, rows)
    return _sent_with(trace, messages, _SYNCHRONOUS) | (is_large & ~_sent_with(trace, messages, _BUFFERED))


def eager_limit_bytes(trace: Trace, among: Flags | bool = True) -> int:
    """The least size at which a standard send needs its receiver, going by the messages `among`.

    It lies above every send that was over before its receive was posted, and no higher than the next larger one that
    sat in its call until the post. Where the trace leaves room, it is the common limit.
    """
    visits, messages = trace.visits, trace.messages
    rows = ~_sent_with(trace, messages, _SYNCHRONOUS + _BUFFERED) & (messages.sender != messages.receiver) & among
    rows &= are_calls(trace, messages.send_done_visit, messages.post_visit)
    done, nbytes = messages.send_done_visit[rows], messages.nbytes[rows]
    posted_ns = visits.enter_ns[messages.post_visit[rows]]
    is_eager = _latest_end_ns(trace, done) < posted_ns
    least = int(nbytes[is_eager].max(initial=0)) + 1
    # A call that completes several requests may have waited for any of them.
    requests = np.bincount(np.append(messages.send_done_visit, messages.receive_visit) + 1)
    was_held = ~is_eager & (requests[done + 1] == 1) & (posted_ns - visits.enter_ns[done] > CLOCK_ERROR_NS)
    return int(nbytes[was_held & (nbytes >= least)].min(initial=max(least, RENDEZVOUS_BYTES)))


def _sent_with(trace: Trace, messages: Messages, functions: tuple[str, ...]) -> Flags:
    is_named = is_mpi(trace, *functions)
    if not is_named.any():
        return np.zeros(len(messages), dtype=bool)
    found: Flags = np.append(is_named, False)[pick(trace.visits.region, messages.send_visit)]
    return found


def between_calls(trace: Trace, sources: Ints, source_groups: Ints, targets: Ints, target_groups: Ints) -> Edges:
    return Edges(trace.visits.enter_event[sources], source_groups, trace.visits.leave_event[targets], target_groups)


def possible_partners(trace: Trace) -> Iterator[Partners]:
    """One sort at a time, since each may be as long as the table of messages. The guesses come last."""
    yield from _message_partners(trace)
    collectives = _collective_partners(trace)
    yield from (each for each in collectives if not each.is_guess)
    yield from _progress_partners(trace)
    yield from (each for each in collectives if each.is_guess)
    yield from _one_sided_partners(trace)
    yield from _unrecorded_partners(trace)


def _one_each(trace: Trace, state: WaitState, calls: Ints, others: Ints, nbytes: Ints) -> Partners:
    edges = Edges.pairs(trace.visits.enter_event[others], trace.visits.leave_event[calls])
    return Partners(state, edges, calls, nbytes)


def _may_block(trace: Trace) -> Flags:
    messages = trace.messages
    may_block: Flags = (messages.sender != messages.receiver) & ~_sent_with(trace, messages, _BUFFERED)
    return may_block


def _message_partners(trace: Trace) -> Iterator[Partners]:
    """A send may wait for the receive to be posted, and either side for the other to come back into MPI."""
    messages, may_block = trace.messages, _may_block(trace)
    posted, received = messages.post_visit, messages.receive_visit
    sent, done = messages.send_visit, messages.send_done_visit
    rows, expected = are_calls(trace, done, posted) & may_block, needs_receiver(trace)
    state = WaitState.LATE_RECEIVER
    yield replace(_one_each(trace, state, done[rows], posted[rows], messages.nbytes[rows]), expected=expected[rows])
    for calls, first, last in ((done, posted, received), (received, sent, done)):
        rows = are_calls(trace, calls, last) & may_block & (first != last)
        yield _one_each(trace, WaitState.WAIT_FOR_PROGRESS, calls[rows], last[rows], messages.nbytes[rows])


def _progress_partners(trace: Trace) -> Iterator[Partners]:
    """Any MPI call moves all of its rank's messages on, so one before the call at the other end may end the wait."""
    visits, messages, calls = trace.visits, trace.messages, mpi_calls(trace).astype(Row)
    rows = are_calls(trace, messages.send_done_visit, messages.receive_visit) & _may_block(trace)
    ends, nbytes = (messages.send_done_visit[rows], messages.receive_visit[rows]), messages.nbytes[rows]
    for waiting, other_end in (ends, ends[::-1]):
        for end_ns in (visits.leave_ns[waiting], _latest_end_ns(trace, waiting)):
            others = waiting.copy()
            _find_last_begun(calls, visits.location, visits.enter_ns, other_end, end_ns, others)
            yield _one_each(trace, WaitState.WAIT_FOR_PROGRESS, waiting, others, nbytes).as_guess()


@compiled
def _find_last_begun(calls: Ints, location: Ints, enter_ns: Ints, other_end: Ints, end_ns: Ints, found: Ints) -> None:
    """Where `other_end` had not begun by `end_ns`, fill `found` with the last of its location's calls that had."""
    for row, later in enumerate(other_end):
        low, high = 0, len(calls) if enter_ns[later] > end_ns[row] else 0
        while low < high:
            middle = (low + high) // 2
            call = calls[middle]
            if call < later and (location[call] < location[later] or enter_ns[call] <= end_ns[row]):
                low = middle + 1
            else:
                high = middle
        if low and location[calls[low - 1]] == location[later]:
            found[row] = calls[low - 1]


def _collective_partners(trace: Trace) -> list[Partners]:
    """A rank in a collective may wait for the root, for all, or else for whoever came last before it returned."""
    rows = trace.collectives.take(are_calls(trace, trace.collectives.visit, trace.collectives.start_visit))
    is_nonblocking = rows.visit != rows.start_visit
    nonblocking = rows.take(is_nonblocking)
    rows = rows.take(~np.isin(rows.operation, _WAIT_FOR_ALL) & ~is_nonblocking)
    nbytes = np.maximum(rows.sent_bytes, rows.received_bytes)
    is_root = rows.root == trace.rank_of[rows.location]
    state, partners = WaitState.WAIT_IN_COLLECTIVE, []
    for who, sources in ((is_root, np.ones_like(is_root)), (~is_root, np.ones_like(is_root)), (~is_root, is_root)):
        edges = between_calls(trace, rows.visit[sources], rows.instance[sources], rows.visit[who], rows.instance[who])
        partners.append(Partners(state, edges, rows.visit[who], nbytes[who]))
    enter_ns = trace.visits.enter_ns[rows.visit]
    latest = latest_before(rows.instance, enter_ns, rows.instance, _latest_end_ns(trace, rows.visit))
    last = _one_each(trace, state, rows.visit, rows.visit[latest], nbytes).as_guess()
    partners.append(replace(last, expected=rows.operation == Operation.NEIGHBORHOOD))
    # A non-blocking one moves on only while the others are in MPI.
    others = _last_to_enter(trace, mpi_calls(trace), nonblocking.visit)
    stalled = _one_each(trace, WaitState.WAIT_FOR_PROGRESS, nonblocking.visit, others, nonblocking.sent_bytes)
    partners.append(stalled.as_guess())
    # A rank that has run ahead hands its small message to one that is still in an earlier call.
    small = np.isin(rows.operation, (*FROM_ROOT, *TO_ROOT)) & (nbytes < RENDEZVOUS_BYTES)
    calls = rows.visit[small]
    others = _last_to_enter(trace, mpi_calls(trace), calls)
    return [*partners, _one_each(trace, state, calls, others, nbytes[small]).as_guess()]


def _one_sided_partners(trace: Trace) -> Iterator[Partners]:
    """Such a call waits for the last call that can release it, if it ends soon after that one begins."""
    for state, functions, releasing in _RELEASED_BY:
        if not is_mpi(trace, *functions).any():
            continue
        calls, releases = (
            np.setdiff1d(mpi_calls(trace, *each), trace.collectives.visit) for each in (functions, releasing)
        )
        if len(calls) and len(releases):
            others = _last_to_enter(trace, releases, calls)
            partners = _one_each(trace, state, calls, others, np.zeros_like(calls)).as_guess()
            yield replace(partners, expected=np.ones(len(calls), dtype=bool))


def _last_to_enter(trace: Trace, calls: Ints, waiting: Ints) -> Ints:
    """For each waiting call, the last of `calls` on another location to begin before it ended; or else itself."""
    visits = trace.visits

    def latest(own: Ints, end_ns: Ints) -> Ints:
        row = latest_before(np.zeros_like(calls), visits.enter_ns[calls], np.zeros_like(own), end_ns)
        return np.where(row == NONE, own, calls[row])

    others = latest(waiting, _latest_end_ns(trace, waiting))
    own = visits.location[others] == visits.location[waiting]
    # The slack for clock error may have reached the waiting location's own next call.
    others[own] = latest(waiting[own], visits.leave_ns[waiting[own]] - 1)
    return np.where(visits.location[others] == visits.location[waiting], waiting, others)


def _unrecorded_partners(trace: Trace) -> list[Partners]:
    """A call with no message or collective on record may wait for a send that has no receive, or for any call."""
    visits, events, messages = trace.visits, trace.events, trace.messages
    calls = mpi_calls(trace)
    on_record = np.zeros(len(visits) + 1, dtype=bool)
    for column in (messages.receive_visit, messages.send_done_visit, trace.collectives.visit):
        on_record[column] = True
    may_block = [bool(_MAY_BLOCK.match(region.name.lower())) for region in trace.definitions.regions]
    blocked = calls[np.array(may_block, dtype=bool)[visits.region[calls]] & ~on_record[calls]]
    if not len(blocked):
        return []
    sent, details = events.detailed(Kind.SEND, Kind.ISEND)
    unmatched = ~np.isin(sent, messages.send_event) & are_calls(trace, trace.running[sent])
    sends, receivers = trace.running[sent[unmatched]], details[unmatched, PEER]
    ranks, leave_ns = trace.rank_of[visits.location[blocked]], _latest_end_ns(trace, blocked)
    senders = np.append(sends, NONE)[latest_before(receivers, visits.enter_ns[sends], ranks, leave_ns)]
    partners = []
    # Ranks that one straggler releases make their next calls within the clocks' error, and so seem to wait for each
    # other. The straggler is the one that came from work.
    for candidates in (_after_work(trace, calls), calls):
        others = np.where(np.isin(ranks, receivers), senders, _last_to_enter(trace, candidates, blocked))
        # A call with no partner is its own, which adds no edge but still shows how long such calls usually take.
        found = (others != NONE) & (visits.location[others] != visits.location[blocked])
        others, state = np.where(found, others, blocked), WaitState.WAIT_FOR_UNRECORDED
        partners.append(_one_each(trace, state, blocked, others, np.zeros_like(blocked)).as_guess())
    return partners


def _after_work(trace: Trace, calls: Ints) -> Ints:
    """The calls that are their location's first, or come longer after its previous one than the clocks may be off."""
    visits = trace.visits
    away_ns = visits.enter_ns[calls] - np.roll(visits.leave_ns[calls], 1)
    return calls[changes(visits.location[calls]) | (away_ns > CLOCK_ERROR_NS)]


def _latest_end_ns(trace: Trace, calls: Ints) -> Ints:
    leave_ns = trace.visits.leave_ns[calls]
    return leave_ns + clock_slack_ns(leave_ns - trace.visits.enter_ns[calls])
