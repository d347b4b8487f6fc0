"""Messages between their send and their receive: protocols, matching and completion."""

from collections import defaultdict
from functools import partial
from typing import Any

import simpy

from tracetruth.simulator.hardware import Route
from tracetruth.simulator.simulation import Simulation

ANY_SOURCE = -1
ANY_TAG = -1

Channel = tuple[int, int, int]
"""A context, the sender's world rank and a tag. A context is a communicator, or its negative twin for collectives."""


class Request:
    """One side of a message. A completed receive also holds its `source`, `tag`, `nbytes` and `payload`."""

    __slots__ = (
        "arrival_ns", "channel", "done_ns", "eager", "group", "number", "partner", "peer", "posted_ns",
        "route", "sending", "sequence", "size", "value", "waiter",
    )  # fmt: skip

    arrival_ns: int | None
    eager: bool
    group: Any
    route: Route
    sequence: int
    size: int
    value: Any

    def __init__(self, sending: bool, channel: Channel, peer: int, posted_ns: int) -> None:
        self.sending = sending
        self.channel = channel
        self.peer = peer
        self.posted_ns = posted_ns
        self.done_ns: int | None = None
        """When it can complete. None until the other side, or a shared link, has decided that."""
        self.number = 0
        """What the tracer calls it; 0 for a blocking call's, and -1 once it has been waited for."""
        self.partner: Request | None = None
        self.waiter: simpy.Event | None = None

    @property
    def source(self) -> int:
        """The sender's rank in the communicator."""
        rank: int = self.group.rank_of[self._send.channel[1]]
        return rank

    @property
    def tag(self) -> int:
        return self._send.channel[2]

    @property
    def nbytes(self) -> int:
        return self._send.size

    @property
    def payload(self) -> Any:
        return self._send.value

    @property
    def _send(self) -> "Request":
        return self if self.sending or self.partner is None else self.partner

    def resolve(self, done_ns: int) -> None:
        self.done_ns = done_ns
        if self.waiter is not None and not self.waiter.triggered:
            self.waiter.succeed()

    def __str__(self) -> str:
        peer = "any rank" if self.peer == ANY_SOURCE else f"rank {self.peer}"
        tag = "any tag" if self.channel[2] == ANY_TAG else f"tag {self.channel[2]}"
        if self.channel[0] < 0:
            return peer
        return f"{peer} to receive {self.size} bytes ({tag})" if self.sending else f"a message from {peer} ({tag})"


class Mailbox:
    """Matches the messages to one rank with its receives, first come first served.

    Without wildcards the outcome does not depend on time, so both sides match as soon as their actors get there.
    From the first wildcard on, both are put off until global time reaches them.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._unmatched: defaultdict[Channel, list[Request]] = defaultdict(list)
        """Each channel's are all sends or all receives."""
        self._in_time_order = False
        self._arrived: list[Request] = []
        self._posted: list[Request] = []

    def deliver(self, send: Request) -> None:
        if self._in_time_order:
            self._simulation.clock.call_at(_announced_ns(send), partial(self._arrive, send))
        elif (queue := self._unmatched[send.channel]) and not queue[0].sending:
            self._pair(send, queue.pop(0))
        else:
            queue.append(send)

    def post(self, receive: Request) -> None:
        if self._in_time_order or receive.peer == ANY_SOURCE or receive.channel[2] == ANY_TAG:
            self._order_by_time()
            self._simulation.clock.call_at(receive.posted_ns, partial(self._post_now, receive))
        elif (queue := self._unmatched[receive.channel]) and queue[0].sending:
            self._pair(queue.pop(0), receive)
        else:
            queue.append(receive)

    def _order_by_time(self) -> None:
        if self._in_time_order:
            return
        self._in_time_order = self._simulation.order_matters = True
        unmatched = [request for queue in self._unmatched.values() for request in queue]
        self._posted = [request for request in unmatched if not request.sending]
        sends = [request for request in unmatched if request.sending]
        for send in sorted(sends, key=lambda send: (_announced_ns(send), send.sequence)):
            self.deliver(send)

    def _arrive(self, send: Request) -> None:
        receive = next((receive for receive in self._posted if _accepts(receive, send)), None)
        if receive is None:
            self._arrived.append(send)
        else:
            self._posted.remove(receive)
            self._pair(send, receive)

    def _post_now(self, receive: Request) -> None:
        send = next((send for send in self._arrived if _accepts(receive, send)), None)
        if send is None:
            self._posted.append(receive)
        else:
            self._arrived.remove(send)
            self._pair(send, receive)

    def _pair(self, send: Request, receive: Request) -> None:
        receive.partner = send
        if not send.eager:
            # The receiver answers the announcement, and the data leaves when the answer is back.
            start_ns = max(_announced_ns(send), receive.posted_ns) + send.route.answer_ns
            send.partner = receive
            self._simulation.hardware.transfer(send.route, send.size, start_ns, partial(last_byte_left, send))
        elif send.arrival_ns is None:
            send.partner = receive
        elif receive.waiter is None:
            receive.done_ns = send.arrival_ns
        else:
            receive.resolve(send.arrival_ns)


def last_byte_left(send: Request, time_ns: int) -> None:
    send.arrival_ns = time_ns + send.route.latency_ns
    if not send.eager:
        send.resolve(time_ns)
    if send.partner is not None:
        send.partner.resolve(send.arrival_ns)
        send.partner = None


def _announced_ns(send: Request) -> int:
    return send.posted_ns + send.route.latency_ns


def _accepts(receive: Request, send: Request) -> bool:
    context, source, tag = receive.channel
    return context == send.channel[0] and source in (ANY_SOURCE, send.channel[1]) and tag in (ANY_TAG, send.channel[2])
