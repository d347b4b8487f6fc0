"""The causes, noise, programs and opponents of the suites `realistic` and `applications`."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tracetruth
from tracetruth import InputError, Scenario, phase_profile, score, simulate
from tracetruth.ground_truth.cases.recorded import recorded_truth
from tracetruth.harness.detectors.specs import load_detector
from tracetruth.scenarios.suite import load_suite
from tracetruth.whatif.noise_fit import fit_noise


def halo(*causes, effects=(), seed=1, **program):
    """Four ranks, with 20 ms of work in each step and no noise."""
    program = {"name": "halo", "ranks": 4, "iterations": 20, "seconds": 0.02, **program}
    tables = {"program": program, "noise": {"level": 0}, "cause": list(causes), "effect": list(effects), "seed": seed}
    return simulate(Scenario(tables))


def work_s(case, region):
    phases = phase_profile(case.data, iteration_region="step")
    return phases.values["time"][phases.regions.index(region)]


ADDED = {"variant": "added", "region": "update", "ranks": [1], "seconds": 0.1}


def test_an_added_imbalance_costs_what_spreading_it_saves():
    (cause,) = halo({"kind": "imbalance", **ADDED}).truth.causes
    assert cause.impact_s == pytest.approx(0.1 * 3 / 4, rel=0.01)


@pytest.mark.parametrize(("shape", "first_s", "last_s"), [("step", 0.01, 0.01), ("ramp", 0.1 / 55, 1 / 55)])
def test_an_added_degradation_has_its_shape(shape, first_s, last_s):
    seconds = work_s(halo({"kind": "degradation", **ADDED, "iterations": [10, 19], "shape": shape}), "update")
    assert (seconds[1] - seconds[0])[[9, 10, 19]] == pytest.approx([0, first_s, last_s], abs=1e-6)


def test_an_added_burst_is_erratic_and_adds_up():
    seconds = work_s(halo({"kind": "variability", **ADDED, "iterations": [5, 14]}), "update")
    extra_s = seconds[1] - seconds[0]
    assert (extra_s.sum(), extra_s[5:15].sum()) == pytest.approx((0.1, 0.1))
    assert extra_s[5:15].std() > 0.002


def test_a_shared_core_slows_every_region():
    case = halo({"kind": "contention", "resource": "cpu", "ranks": [2], "iterations": [5, 9], "factor": 2.0})
    for region in ("assemble", "solve", "update"):
        assert (work_s(case, region)[2] / work_s(case, region)[0])[[4, 5, 9, 10]] == pytest.approx([1, 2, 2, 1])
    assert case.truth.causes[0].impact_s == pytest.approx(5 * 0.02, rel=0.01)
    assert score([{"kind": "contention", "resource": "cpu", "ranks": [2], "iterations": [5, 9]}], case.truth).f1 == 1


def test_a_busy_file_system_slows_only_the_writes():
    busy = {"kind": "contention", "resource": "io", "iterations": [4, 27], "factor": 3.0}
    visits = halo(busy, name="implicit-solver", iterations=32, write_every=1).data.frame("visits")
    writes_s = visits.query("region == 'fwrite'").exclusive_ns.to_numpy().reshape(4, 32) / 1e9
    assert writes_s[:, [3, 28]] == pytest.approx(0.03)
    assert writes_s[:, 4:28].mean() == pytest.approx(0.09, rel=0.15)
    with pytest.raises(InputError, match="neither read nor write"):
        halo(busy, iterations=32)


def test_picks_can_keep_to_the_steps_in_which_a_region_runs():
    stall = {"kind": "delay", "region": "fwrite", "ranks": [0], "seconds": 0.1}
    stall["iterations"] = {"start": 1, "length": 1, "of": "region"}
    assert halo(stall, name="implicit-solver", write_every=8).truth.causes[0].iterations == (15, 15)


def test_random_applications_differ_and_have_dozens_of_regions():
    names = [set(halo(name="random-application", seed=seed).data.frame("visits").region) for seed in range(4)]
    assert min(map(len, names)) >= 24
    assert len(set(map(frozenset, names))) == 4


def test_real_noise_is_in_both_twins_and_a_fit_finds_it_again():
    noise = {"kind": "real_noise", "core_sigma": 0.05, "correlation": 0.5, "region_sigma": 0.01}
    noise |= {"slow_share": 0.15, "slow_steps": 10, "slow_factor": 1.5}
    runs = [halo(effects=[noise], seed=seed, iterations=300).data for seed in (1, 2, 3)]
    fitted = fit_noise(runs, iteration_region="step")
    for key in ("core_sigma", "correlation", "slow_share", "slow_steps", "slow_factor"):
        assert fitted[key] == pytest.approx(noise[key], rel=0.3)
    # With only three regions, part of their own scatter passes for the core's.
    assert np.hypot(fitted["core_sigma"], fitted["region_sigma"]) == pytest.approx(np.hypot(0.05, 0.01), rel=0.15)
    stall = {"kind": "delay", "region": "solve", "iterations": [3, 3], "seconds": 0.1}
    assert halo(stall, effects=[fitted]).truth.causes[0].impact_s == pytest.approx(0.1, rel=0.001)


def test_what_noise_really_does_is_no_false_alarm():
    case = halo(effects=[{"kind": "real_noise", "region_sigma": 0.01, "outliers": 0.1, "outlier_excess": 1.5}])
    seconds = work_s(case, "solve")
    rank, step = map(int, np.unravel_index(seconds.argmax(), seconds.shape))
    assert seconds.max() > 2 * np.median(seconds)
    stall = {"kind": "delay", "region": "solve", "ranks": [rank], "iterations": [step, step]}
    assert score([stall, {"kind": "contention", "resource": "cpu", "ranks": [0]}], case.truth).correct
    assert score([stall | {"kind": "degradation"}], case.truth).false_alarm


def test_a_costly_scatter_may_be_called_an_imbalance_but_not_of_one_rank():
    truth = halo(effects=[{"kind": "real_noise", "region_sigma": 0.3}], ranks=2).truth
    assert score([{"kind": "imbalance", "region": "solve"}], truth).correct
    assert score([{"kind": "imbalance", "region": "solve", "ranks": [1]}], truth).false_alarm
    calm = halo(effects=[{"kind": "real_noise", "region_sigma": 0.01}], ranks=2).truth
    assert score([{"kind": "imbalance", "region": "solve"}], calm).false_alarm


def test_noise_makes_no_imbalance_of_a_set_up_loop():
    case = halo(effects=[{"kind": "real_noise", "region_sigma": 0.3}], name="implicit-solver", iterations=40)
    by_rank = case.data.frame("visits").query("region == 'smooth_mesh'").groupby("rank").exclusive_ns.sum()
    assert by_rank.max() < 1.2 * by_rank.min()


def test_the_command_fits_recordings_and_refuses_what_is_no_repetition(cli):
    (table,) = tomllib.loads(cli("fit-noise", "comd-01", "comd-02", "--iteration-region", "advancePosition").out)[
        "effect"
    ]
    assert halo(effects=[table]).truth.complete
    assert "two or more" in cli("fit-noise", "comd-01", "--iteration-region", "advancePosition").err
    assert "not repetitions" in cli("fit-noise", "comd-01", "comd-4-01", "--iteration-region", "advancePosition").err


def test_a_quarter_of_realistic_has_nothing_injected():
    entries = load_suite("realistic").entries
    assert sum(entry.scenario.name.endswith("control") for entry in entries) >= len(entries) / 4


def test_recorded_steps_give_a_cause_its_interval(shared_data):
    folder = shared_data / "applications" / "comd-05"
    visits = tracetruth.read(folder).frame("visits").query("region == 'updateLinkCells' and rank == 0")
    stall = visits.loc[visits.exclusive_ns.idxmax()]
    assert recorded_truth(folder).causes[0].interval_s == pytest.approx(
        (stall.enter_ns / 1e9, stall.leave_ns / 1e9), abs=0.04
    )


@pytest.mark.parametrize("run", ["comd-04", "comd-05", "comd-06", "comd-07", "comd-4-05", "miniamr-04", "npb-mg-05"])
def test_our_delay_costs_blame_what_scalascas_do(shared_data, run):
    folder = shared_data / "applications" / run
    theirs = json.loads(Path(folder, "scalasca.json").read_text())["top_delay_costs"][0]
    ours = load_detector("delay-cost")(tracetruth.read(folder))[0]
    assert ours.region == theirs["region"]
    assert theirs["worst_rank"] in ours.ranks


def test_critical_path_imbalance_names_the_slow_rank_and_nothing_in_an_even_run():
    detect = load_detector("critical-path")
    found = detect(halo({"kind": "imbalance", **ADDED}).data)
    assert [(finding.region, finding.ranks) for finding in found] == [("update", (1,))]
    assert detect(halo().data) == []


def test_the_isolation_forest_locates_a_real_stall(recordings):
    pytest.importorskip("sklearn")
    found = load_detector("isolation-forest")(tracetruth.read(recordings / "comd-05"))
    assert score(found, recordings / "comd-05").first_hit == 1
