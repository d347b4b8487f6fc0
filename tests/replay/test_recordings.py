"""Replays against runs that were really made again."""

import json

import numpy as np
import pytest

import tracetruth
from tracetruth.scenarios.scenario import shipped_recordings

RECORDINGS = shipped_recordings()
TRUTHS = {name: json.loads((folder / "truth.json").read_text()) for name, folder in RECORDINGS.items()}
SLEEPERS_WITH_TWINS = [name for name in TRUTHS if f"{name}-twin" in TRUTHS and TRUTHS[name]["work"] == "sleep"]


def loop_s(trace):
    """As the recorded programs measure it: from the end of the first barrier to the end of the last."""
    barriers = trace.frame("visits").query("region == 'MPI_Barrier' and rank == 0")
    return (barriers.leave_ns.iloc[-1] - barriers.leave_ns.iloc[0]) / 1e9


def at_strength_seen(name):
    """The run's cause as a table to inject."""
    (cause,) = TRUTHS[name]["causes"]
    phases = tracetruth.phase_profile(tracetruth.read(RECORDINGS[name]))
    work_s = phases.values["time"][phases.regions.index(cause["region"])]
    own, table = work_s[cause["ranks"]], {key: cause[key] for key in ("kind", "region", "ranks", "iterations")}
    if cause["kind"] == "imbalance":
        return table | {"factor": own.mean() / np.delete(work_s, cause["ranks"], axis=0).mean()}
    return table | {"seconds": own[0, cause["iterations"][0]] - np.median(own)}


@pytest.mark.parametrize("name", [name for name in RECORDINGS if not name.endswith("-twin")])
def test_an_unchanged_replay_takes_the_recorded_time(name):
    result = tracetruth.replay(name)
    assert result.runtime_s == pytest.approx(tracetruth.read(RECORDINGS[name]).runtime_s, rel=0.001)
    assert not result.truth.complete


@pytest.mark.parametrize("name", ["mpi01", "mpi03", "mpi11", "mpi17", "mpi19"])
def test_a_cause_injected_into_the_twin_has_the_measured_impact(name):
    (cause,) = tracetruth.replay(f"{name}-twin", inject=[at_strength_seen(name)]).truth.causes
    assert cause.impact_s == pytest.approx(TRUTHS[name]["causes"][0]["impact_s"], abs=0.02 * TRUTHS[name]["loop_s"])


@pytest.mark.parametrize("name", SLEEPERS_WITH_TWINS)
def test_removing_the_diagnosed_cause_predicts_the_twin(name):
    result = tracetruth.replay(name, remove=tracetruth.analyze(RECORDINGS[name]))
    assert loop_s(result.data) == pytest.approx(TRUTHS[f"{name}-twin"]["loop_s"], rel=0.02)


def test_a_fix_that_is_asked_for_twice_is_made_once():
    result = tracetruth.replay("mpi01", remove=[1, "all"], fixes=[{"kind": "even_out", "region": "radiate"}])
    assert len(result.removed) == 1
    assert loop_s(result.data) == pytest.approx(TRUTHS["mpi01-twin"]["loop_s"], rel=0.02)


def test_the_command_says_when_there_is_nothing_to_remove(cli):
    assert "no finding to remove" in cli("replay", "balanced", "--remove", "all").out


def test_the_command_writes_a_case(cli, tmp_path):
    causes = tmp_path / "causes.toml"
    causes.write_text('[[cause]]\nkind = "delay"\nregion = "solve"\nranks = [2]\niterations = [7, 7]\nseconds = 0.2\n')
    assert cli("replay", RECORDINGS["balanced"], "--inject", causes, "--out", tmp_path / "case").code == 0
    truth = json.loads((tmp_path / "case" / "truth.json").read_text())
    assert truth["runtime_s"] - truth["recorded_runtime_s"] == pytest.approx(0.2, abs=0.002)
    (finding,) = tracetruth.analyze(tmp_path / "case" / "data")
    assert (finding.kind, finding.region, finding.ranks, finding.iterations) == ("delay", "solve", (2,), (7, 7))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--even-out", "solver"], "Did you mean 'solve'?"),
        (["--speed-up", "solve"], "REGION=FACTOR"),
        (["--remove", "1,3"], "no finding 3"),
        (["--machine", "ethernt"], "Did you mean 'ethernet'?"),
        (["--set", "program.threads=8"], "takes threads from its trace"),
    ],
)
def test_a_wrong_option_is_explained(cli, arguments, words):
    outcome = cli("replay", "imbalance_barrier", *arguments)
    assert outcome.code == 2
    assert words in outcome.err


def test_other_peoples_traces_replay_as_recorded_and_on_another_machine(shared_data):
    for folder in (shared_data / "public" / "otf2").iterdir():
        trace = tracetruth.read(folder)
        if len(trace.events) < 50_000:
            assert tracetruth.replay(trace).runtime_s == pytest.approx(trace.runtime_s, rel=0.001)
            assert tracetruth.replay(trace, machine="ideal").runtime_s <= trace.runtime_s
