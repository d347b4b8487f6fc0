from simulator_helpers import MS, WIRED, simulated, visits_of

from tracetruth.simulator.mpi.matching import ANY_SOURCE, ANY_TAG


def test_a_wildcard_takes_messages_in_the_order_of_their_arrival():
    sources = []

    def program(mpi):
        if mpi.rank < 3:
            yield from mpi.compute("work", [0.03, 0.01, 0.02][mpi.rank])
            yield from mpi.send(3, 8)
        else:
            for _ in range(3):
                sources.append((yield from mpi.recv(ANY_SOURCE)).source)

    assert simulated(program, 4, WIRED).order_matters
    assert sources == [1, 2, 0]


def test_a_small_message_does_not_overtake_a_large_one():
    sizes = []

    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.waitall([mpi.isend(1, 1_000_000, tag=4), mpi.isend(1, 8, tag=5)])
        else:
            for _ in range(2):
                sizes.append((yield from mpi.recv(0, tag=ANY_TAG)).nbytes)

    simulated(program, 2, WIRED)
    assert sizes == [1_000_000, 8]


def test_a_tag_picks_its_own_message():
    payloads = []

    def program(mpi):
        for tag in (1, 2) if mpi.rank == 0 else (2, 1):
            if mpi.rank == 0:
                yield from mpi.send(1, tag=tag, payload=f"with tag {tag}")
            else:
                payloads.append((yield from mpi.recv(0, tag=tag)).payload)

    simulated(program, 2)
    assert payloads == ["with tag 2", "with tag 1"]


def test_waitany_gives_the_earliest_request_and_then_the_next():
    order = []

    def program(mpi):
        if mpi.rank == 0:
            requests = [mpi.irecv(1, tag=0), None, mpi.irecv(2, tag=0)]
            for _ in range(3):
                order.append((yield from mpi.waitany(requests)))
        else:
            yield from mpi.compute("work", 0.02 / mpi.rank)
            yield from mpi.send(0)

    trace = simulated(program, 3).trace
    assert order == [2, 0, None]
    assert visits_of(trace, "MPI_Waitany", 0)[:2] == [(0, 10 * MS), (10 * MS, 20 * MS)]


def test_a_test_fails_until_the_message_has_arrived():
    answers = []

    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.compute("work", 0.025)
            yield from mpi.send(1)
        else:
            request = mpi.irecv(0, tag=0)
            for _ in range(4):
                answers.append((yield from mpi.test(request)))
                yield from mpi.compute("other", 0.01)

    simulated(program, 2)
    assert answers == [False, False, False, True]


def test_peers_are_ranks_within_a_sub_communicator():
    def program(mpi):
        half = yield from mpi.split(mpi.rank % 2, key=-mpi.rank)
        yield from mpi.compute("work", 0.01 * (mpi.rank == 3))
        yield from mpi.send(1, comm=half) if half.rank == 0 else mpi.recv(0, comm=half)
        yield from mpi.barrier(comm=half)

    trace = simulated(program, 4).trace
    assert sorted(zip(trace.messages.sender, trace.messages.receiver, strict=True)) == [(2, 0), (3, 1)]
    assert [visits_of(trace, "MPI_Barrier", rank)[0][1] for rank in range(4)] == [0, 10 * MS, 0, 10 * MS]


def test_any_tag_takes_one_senders_messages_in_order_and_leaves_the_rest_to_any_source():
    got = []

    def program(mpi):
        if mpi.rank == 0:
            for source, tag in ((1, 6), (1, ANY_TAG), (ANY_SOURCE, ANY_TAG), (ANY_SOURCE, ANY_TAG)):
                message = yield from mpi.recv(source, tag=tag)
                got.append((message.source, message.tag, message.nbytes))
        elif mpi.rank == 1:
            for tag in (5, 6, 7):
                yield from mpi.send(0, 10 * tag, tag=tag)
        else:
            yield from mpi.compute("late", 1.0)
            yield from mpi.send(0, 1, tag=5)

    simulated(program, 3)
    assert got == [(1, 6, 60), (1, 5, 50), (1, 7, 70), (2, 5, 1)]
