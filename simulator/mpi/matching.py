"""Messages between their send and their receive: protocols, matching and completion."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from tracetruth.simulator.engine.simulation import Simulation

# Not -1, which `rank - 1` gives by mistake.
ANY_SOURCE = -(2**31)
ANY_TAG = -(2**31)
_MOST_SEARCHED = 16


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


class Unmatched:
    """Sends and receives that wait for a partner, filed so that finding one takes the same time however many wait."""

    def __init__(self) -> None:
        # By context, sender and tag, each with its turn. A send is also filed under the wildcards that would take it.
        self._sends: defaultdict[tuple[int, int, int], OrderedDict[Request, int]] = defaultdict(OrderedDict)
        self._receives: defaultdict[tuple[int, int, int], OrderedDict[Request, int]] = defaultdict(OrderedDict)
        self._turns = count()

    def add(self, request: Request) -> None:
        """Pair it with the first partner that waits, or else keep it."""
        own, others = (self._sends, self._receives) if request.sending else (self._receives, self._sends)
        keys = _keys(request)
        if not (firsts := [next(iter(others[key].items())) for key in keys if key in others]):
            turn = next(self._turns)
            for key in keys:
                own[key][request] = turn
            return
        partner = min(firsts, key=lambda first: first[1])[0]
        for key in _keys(partner):
            del others[key][partner]
            if not others[key]:
                del others[key]
        _pair(*((request, partner) if request.sending else (partner, request)))

    def waiting(self) -> list[Request]:
        """In the order in which they came."""
        queues = [*self._sends.values(), *self._receives.values()]
        turns = {request: turn for queue in queues for request, turn in queue.items()}
        return sorted(turns, key=turns.__getitem__)


def _keys(request: Request) -> list[tuple[int, int, int]]:
    context, sender = request.channel.context, request.channel.sender
    if request.sending:
        return [(context, source, tag) for source in (sender, ANY_SOURCE) for tag in (request.tag, ANY_TAG)]
    return [(context, sender, request.tag)]


class Channel:
    """The messages from one world rank to another in a context: a communicator, or its negative twin for collectives.

    They cannot overtake each other, so which receive gets which does not depend on time, and both sides are matched
    as soon as their actors get there. Only a receive from any source changes that; see `Mailbox`.
    """

    __slots__ = (
        "busy_ns", "context", "filed", "flight_ns", "group", "mailbox", "nbytes", "overhead_ns", "receiver", "receives",
        "route", "sender", "sends",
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
        self.filed: Unmatched | None = None
        """Takes the place of both lists once one is too long to search."""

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
        return self.mailbox.deliver(send) if self.mailbox.in_time_order else self._keep(send, self.sends)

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
            self._keep(receive, self.receives)
        return receive

    def take_unmatched(self) -> list[Request]:
        requests = self.filed.waiting() if self.filed else self.sends + self.receives
        self.sends, self.receives, self.filed = [], [], None
        return requests

    def _keep(self, request: Request, queue: list[Request]) -> None:
        if self.filed:
            self.filed.add(request)
            return
        queue.append(request)
        if len(queue) > _MOST_SEARCHED:
            requests, self.filed = self.take_unmatched(), Unmatched()
            for each in requests:
                self.filed.add(each)


class Mailbox(dict[tuple[int, int], Channel]):
    """The channels to one rank, by context and sender.

    From the rank's first receive from any source on, its messages are matched here, first come first served. For that,
    both sides are put off until global time reaches them.
    """

    __slots__ = ("_rank", "_unmatched", "in_time_order", "simulation")

    def __init__(self, simulation: Simulation, rank: int) -> None:
        self.simulation = simulation
        self.in_time_order = False
        self._rank = rank

    def __missing__(self, key: tuple[int, int]) -> Channel:
        context, sender = key
        if sender == ANY_SOURCE and not self.in_time_order:
            self._order_by_time()
        channel = self[key] = Channel(self, context, sender, self._rank)
        return channel

    def deliver(self, send: Request) -> None:
        self.simulation.clock.call_at(_announced_ns(send), partial(self._unmatched.add, send))

    def post(self, receive: Request) -> None:
        self.simulation.clock.call_at(receive.posted_ns, partial(self._unmatched.add, receive))

    def _order_by_time(self) -> None:
        self.in_time_order = self.simulation.order_matters = True
        self._unmatched = Unmatched()
        sends = []
        for request in (request for channel in self.values() for request in channel.take_unmatched()):
            if request.sending:
                sends.append(request)
            else:
                self._unmatched.add(request)
        for send in sorted(sends, key=lambda send: (_announced_ns(send), send.channel.sender, send.number)):
            self.deliver(send)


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
