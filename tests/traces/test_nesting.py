import pytest
from trace_helpers import Sketch, ms_by_path

from tracetruth.analyzers.dynamics.trace_phases import phases_of
from tracetruth.model.run import Run
from tracetruth.support.errors import InputError


def test_exclusive_time_leaves_out_inner_regions():
    run = Sketch()
    run[0].enter("main", 0).region("solve", 1, 4).region("solve", 5, 7).leave("main", 10)
    trace = run.trace()
    assert ms_by_path(trace) == {"main": 5, "main/solve": 5}
    assert trace.visits.parent.tolist() == [-1, 0, 0]
    assert trace.running.tolist() == [0, 1, 0, 2, 0, -1]
    assert trace.skipped == {}


def test_ranks_share_call_paths_and_there_may_be_several_roots():
    run = Sketch(ranks=3)
    run[0].region("setup", 0, 1).region("main", 2, 3)
    run[2].region("main", 0, 5)
    trace = run.trace()
    assert trace.callpath_names == (("setup",), ("main",))
    assert trace.visits.callpath.tolist() == [0, 1, 1]


def test_a_region_left_open_ends_with_its_location():
    run = Sketch(ranks=2)
    run[0].enter("main", 0).enter("step", 1).region("solve", 2, 5)
    run[1].region("main", 0, 9)
    trace = run.trace()
    assert ms_by_path(trace) == {"main": 1, "main/step": 1, "main/step/solve": 3}
    assert ms_by_path(trace, 1) == {"main": 9}
    assert trace.skipped == {"regions left open": 2}


def test_leaving_an_outer_region_closes_the_inner_one_and_its_late_leave_is_dropped():
    run = Sketch()
    run[0].enter("outer", 0).enter("inner", 1).leave("outer", 3).leave("inner", 4)
    trace = run.trace()
    assert ms_by_path(trace) == {"outer": 1, "outer/inner": 2}
    assert trace.skipped == {"regions left open": 1, "regions left but never entered": 1}


def test_a_trace_without_events_has_empty_tables():
    trace = Sketch(ranks=2).trace()
    assert (len(trace.visits), len(trace.messages), trace.runtime_s) == (0, 0, 0)
    assert phases_of(Run(trace)).regions == ()


def test_nesting_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setenv("TRACETRUTH_MAX_NESTING", "2")
    run = Sketch()
    run[0].enter("a", 0).enter("a", 1).enter("a", 2)
    with pytest.raises(InputError, match="3 nested regions"):
        run.trace()


def test_one_lost_leave_does_not_swallow_the_rest_of_the_run():
    run = Sketch()
    run[0].enter("main", 0).enter("solve", 0).region("output", 2, 3).region("solve", 3, 5).leave("main", 5)
    assert ms_by_path(run.trace()) == {"main": 0, "main/solve": 4, "main/output": 1}


def test_a_lost_leave_and_a_later_lost_enter_do_not_pair_up():
    run = Sketch()
    for step in range(20):
        start = 10 * step
        if step != 15:
            run[0].enter("solve", start)
        if step != 3:
            run[0].leave("solve", start + 7)
        if step != 18:
            run[0].enter("step", start + 7)
        run[0].region("output", start + 7, start + 10).leave("step", start + 10)
    assert ms_by_path(run.trace()) == {"solve": 140, "step": 0, "step/output": 57, "output": 3}


def test_recursion_survives_in_a_trace_that_has_lost_an_enter():
    run = Sketch()
    run[0].leave("setup", 0).enter("walk", 0).region("walk", 1, 2).leave("walk", 4)
    assert ms_by_path(run.trace()) == {"walk": 3, "walk/walk": 1}
