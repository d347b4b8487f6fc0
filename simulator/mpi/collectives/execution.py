"""Running a collective's rounds: transfer by transfer, or for all ranks at once where that gives the same times."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Flags, Ints
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.machine.hardware import Hardware
from tracetruth.simulator.mpi.collectives.algorithms import SYNCHRONISING, Round, check_transfers, rounds_of
from tracetruth.simulator.mpi.endpoint import Endpoint
from tracetruth.simulator.mpi.world import Comm, Group, Meeting

# Larger plans, such as a pairwise exchange among thousands, are priced anew each time and never held in memory.
_MOST_TRANSFERS_KEPT = 1_000_000


class _PricedRound(NamedTuple):
    senders: Ints
    receivers: Ints
    overhead_ns: Ints
    latency_ns: Ints
    answer_ns: Ints
    wire_ns: Ints
    eager: Flags


class _Step(NamedTuple):
    """One rank's part in one round. Peers are world ranks."""

    receiver: int | None
    nbytes: int
    sender: int | None


class Plan:
    """A collective's rounds on one communicator."""

    def __init__(self, hardware: Hardware, members: Ints, rounds: Callable[[], Iterable[Round]], at_once: bool) -> None:
        self._at_once = at_once
        self._hardware = hardware
        self._members = members
        self._rounds = rounds
        self._priced: list[_PricedRound] | None = None

    def run(self, actor: Endpoint, comm: Comm, meeting: Meeting) -> Program:
        """Take this rank through the collective, which it has just joined."""
        if self._at_once:
            yield actor.attend(comm.group, meeting, self._exits_ns)
            actor.now_ns, actor.waiting = meeting.outcome[comm.rank], None
        else:
            yield from _transfer_by_transfer(actor, comm.group, meeting, self._steps[actor.rank])

    @cached_property
    def _steps(self) -> dict[int, list[_Step]]:
        """By world rank."""
        return steps_by_member(self._members, self._rounds())

    def _exits_ns(self, meeting: Meeting) -> list[int]:
        """The arithmetic of `Endpoint` and `Channel`, on whole columns."""
        time_ns = np.zeros(len(self._members), np.int64)
        time_ns[list(meeting.arrivals_ns)] = list(meeting.arrivals_ns.values())
        for senders, receivers, overhead_ns, latency_ns, answer_ns, wire_ns, eager in self._priced or self._price():
            posted_ns = time_ns[senders] + overhead_ns
            cleared_ns = np.maximum(posted_ns + latency_ns, time_ns[receivers]) + answer_ns
            left_ns = np.where(eager, posted_ns, cleared_ns) + wire_ns
            time_ns[senders] = np.where(eager, posted_ns, left_ns)
            time_ns[receivers] = np.maximum(time_ns[receivers], left_ns + latency_ns) + overhead_ns
        exits_ns: list[int] = time_ns.tolist()
        return exits_ns

    def _price(self) -> Iterator[_PricedRound]:
        hardware = self._hardware
        routes = [hardware.within_node, hardware.within_switch, hardware.between_switches]
        costs = [(route.latency_ns, route.overhead_ns, route.ns_per_byte, route.answer_ns) for route in routes]
        latency_ns, overhead_ns, ns_per_byte, answer_ns = map(np.array, zip(*costs, strict=True))
        node = np.array(hardware.placement.node)[self._members]
        switch = np.array(hardware.placement.switch)[self._members]
        kept, transfers = [], 0
        for senders, receivers, nbytes in self._rounds():
            far = (node[senders] != node[receivers]).astype(int) + (switch[senders] != switch[receivers])
            wire_ns = np.rint(nbytes * ns_per_byte[far]).astype(np.int64)
            eager = np.asarray(nbytes < hardware.machine.eager_limit_bytes)
            priced = _PricedRound(senders, receivers, overhead_ns[far], latency_ns[far], answer_ns[far], wire_ns, eager)
            transfers += len(senders)
            if len(senders) and transfers <= _MOST_TRANSFERS_KEPT:
                kept.append(priced)
            yield priced
        self._priced = kept if transfers <= _MOST_TRANSFERS_KEPT else None


def steps_by_member(members: Ints, rounds: Iterable[Round]) -> dict[int, list[_Step]]:
    """`members` starts with the root."""
    steps: dict[int, list[_Step]] = {member: [] for member in members.tolist()}
    for round_ in rounds:
        senders, receivers = members[round_.senders].tolist(), members[round_.receivers].tolist()
        sizes = dict(zip(senders, np.broadcast_to(round_.nbytes, len(senders)).tolist(), strict=True))
        sends_to, hears = dict(zip(senders, receivers, strict=True)), dict(zip(receivers, senders, strict=True))
        for member in sends_to.keys() | hears.keys():
            steps[member].append(_Step(sends_to.get(member), sizes.get(member, 0), hears.get(member)))
    return steps


def plan_of(hardware: Hardware, group: Group, operation: str, nbytes: int, root: int) -> Plan:
    if (operation, nbytes, root) not in group.plans:
        rounds = partial(rounds_of, operation, group.size, nbytes, hardware.machine.collectives)
        check_transfers(operation, group.size, rounds)
        at_once = operation in SYNCHRONISING and not hardware.shares_links
        group.plans[operation, nbytes, root] = Plan(hardware, np.roll(group.members, -root), rounds, at_once)
    plan: Plan = group.plans[operation, nbytes, root]
    return plan


def _transfer_by_transfer(actor: Endpoint, group: Group, meeting: Meeting, steps: list[_Step]) -> Program:
    context = -1 - group.ref
    for receiver, nbytes, sender in steps:
        requests = [] if sender is None else [actor.channel_from(context, sender).post(0, actor.now_ns)]
        if receiver is not None:
            requests.append(actor.start_send(actor.channel_to(context, receiver), 0, nbytes))
        yield from actor.finish(requests, f"{meeting.call} on {group.name}")
