"""Null requests, peers and colours, and the wildcards, as in MPI."""

import pytest
from simulator_helpers import WIRED, simulated, visits_of

from tracetruth.simulator.mpi.matching import ANY_SOURCE, ANY_TAG
from tracetruth.support.errors import InputError


def test_a_null_request_is_complete():
    def program(mpi):
        assert (yield from mpi.test(None)) is True
        assert (yield from mpi.wait(None)) is None

    assert not len(simulated(program, 1).trace.messages)


@pytest.mark.parametrize("blocking", [True, False])
def test_an_open_chain_of_four_ranks_has_three_messages(blocking):
    def program(mpi):
        left, right = mpi.rank - 1 if mpi.rank else None, mpi.rank + 1 if mpi.rank < 3 else None
        if blocking:
            yield from mpi.sendrecv(right, left, 8)
        else:
            yield from mpi.waitall([mpi.irecv(left), mpi.isend(right, 8)])

    trace = simulated(program, 4).trace
    assert sorted(zip(trace.messages.sender, trace.messages.receiver, strict=True)) == [(0, 1), (1, 2), (2, 3)]
    assert not trace.skipped


def test_a_call_with_no_peer_is_recorded_and_takes_no_time():
    def program(mpi):
        yield from mpi.send(None, 10**6)
        assert (yield from mpi.recv(None)) is None

    trace = simulated(program, 1, WIRED).trace
    assert visits_of(trace, "MPI_Send", 0) == visits_of(trace, "MPI_Recv", 0) == [(0, 0)]


@pytest.mark.parametrize(("arguments", "words"), [({"source": -1}, "no rank -1"), ({"source": 1, "tag": -1}, "not -1")])
def test_minus_one_is_no_wildcard(arguments, words):
    def program(mpi):
        yield from mpi.send(0, 8) if mpi.rank else mpi.recv(**arguments)

    with pytest.raises(InputError, match=words):
        simulated(program, 2)


def test_the_colour_none_joins_no_communicator():
    def program(mpi):
        comm = yield from mpi.split(None if mpi.rank < 2 else 1)
        assert comm is None if mpi.rank < 2 else comm.size == 2

    assert [each.members for each in simulated(program, 4).trace.definitions.communicators] == [(0, 1, 2, 3), (2, 3)]


@pytest.mark.parametrize(("tags", "sent_tag"), [({}, 0), ({"tag": 3, "recv_tag": 5}, 3), ({"tag": 5}, 5)])
def test_sendrecv_has_a_tag_for_each_side(tags, sent_tag):
    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.sendrecv(1, 1, 8, **tags)
        else:
            yield from mpi.send(0, 8, tag=5)
            yield from mpi.recv(0)

    messages = simulated(program, 2).trace.messages
    assert sorted(zip(messages.sender, messages.tag, strict=True)) == [(0, sent_tag), (1, 5)]


@pytest.mark.parametrize("source", [0, ANY_SOURCE])
@pytest.mark.parametrize("receives_first", [True, False])
def test_a_long_queue_is_matched_by_tag_and_then_by_order(source, receives_first):
    wanted = [*range(99, 49, -1), *[ANY_TAG] * 50]

    def program(mpi):
        if (mpi.rank == 0) == receives_first:
            yield from mpi.barrier()
        if mpi.rank == 0:
            requests = [mpi.isend(1, 8, tag=tag, payload=tag) for tag in range(100)]
        else:
            requests = [mpi.irecv(source, tag=tag) for tag in wanted]
        if (mpi.rank == 0) != receives_first:
            yield from mpi.barrier()
        yield from mpi.waitall(requests)
        assert mpi.rank == 0 or [each.payload for each in requests] == [*range(99, 49, -1), *range(50)]

    assert len(simulated(program, 2).trace.messages) == 100
