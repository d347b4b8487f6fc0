import pytest
from trace_helpers import Sketch
from waits_helpers import lockstep, nonzero_ms

from tracetruth.analyzers.profiling import profile
from tracetruth.analyzers.study import Study
from tracetruth.analyzers.waits.critical_path import critical_path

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


@pytest.mark.parametrize(("nbytes", "expected"), [(LARGE, {("MPI_Send", 0): 20}), (8, {})])
def test_only_a_large_send_has_a_late_receiver(nbytes, expected):
    run = Sketch(2)
    run[0].send(1, 10, 31, nbytes=nbytes)
    run[1].recv(0, 30, 31, nbytes=nbytes)
    assert nonzero_ms(profile(run.trace()), "late_receiver") == expected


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
    path = critical_path(Study(chain()))
    assert (path.location.tolist(), (path.end_ns / 1e6).tolist()) == ([0, 1, 2], [30, 35, 37])
    assert nonzero_ms(profile(chain()), "critical_path") == {("solve", 0): 30, ("pack", 1): 5, ("output", 2): 2}


def test_pop_efficiencies():
    run = Sketch(2)
    run[0].region("solve", 0, 4)
    run[1].region("solve", 0, 8)
    known = profile(run.collective("MPI_Allreduce", [4, 8], 10).trace()).metadata
    assert (float(known["load_balance"]), float(known["communication_efficiency"])) == (6 / 8, 8 / 10)
