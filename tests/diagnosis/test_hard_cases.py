"""Programs and series that are not one flat loop. Each value follows from the input's own numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
from dynamics_helpers import profile_of, ramp, steady
from trace_helpers import Sketch

from tracetruth import Scenario, analyze, describe_dynamics, profile, read, replay, score, simulate

INPUTS = Path(__file__).parent / "inputs"


@pytest.mark.parametrize(
    ("program", "expected", "impact_s"),
    [
        ("two_loops", ("imbalance", "mesh", (2,), None), 0.152),
        ("checkpoints", ("delay", "checkpoint", (1,), (15, 15)), 0.992),
        ("krylov", ("degradation", "matvec", (1,), (32, 63)), 0.266),
        ("root_writes", ("imbalance", "write", (0,), (0, 15)), 16 * 0.010 * 7 / 8),
    ],
)
def test_the_cause_is_found_and_a_replay_saves_its_cost(program, expected, impact_s):
    trace = simulate(INPUTS / f"{program}.toml").data
    (finding,) = analyze(trace)
    assert (finding.kind, finding.region, finding.ranks, finding.iterations) == expected
    assert finding.impact_s == pytest.approx(impact_s, rel=0.06)
    assert replay(trace, remove=1).saved_s == pytest.approx(finding.impact_s)


def test_an_imbalance_that_moves_between_ranks_costs_a_quarter_of_the_run():
    trace = simulate(INPUTS / "wandering.toml").data
    (finding,) = analyze(trace)
    assert (finding.kind, finding.region, finding.ranks) == ("imbalance", "particles", None)
    assert finding.impact_s / trace.runtime_s == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("fields", [None, {"kind": "imbalance", "region": "solve", "ranks": list(range(2, 10))}])
def test_a_drifting_hot_spot_is_removed_by_its_number_or_by_its_fields(fields, tmp_path):
    (tmp_path / "findings.json").write_text(json.dumps({"findings": [fields]}))
    chosen = tmp_path / "findings.json" if fields else 1
    assert replay(simulate("drifting-hot-spot").data, remove=chosen).saved_s == pytest.approx(0.437, rel=0.05)


def test_the_plateau_after_a_ramp_is_removed_with_it():
    assert replay(INPUTS / "lasting_ramp", remove=1).runtime_s == pytest.approx(0.485, rel=0.01)


def test_each_of_two_plateaus_is_found():
    findings = analyze(INPUTS / "two_plateaus.csv")
    assert sorted(each.iterations for each in findings) == [(30, 59), (90, 119)]
    assert [each.impact_s for each in findings] == pytest.approx([30 * 2, 30 * 2], rel=0.01)


def test_a_slowdown_of_everything_is_a_finding_that_suspects_the_machine():
    (finding,) = analyze(INPUTS / "all_slower.csv")
    assert (finding.region, finding.iterations[0]) == (None, 20)
    assert finding.impact_s == pytest.approx(1.36, rel=0.03)
    assert "the machine may be the cause" in finding.explanation
    assert describe_dynamics(INPUTS / "all_slower.csv")[0].behaviours[0].shape == "step"


def test_each_kink_of_a_smooth_series_is_a_change_point():
    assert describe_dynamics(INPUTS / "two_kinks.csv")[0].change_points == pytest.approx([30, 70], abs=1)


def test_a_swing_is_from_low_to_high_and_costs_no_more_than_its_region():
    (behaviour,) = describe_dynamics(INPUTS / "every_twelfth.csv", regions=["push"])[0].behaviours
    assert "swings by 100 ms" in behaviour.description
    assert behaviour.severity == pytest.approx(1.0 / 1.48, abs=0.004)


def test_the_variation_does_not_depend_on_the_length_being_a_power_of_two():
    assert describe_dynamics(INPUTS / "odd_length.csv")[0].variability.relative == pytest.approx(0.41, abs=0.005)


def test_a_late_chain_shows_as_all_the_waiting_that_it_causes():
    (finding,) = analyze(simulate("chain-late-start").data)
    assert finding.evidence["waiting_s"] == pytest.approx(12 * 0.020)


def test_a_finding_shows_no_more_of_a_wait_state_than_the_profile_has():
    trace = simulate("incast").data
    (finding,) = analyze(trace)
    rows = profile(trace).to_frame()
    assert 0 < finding.evidence["waiting_s"] <= rows[rows.metric == finding.evidence["shows_as"]].value.sum() + 1e-9


def test_the_waiting_for_a_lock_is_given_once():
    (finding,) = analyze(simulate("critical-section").data)
    assert finding.explanation.count(" ms") == 1


def test_the_order_of_a_recursions_small_tasks_is_not_blamed(shared_data):
    kinds = {finding.kind for finding in analyze(shared_data / "applications" / "bots-fib-01" / "traces.otf2")}
    assert kinds <= {"task_overhead"}


def test_the_slow_thread_is_in_the_json(cli, shared_data):
    first = json.loads(cli("analyze", shared_data / "applications" / "lulesh-omp-04", "--json").out)["findings"][0]
    assert (first["kind"], first["threads"]) == ("imbalance", [1])


def test_the_account_of_a_healthy_application_says_where_its_time_went(cli, shared_data):
    folder = shared_data / "applications" / "lulesh-8-01"
    document = json.loads(cli("analyze", folder, "--json").out)
    seconds = {part["what"]: part["seconds"] for part in document["lost_time"]["parts"]}
    assert sum(seconds.values()) == pytest.approx(read(folder).runtime_s, rel=0.01)
    assert (
        seconds["useful"]
        < 0.5 * sum(seconds.values())
        < seconds["transfer"] + seconds["unexplained"] + seconds["start_and_end"]
    )
    assert [loop["iterations"] for loop in document["loops"] if loop["chosen"]] == [40]


@pytest.mark.parametrize("name", ["comd-04", "comd-05", "comd-06", "comd-07", "miniamr-05"])
def test_the_cause_planted_in_a_real_application_is_the_first_finding(recordings, name):
    (cause,) = json.loads((recordings / name / "truth.json").read_text())["causes"]
    first = analyze(recordings / name)[0]
    assert (first.kind, first.region, list(first.ranks)) == (cause["kind"], cause["region"], cause["ranks"])
    assert first.iterations == pytest.approx(cause["iterations"], abs=3)


def test_a_neighbour_on_one_core_is_one_finding_that_blames_no_code(recordings):
    assert [(each.resource, each.region, each.ranks) for each in analyze(recordings / "comd-08")] == [
        ("cpu", None, (1,))
    ]


def with_cpu_time(off_core):
    """40 steps of 5 ms of work and a barrier. `off_core` gives rank 1's time off its core in a step's `solve`."""
    run, now, cpu = Sketch(2), 0, [0, 0]
    for step in range(40):
        ends = [now + 5, now + 5 + off_core(step)]
        for rank, end in enumerate(ends):
            run[rank].reading("cpu_time", now, cpu[rank] * 1e6).enter("solve", now)
            run[rank].reading("cpu_time", end, (cpu[rank] + 5) * 1e6).leave("solve", end)
            cpu[rank] += 5 + ends[1] - end
        run.collective("MPI_Barrier", ends, [now := ends[1]] * 2)
    return run.trace()


def test_time_slices_lost_to_a_neighbour_are_one_finding_and_no_stalls():
    (finding,) = analyze(with_cpu_time(lambda step: 4 * (10 <= step <= 28 and step % 3 == 1)))
    assert (finding.resource, finding.region, finding.ranks, finding.iterations) == ("cpu", None, (1,), (10, 28))
    assert finding.impact_s == pytest.approx(7 * 0.004)


def test_one_long_sleep_is_a_stall_of_its_region():
    (finding,) = analyze(with_cpu_time(lambda step: 30 * (step == 12)))
    assert (finding.kind, finding.region, finding.iterations) == ("delay", "solve", (12, 12))
    assert "off its core" in finding.explanation


def test_a_rise_on_one_of_two_ranks_is_dated_against_the_course_that_both_have():
    at = np.arange(120)
    time_s = steady(1, 2, 120, sigma=0.005) * (1 + 0.12 * np.sin(at / 20))
    time_s[0, 1] *= 1 + ramp(120, 40, 119)
    (finding,) = analyze(profile_of(time_s))
    assert (finding.kind, finding.ranks, finding.iterations) == ("degradation", (1,), (pytest.approx(40, abs=2), 119))


def test_a_rank_that_only_starts_cheaper_than_the_others_does_not_degrade():
    time_s = steady(1, 4, 120, sigma=0.005)
    time_s[0, 1, :9] *= 0.7
    assert not [each for each in describe_dynamics(profile_of(time_s)) if each.metric == "time" and each.behaviours]


def test_an_imbalance_in_the_set_up_has_no_iterations_in_its_truth():
    tables = {
        "program": {"name": "shapes:with_set_up", "ranks": 4},
        "cause": [{"kind": "imbalance", "region": "build", "ranks": [1], "factor": 2}],
    }
    case = simulate(Scenario(tables, "set-up", INPUTS))
    assert case.truth.causes[0].iterations is None
    assert score(analyze(case.data), case.truth).correct
