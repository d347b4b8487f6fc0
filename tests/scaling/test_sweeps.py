import numpy as np
import pytest

from tracetruth.analyzers.analysis import analyze
from tracetruth.formats.registry import read
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import score
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError


def sweep(causes=(), **table):
    """`solve` takes half of 1 s, twice."""
    program = {"name": "halo", "iterations": 2, "seconds": 1.0, "ranks": 2}
    quiet = {"machine": {"preset": "ideal"}, "noise": {"level": 0}}
    table = {"repetitions": 1, "noise": 0, "target": {"p": 8} if "p" in table else {}, **table}
    return simulate(Scenario({"program": program, **quiet, "sweep": table, "cause": list(causes)}))


def solve_s(case):
    return case.data.values[case.data.series.index(("main->step->solve", "time")), :, 0].tolist()


def test_work_follows_the_problem_size_and_the_scaling():
    assert solve_s(sweep(p=[2, 4], n=[10, 30])) == pytest.approx([1, 3, 1, 3])
    assert solve_s(sweep(p=[2, 4], n=[10, 30], scaling="strong")) == pytest.approx([1, 3, 0.5, 1.5])


def test_a_sparse_design_is_two_lines_and_a_point():
    points = sweep(p=[2, 4, 8], n=[1, 2, 3], design="sparse").data.points
    assert points.tolist() == [[2, 1], [2, 2], [2, 3], [4, 1], [4, 2], [8, 1]]


def test_a_planted_term_has_its_share_at_the_target():
    case = sweep(
        [{"kind": "scalability_bug", "region": "solve", "term": "p^2", "share": 0.8}], p=[2, 4], target={"p": 32}
    )
    (cause,) = case.truth.causes
    # The run takes 3 s, so the term takes 12 s at 32 ranks.
    assert (cause.region, cause.impact_s, cause.target_runtime_s) == ("solve", pytest.approx(12), pytest.approx(15))
    assert cause.lead == {"p": [2, 0]}
    assert solve_s(case) == pytest.approx([1 + 12 / 256, 1 + 12 / 64])


def test_a_change_of_method_is_in_the_truth_and_found():
    case = sweep([{"kind": "algorithm_switch", "region": "solve", "at": 3.5, "factor": 2}], n=[1, 2, 3, 4, 5, 6])
    assert solve_s(case) == pytest.approx([1, 2, 3, 8, 10, 12])
    assert [(cause.region, cause.parameter, cause.between) for cause in case.truth.causes] == [("solve", "n", (3, 4))]
    assert score(analyze(case.data), case.truth).f1 == 1


@pytest.mark.parametrize(
    ("scenario", "region", "between", "change"),
    [
        ("eager-switch", "MPI_Send", (2048, 4096), "protocol: eager to rendezvous"),
        ("collective-switch", "MPI_Allgather", (32, 64), "allgather: recursive_doubling to ring"),
    ],
)
def test_the_librarys_switches_come_from_the_simulation(scenario, region, between, change):
    case = simulate(scenario, settings={"sweep.repetitions": 3})
    switches = [cause for cause in case.truth.causes if cause.kind == "algorithm_switch"]
    assert (region, between, change) in [(cause.region, cause.between, cause.change) for cause in switches]
    assert not score(analyze(case.data), case.truth).misses


def test_the_data_has_the_target_and_no_hint_of_the_answer(tmp_path):
    case = sweep([{"kind": "scalability_bug", "region": "solve"}], p=[2, 4])
    case.write(tmp_path / "case")
    assert read(tmp_path / "case").target == {"p": 8}
    assert "bug" not in (tmp_path / "case" / "data" / "measurements.jsonl").read_text()
    case.write(tmp_path / "cube", formats=["extrap-cube"])
    assert len(read(tmp_path / "cube" / "data" / "run.p4.r1").locations) == 4


def test_formulas_give_their_values_and_their_truth():
    regions = {"solve": "100", "index": "0.01 * p^2"}
    tables = {"sweep": {"p": [2, 4], "noise": 0, "target": {"p": 1000}}, "formulas": {"regions": regions}}
    case = simulate(Scenario(tables))
    assert case.data.values[1, :, 0] == pytest.approx([0.04, 0.16])
    assert [(cause.region, round(cause.impact_s)) for cause in case.truth.causes] == [("index", 10000)]


def test_the_same_seed_gives_the_same_sweep():
    first, again, other = (simulate("any-eager-switch", seed=seed).data.values for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("causes", "table", "message"),
    [
        ([], {"p": [4]}, "two or more numbers"),
        ([], {"p": [2, 4], "repetition": 3}, "Did you mean 'repetitions'"),
        ([], {"bytes": [2, 4]}, "Did you mean 'nbytes'"),
        ([], {"p": [2, 4], "target": {"n": 5}}, "no swept parameter 'n'"),
        ([{"kind": "algorithm_switch", "region": "solve", "at": 9}], {"p": [2, 4]}, "outside the sweep"),
        ([{"kind": "scalability_bug", "region": "solver"}], {"p": [2, 4]}, "Did you mean 'solve'"),
        ([{"kind": "imbalance", "region": "solve", "ranks": [0], "factor": 1.5}], {"p": [2, 4]}, "not imbalance"),
    ],
)
def test_a_wrong_sweep_is_explained(causes, table, message):
    with pytest.raises(InputError, match=message):
        sweep(causes, **table)


def test_a_scaling_cause_needs_a_sweep():
    tables = {"program": {"name": "halo", "iterations": 2}, "cause": [{"kind": "scalability_bug", "region": "solve"}]}
    with pytest.raises(InputError, match=r"Add a \[sweep\]"):
        simulate(Scenario(tables))
