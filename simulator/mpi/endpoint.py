"""An actor's end of the network: posting and awaiting transfers, without recording anything."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

import simpy

from tracetruth.simulator.actor import Actor
from tracetruth.simulator.clock import Program
from tracetruth.simulator.hardware import Route
from tracetruth.simulator.mpi.matching import Request, last_byte_left
from tracetruth.simulator.mpi.world import Comm, World
from tracetruth.simulator.simulation import Simulation

Method = TypeVar("Method", bound=Callable[..., Any])


def blocking(method: Method) -> Method:
    """Mark a call that needs `yield from`. Without it the call would do nothing, so its absence is reported."""

    @wraps(method)
    def call(self: "Endpoint", *arguments: Any, **keywords: Any) -> Any:
        if self.last_call is not None and self.last_call.gi_frame is not None:
            self.check_last_call_ran()
        self.last_call = method(self, *arguments, **keywords)
        return self.last_call

    return cast(Method, call)


class Endpoint(Actor):
    def __init__(self, simulation: Simulation, rank: int, thread: int = 0) -> None:
        super().__init__(simulation, rank, thread)
        self.size = simulation.setup.ranks
        self.state = simulation.part(World)
        self.world = Comm(self.state.groups[0], rank)
        self.calls = self.state.calls
        self.details = self.log.details
        self.mailbox = self.state.mailboxes[rank]
        self._request_numbers = self.state.request_numbers
        self._mailboxes = self.state.mailboxes
        self._routes: dict[int, Route] = {}
        self._eager_limit = simulation.setup.machine.eager_limit_bytes
        self._next_injection_ns = 0

    def start_send(self, context: int, receiver: int, tag: int, nbytes: int, synchronous: bool = False) -> Request:
        try:
            route = self._routes[receiver]
        except KeyError:
            route = self._routes[receiver] = self.simulation.hardware.route(self.rank, receiver)
        latency_ns, overhead_ns, gap_ns, ns_per_byte, _, links = route
        now_ns = self.now_ns = self.now_ns + overhead_ns
        send = Request(True, (context, self.rank, tag), receiver, now_ns)
        send.route, send.size, send.arrival_ns = route, nbytes, None
        send.sequence = self.state.sends = self.state.sends + 1
        send.eager = nbytes < self._eager_limit and not synchronous
        if send.eager:
            send.done_ns = now_ns
            wire_ns = round(nbytes * ns_per_byte)
            # A collective's rounds pace its messages, so LogGP's gap is left to the program's own.
            if context >= 0:
                now_ns = now_ns if now_ns > self._next_injection_ns else self._next_injection_ns
                self._next_injection_ns = now_ns + (gap_ns if gap_ns > wire_ns or links else wire_ns)
            if links:
                self.simulation.hardware.transfer(route, nbytes, now_ns, partial(last_byte_left, send))
            else:
                send.arrival_ns = now_ns + wire_ns + latency_ns
        self._mailboxes[receiver].deliver(send)
        return send

    def start_receive(self, context: int, sender: int, tag: int) -> Request:
        receive = Request(False, (context, sender, tag), sender, self.now_ns)
        self.mailbox.post(receive)
        return receive

    def finish(self, requests: Sequence[Request], call: str) -> Program:
        """Wait until all requests are complete, then pay the overhead of each receive."""
        latest_ns, overhead_ns = self.now_ns, 0
        for request in requests:
            while request.done_ns is None:
                request.waiter = simpy.Event(self.simulation.clock)
                yield from self.block(request.waiter, partial(describe_wait, call, requests))
            if request.done_ns > latest_ns:
                latest_ns = request.done_ns
            if not request.sending and request.partner is not None:
                overhead_ns += request.partner.route.overhead_ns
        self.now_ns = latest_ns + overhead_ns


def describe_wait(call: str, requests: Sequence[Request]) -> str:
    return f"in {call}, waiting for {' and '.join(str(request) for request in requests if request.done_ns is None)}"
