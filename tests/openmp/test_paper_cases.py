"""The cases of Lorenz's talk. Each scenario has two threads and six iterations, and no noise or overhead."""

import pytest
from openmp_helpers import by_region_ms

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.profiling import profile
from tracetruth.ground_truth.case import simulate

ITERATIONS = 6


def examined(name):
    case = simulate(name)
    return case.truth, analyze(case.data), profile(case.data)


def each_iteration_ms(result, metric):
    return {name: total / ITERATIONS for name, total in by_region_ms(result, metric).items()}


def busy_ms(result):
    return list((result.values["time"] - result.values["idle"]).sum(axis=0).round(9) * 1e3 / ITERATIONS)


@pytest.mark.parametrize(("name", "chain"), [("chain-too-long", "factor"), ("chain-foo-bar", "bar")])
def test_a_chain_of_80_ms_beside_40_ms_of_other_tasks_outlasts_the_ideal_60_ms_by_20(name, chain):
    truth, [finding], result = examined(name)
    [cause] = truth.causes
    assert truth.runtime_s == pytest.approx(ITERATIONS * 0.080)
    for each in (cause, finding):
        assert (each.kind, each.region) == ("critical_path_imbalance", chain)
        assert each.impact_s == pytest.approx(ITERATIONS * 0.020)
    assert busy_ms(result) == pytest.approx([60, 60]), "the time profile is perfectly balanced"
    assert each_iteration_ms(result, "critical_path_execution") == {chain: 80}
    assert each_iteration_ms(result, "imbalance_impact") == {chain: 20}
    assert each_iteration_ms(result, "idle") == {"!$omp implicit barrier": 40}
    assert each_iteration_ms(result, "critical_path_suspension") == {}


@pytest.mark.parametrize(
    ("name", "chain", "others"), [("chain-late-start", "factor", "update"), ("chain-foo-bar-suspended", "bar", "foo")]
)
def test_a_chain_of_40_ms_that_starts_after_40_ms_of_other_tasks_is_suspended_for_20(name, chain, others):
    truth, [finding], result = examined(name)
    [cause] = truth.causes
    assert truth.runtime_s == pytest.approx(ITERATIONS * 0.060)
    for each in (cause, finding):
        assert (each.kind, each.region, each.blames) == ("critical_path_suspension", chain, others)
        assert each.impact_s == pytest.approx(ITERATIONS * 0.020)
    assert busy_ms(result) == pytest.approx([40, 40]), "the time profile is perfectly balanced"
    assert each_iteration_ms(result, "critical_path_execution") == {chain: 40}
    assert each_iteration_ms(result, "critical_path_suspension") == {chain: 20}
    assert each_iteration_ms(result, "critical_path_delaying") == {others: 20}
    assert each_iteration_ms(result, "imbalance_impact") == {}


def test_the_second_link_queues_for_10_ms_behind_the_last_two_of_four_10_ms_tasks():
    truth, [finding], result = examined("chain-suspended-midway")
    assert truth.runtime_s == pytest.approx(ITERATIONS * 0.050)
    assert truth.causes[0].impact_s == pytest.approx(ITERATIONS * 0.010) == finding.impact_s
    assert each_iteration_ms(result, "critical_path_suspension") == {"factor": 10}
    assert each_iteration_ms(result, "critical_path_delaying") == {"update": 10}
    assert "depend clauses" not in finding.explanation, "this trace records its edges"


@pytest.mark.parametrize(("name", "ideal_s"), [("chain-split-control", 0.060), ("chain-optimal-control", 0.040)])
def test_the_improved_versions_take_the_ideal_time_and_have_no_finding(name, ideal_s):
    truth, findings, _ = examined(name)
    assert truth.runtime_s == pytest.approx(ITERATIONS * ideal_s)
    assert findings == []
    assert not any(cause.impact_s for cause in truth.causes)


def test_foo_and_bar_are_one_construct_with_its_source_line():
    _, [finding], result = examined("chain-foo-bar")
    [construct] = {path[-2] for path in result.callpaths if path[-1] in ("foo", "bar")}
    assert construct.startswith("!$omp task @task_chain.py:")
    assert finding.callpath.endswith(f"{construct}/bar")
    assert finding.file == "task_chain.py"


def test_instances_that_run_the_same_code_are_told_apart_by_their_parameter():
    _, [finding], result = examined("chain-by-parameter")
    assert "role=link" in finding.explanation
    assert [item["parameter"] for item in finding.evidence["imbalance_impact"]] == ["role=link"]
    impact = dict(zip(result.callpaths, result.values["imbalance_impact"].sum(axis=1), strict=True))
    by_role = {path[-2]: seconds for path, seconds in impact.items() if path[-1] == "kernel"}
    assert by_role == pytest.approx({"role=link": ITERATIONS * 0.020, "role=filler": 0})
