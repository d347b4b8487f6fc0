import pytest
from trace_helpers import Sketch
from waits_helpers import calls, visits_to

from tracetruth.model.iterations import find_loops
from tracetruth.support.errors import InputError


def numbers(trace, region, location=0, **options):
    entries = trace.visits.enter_event[visits_to(trace, region, location)]
    return find_loops(trace, **options).chosen.of_event[entries].tolist()


def test_a_region_around_the_step_is_the_iteration():
    trace = calls("main( setup " + "step( a b ) " * 5 + "output )")
    assert numbers(trace, "b") == [0, 1, 2, 3, 4]
    assert numbers(trace, "setup") == numbers(trace, "output") == [-1]


def test_the_span_leaves_out_start_up_and_shutdown():
    found = find_loops(calls("MPI_Init MPI_Barrier " + "a b " * 5 + "MPI_Barrier MPI_Finalize")).chosen
    assert (found.count, found.start_ns, found.end_ns) == (5, 2_000_000, 12_000_000)


def test_a_call_that_comes_twice_per_iteration_does_not_double_the_count():
    trace = calls("setup " + "dot MPI_Allreduce spmv update dot MPI_Allreduce " * 4)
    assert numbers(trace, "dot") == [0, 0, 1, 1, 2, 2, 3, 3]


def test_an_inner_loop_is_part_of_its_iteration():
    trace = calls(("source " + "MPI_Recv sweep MPI_Send " * 3 + "MPI_Allreduce ") * 4)
    assert numbers(trace, "sweep") == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_a_small_outer_loop_that_encloses_the_inner_one_is_the_main_loop():
    trace = calls(("assemble " + "smooth restrict MPI_Sendrecv " * 3 + "MPI_Allreduce ") * 4)
    assert numbers(trace, "assemble") == [0, 1, 2, 3]


@pytest.mark.parametrize("step", ["a b MPI_Allreduce ", "step( a MPI_Allreduce ) "])
def test_output_every_third_step_is_not_the_loop(step):
    trace = calls((step * 3 + "output MPI_Gather ") * 4)
    assert numbers(trace, "a") == list(range(12))
    assert numbers(trace, "output")[:3] == [2, 5, 8]


def test_a_set_up_loop_is_not_the_main_loop():
    trace = calls("read " * 4 + "a b " * 9)
    assert numbers(trace, "read") == [-1] * 4
    assert numbers(trace, "a") == list(range(9))


def test_barriers_before_and_after_do_not_add_to_those_in_the_loop():
    trace = calls("MPI_Barrier " + "a b MPI_Barrier " * 4 + "MPI_Barrier")
    assert numbers(trace, "MPI_Barrier") == [-1, 0, 1, 2, 3, -1]


def test_the_edges_of_a_pipeline_make_other_calls():
    trace = calls("a MPI_Send " * 4, "MPI_Recv a MPI_Send " * 4, "MPI_Recv a " * 4)
    assert [numbers(trace, "a", rank) for rank in range(3)] == [[0, 1, 2, 3]] * 3
    assert numbers(trace, "MPI_Recv", 2) == numbers(trace, "MPI_Send", 0) == [0, 1, 2, 3]


def test_workers_take_a_varying_number_of_jobs():
    workers = ["".join("job " * count + "MPI_Barrier " for count in counts) for counts in ([1, 3, 2], [3, 2, 3])]
    trace = calls("plan collect MPI_Barrier " * 3, *workers)
    assert numbers(trace, "job", 1) == [0, 1, 1, 1, 2, 2]


def test_a_trace_of_mpi_calls_alone_has_iterations():
    assert find_loops(calls("MPI_Irecv MPI_Irecv MPI_Isend MPI_Isend MPI_Waitall " * 7)).chosen.count == 7


def test_worker_threads_follow_their_master():
    run = Sketch(threads=2)
    for step in range(3):
        run[0].region("!$omp parallel", 10 * step, 10 * step + 9)
        run[0, 1].region("!$omp parallel", 10 * step + 1, 10 * step + 8)
    assert numbers(run.trace(), "!$omp parallel", 1) == [0, 1, 2]


def test_a_run_with_no_loop_is_one_iteration():
    trace = calls("read MPI_Init a b MPI_Finalize")
    assert (numbers(trace, "read"), numbers(trace, "b")) == ([-1], [0])


def test_a_named_region_overrides_the_detection():
    trace = calls("source sweep sweep " * 3)
    assert find_loops(trace).chosen.count == 3
    assert find_loops(trace, " Sweep").chosen.count == 6


def test_an_unknown_region_is_an_error_with_its_near_match():
    with pytest.raises(InputError, match="Did you mean 'sweep'"):
        find_loops(calls("sweep sweep"), "swep")


def test_a_solver_of_six_rounds_in_each_of_many_steps_is_not_the_time_step():
    trace = calls(("step( " + "round( sweep MPI_Allreduce ) " * 6 + ") ") * 24)
    assert find_loops(trace).chosen.count == 24


def test_a_function_that_runs_ten_steps_at_a_time_is_not_the_time_step():
    trace = calls(("advance( " + "step( force MPI_Allreduce ) " * 10 + ") ") * 24)
    assert find_loops(trace).chosen.count == 240
