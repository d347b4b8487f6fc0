import pytest
from trace_helpers import Sketch
from waits_helpers import lockstep, nonzero_ms

from tracetruth.analyzers.profiling import profile
from tracetruth.analyzers.waits.critical_path import critical_path
from tracetruth.model.mpi_partners import eager_limit_bytes
from tracetruth.model.run import Run

LARGE = 1 << 20


def chain():
    """Rank 0 works 20 ms longer than the others. Rank 1 waits for it, and rank 2 for rank 1."""
    run = Sketch(3)
    run[0].region("solve", 0, 30).send(1, 30, 30)
    run[1].region("solve", 0, 10).recv(0, 10, 30).region("pack", 30, 35).send(2, 35, 35)
    run[2].region("solve", 0, 10).recv(1, 10, 35).region("output", 35, 37)
    return run.trace()


def test_a_send_that_is_late_makes_a_late_sender():
    assert nonzero_ms(profile(chain()), "late_sender") == {("MPI_Recv", 1): 20, ("MPI_Recv", 2): 25}


def test_a_waitall_counts_its_latest_sender_only():
    run = Sketch(3)
    run[0].irecv(0, 1).irecv(0, 2).wait(5, 31, received={1: 1, 2: 2})
    run[1].send(0, 22, 22)
    run[2].send(0, 30, 30)
    assert nonzero_ms(profile(run.trace()), "late_sender") == {("MPI_Waitall", 0): 25}


@pytest.mark.parametrize("nbytes", [LARGE, 300])
@pytest.mark.parametrize(("returns", "expected"), [(31, {("MPI_Send", 0): 20}), (11, {})])
def test_a_send_of_any_size_has_a_late_receiver_if_it_lasts_until_the_post(nbytes, returns, expected):
    run = Sketch(2)
    run[0].send(1, 10, returns, nbytes=nbytes)
    run[1].recv(0, 30, 31, nbytes=nbytes)
    assert nonzero_ms(profile(run.trace()), "late_receiver") == expected


@pytest.mark.parametrize(("eager", "held", "limit"), [(200, 300, 300), (60_000, 70_000, 60_001), (8, LARGE, 4096)])
def test_the_eager_limit_lies_between_the_sends_that_returned_and_those_that_were_held(eager, held, limit):
    run = Sketch(2)
    run[0].send(1, 0, 1, nbytes=eager).send(1, 10, 31, nbytes=held)
    run[1].recv(0, 5, 6, nbytes=eager).recv(0, 30, 31, nbytes=held)
    trace = run.trace()
    assert eager_limit_bytes(trace) == limit


def test_a_send_whose_receive_is_posted_waits_for_the_receiver_to_come_back_into_mpi():
    run = Sketch(3)
    run[0].send(1, 0, 1, nbytes=LARGE).send(1, 10, 31, nbytes=LARGE)
    run[1].recv(0, 0, 1, nbytes=LARGE).irecv(2, 1).region("solve", 3, 30).send(2, 30, 30).region("update", 30, 40)
    run[1].wait(40, 41, received={1: 0})
    run[2].recv(1, 30, 30)
    assert nonzero_ms(profile(run.trace()), "wait_for_progress") == {("MPI_Send", 0): 20}


def test_a_late_receiver_after_a_late_sender_is_counted_apart():
    run = Sketch(3)
    run[0].irecv(0, 1).isend(2, 0, 2, nbytes=LARGE).wait(0, 31, sent=[2], received={1: 1})
    run[1].send(0, 10, 10)
    run[2].recv(0, 30, 31, nbytes=LARGE)
    result = profile(run.trace())
    assert nonzero_ms(result, "late_sender") == {("MPI_Waitall", 0): 10}
    assert nonzero_ms(result, "late_receiver_in_exchange") == {("MPI_Waitall", 0): 20}


def test_a_scan_waits_for_the_ranks_before_it():
    trace = Sketch(4).collective("MPI_Scan", [4, 1, 10, 2], [4, 4, 10, 10]).trace()
    assert nonzero_ms(profile(trace), "early_scan") == {("MPI_Scan", 1): 3, ("MPI_Scan", 3): 8}


@pytest.mark.parametrize(
    ("function", "root", "metric", "expected"),
    [
        ("MPI_Barrier", -1, "wait_at_barrier", {0: 9, 1: 6}),
        ("MPI_Alltoall", -1, "wait_at_nxn", {0: 9, 1: 6}),
        ("MPI_Bcast", 1, "late_broadcast", {0: 3}),
        ("MPI_Reduce", 0, "early_reduce", {0: 9}),
    ],
)
def test_collectives_wait_for_the_ranks_that_they_need(function, root, metric, expected):
    trace = Sketch(3).collective(function, [1, 4, 10], 11, root=root).trace()
    assert nonzero_ms(profile(trace), metric) == {(function, rank): ms for rank, ms in expected.items()}


def test_delay_costs_follow_a_wait_back_through_other_waits():
    result = profile(chain())
    assert nonzero_ms(result, "delay_direct") == {("solve", 0): 20, ("pack", 1): 5}
    assert nonzero_ms(result, "delay_propagated") == {("solve", 0): 20}


def test_delay_costs_blame_the_region_that_differs_and_not_the_largest():
    trace = lockstep(lambda rank, _: {"solve": 50, "pack": 4 if rank == 2 else 1}, iterations=5)
    assert nonzero_ms(profile(trace), "delay_direct") == {("pack", 2): 5 * 3 * 3}


def test_the_critical_path_moves_to_the_late_rank():
    path = critical_path(Run(chain()))
    assert (path.location.tolist(), (path.end_ns / 1e6).tolist()) == ([0, 1, 2], [30, 35, 37])
    assert nonzero_ms(profile(chain()), "critical_path") == {("solve", 0): 30, ("pack", 1): 5, ("output", 2): 2}


def test_pop_efficiencies():
    run = Sketch(2)
    run[0].region("solve", 0, 4)
    run[1].region("solve", 0, 8)
    known = profile(run.collective("MPI_Allreduce", [4, 8], 10).trace()).metadata
    assert (float(known["load_balance"]), float(known["communication_efficiency"])) == (6 / 8, 8 / 10)
