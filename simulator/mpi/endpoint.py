"""An actor's end of the network: posting and awaiting transfers, without recording anything."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tracetruth.simulator.engine.actor import Actor
from tracetruth.simulator.engine.clock import Bell, Program
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.mpi.matching import Channel, Request, last_byte_left
from tracetruth.simulator.mpi.world import Comm, Group, Meeting, World

_NUMBERS_PER_THREAD = 1 << 40


class Endpoint(Actor):
    def __init__(self, simulation: Simulation, rank: int, thread: int = 0) -> None:
        super().__init__(simulation, rank, thread)
        self.size = simulation.setup.ranks
        self.state = simulation.part(World)
        self.world = Comm(self.state.groups[0], rank)
        self.bell = Bell(simulation.clock)
        # Sends have odd numbers and receives even ones. They do not depend on the order in which actors are run.
        self.last_send, self.last_receive = thread * _NUMBERS_PER_THREAD - 1, thread * _NUMBERS_PER_THREAD
        self._eager_limit = simulation.setup.machine.eager_limit_bytes
        self._next_injection_ns = 0

    def channel_to(self, context: int, receiver: int) -> Channel:
        return self.state.mailboxes[receiver][context, self.rank]

    def channel_from(self, context: int, sender: int) -> Channel:
        return self.state.mailboxes[self.rank][context, sender]

    def start_send(
        self, channel: Channel, tag: int, nbytes: int, payload: Any = None, synchronous: bool = False,
        buffered: bool = False,
    ) -> Request:  # fmt: skip
        """A `synchronous` send waits for its receive and a `buffered` one does not, whatever their size."""
        if nbytes != channel.nbytes:
            channel.price(nbytes)
        send = Request()
        send.sending, send.channel, send.tag = True, channel, tag
        send.nbytes, send.payload, send.overhead_ns = channel.nbytes, payload, 0
        now_ns = self.now_ns = send.posted_ns = self.now_ns + channel.overhead_ns
        send.number = self.last_send = self.last_send + 2
        if synchronous or (send.nbytes >= self._eager_limit and not buffered):
            send.done_ns = send.arrival_ns = send.partner = send.waiter = None
        else:
            send.done_ns = now_ns
            # A collective's rounds pace its messages, so LogGP's gap is left to the program's own.
            if channel.context >= 0:
                if now_ns < self._next_injection_ns:
                    now_ns = self._next_injection_ns
                self._next_injection_ns = now_ns + channel.busy_ns
            if channel.flight_ns is not None:
                send.arrival_ns = now_ns + channel.flight_ns
            else:
                send.arrival_ns = send.partner = None
                self.simulation.hardware.transfer(channel.route, send.nbytes, now_ns, partial(last_byte_left, send))
        channel.deliver(send)
        return send

    def finish(self, requests: Sequence[Request | None], call: str) -> Program:
        """Wait until all requests are complete, then pay the overhead of each receive."""
        latest_ns, overhead_ns = self.now_ns, 0
        for request in requests:
            if request is not None:
                while request.done_ns is None:
                    request.waiter, self.waiting = self.bell.ring, (describe_wait, call, requests)
                    yield self.bell
                if request.done_ns > latest_ns:
                    latest_ns = request.done_ns
                overhead_ns += request.overhead_ns
                request.overhead_ns = 0
        self.now_ns, self.waiting = latest_ns + overhead_ns, None

    def attend(self, group: Group, meeting: Meeting, conclude: Callable[[Meeting], Any]) -> Bell:
        """What to yield, to wait for all members. The last to come works out the meeting's `outcome`."""
        meeting.bells.append(self.bell)
        self.waiting = Group.describe_wait, group, meeting
        if len(meeting.bells) == group.size:
            meeting.outcome = conclude(meeting)
            # Last in, first out: the latest to come are still in the processor's cache.
            self.simulation.clock.ringing += reversed(meeting.bells)
        return self.bell


def describe_wait(call: str, requests: Sequence[Request | None]) -> str:
    pending = (str(request) for request in requests if request is not None and request.done_ns is None)
    return f"in {call}, waiting for {' and '.join(pending)}"
