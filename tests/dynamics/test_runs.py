"""Whole runs, simulated and real."""

import json

import numpy as np
import pytest
from trace_helpers import Sketch

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.dynamics.hypotheses import describe_dynamics
from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.formats.registry import read
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import score
from tracetruth.model.time_profile import time_profile
from tracetruth.support.errors import InputError

EXAMPLES = {
    "periscope-trend": [("ramp", 0, 127)],
    "periscope-bursts": [("burst", 4, 7), ("burst", 48, 55), ("burst", 68, 71), ("burst", 116, 121)],
    "periscope-trend-and-bursts": [("burst", 0, 7), ("burst", 104, 127), ("ramp", 0, 41)],
    "periscope-repetition": [("periodic_stall", 4, 124), ("ramp", 0, 60)],
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_papers_examples_are_described_as_in_the_paper(name):
    case = simulate(name)
    described = {each.region: each for each in describe_dynamics(case.data, metrics=["time"])}
    behaviours = sorted(described["solve"].behaviours, key=lambda each: (each.shape, each.iterations))
    assert [each.shape for each in behaviours] == [shape for shape, _, _ in EXAMPLES[name]]
    for behaviour, (shape, *span) in zip(behaviours, EXAMPLES[name], strict=True):
        assert behaviour.iterations == pytest.approx(span, abs=1 if shape == "ramp" else 0)
        assert behaviour.ranks == (8, 9, 10, 11)
    assert described["solve"].variability.period == (8 if name == "periscope-repetition" else None)
    assert not described["assemble"].tree.holds
    assert score(analyze(case.data), case.truth).correct


@pytest.mark.parametrize(
    "name", ["degradation-sawtooth", "drifting-hot-spot", "imbalance-and-degradation", "warm-up-control"]
)
def test_each_cause_is_one_finding(name):
    case = simulate(name)
    findings = analyze(case.data)
    assert len(findings) == len(case.truth.causes)
    assert score(findings, case.truth).correct


def test_a_counter_rises_with_the_work():
    case = simulate("degradation-step", settings={"output.counters": True, "program.ranks": 8})
    (found,) = describe_dynamics(case.data, regions=["solve"], metrics=["PAPI_TOT_INS"])
    assert [(each.shape, each.ranks, each.iterations) for each in found.behaviours] == [("step", (5,), (30, 63))]
    assert found.series[-1] / found.series[0] == pytest.approx(1.5, rel=0.01)


def test_the_real_runs_are_diagnosed_and_their_impacts_estimated(shared_data):
    errors = []
    for folder in sorted((shared_data / "recorded" / "scorep").glob("mpi[0-9][0-9]")):
        findings = analyze(folder)
        assert score(findings, folder / "truth.json").correct, folder.name
        estimates = {(finding.kind, finding.region): finding.impact_s for finding in findings}
        for cause in json.loads((folder / "truth.json").read_text())["causes"]:
            errors.append(abs(estimates[cause["kind"], cause["region"]] / cause["impact_s"] - 1))
    assert len(errors) == 21
    assert np.median(errors) <= 0.1


def test_a_real_phase_profile_sums_to_the_profile_and_to_scalascas_waiting(shared_data):
    folder = shared_data / "recorded" / "scorep" / "mpi02"
    trace = read(folder)
    phases, whole = phase_profile(trace), time_profile(trace)
    row = phases.regions.index("radiate")
    (path,) = [index for index, names in enumerate(whole.callpaths) if names[-1] == "radiate"]
    assert phases.values["time"][row].sum(axis=1) == pytest.approx(whole.values["time"][path])
    assert (phases.values["visits"][row] == 1).all()
    scalasca = json.loads((folder / "scalasca.json").read_text())
    assert phases.values["wait_at_nxn"].sum() == pytest.approx(
        np.sum(list(scalasca["mpi_wait_nxn"].values())), abs=1e-3
    )


def test_the_waiting_that_a_real_ramp_causes_rises_too(shared_data):
    described = describe_dynamics(shared_data / "recorded" / "scorep" / "mpi10", metrics=["imbalance", "early_reduce"])
    rising = {(each.metric, each.region): each.behaviours[0] for each in described if each.behaviours}
    assert set(rising) == {("imbalance", "project"), ("early_reduce", "MPI_Reduce")}
    assert all(each.shape == "ramp" and each.iterations == pytest.approx((19, 47), abs=1) for each in rising.values())


@pytest.mark.parametrize(
    "cause",
    [
        {"kind": "degradation", "shape": "sawtooth", "period": 8, "iterations": [16, 47]},
        {"kind": "variability", "iterations": [10, 25]},
    ],
)
def test_a_cause_injected_into_a_real_run_is_found(cause):
    injected = {**cause, "region": "advect", "ranks": [2], "factor": 3}
    case = simulate("replayed-imbalance", settings={"program.trace": "mpi06", "cause": [injected]})
    (finding,) = analyze(case.data)
    assert (finding.kind, finding.region, finding.ranks) == (cause["kind"], "advect", (2,))
    assert finding.iterations == pytest.approx(cause["iterations"], abs=1)


def test_a_trace_without_events_has_no_dynamics():
    with pytest.raises(InputError, match="3 or more iterations"):
        describe_dynamics(Sketch(2).trace())


def test_the_command_counts_the_records_that_it_leaves_out(cli, shared_data):
    outcome = cli("dynamics", shared_data / "public" / "otf2" / "casita-2_cloverleaf_oaccregions_cudafull")
    assert (outcome.code, "metric locations" in outcome.err) == (0, True)
