"""MPI's point-to-point calls, recorded as Score-P records them."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import simpy

from tracetruth.simulator.engine.clock import Program, Result, Steps
from tracetruth.simulator.engine.recorder import pack_detailed, pack_time
from tracetruth.simulator.mpi.endpoint import Endpoint, describe_wait
from tracetruth.simulator.mpi.matching import ANY_SOURCE, ANY_TAG, Channel, Request
from tracetruth.simulator.mpi.records import pack_call, pack_request
from tracetruth.simulator.mpi.world import Comm, Group
from tracetruth.support.errors import InputError

_WAITED_FOR = -1
# A test takes time even on an ideal machine, or a polling loop would never get anywhere.
_TEST_NS = 200
_MOST_FRUITLESS_TESTS = 1_000_000


class PointToPoint(Endpoint):
    """Peers are ranks within `comm`, which is the world by default. `payload` is any object, and costs nothing.

    None stands for MPI's null values: a call with the peer None moves nothing, and the request None is complete.
    """

    def isend(
        self, dest: int | None, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Request | None:
        if dest is None:
            self._record_completed((), self._enter_only("MPI_Isend"))
            return None
        comm, start_ns = comm or self.world, self.now_ns
        if nbytes < 0 or tag < 0:
            raise _bad_send(nbytes, tag)
        channel = comm.outgoing.get(dest) or self._open_outgoing(comm, dest)
        send = self.start_send(channel, tag, nbytes, payload)
        self.records += pack_call(
            comm.group.codes.isend_call, self.log_number, start_ns, self.now_ns,
            channel.receiver, tag, send.nbytes, send.number,
        )  # fmt: skip
        return send

    def irecv(self, source: int | None = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> Request | None:
        if source is None:
            self._record_completed((), self._enter_only("MPI_Irecv"))
            return None
        comm = comm or self.world
        receive = self._post(comm, source, tag)
        receive.number = number = self.last_receive = self.last_receive + 2
        self.records += pack_request(comm.group.codes.irecv_call, self.log_number, self.now_ns, number)
        return receive

    def send(
        self, dest: int | None, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Program:
        """Returns at once below the machine's eager limit, and otherwise when the data has left."""
        self.announce("send")
        return self._send(comm or self.world, dest, nbytes, tag, payload)

    def recv(self, source: int | None = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> Steps[Any]:
        """Gives the completed request, with the message's `source`, `tag`, `nbytes` and `payload`."""
        self.announce("recv")
        return self._recv(comm or self.world, source, tag)

    def sendrecv(
        self, dest: int | None, source: int | None, nbytes: int = 0, *, tag: int | None = None,
        recv_tag: int | None = None, comm: Comm | None = None, payload: Any = None,
    ) -> Steps[Any]:  # fmt: skip
        """Gives what `recv` does. `tag` is for both sides, unless the receive has a `recv_tag`.

        With neither, the sides are as in `send` and `recv`: it sends with tag 0, and takes any.
        """
        self.announce("sendrecv")
        return self._sendrecv(comm or self.world, dest, source, nbytes, *both_tags(tag, recv_tag), payload)

    def wait(self, request: Request | None) -> Steps[Any]:
        """Gives the request."""
        self.announce("wait")
        return self._wait("MPI_Wait", [request], request)

    def waitall(self, requests: Iterable[Request | None]) -> Program:
        """A request that has been waited for counts as null."""
        self.announce("waitall")
        return self._wait("MPI_Waitall", [*requests], None)

    def waitany(self, requests: Sequence[Request | None]) -> Steps[int | None]:
        """Gives the position of the first request to complete, or None if all are null."""
        self.announce("waitany")
        return self._waitany(requests)

    def test(self, request: Request | None) -> Steps[bool]:
        """Gives whether the request is complete; if so, it counts as waited for."""
        self.announce("test")
        return self._test(request)

    def _send(self, comm: Comm, dest: int | None, nbytes: int, tag: int, payload: Any) -> Program:
        leave = self._enter("MPI_Send")
        yield from self.finish([self._blocking_send(comm, dest, nbytes, tag, payload)], "MPI_Send")
        self._record_completed((), leave)

    def _recv(self, comm: Comm, source: int | None, tag: int) -> Steps[Request | None]:
        leave = self._enter("MPI_Recv")
        receive = self._blocking_receive(comm, source, tag)
        yield from self.finish([receive], "MPI_Recv")
        self._record_completed([receive], leave)
        return receive

    def _sendrecv(
        self, comm: Comm, dest: int | None, source: int | None, nbytes: int, tag: int, recv_tag: int, payload: Any
    ) -> Steps[Request | None]:
        leave = self._enter("MPI_Sendrecv")
        receive = self._blocking_receive(comm, source, recv_tag)
        yield from self.finish([self._blocking_send(comm, dest, nbytes, tag, payload), receive], "MPI_Sendrecv")
        self._record_completed([receive], leave)
        return receive

    def _wait(self, call: str, requests: Sequence[Request | None], result: Result) -> Steps[Result]:
        leave = self._enter(call)
        yield from self.finish(requests, call)
        self._record_completed(requests, leave)
        return result

    def _waitany(self, requests: Sequence[Request | None]) -> Steps[int | None]:
        leave = self._enter("MPI_Waitany")
        active = [request for request in requests if request is not None and request.number != _WAITED_FOR]
        first = [(yield from self._first_done(active))] if active else []
        yield from self.finish(first, "MPI_Waitany")
        self._record_completed(first, leave)
        return requests.index(first[0]) if first else None

    def _test(self, request: Request | None) -> Steps[bool]:
        leave = self._enter("MPI_Test")
        self.simulation.order_matters = True
        self.now_ns += _TEST_NS
        yield from self.catch_up()
        is_done = request is None or (request.done_ns is not None and request.done_ns <= self.now_ns)
        done = [request] if is_done else []
        if request is not None and request.done_ns is None:
            self._check_polling_can_end(request)
        yield from self.finish(done, "MPI_Test")
        self._record_completed(done, leave)
        return is_done

    def _enter(self, call: str) -> int:
        """Begin the announced call, and give the code for leaving it."""
        self.call_not_begun = ""
        return self._enter_only(call)

    def _enter_only(self, call: str) -> int:
        enter, leave = self.state.brackets[call]
        self.records += pack_time(enter, self.log_number, self.now_ns)
        return leave

    def _blocking_send(self, comm: Comm, dest: int | None, nbytes: int, tag: int, payload: Any) -> Request | None:
        if dest is None:
            return None
        if nbytes < 0 or tag < 0:
            raise _bad_send(nbytes, tag)
        channel = comm.outgoing.get(dest) or self._open_outgoing(comm, dest)
        code = comm.group.codes.send
        self.records += pack_detailed(code, self.log_number, self.now_ns, channel.receiver, tag, int(nbytes), 0)
        return self.start_send(channel, tag, nbytes, payload)

    def _blocking_receive(self, comm: Comm, source: int | None, tag: int) -> Request | None:
        if source is None:
            return None
        receive = self._post(comm, source, tag)
        receive.number = 0
        return receive

    def _post(self, comm: Comm, source: int, tag: int) -> Request:
        if tag < 0 and tag != ANY_TAG:
            raise InputError(f"A receive needs a tag of 0 or more, or ANY_TAG, not {tag}.")
        return (comm.incoming.get(source) or self._open_incoming(comm, source)).post(tag, self.now_ns)

    def _open_outgoing(self, comm: Comm, dest: int) -> Channel:
        channel = comm.outgoing[dest] = self.channel_to(comm.group.ref, member(comm.group, dest))
        channel.group = comm.group
        return channel

    def _open_incoming(self, comm: Comm, source: int) -> Channel:
        sender = ANY_SOURCE if source == ANY_SOURCE else member(comm.group, source)
        channel = comm.incoming[source] = self.channel_from(comm.group.ref, sender)
        channel.group = comm.group
        return channel

    def _record_completed(self, requests: Sequence[Request | None], leave: int) -> None:
        records, log, now_ns = self.records, self.log_number, self.now_ns
        for request in requests:
            if request is None or (number := request.number) == _WAITED_FOR:
                continue
            channel, request.number = request.channel, _WAITED_FOR
            if request.sending:
                records += pack_request(channel.group.codes.isend_complete, log, now_ns, number)
            else:
                code = channel.group.codes.irecv if number else channel.group.codes.recv
                records += pack_detailed(code, log, now_ns, channel.sender, request.tag, request.nbytes, number)
        records += pack_time(leave, log, now_ns)

    def _first_done(self, requests: list[Request]) -> Steps[Request]:
        clock = self.simulation.clock
        self.simulation.order_matters = True
        while True:
            yield from self.catch_up()
            known = [(request.done_ns, request) for request in requests if request.done_ns is not None]
            done_ns, first = min(known, key=lambda pair: pair[0], default=(None, requests[0]))
            if done_ns is not None and done_ns <= self.now_ns:
                return first
            news = clock.event()
            for request in requests:
                request.waiter = partial(_succeed_once, news)
            wake = news if done_ns is None else news | clock.timeout(done_ns - clock.now)
            yield from self.block(wake, partial(describe_wait, "MPI_Waitany", requests))

    def _check_polling_can_end(self, request: Request) -> None:
        state = self.state
        state.fruitless_tests += 1
        if state.fruitless_tests % _MOST_FRUITLESS_TESTS:
            return
        before, state.sends_checked = state.sends_checked, sum(actor.last_send for actor in self.simulation.actors)
        if before == state.sends_checked:
            raise InputError(f"Deadlock: it keeps polling for {request}, and no rank sends anything more.")


def _succeed_once(event: simpy.Event) -> None:
    if not event.triggered:
        event.succeed()


def member(group: Group, rank: int) -> int:
    """The world rank of a rank that a program names."""
    if not 0 <= rank < group.size:
        hint = " For no partner write None, and for any ANY_SOURCE." if rank < 0 else ""
        raise InputError(f"{group.name} has no rank {rank}; its ranks are 0 to {group.size - 1}.{hint}")
    return group.members[rank]


def both_tags(tag: int | None, recv_tag: int | None) -> tuple[int, int]:
    """The tags with which a `sendrecv` sends and receives."""
    if recv_tag is None:
        recv_tag = ANY_TAG if tag is None else tag
    return tag or 0, recv_tag


def _bad_send(nbytes: int, tag: int) -> InputError:
    return InputError(f"A message needs a size and a tag of 0 or more, not {nbytes} bytes and tag {tag}.")
