import numpy as np
import pytest
from trace_helpers import Sketch
from waits_helpers import lockstep, shortened

from tracetruth.assembly.polling import without_polling
from tracetruth.data.events import Kind
from tracetruth.model.dependences import find_dependences
from tracetruth.model.pricing import saving_s
from tracetruth.model.run import Run
from tracetruth.model.time_profile import critical_path_by_callpath


def saved_ms(trace, *change, **options):
    run = Run(trace)
    return pytest.approx(saving_s(run, shortened(run.trace, *change, **options)) * 1e3, abs=1e-6)


def test_a_fix_saves_time_only_until_the_next_rank_is_the_slowest():
    trace = lockstep(lambda rank, _: {"solve": [10, 14, 20][rank]}, ranks=3, iterations=5)
    assert saved_ms(trace, "solve", 2, 10) == 5 * 6
    assert saved_ms(trace, "solve", 1, 4) == 0
    assert saved_ms(trace, "solve", 0, -15) == 5 * -5


def test_a_saving_travels_along_messages():
    run = Sketch(3)
    run[0].region("solve", 0, 30).send(1, 30, 30)
    run[1].recv(0, 0, 31).send(2, 31, 31)
    run[2].recv(1, 0, 32).region("solve", 32, 40)
    assert saved_ms(run.trace(), "solve", 0, 20) == 20


def test_a_waitall_is_released_by_its_last_message():
    run = Sketch(3)
    run[0].irecv(0, 1).irecv(0, 2).wait(0, 31, received={1: 1, 2: 2})
    run[1].region("solve", 0, 22).send(0, 22, 22)
    run[2].region("solve", 0, 30).send(0, 30, 30)
    assert saved_ms(run.trace(), "solve", 2, 20) == 8


def test_a_small_send_that_really_blocked_is_released_with_its_receiver():
    run = Sketch(2)
    for now in range(0, 93, 31):
        run[0].region("solve", now, now + 10).send(1, now + 10, now + 31)
        run[1].region("solve", now, now + 30).recv(0, now + 30, now + 31)
    assert saved_ms(run.trace(), "solve", 1, 20) == 60


def test_a_small_send_may_wait_for_an_earlier_call_of_its_receiver():
    run = Sketch(3)
    run[0].send(1, 0, 1).send(1, 10, 31).region("output", 31, 100)
    run[1].recv(0, 0, 1).region("solve", 1, 30).send(2, 30, 31).region("update", 31, 40).recv(0, 40, 41)
    run[2].recv(1, 0, 31)
    assert saved_ms(run.trace(), "solve", 1, 15) == 15


def test_an_eager_send_does_not_wait_for_its_receiver():
    run = Sketch(2)
    run[0].send(1, 5, 6, nbytes=8192).send(1, 6, 7, nbytes=8192).region("solve", 7, 100)
    run[1].region("solve", 0, 4).recv(0, 4, 6, nbytes=8192).recv(0, 20, 21, nbytes=8192)
    assert saved_ms(run.trace(), "solve", 1, -30) == 0


def test_a_reduce_may_hold_up_ranks_other_than_its_root():
    run = Sketch(3)
    for now in range(0, 93, 31):
        for rank, length in enumerate([10, 10, 30]):
            run[rank].region("solve", now, now + length)
        run.collective("MPI_Reduce", [now + 10, now + 10, now + 30], now + 31, root=0)
    assert saved_ms(run.trace(), "solve", 2, 20) == 60


def test_a_rank_that_is_ahead_may_wait_for_the_root_to_enter_an_earlier_reduce():
    run = Sketch(2)
    run[0].region("solve", 1, 30)
    run[1].region("output", 32, 100)
    for enters, leaves in [([30, 0], [31, 1]), ([40, 10], [41, 31]), ([50, 100], [101, 101])]:
        run.collective("MPI_Reduce", enters, leaves, root=0)
    assert saved_ms(run.trace(), "solve", 0, 15) == 15


def test_waiting_in_finalize_is_not_frozen():
    run = Sketch(2)
    run[0].region("solve", 0, 10).region("MPI_Finalize", 10, 31)
    run[1].region("solve", 0, 30).region("MPI_Finalize", 30, 31)
    assert saved_ms(run.trace(), "solve", 1, 15) == 15


def test_a_probe_waits_for_the_message_that_is_received_next():
    run = Sketch(2)
    run[0].region("solve", 0, 30).send(1, 30, 30)
    run[1].region("MPI_Probe", 0, 31).recv(0, 31, 32)
    assert saved_ms(run.trace(), "solve", 0, 20) == 20


def test_a_cycle_of_messages_is_broken_and_the_times_are_kept():
    run = Sketch(3)
    for rank in range(3):
        run[rank].recv((rank - 1) % 3, 0, 5 + rank).send((rank + 1) % 3, 10, 11)
    graph = find_dependences(run.trace())
    assert sorted(graph.order) == list(range(18))
    assert np.array_equal(graph.retimed(graph.cost_ns), graph.time_ns)


def polling_run(between=None, pieces_after=0):
    run = Sketch(2)
    run[0].region("solve", 0, 30).send(1, 30, 30)
    run[1].irecv(0, 1)
    for now in range(30):
        run[1].region("MPI_Test", now, now + 0.1)
        if between:
            run[1].region(between, now + 0.1, now + 1)
    run[1].wait(30, 31, received={1: 0}, name="MPI_Test")
    for now in range(31, 31 + pieces_after):
        run[1].region(between, now, now + 1)
    return run.trace()


def test_a_polling_loop_becomes_one_waiting_call():
    visits = without_polling(polling_run()).visits
    assert (len(visits), visits.enter_ns[-1], visits.leave_ns[-1]) == (4, 0, 31_000_000)
    assert saved_ms(polling_run(), "solve", 0, 20) == 20


def test_a_region_that_only_passes_the_time_between_polls_is_waiting():
    assert saved_ms(polling_run(between="back_off"), "solve", 0, 20) == 20


def test_tests_between_pieces_of_work_are_not_polling():
    trace = polling_run(between="interior", pieces_after=10)
    assert without_polling(trace) is trace


def test_fruitless_probes_merge_into_the_one_before_the_receive():
    run = Sketch(2)
    run[0].region("solve", 0, 9).send(1, 9, 9)
    for now in range(10):
        run[1].region("MPI_Iprobe", now, now + 0.5)
    run[1].recv(0, 10, 11)
    assert saved_ms(run.trace(), "solve", 0, 5) == 5


@pytest.mark.parametrize("call", ["MPI_Sendrecv", "MPI_Scan"])
def test_calls_with_no_partner_on_record_wait_for_the_rank_that_was_working(call):
    """Ranks 0 and 1 each return close to the other's next call, as if they had waited for each other."""
    run = Sketch(3)
    for now in range(0, 155, 31):
        for rank, (work, back) in enumerate([(10, 30.05), (10, 30.03), (30, 30.01)]):
            run[rank].region("solve", now, now + work).region(call, now + work, now + back)
            run[rank].region(call, now + back + 0.01, now + 30.07)
    assert saved_ms(run.trace(), "solve", 2, 20) == 5 * 20


def test_the_time_that_a_worker_takes_to_start_is_on_the_critical_path():
    run = Sketch(1, threads=2)
    team = run.team()
    for now in (0, 20):
        run[0, 0].event(Kind.FORK, now, 2)
        for thread, start in enumerate((now, now + 10)):
            line = run[0, thread].event(Kind.TEAM_BEGIN, start, team).enter("!$omp parallel", start)
            line.region("work", start, start + 10).region("!$omp implicit barrier", start + 10, now + 20)
            line.leave("!$omp parallel", now + 20).event(Kind.TEAM_END, now + 20, team)
        run[0, 0].event(Kind.JOIN, now + 20)
    trace = run.trace()
    assert critical_path_by_callpath(trace, find_dependences(trace)).sum() == pytest.approx(0.040)
