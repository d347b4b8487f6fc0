"""The adapters, on data whose answer was planted or recorded."""

import shlex
import shutil
from pathlib import Path

import pytest

from tracetruth import InputError, read, score, simulate
from tracetruth.data.measurements import Measurements
from tracetruth.harness.detectors.specs import load_detector

EXTRAP = shutil.which("extrap") or shutil.which(Path(__file__).parents[2] / ".peers" / "extrap" / "bin" / "extrap")


@pytest.mark.parametrize("run", ["mpi00", "mpi01", "mpi05", "mpi11", "omp07"])
def test_scalascas_delay_costs_rank_the_planted_causes(shared_data, run):
    folder, scalasca = shared_data / "recorded" / "scorep" / run, load_detector("scalasca")
    assert score(scalasca(folder), folder, coverage=scalasca.coverage).correct


def test_scalasca_is_started_where_a_run_has_no_report(shared_data, recordings, tmp_path, monkeypatch):
    folder = shutil.copytree(recordings / "mpi01", tmp_path / "data")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="not on the PATH"):
        load_detector("scalasca")(folder)
    monkeypatch.undo()
    report = shared_data / "recorded" / "scorep" / "mpi01" / "scout.cubex"
    stand_in = ["sh", "-c", 'test "$1" = 5 && cp "$0" "$(dirname "$2")"', str(report), "{ranks}"]
    monkeypatch.setenv("TRACETRUTH_SCOUT", shlex.join(stand_in))
    assert [finding.region for finding in load_detector("scalasca")(folder)] == ["radiate"]


def test_ruptures_finds_a_recorded_step_and_nothing_in_its_twin(recordings):
    pytest.importorskip("ruptures")
    ruptures = load_detector("ruptures")
    for folder in (recordings / "mpi07", recordings / "mpi07-twin"):
        assert score(ruptures(read(folder)), folder, coverage=ruptures.coverage).correct


def test_causal_learn_is_scored_as_a_graph():
    pytest.importorskip("causallearn")
    case = simulate("quicksort")
    assert score(load_detector("causal-learn-pc")(case.data), case.truth).graph.skeleton_f1 > 0.3


@pytest.mark.skipif(EXTRAP is None, reason="Extra-P is not installed")
def test_extrap_finds_a_planted_switch_and_a_planted_bug(monkeypatch):
    monkeypatch.setenv("TRACETRUTH_EXTRAP", str(EXTRAP))
    formulas = {
        "send": lambda p: 10 + p if p <= 50 else 30 + 0.1 * p,
        "sort": lambda p: 1e-4 * p**2,
        "work": lambda p: 200,
    }
    records = [(name, "time", (p,), [formula(p)]) for name, formula in formulas.items() for p in range(10, 101, 10)]
    bug, switch = load_detector("extrap")(Measurements.from_records(["p"], records, {"p": 10_000}))
    assert (bug.kind, bug.region) == ("scalability_bug", "sort")
    assert (switch.region, switch.between) == ("send", (50, 60))


def test_a_peer_that_is_not_installed_says_what_it_needs(monkeypatch):
    monkeypatch.setenv("TRACETRUTH_EXTRAP", "/nowhere/extrap")
    with pytest.raises(InputError, match="needs Extra-P"):
        load_detector("extrap")
