"""A wrong program is an error that says who is blocked on what, at the user's own line."""

import pytest
from simulator_helpers import simulated

from tracetruth.support.errors import InputError


def message_of(program, ranks=2):
    with pytest.raises(InputError) as error:
        simulated(program, ranks)
    return str(error.value)


def test_two_large_sends_facing_each_other_deadlock():
    def program(mpi):
        yield from mpi.send(1 - mpi.rank, 100_000, tag=7)
        yield from mpi.recv(1 - mpi.rank)

    line = program.__code__.co_firstlineno + 1
    assert message_of(program).splitlines() == [
        "Deadlock: no rank can go on.",
        f"  rank 0 is in MPI_Send, waiting for rank 1 to receive 100000 bytes (tag 7) (test_mistakes.py, line {line})",
        f"  rank 1 is in MPI_Send, waiting for rank 0 to receive 100000 bytes (tag 7) (test_mistakes.py, line {line})",
    ]


def test_a_barrier_that_one_rank_skips_names_that_rank():
    def program(mpi):
        if mpi.rank != 2:
            yield from mpi.barrier()

    message = message_of(program, 3)
    assert "rank 0 is in MPI_Barrier on MPI_COMM_WORLD, waiting for rank 2" in message
    assert "rank 2 had already ended" in message


def test_different_collectives_are_a_mismatch():
    def program(mpi):
        yield from mpi.bcast(8, root=mpi.rank)

    assert "MPI_Bcast(8 bytes, root 1) on rank 1, but MPI_Bcast(8 bytes, root 0) on rank 0" in message_of(program)


def test_a_broadcast_that_only_its_root_calls_is_a_mismatch():
    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.bcast(8)

    assert "rank 0 called MPI_Bcast(8 bytes, root 0), and rank 1 never did" in message_of(program)


def test_polling_for_a_message_that_never_comes_ends(monkeypatch):
    monkeypatch.setattr("tracetruth.simulator.mpi.point_to_point._MOST_FRUITLESS_TESTS", 100)

    def program(mpi):
        request = mpi.irecv(1 - mpi.rank, tag=3)
        while not (yield from mpi.test(request)):
            pass

    assert "keeps polling for a message from rank" in message_of(program)


def forgets_yield_from(mpi):
    mpi.barrier()
    yield from mpi.allreduce()


def yields_without_from(mpi):
    yield mpi.barrier()


def never_yields(mpi):
    mpi.compute("work", 1.0)


@pytest.mark.parametrize("program", [forgets_yield_from, yields_without_from, never_yields])
def test_a_missing_yield_from_is_named(program):
    assert "`yield from`" in message_of(program)


def test_a_plain_yield_is_reported_at_its_line():
    assert message_of(yields_without_from).startswith(
        f"test_mistakes.py, line {yields_without_from.__code__.co_firstlineno + 1}"
    )


def test_work_that_needs_yield_from_does_not_vanish_without_it():
    def program(mpi):
        mpi.compute("work", instructions=1e6)
        yield from mpi.barrier()

    assert "An earlier compute() never ran" in message_of(program)


def test_a_size_that_no_trace_can_hold_is_an_error():
    def program(mpi):
        yield from mpi.bcast(10**19)

    assert "2**63" in message_of(program)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda mpi: mpi.send(2), "MPI_COMM_WORLD has no rank 2; its ranks are 0 to 1"),
        (lambda mpi: mpi.send(0, mpi.irecv(1).nbytes), "A receive has no `nbytes` until it is complete"),
        (lambda mpi: mpi.compute("work", -1), "not negative"),
        (lambda mpi: mpi.compute(0.01), "needs a name"),
        (lambda mpi: mpi.compute("work", 1 / 0), "ZeroDivisionError"),
    ],
)
def test_a_wrong_argument_is_reported_at_its_line(call, words):
    def program(mpi):
        yield from call(mpi)

    message = message_of(program)
    assert message.startswith("test_mistakes.py, line ")
    assert words in message
