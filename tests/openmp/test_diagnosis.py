"""Losses whose size can be worked out by hand, and what must not be reported."""

import networkx as nx
import pytest
from openmp_helpers import MS, by_region_ms, traced

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.profiling import profile
from tracetruth.analyzers.tasks.graph import task_graph
from tracetruth.formats.registry import read
from tracetruth.ground_truth.case import simulate
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.support.errors import InputError


def summary(findings):
    return [(each.kind, each.region, pytest.approx(each.impact_s / MS, abs=0.05)) for each in findings]


def exact_case(program, *causes, **runtime):
    tables = {"program": program, "cause": list(causes), "noise": {"level": 0}, "runtime": {"overhead": 0, **runtime}}
    return simulate(Scenario(tables))


def test_iterations_of_3_2_1_0_ms_give_the_first_of_two_threads_5_ms_instead_of_3():
    case = exact_case({"name": "triangle", "threads": 2, "sequences": 4, "seconds": MS, "iterations": 5})
    findings = analyze(case.data)
    assert summary(findings) == [("imbalance", "align", 10)] == summary(case.truth.causes)
    assert findings[0].threads == (0,) == case.truth.causes[0].threads
    assert by_region_ms(profile(case.data), "wait_at_thread_barrier") == {"!$omp implicit barrier": 20}


def test_three_threads_that_each_hold_a_lock_for_2_ms_wait_6_ms_and_lose_4():
    def body(omp):
        omp.compute("own", 5 * MS)
        with omp.critical():
            omp.compute("add", 2 * MS)

    trace = traced(body, 3)
    assert summary(analyze(trace)) == [("contention", "add", 4)]
    assert by_region_ms(profile(trace), "wait_for_lock") == {"!$omp critical": 6}


def test_8_ms_in_a_single_would_take_four_threads_2():
    def body(omp):
        with omp.single():
            omp.compute("read", 8 * MS)
        omp.compute("work", 5 * MS)

    trace = traced(body, 4)
    assert summary(analyze(trace)) == [("serialization", "read", 6)]
    assert by_region_ms(profile(trace), "serial") == {"read": 8}


def test_an_uneven_loop_is_not_hidden_by_even_ones_that_run_the_same_region():
    def body(omp):
        for lengths in ([2, 2], [2, 2]):
            for index in omp.loop(2):
                omp.compute("work", lengths[index] * MS)
        for index in omp.loop(2):
            omp.compute("work", [3, 1][index] * MS)

    assert summary(analyze(traced(body, iterations=4))) == [("imbalance", "work", 4)]


def test_serial_code_between_parallel_regions_is_in_the_truth_and_is_found():
    case = exact_case({"name": "hybrid-stencil", "threads": 4, "iterations": 5, "serial_seconds": 8 * MS})
    assert summary(analyze(case.data)) == [("serialization", "pack", 30)] == summary(case.truth.causes)


def test_each_of_two_threads_spends_10_ms_on_creating_and_starting_its_20_tasks():
    def body(omp):
        for _ in range(20):
            with omp.task():
                omp.compute("grain", MS)

    costs = {"overhead": 1, "create_s": 0.3 * MS, "switch_s": 0.2 * MS, "fork_s": 0, "barrier_s": 0}
    assert summary(analyze(traced(body, **costs))) == [("task_overhead", "grain", 10)]


def test_an_mpi_wait_is_followed_back_to_the_chain_of_one_rank():
    # On rank 1 the chain takes 80 ms, and the other tasks 40, so that two threads need 60.
    cause = {"kind": "critical_path_imbalance", "region": "factor", "ranks": [1], "factor": 2}
    case = exact_case({"name": "task-chain", "ranks": 3, "threads": 2, "iterations": 4}, cause)
    findings = analyze(case.data)
    assert summary(findings) == [("critical_path_imbalance", "factor", 80)] == summary(case.truth.causes)
    assert findings[0].ranks == (1,)
    assert "MPI_Allreduce" in findings[0].explanation
    direct_ms = by_region_ms(profile(case.data), "delay_direct")
    assert direct_ms == pytest.approx({"factor": 2 * 4 * 40}, rel=0.01), "two ranks wait 40 ms in each iteration"


def test_an_mpi_wait_is_followed_back_to_one_thread():
    [finding] = analyze(simulate("hybrid-slow-thread").data)
    assert (finding.kind, finding.region, finding.ranks, finding.threads) == ("imbalance", "solve", (2,), (1,))


def test_a_thread_problem_in_the_slack_of_a_light_rank_costs_nothing_yet():
    heavier = {"kind": "imbalance", "region": "solve", "ranks": [0], "factor": 3}
    uneven = {"kind": "imbalance", "region": "assemble", "ranks": [1], "threads": [1], "factor": 1.2}
    case = exact_case({"name": "hybrid-stencil", "ranks": 2, "threads": 2}, heavier, uneven)
    first, second = analyze(case.data)
    assert (first.region, second.region, second.impact_s) == ("solve", "assemble", 0)
    assert "once they are fixed" in second.explanation


def test_one_stall_in_a_task_is_a_delay_and_not_a_long_chain():
    stall = {"kind": "delay", "region": "solve", "threads": [1], "iterations": [9, 9], "seconds": 0.05}
    case = exact_case({"name": "hybrid-stencil", "threads": 3, "tasks": True, "iterations": 24}, stall)
    assert [(each.kind, each.iterations) for each in analyze(case.data)] == [("delay", (9, 9))]


def test_a_chain_of_unrecorded_depend_clauses_is_inferred_from_the_idle_threads():
    program = {"name": "task-chain", "threads": 2, "fill": 0.25, "linked_by": "depend", "iterations": 2}
    case = exact_case(program, record_depends=False, overhead=1)
    findings = analyze(case.data)
    assert not len(case.data.task_edges)
    assert summary(findings) == [("critical_path_imbalance", "factor", 2 * (40 - 25))]
    assert "6 of the chain's edges were inferred" in findings[0].explanation


@pytest.mark.parametrize("filler", ["update", "factor"], ids=["by inner region", "by parameter"])
def test_a_chain_is_inferred_whole_where_it_shares_its_construct_with_other_tasks(filler):
    # The other tasks keep the second thread busy for 24 of the chain's 40 ms, so only its last edge shows.
    program = {"name": "task-chain", "threads": 2, "fill": 0.6, "linked_by": "depend", "iterations": 2}
    case = exact_case(program | {"one_construct": True, "filler": filler}, record_depends=False, overhead=1)
    [finding] = analyze(case.data)
    assert (finding.kind, finding.region) == ("critical_path_imbalance", "factor")
    assert finding.impact_s == pytest.approx(2 * (40 - 32) * MS, rel=0.01)


def test_creating_a_task_splits_its_creator():
    def body(omp):
        with omp.master():
            omp.compute("before", MS)
            with omp.task():
                omp.compute("child", 5 * MS)
            omp.compute("beside", 2 * MS)
            omp.taskwait()
            omp.compute("after", 3 * MS)

    graph = task_graph(traced(body, iterations=2))
    region = nx.get_node_attributes(graph, "region")
    edges = {(region[a], region[b], why) for a, b, why in graph.edges(data="why") if why != "barrier"}
    assert {edge for edge in edges if "main" not in edge} == {
        ("before", "child", "create"),
        ("before", "beside", "sequence"),
        ("beside", "after", "sequence"),
        ("child", "after", "taskwait"),
    }
    chain = [region[node] for node in nx.dag_longest_path(graph) if graph.nodes[node].get("execution_s")]
    assert chain == ["before", "child", "after"] * 2


def test_an_mpi_trace_has_no_task_graph(recordings):
    with pytest.raises(InputError, match="no task graph"):
        task_graph(recordings / "late_sender")


@pytest.mark.filterwarnings("ignore::tracetruth.support.errors.TracetruthWarning")
@pytest.mark.parametrize("name", ["omp01", "omp06", "omp_tasks"])
@pytest.mark.parametrize("flaws", [{"truncate_at": 0.6}, {"lost_records": 0.05}])
def test_a_damaged_trace_still_gives_a_profile_whose_idle_time_is_part_of_its_time(recordings, name, flaws):
    trace = Flaws(**flaws).apply(read(recordings / name), seed=1)
    assert all(0 <= finding.impact_s <= trace.runtime_s for finding in analyze(trace))
    result = profile(trace)
    assert (result.values["idle"] <= result.values["time"] + 1e-9).all()


@pytest.mark.parametrize(
    ("program", "cause", "message"),
    [
        ({"name": "halo"}, {"kind": "serialization", "region": "solve"}, "needs a team of threads"),
        ({"name": "triangle", "threads": 2}, {"kind": "task_overhead", "region": "align", "pieces": 2}, "in a task"),
        (
            {"name": "triangle", "threads": 2},
            {"kind": "serialization", "region": "align", "threads": [1]},
            "whole team",
        ),
    ],
)
def test_a_cause_that_cannot_apply_is_refused(program, cause, message):
    with pytest.raises(InputError, match=message):
        exact_case(program, cause)
