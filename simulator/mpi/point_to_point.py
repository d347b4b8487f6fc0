"""MPI's point-to-point calls, recorded as Score-P records them."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from tracetruth.data.events import Kind
from tracetruth.simulator.clock import Program, Steps
from tracetruth.simulator.mpi.endpoint import Endpoint, blocking, describe_wait
from tracetruth.simulator.mpi.matching import ANY_SOURCE, ANY_TAG, Request
from tracetruth.simulator.mpi.world import Comm, Group
from tracetruth.support.errors import InputError

_WAITED_FOR = -1
# A test takes time even on an ideal machine, or a polling loop would never get anywhere.
_TEST_NS = 200
_MOST_FRUITLESS_TESTS = 1_000_000

# Plain numbers, since an enum is slow to look up and to convert.
_ISEND, _IRECV, _SEND, _RECV = map(int, (Kind.ISEND, Kind.IRECV, Kind.SEND, Kind.RECV))
_ISEND_COMPLETE, _IRECV_REQUEST = int(Kind.ISEND_COMPLETE), int(Kind.IRECV_REQUEST)


class PointToPoint(Endpoint):
    """Peers are ranks within `comm`, which is the world by default. `payload` is any object, and costs nothing."""

    def isend(
        self, dest: int, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Request:
        group, start_ns = (comm or self.world).group, self.now_ns
        if not (0 <= dest < group.size and nbytes >= 0 <= tag):
            raise _bad_send(group, dest, nbytes, tag)
        send = self.start_send(group.ref, group.members[dest], tag, int(nbytes))
        send.group, send.value = group, payload
        send.number = number = next(self._request_numbers)
        enter, leave = self.calls["MPI_Isend"]
        self.records += (start_ns, enter, start_ns, group.codes[_ISEND], self.now_ns, leave)
        self.details += (send.peer, tag, send.size, number)
        return send

    def irecv(self, source: int = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> Request:
        receive, now_ns = self._receive((comm or self.world).group, source, tag), self.now_ns
        receive.number = number = next(self._request_numbers)
        enter, leave = self.calls["MPI_Irecv"]
        self.records += (now_ns, enter, now_ns, _IRECV_REQUEST, now_ns, leave)
        self.details += (0, 0, 0, number)
        return receive

    @blocking
    def send(
        self, dest: int, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Program:
        """Returns at once below the machine's eager limit, and otherwise when the data has left."""
        leave = self._enter("MPI_Send")
        yield from self.finish([self._recorded_send(comm, dest, nbytes, tag, payload)], "MPI_Send")
        self.records += (self.now_ns, leave)

    @blocking
    def recv(self, source: int = ANY_SOURCE, *, tag: int = ANY_TAG, comm: Comm | None = None) -> Steps[Request]:
        """Gives the completed request, with the message's `source`, `tag`, `nbytes` and `payload`."""
        leave = self._enter("MPI_Recv")
        receive = self._receive((comm or self.world).group, source, tag)
        yield from self.finish([receive], "MPI_Recv")
        self._record_completed([receive], leave)
        return receive

    @blocking
    def sendrecv(
        self, dest: int, source: int, nbytes: int = 0, *, tag: int = 0, comm: Comm | None = None, payload: Any = None
    ) -> Steps[Request]:
        leave = self._enter("MPI_Sendrecv")
        receive = self._receive((comm or self.world).group, source, tag)
        yield from self.finish([self._recorded_send(comm, dest, nbytes, tag, payload), receive], "MPI_Sendrecv")
        self._record_completed([receive], leave)
        return receive

    @blocking
    def wait(self, request: Request) -> Steps[Request]:
        leave = self._enter("MPI_Wait")
        active = _active([request])
        yield from self.finish(active, "MPI_Wait")
        self._record_completed(active, leave)
        return request

    @blocking
    def waitall(self, requests: Iterable[Request | None]) -> Program:
        """None stands for a null request, as does one that has been waited for."""
        leave = self._enter("MPI_Waitall")
        active = _active(requests)
        yield from self.finish(active, "MPI_Waitall")
        self._record_completed(active, leave)

    @blocking
    def waitany(self, requests: Sequence[Request | None]) -> Steps[int | None]:
        """Gives the position of the first request to complete, or None if all are null."""
        leave = self._enter("MPI_Waitany")
        active = _active(requests)
        first = [(yield from self._first_done(active))] if active else []
        yield from self.finish(first, "MPI_Waitany")
        self._record_completed(first, leave)
        return requests.index(first[0]) if first else None

    @blocking
    def test(self, request: Request) -> Steps[bool]:
        """Gives whether the request is complete; if so, it counts as waited for."""
        leave = self._enter("MPI_Test")
        self.simulation.order_matters = True
        self.now_ns += _TEST_NS
        yield from self.catch_up()
        is_done = request.done_ns is not None and request.done_ns <= self.now_ns
        done = _active([request]) if is_done else []
        if request.done_ns is None:
            self._check_polling_can_end(request)
        yield from self.finish(done, "MPI_Test")
        self._record_completed(done, leave)
        return is_done

    def _enter(self, call: str) -> int:
        enter, leave = self.calls[call]
        self.records += (self.now_ns, enter)
        return leave

    def _recorded_send(self, comm: Comm | None, dest: int, nbytes: int, tag: int, payload: Any) -> Request:
        group, start_ns = (comm or self.world).group, self.now_ns
        if not (0 <= dest < group.size and nbytes >= 0 <= tag):
            raise _bad_send(group, dest, nbytes, tag)
        send = self.start_send(group.ref, group.members[dest], tag, int(nbytes))
        send.group, send.value = group, payload
        self.records += (start_ns, group.codes[_SEND])
        self.details += (send.peer, tag, send.size, 0)
        return send

    def _receive(self, group: Group, source: int, tag: int) -> Request:
        if not ANY_SOURCE <= source < group.size:
            raise no_such_rank(group, source)
        sender = ANY_SOURCE if source == ANY_SOURCE else group.members[source]
        receive = Request(False, (group.ref, sender, tag), sender, self.now_ns)
        receive.group = group
        self.mailbox.post(receive)
        return receive

    def _record_completed(self, requests: Sequence[Request], leave: int) -> None:
        records, details, now_ns = self.records, self.details, self.now_ns
        for request in requests:
            if request.sending:
                records += (now_ns, _ISEND_COMPLETE)
                details += (0, 0, 0, request.number)
            elif (send := request.partner) is not None:
                records += (now_ns, request.group.codes[_IRECV if request.number else _RECV])
                details += (send.channel[1], send.channel[2], send.size, request.number)
            request.number = _WAITED_FOR
        records += (now_ns, leave)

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
                request.waiter = news
            wake = news if done_ns is None else news | clock.timeout(done_ns - clock.now)
            yield from self.block(wake, partial(describe_wait, "MPI_Waitany", requests))

    def _check_polling_can_end(self, request: Request) -> None:
        sends, tests = self.state.fruitless_tests
        tests = tests + 1 if sends == self.state.sends else 1
        self.state.fruitless_tests = self.state.sends, tests
        if tests > _MOST_FRUITLESS_TESTS:
            raise InputError(f"Deadlock: it keeps polling for {request}, and no rank sends anything more.")


def _active(requests: Iterable[Request | None]) -> list[Request]:
    return [request for request in requests if request is not None and request.number != _WAITED_FOR]


def no_such_rank(group: Group, rank: int) -> InputError:
    return InputError(f"{group.name} has no rank {rank}; its ranks are 0 to {group.size - 1}.")


def _bad_send(group: Group, dest: int, nbytes: int, tag: int) -> InputError:
    if not 0 <= dest < group.size:
        return no_such_rank(group, dest)
    return InputError(f"A message needs a size and a tag of 0 or more, not {nbytes} bytes and tag {tag}.")
