"""Impacts measured by twin runs, against hand calculation. `halo` gives `solve` half of each 20 ms iteration."""

import pytest

import tracetruth
from tracetruth import Scenario


def case_with(*causes, program=None, **tables):
    program = {"name": "halo", "ranks": 4, "iterations": 10, **(program or {})}
    quiet = {"machine": {"preset": "ideal"}, "noise": {"level": 0}}
    return tracetruth.simulate(Scenario({"program": program, "cause": list(causes), **quiet, **tables}))


IMBALANCE = {"kind": "imbalance", "region": "solve", "ranks": [3], "factor": 2.0}
STALL = {"kind": "delay", "region": "solve", "ranks": [0], "iterations": [5, 5], "seconds": 0.1}


def test_an_imbalance_keeps_the_total_and_costs_its_excess_over_the_mean():
    case = case_with(IMBALANCE)
    solve = tracetruth.profile(case.data).to_frame().query("metric == 'time' and callpath == 'main/step/solve'")
    assert solve.value.tolist() == pytest.approx([0.08, 0.08, 0.08, 0.16])
    (cause,) = case.truth.causes
    assert (cause.ranks, cause.iterations, cause.impact_s) == ((3,), (0, 9), pytest.approx(0.06))
    assert case.truth.runtime_s == case.data.runtime_s == pytest.approx(0.02 + 10 * 0.026)


def test_a_cause_that_another_masks_costs_less_than_alone():
    stall, imbalance = case_with(IMBALANCE, STALL).truth.causes
    # In iteration 5, rank 0 has 8 ms of slack before it is later than rank 3.
    assert (stall.impact_s, stall.impact_alone_s) == pytest.approx((0.092, 0.1))
    assert (imbalance.impact_s, imbalance.impact_alone_s) == pytest.approx((9 * 0.006 - 0.002, 0.06))


def test_a_periodic_delay_is_placed_from_its_first_stall_to_its_last():
    (cause,) = case_with({**STALL, "iterations": [1, 9], "period": 3}).truth.causes
    assert (cause.iterations, cause.impact_s) == ((1, 7), pytest.approx(0.3))


@pytest.mark.parametrize(
    ("program", "region"),
    [("cg", "dot"), ("wavefront", "flux"), ("transpose", "fft_y"), ("master-worker", "refine")],
)
def test_a_stall_on_the_critical_path_of_any_program_costs_its_length(program, region):
    (cause,) = case_with({**STALL, "region": region, "ranks": [3]}, program={"name": program}).truth.causes
    assert cause.impact_s == pytest.approx(0.1)


def test_a_spread_is_measured_where_timing_decides_the_matching():
    noisy = {"noise": {"level": 1}}
    assert case_with(IMBALANCE, **noisy).truth.causes[0].impact_spread_s is None
    dynamic = case_with({**IMBALANCE, "region": "evaluate"}, program={"name": "master-worker"}, **noisy)
    assert dynamic.truth.causes[0].impact_spread_s > 0


def test_a_run_whose_noise_always_stalls_has_no_complete_truth():
    assert not case_with(noise={"jitter_s": 0.02}, program={"ranks": 2}).truth.complete


def test_the_contention_of_a_shared_machine_is_listed():
    machine = {"preset": "ideal", "ranks_per_node": 1, "link_bandwidth": 1e9}
    (cause,) = case_with(program={"nbytes": 1_000_000}, machine=machine).truth.causes
    assert (cause.kind, cause.resource, cause.impact_s) == (
        "contention",
        "network",
        pytest.approx(10 * 0.002, rel=0.01),
    )


def test_the_truth_holds_the_scenario_that_reproduces_it():
    first = tracetruth.simulate("any-delay", seed=5)
    again = tracetruth.simulate(Scenario(first.truth.scenario))
    assert (again.data, again.truth) == (first.data, first.truth)


def test_culprits_are_drawn_anew_for_each_seed():
    small = {"program": {"name": "halo", "ranks": 8, "iterations": 16}}
    causes = [tracetruth.simulate("any-delay", seed=seed, settings=small).truth.causes[0] for seed in range(12)]
    assert {cause.region for cause in causes} == {"assemble", "solve", "update"}
    assert min(len({cause.ranks for cause in causes}), len({cause.iterations for cause in causes})) > 3
