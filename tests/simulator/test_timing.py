"""Simulated times against closed forms. On WIRED, L = 5 us, o = 1 us, and a byte takes 1 ns."""

import pytest
from simulator_helpers import COLLECTIVES, MS, WIRED, simulated, visits_of
from simulator_helpers import LATENCY_NS as L
from simulator_helpers import OVERHEAD_NS as O

from tracetruth.simulator.machine.description import LogGP, Machine


def ping_pong(mpi, nbytes):
    for _ in range(10):
        if mpi.rank == 0:
            yield from mpi.send(1, nbytes)
            yield from mpi.recv(1, tag=0)
        else:
            yield from mpi.recv(0, tag=0)
            yield from mpi.send(0, nbytes)


@pytest.mark.parametrize(("nbytes", "one_way_ns"), [(1000, 2 * O + L + 1000), (50_000, 2 * O + 3 * L + 50_000)])
def test_ping_pong_pays_a_handshake_only_above_the_eager_limit(nbytes, one_way_ns):
    assert simulated(ping_pong, 2, WIRED, parameters={"nbytes": nbytes}).runtime_s == 20 * one_way_ns / 1e9


def test_ranks_on_one_node_use_its_own_costs():
    machine = WIRED.model_copy(update={"ranks_per_node": 2, "within_node": LogGP(latency_s=1e-6)})
    assert simulated(ping_pong, 2, machine, parameters={"nbytes": 1000}).runtime_s == 20e-6


@pytest.mark.parametrize(("ranks", "rounds"), [(2, 1), (5, 3), (8, 3), (9, 4)])
def test_a_barrier_takes_log2_rounds(ranks, rounds):
    def program(mpi):
        yield from mpi.barrier()

    assert simulated(program, ranks, WIRED).runtime_s == rounds * (L + 2 * O) / 1e9


def test_a_pipeline_fills_one_stage_at_a_time():
    def pipeline(mpi):
        for _ in range(7):
            if mpi.rank > 0:
                yield from mpi.recv(mpi.rank - 1, tag=0)
            yield from mpi.compute("stage", 0.001)
            if mpi.rank < 3:
                yield from mpi.send(mpi.rank + 1)

    assert simulated(pipeline, 4).runtime_s == (7 + 4 - 1) * 0.001


@pytest.mark.parametrize(("nbytes", "send_ends_ns"), [(100, O), (10_000, 30 * MS + L + 10_000)])
def test_only_a_rendezvous_send_waits_for_a_late_receiver(nbytes, send_ends_ns):
    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.send(1, nbytes)
        else:
            yield from mpi.compute("late", 0.03)
            yield from mpi.recv(0)

    assert visits_of(simulated(program, 2, WIRED).trace, "MPI_Send", 0) == [(0, send_ends_ns)]


def test_eager_messages_leave_one_gap_apart():
    def program(mpi):
        requests = [mpi.isend(1) if mpi.rank == 0 else mpi.irecv(0, tag=0) for _ in range(5)]
        yield from mpi.waitall(requests)

    assert simulated(program, 2, Machine(within_node=LogGP(gap_s=1e-3))).runtime_s == 0.004


def test_the_root_of_a_broadcast_does_not_wait_and_a_late_root_holds_everyone():
    def program(mpi, late):
        yield from mpi.compute("work", 0.02 * (mpi.rank == late))
        yield from mpi.bcast(8, root=1)

    assert visits_of(simulated(program, 4, parameters={"late": 0}).trace, "MPI_Bcast", 1) == [(0, 0)]
    assert visits_of(simulated(program, 4, parameters={"late": 1}).trace, "MPI_Bcast", 3) == [(0, 20 * MS)]


def test_the_machine_prices_work_by_the_slower_of_core_and_memory():
    def program(mpi):
        yield from mpi.compute("core", instructions=4e6, nbytes=1e6)
        yield from mpi.compute("memory", instructions=4e6, nbytes=5e6)

    trace = simulated(program, 1, Machine(clock_hz=1e9, instructions_per_cycle=2, core_bandwidth=1e9)).trace
    assert visits_of(trace, "core", 0) + visits_of(trace, "memory", 0) == [(0, 2 * MS), (2 * MS, 7 * MS)]


@pytest.mark.parametrize("operation", COLLECTIVES)
@pytest.mark.parametrize("nbytes", [100, 20_000])
def test_a_collective_worked_out_at_once_equals_its_transfers(operation, nbytes):
    def program(mpi):
        yield from mpi.compute("skew", 3e-6 * (mpi.rank * 5 % 7))
        yield from mpi.barrier() if operation == "barrier" else getattr(mpi, operation)(nbytes)

    # Links that are shared, but never full, make the engine go transfer by transfer.
    stepwise = WIRED.model_copy(update={"link_bandwidth": 1e15})
    assert simulated(program, 7, WIRED).trace == simulated(program, 7, stepwise).trace


def test_each_message_to_a_peer_takes_the_time_of_its_own_size():
    def program(mpi):
        for nbytes in (1000, 3000, 1000):
            yield from ping_pong(mpi, nbytes)

    assert simulated(program, 2, WIRED).runtime_s == 20 * (3 * (2 * O + L) + 5000) / 1e9


def test_a_request_that_has_been_waited_for_costs_and_records_nothing_more():
    def program(mpi):
        request = mpi.isend(1) if mpi.rank == 0 else mpi.irecv(0)
        yield from mpi.wait(request)
        yield from mpi.waitall([request, None])

    trace = simulated(program, 2, WIRED).trace
    assert visits_of(trace, "MPI_Waitall", 1) == [(2 * O + L, 2 * O + L)]
    assert (len(trace.messages), trace.skipped) == (1, {})


def test_a_survey_says_when_each_rank_began_each_iteration():
    def program(mpi):
        for _ in mpi.iterations(2):
            yield from mpi.compute("work", mpi.rank + 1)
        yield from mpi.compute("output", 10)

    assert simulated(program, 2).survey.iteration_starts_s.tolist() == [[0, 1, 2], [0, 2, 4]]
