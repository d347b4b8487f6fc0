"""The steps that a program is noted as, and the compiled loops that time them and spell out their events.

The arithmetic is that of `Actor`, `Endpoint` and `Plan`. Ranks also take their turns in SimPy's order, because a trace
numbers its regions and communicators by first use. Each loop is one function, since each adds to the first run's time.
"""

# Comparisons one by one compile faster than `in`.
# ruff: noqa: SIM109

from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.events import Kind
from tracetruth.support.compiled import compiled

STEP = np.dtype([("kind", "i2"), ("context", "i2"), ("label", "i4"), ("peer", "i4"), ("tag", "i4"), ("amount", "i8")])
"""`label` is a region. `context` is a communicator, or -1 minus that for the messages inside its collectives.

A step with a negative context leaves no event.
"""
STEP_BYTES = STEP.itemsize
pack = Struct("=hhiiiq").pack
pack_work = Struct("=hhiiid").pack

ENTER = 0
LEAVE = 1
WORK = 2  # peer: iteration; tag: its row among the details of work, or 0; amount: seconds, as a float
ISEND = 3  # amount: bytes
SEND = 4  # The same, inside a blocking call.
IRECV = 5
POST = 6  # The same, inside a blocking call.
WAIT = 7  # Ends a call. tag: how many requests; amount: where they start in `awaited`
FINISH = 8  # The same for the steps just before it. peer: how far back the first is; amount: the way to the next
BEGIN = 9  # Of a collective. tag: its row in `calls`
END = 10
FIRST_USE = 11  # Of a region, on this rank.
ITERATION = 12  # amount: the one that begins
STARTUP = 13

# The columns of `calls`. A collective with no rounds here (NONE) has its messages among the steps.
OPERATION, ROOT, SENT, RECEIVED, ROOT_SENT, ROOT_RECEIVED, FIRST_ROUND, END_ROUND = range(8)
# The columns of `costs_ns`.
LATENCY, OVERHEAD, GAP, ANSWER = range(4)
ENDED, STUCK, OUT_OF_INTERRUPTIONS = range(3)


class Columns(NamedTuple):
    """A noted program."""

    steps: Any
    """Rank after rank. Peers are world ranks."""
    starts: Ints
    piece_starts: Ints
    """Each rank's first piece, where the WORK steps are counted."""
    partner: Ints
    """For each side of a message, the step of the other; else NONE."""
    awaited: Ints
    """Requests, as the bytes that their rank had noted when they were made; 0 for a null one."""
    calls: Ints
    round_starts: Ints
    transfers: Ints
    """Sender, receiver and bytes, round after round. Ranks count within the communicator."""
    member_starts: Ints
    members: Ints


class Costs(NamedTuple):
    """What the steps cost in one run."""

    work_ns: Ints
    stall_ns: Ints
    startup_ns: Ints
    interruptions: Ints
    node: Ints
    switch: Ints
    costs_ns: Ints
    """Within a node, within a switch and between switches; as is `ns_per_byte`."""
    ns_per_byte: Floats
    eager_limit_bytes: int
    stall_share: float
    """An interruption that adds more than this share to a piece of work counts as a stall."""


class Times(NamedTuple):
    """By step."""

    clock_ns: Ints
    """When it is over."""
    turn: Ints
    """Its place in the order in which all steps were taken; NONE before."""
    is_awaited: Flags


@compiled
def time_steps(noted: Columns, costs: Costs, times: Times, done_ns: Ints, state: Ints) -> tuple[int, int]:  # noqa: C901
    """Fill in `times`. Gives how it ended, and the longest stall that an interruption made.

    `done_ns` is room for each step, filled with NONE. `state` is 11 rows of zeros, for each rank or communicator.
    """
    steps, starts, piece_starts, partner, awaited, calls, round_starts, transfers, member_starts, members = noted
    work_ns, stall_ns, startup_ns, interruptions, node, switch, costs_ns, ns_per_byte, eager_limit, stall_share = costs
    clock_ns, turn, is_awaited = times
    ranks, width = len(starts) - 1, state.shape[1]
    taken, pieces, interrupted, injection_ns, checked = state[0], state[1], state[2], state[3], state[4]
    # `blocked_on` and the two lists of a meeting hold a step or rank plus 1, so that 0 is none.
    blocked_on, last_come, come_before, ready = state[5], state[6], state[7], state[8]
    present, now_of = state[9], state[10]
    sent_ns, arrival_ns = np.empty(ranks, np.int64), np.empty(ranks, np.int64)
    launched = ended = head = waiting = turns = worst_stall_ns = 0
    while waiting or launched < ranks:
        if waiting:
            rank, head, waiting = ready[head], (head + 1) % width, waiting - 1
        else:
            rank, launched = launched, launched + 1
        at, now = starts[rank] + taken[rank], now_of[rank]
        while at < starts[rank + 1]:
            step = steps[at]
            kind = step.kind
            if kind == WORK:
                piece = piece_starts[rank] + pieces[rank]
                pieces[rank] += 1
                end = now + work_ns[piece]
                while interruptions[rank, interrupted[rank], 0] < end:
                    if interruptions[rank, interrupted[rank], 0] >= now:
                        length = interruptions[rank, interrupted[rank], 1]
                        end += length
                        if length > work_ns[piece] * stall_share and length > worst_stall_ns:
                            worst_stall_ns = length
                    interrupted[rank] += 1
                    if interrupted[rank] == interruptions.shape[1]:
                        return OUT_OF_INTERRUPTIONS, 0
                now = end + stall_ns[piece]
            elif ISEND <= kind <= POST:
                far = (node[rank] != node[step.peer]) + (switch[rank] != switch[step.peer])
                send, receive, other = partner[at], at, partner[at]
                if kind <= SEND:
                    send, receive = at, partner[at]
                    now += costs_ns[far, OVERHEAD]
                clock_ns[at] = now
                wire = np.int64(np.rint(steps[send].amount * ns_per_byte[far]))
                if steps[send].amount >= eager_limit:
                    if turn[other] != NONE:
                        cleared = max(clock_ns[send] + costs_ns[far, LATENCY], clock_ns[receive])
                        done_ns[send] = cleared + costs_ns[far, ANSWER] + wire
                        done_ns[receive] = done_ns[send] + costs_ns[far, LATENCY]
                elif kind <= SEND:
                    done_ns[at] = leaves = now
                    if step.context >= 0:
                        leaves = max(now, injection_ns[rank])
                        injection_ns[rank] = leaves + max(costs_ns[far, GAP], wire)
                    done_ns[receive] = leaves + wire + costs_ns[far, LATENCY]
                if blocked_on[step.peer] == other + 1:
                    blocked_on[step.peer], head, waiting = 0, (head + width - 1) % width, waiting + 1
                    ready[head] = step.peer
            elif WAIT <= kind <= FINISH:
                for number in range(checked[rank], step.tag):
                    request = at + step.peer + number * step.amount
                    if kind == WAIT:
                        handle = awaited[step.amount + number]
                        if not handle:
                            continue
                        request = starts[rank] + handle // STEP_BYTES - 1
                        if handle % STEP_BYTES or not starts[rank] <= request < at or partner[request] == NONE:
                            return STUCK, 0
                    if done_ns[request] == NONE:
                        blocked_on[rank], checked[rank] = request + 1, number
                        break
                    now = max(now, done_ns[request])
                    # The receives' overheads are paid after the last request, and meanwhile summed in the step's slot.
                    if steps[request].kind >= IRECV and not is_awaited[request]:
                        peer = steps[request].peer
                        clock_ns[at] += costs_ns[(node[rank] != node[peer]) + (switch[rank] != switch[peer]), OVERHEAD]
                    is_awaited[request] = True
                if blocked_on[rank]:
                    break
                now, checked[rank] = now + clock_ns[at], 0
            elif kind == STARTUP:
                now += startup_ns[rank]
            clock_ns[at], turn[at] = now, turns
            at, turns = at + 1, turns + 1
            if kind == BEGIN and calls[step.tag, FIRST_ROUND] != NONE:
                break
        taken[rank], now_of[rank] = at - starts[rank], now
        if at == starts[rank + 1]:
            ended += 1
        if at == starts[rank + 1] or blocked_on[rank]:
            continue

        # It has come to a collective that nobody leaves before the last has come.
        group, call = steps[at - 1].context, steps[at - 1].tag
        come_before[rank], last_come[group] = last_come[group], rank + 1
        present[group] += 1
        base = member_starts[group]
        if present[group] < member_starts[group + 1] - base:
            continue
        for round_ in range(calls[call, FIRST_ROUND], calls[call, END_ROUND]):
            first, count = round_starts[round_], round_starts[round_ + 1] - round_starts[round_]
            for row in range(count):
                source, target = members[base + transfers[first + row, 0]], members[base + transfers[first + row, 1]]
                far = (node[source] != node[target]) + (switch[source] != switch[target])
                wire = np.int64(np.rint(transfers[first + row, 2] * ns_per_byte[far]))
                sent_ns[row] = now_of[source] + costs_ns[far, OVERHEAD]
                left = sent_ns[row] + wire
                if transfers[first + row, 2] >= eager_limit:
                    left = max(sent_ns[row] + costs_ns[far, LATENCY], now_of[target]) + costs_ns[far, ANSWER] + wire
                    sent_ns[row] = left
                arrival_ns[row] = left + costs_ns[far, LATENCY]
            for row in range(count):
                now_of[members[base + transfers[first + row, 0]]] = sent_ns[row]
            for row in range(count):
                source, target = members[base + transfers[first + row, 0]], members[base + transfers[first + row, 1]]
                far = (node[source] != node[target]) + (switch[source] != switch[target])
                now_of[target] = max(now_of[target], arrival_ns[row]) + costs_ns[far, OVERHEAD]
        latest = 0
        if calls[call, END_ROUND] == NONE:
            for row in range(base, member_starts[group + 1]):
                latest = max(latest, now_of[members[row]])
        while last_come[group]:
            member = last_come[group] - 1
            now_of[member] = max(now_of[member], latest)
            ready[(head + waiting) % width], waiting, last_come[group] = member, waiting + 1, come_before[member]
        present[group] = 0
    return ENDED if ended == ranks else STUCK, worst_stall_ns


class Room(NamedTuple):
    """For the columns of `Events`, and for the event that follows each piece of work."""

    starts: Ints
    time_ns: Ints
    kind: Ints
    ref: Ints
    details: Ints
    piece_ends: Ints


_ENTER, _LEAVE, _BEGIN, _END = map(int, (Kind.ENTER, Kind.LEAVE, Kind.COLLECTIVE_BEGIN, Kind.COLLECTIVE_END))
_SEND, _ISEND, _ISEND_COMPLETE = map(int, (Kind.SEND, Kind.ISEND, Kind.ISEND_COMPLETE))
_RECV, _IRECV, _IRECV_REQUEST = map(int, (Kind.RECV, Kind.IRECV, Kind.IRECV_REQUEST))


@compiled
def spell_out(  # noqa: C901
    noted: Columns, clock_ns: Ints, region_of: Ints, communicator_of: Ints, numbers: Ints, room: Room
) -> None:
    """Write the events. `numbers` is room for each step, where a request keeps its number until it is complete."""
    steps, starts, partner, awaited, calls = noted.steps, noted.starts, noted.partner, noted.awaited, noted.calls
    event_starts, time_ns, kinds, refs, details, piece_ends = room
    event = row = piece = 0
    for rank in range(len(starts) - 1):
        last_send, last_receive, end = -1, 0, 0
        for at in range(starts[rank], starts[rank + 1]):
            step, start, end = steps[at], end, clock_ns[at]
            kind = step.kind
            if kind == ISEND or kind == SEND:
                last_send += 2
            elif kind == WORK:
                piece_ends[piece] = event + (step.context >= 0)
                piece += 1
            if step.context < 0 or kind >= FIRST_USE:
                continue
            is_whole_call = kind == WORK or kind == ISEND or kind == IRECV
            if is_whole_call or kind == ENTER or kind == BEGIN:
                time_ns[event], kinds[event], refs[event] = start, _ENTER, region_of[step.label]
                event += 1
            if kind == BEGIN:
                time_ns[event], kinds[event], refs[event] = start, _BEGIN, 0
                event += 1
            elif kind == POST:
                numbers[at] = 0
            elif kind >= ISEND:
                is_wait = WAIT <= kind <= FINISH
                for number in range(step.tag if is_wait else 1):
                    what, ref, peer, tag, nbytes, last = _ISEND_COMPLETE, 0, 0, 0, 0, 0
                    if is_wait:
                        request = at + step.peer + number * step.amount
                        if kind == WAIT:
                            request = starts[rank] + awaited[step.amount + number] // STEP_BYTES - 1
                        if request < starts[rank] or steps[request].kind == SEND or numbers[request] == NONE:
                            continue
                        last, numbers[request] = numbers[request], NONE
                        if steps[request].kind != ISEND:
                            send = steps[partner[request]]
                            what, ref = _IRECV if last else _RECV, communicator_of[send.context]
                            peer, tag, nbytes = steps[request].peer, send.tag, send.amount
                    elif kind == IRECV:
                        last_receive += 2
                        what, last, numbers[at] = _IRECV_REQUEST, last_receive, last_receive
                    elif kind == END:
                        what, ref = _END, communicator_of[step.context]
                        peer, tag = calls[step.tag, OPERATION], calls[step.tag, ROOT]
                        column = ROOT_SENT if tag == rank else SENT
                        nbytes, last = calls[step.tag, column], calls[step.tag, column + 1]
                    else:
                        what, ref = _ISEND if kind == ISEND else _SEND, communicator_of[step.context]
                        peer, tag, nbytes = step.peer, step.tag, step.amount
                        last = numbers[at] = last_send if kind == ISEND else 0
                    time_ns[event], kinds[event], refs[event] = start if kind <= SEND else end, what, ref
                    details[row, 0], details[row, 1], details[row, 2], details[row, 3] = peer, tag, nbytes, last
                    event, row = event + 1, row + 1
            if is_whole_call or kind == LEAVE or (kind >= WAIT and kind != BEGIN):
                time_ns[event], kinds[event], refs[event] = end, _LEAVE, region_of[step.label]
                event += 1
        event_starts[rank + 1] = event
