"""Real runs, against Scalasca, Score-P's own profile, the planted causes and the measured twins."""

import json

import pytest

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.profiling import profile
from tracetruth.data.wait_states import WaitState
from tracetruth.formats.findings import read_truth
from tracetruth.formats.profiles.cube import read_cube
from tracetruth.formats.registry import read
from tracetruth.ground_truth.scoring import score
from tracetruth.model.iterations import find_loops

TEXTBOOK = ["balanced", "delay_chain", "delay_chain_wait", "early_reduce", "growth", "imbalance_allreduce"]
TEXTBOOK += ["imbalance_barrier", "late_broadcast", "late_receiver", "late_sender", "subcomm"]
WAITS = {state.metric for state in WaitState}
MPI_RUNS = TEXTBOOK + [f"mpi{number:02}" for number in range(24)]
SCALASCA_NAMES = {
    "late_sender": "mpi_latesender",
    "late_receiver": "mpi_latereceiver",
    "wait_at_barrier": "mpi_barrier_wait",
    "wait_at_nxn": "mpi_wait_nxn",
    "late_broadcast": "mpi_latebroadcast",
}


@pytest.fixture
def scorep(shared_data):
    return shared_data / "recorded" / "scorep"


def scalasca_total(folder, metric):
    return sum(map(sum, json.loads((folder / "scalasca.json").read_text()).get(metric, {}).values()))


@pytest.mark.parametrize("name", MPI_RUNS)
def test_wait_states_match_scalasca(scorep, name):
    ours = profile(scorep / name)
    for metric, theirs in SCALASCA_NAMES.items():
        assert ours.values[metric].sum() == pytest.approx(scalasca_total(scorep / name, theirs), abs=1e-4)
    waiting_s = sum(ours.values[metric].sum() for metric in ours.values if metric in WAITS)
    assert (ours.values["delay_direct"] + ours.values["delay_propagated"]).sum() == pytest.approx(waiting_s)


@pytest.mark.parametrize("name", ["delay_chain", "delay_chain_wait"])
def test_propagated_delay_matches_scalasca(scorep, name):
    theirs = scalasca_total(scorep / name, "delay_latesender_longterm")
    assert profile(scorep / name).values["delay_propagated"].sum() == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("name", TEXTBOOK)
def test_time_and_visits_match_the_profile_that_scorep_wrote(scorep, name):
    ours, theirs = profile(scorep / name / "traces.otf2"), read_cube(scorep / name / "profile.cubex")
    assert set(ours.callpaths) == set(theirs.callpaths)
    for row, path in enumerate(theirs.callpaths):
        own = ours.callpaths.index(path)
        assert ours.values["visits"][own].tolist() == theirs.values["visits"][row].tolist()
        if len(path) > 1:
            assert ours.values["time"][own] == pytest.approx(theirs.values["time"][row], abs=1e-4)


@pytest.mark.parametrize("name", MPI_RUNS)
def test_iterations_and_causes_are_found(scorep, name):
    trace, truth = read(scorep / name), read_truth(scorep / name)
    assert find_loops(trace).chosen.count == truth.iterations
    assert score(analyze(trace), truth).correct


@pytest.mark.filterwarnings("ignore::tracetruth.support.errors.TracetruthWarning")
@pytest.mark.parametrize("name", TEXTBOOK)
def test_eztrace_recordings_give_their_causes_despite_their_clocks(shared_data, name):
    folder = shared_data / "recorded" / "eztrace" / name
    assert score(analyze(folder), read_truth(folder)).correct


@pytest.mark.parametrize("name", ["mpi01", "mpi03", "mpi11", "mpi17", "mpi19"])
def test_the_estimated_impact_is_the_measured_one(recordings, name):
    truth = json.loads((recordings / name / "truth.json").read_text())
    (finding,) = analyze(recordings / name)
    assert finding.impact_s == pytest.approx(truth["causes"][0]["impact_s"], abs=0.02 * truth["loop_s"])
