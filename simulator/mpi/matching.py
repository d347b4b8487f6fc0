"""Messages between their send and their receive: protocols, matching and completion."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tracetruth.simulator.engine.simulation import Simulation

ANY_SOURCE = -1
ANY_TAG = -1


class Request:
    """One side of a message. A completed receive also holds its `source`, `tag`, `nbytes` and `payload`."""

    # Whoever starts a request fills it in, since a constructor would add a tenth to the cost of a message.
    __slots__ = (
        "arrival_ns", "channel", "done_ns", "nbytes", "number", "overhead_ns", "partner", "payload", "posted_ns",
        "sending", "tag", "waiter",
    )  # fmt: skip

    sending: bool
    channel: "Channel"
    tag: int
    nbytes: int
    payload: Any
    posted_ns: int
    done_ns: int | None
    """When it can complete. None until the other side, or a shared link, has decided that."""
    overhead_ns: int
    """What completing it still costs."""
    waiter: Callable[[], object] | None
    """Called once `done_ns` is known."""
    number: int
    """What the tracer calls it; 0 for a blocking receive, and -1 once it has been waited for."""
    arrival_ns: int | None
    """Of a send, once that is known."""
    partner: "Request | None"
    """Of a send that has been matched before its arrival is known."""

    @property
    def source(self) -> int:
        """The sender's rank in the communicator."""
        rank: int = self.channel.group.rank_of[self.channel.sender]
        return rank

    def resolve(self, done_ns: int) -> None:
        self.done_ns = done_ns
        if self.waiter is not None:
            self.waiter()

    def __str__(self) -> str:
        rank = self.channel.receiver if self.sending else self.channel.sender
        peer = "any rank" if rank == ANY_SOURCE else f"rank {rank}"
        tag = "any tag" if self.tag == ANY_TAG else f"tag {self.tag}"
        if self.channel.context < 0:
            return peer
        return f"{peer} to receive {self.nbytes} bytes ({tag})" if self.sending else f"a message from {peer} ({tag})"


class Channel:
    """The messages from one world rank to another in a context: a communicator, or its negative twin for collectives.

    They cannot overtake each other, so which receive gets which does not depend on time, and both sides are matched
    as soon as their actors get there. Only a receive from any source changes that; see `Mailbox`.
    """

    __slots__ = (
        "busy_ns", "context", "flight_ns", "group", "mailbox", "nbytes", "overhead_ns", "receiver", "receives", "route",
        "sender", "sends",
    )  # fmt: skip

    group: Any
    """Its communicator, if the program's own calls use it."""

    def __init__(self, mailbox: "Mailbox", context: int, sender: int, receiver: int) -> None:
        self.mailbox, self.context, self.sender, self.receiver = mailbox, context, sender, receiver
        if sender != ANY_SOURCE:
            self.route = mailbox.simulation.hardware.route(sender, receiver)
            self.overhead_ns = self.route.overhead_ns
        self.nbytes = -1
        self.sends: list[Request] = []
        self.receives: list[Request] = []

    def price(self, nbytes: int) -> None:
        """Work out an eager message of this size. The next is most often of the same."""
        route, self.nbytes = self.route, int(nbytes)
        wire_ns = round(self.nbytes * route.ns_per_byte)
        self.busy_ns = route.gap_ns if route.links else max(route.gap_ns, wire_ns)
        self.flight_ns = None if route.links else wire_ns + route.latency_ns

    def deliver(self, send: Request) -> None:
        if self.receives:
            for receive in self.receives:
                if receive.tag == send.tag or receive.tag == ANY_TAG:
                    self.receives.remove(receive)
                    return _pair(send, receive)
        return self.mailbox.deliver(send) if self.mailbox.in_time_order else self.sends.append(send)

    def post(self, tag: int, now_ns: int) -> Request:
        """Start a receive."""
        receive = Request()
        receive.sending, receive.channel, receive.tag = False, self, tag
        receive.posted_ns = now_ns
        receive.done_ns = receive.waiter = None
        if self.sends:
            for send in self.sends:
                if tag == send.tag or tag == ANY_TAG:
                    self.sends.remove(send)
                    _pair(send, receive)
                    return receive
        if self.mailbox.in_time_order:
            self.mailbox.post(receive)
        else:
            self.receives.append(receive)
        return receive


class Mailbox(dict[tuple[int, int], Channel]):
    """The channels to one rank, by context and sender.

    From the rank's first receive from any source on, its messages are matched here, first come first served. For that,
    both sides are put off until global time reaches them.
    """

    __slots__ = ("_arrived", "_posted", "_rank", "in_time_order", "simulation")

    def __init__(self, simulation: Simulation, rank: int) -> None:
        self.simulation = simulation
        self.in_time_order = False
        self._rank = rank
        self._arrived: list[Request] = []
        self._posted: list[Request] = []

    def __missing__(self, key: tuple[int, int]) -> Channel:
        context, sender = key
        if sender == ANY_SOURCE and not self.in_time_order:
            self._order_by_time()
        channel = self[key] = Channel(self, context, sender, self._rank)
        return channel

    def deliver(self, send: Request) -> None:
        self.simulation.clock.call_at(_announced_ns(send), partial(self._arrive, send))

    def post(self, receive: Request) -> None:
        self.simulation.clock.call_at(receive.posted_ns, partial(self._post_now, receive))

    def _order_by_time(self) -> None:
        self.in_time_order = self.simulation.order_matters = True
        sends: list[Request] = []
        for channel in self.values():
            sends += channel.sends
            self._posted += channel.receives
            channel.sends, channel.receives = [], []
        for send in sorted(sends, key=lambda send: (_announced_ns(send), send.channel.sender, send.number)):
            self.deliver(send)

    def _arrive(self, send: Request) -> None:
        receive = next((receive for receive in self._posted if _accepts(receive, send)), None)
        if receive is None:
            self._arrived.append(send)
        else:
            self._posted.remove(receive)
            _pair(send, receive)

    def _post_now(self, receive: Request) -> None:
        send = next((send for send in self._arrived if _accepts(receive, send)), None)
        if send is None:
            self._posted.append(receive)
        else:
            self._arrived.remove(send)
            _pair(send, receive)


def _pair(send: Request, receive: Request) -> None:
    channel = receive.channel = send.channel
    receive.tag, receive.nbytes, receive.payload = send.tag, send.nbytes, send.payload
    receive.overhead_ns = channel.overhead_ns
    if send.arrival_ns is not None:
        receive.done_ns = send.arrival_ns
        if receive.waiter is not None:
            receive.waiter()
        return
    send.partner = receive
    if send.done_ns is None:
        # A rendezvous: the receiver answers the announcement, and the data leaves when the answer is back.
        route, hardware = channel.route, channel.mailbox.simulation.hardware
        start_ns = max(_announced_ns(send), receive.posted_ns) + route.answer_ns
        hardware.transfer(route, send.nbytes, start_ns, partial(last_byte_left, send))


def last_byte_left(send: Request, time_ns: int) -> None:
    send.arrival_ns = time_ns + send.channel.route.latency_ns
    if send.done_ns is None:
        send.resolve(time_ns)
    if send.partner is not None:
        send.partner.resolve(send.arrival_ns)


def _announced_ns(send: Request) -> int:
    return send.posted_ns + send.channel.route.latency_ns


def _accepts(receive: Request, send: Request) -> bool:
    wanted, used = receive.channel, send.channel
    is_from_there = wanted is used or (wanted.sender == ANY_SOURCE and wanted.context == used.context)
    return is_from_there and receive.tag in (ANY_TAG, send.tag)
