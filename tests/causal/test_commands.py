import json

import pytest
from causal_helpers import MEASURED, STORED_MODEL


def test_a_found_graph_is_scored_against_the_truth(cli, tmp_path):
    cli("simulate", "quicksort", "--out", tmp_path / "run")
    (tmp_path / "found.json").write_text(cli("causal", tmp_path / "run", "--json").out)
    assert "Arrow F1 1.00" in cli("score", tmp_path / "found.json", tmp_path / "run" / "truth.json").out


def test_existing_files_are_kept(cli, tmp_path):
    (tmp_path / "g.dot").write_text("mine")
    outcome = cli("causal", MEASURED, "--dot", tmp_path / "g.dot", "--save", tmp_path / "m.json")
    assert (outcome.code, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["mine"])


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_one_name_for_two_outputs_writes_neither(cli, tmp_path, force):
    outcome = cli("causal", MEASURED, "--dot", tmp_path / "x", "--save", tmp_path / "x", *force)
    assert (outcome.code, list(tmp_path.iterdir())) == (2, [])
    assert "named for two outputs" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("causal", MEASURED, "--knobs", "n,typ"), "Did you mean 'type'"),
        (("causal", MEASURED, "--forbid", "n-"), "Write it in quotes"),
        (("causal-model", "upgrades", STORED_MODEL, "seconds", "--try", "type*2"), "type is a category"),
        (("causal", "absent.csv"), "Cannot read"),
        (("analyze", MEASURED), "tracetruth causal"),
        (("lost-cycles", MEASURED), "not a trace"),
    ],
)
def test_bad_input_gets_a_message(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.code == 2
    assert message in outcome.err


def test_a_contradicted_graph_fails_the_check(cli, tmp_path):
    (tmp_path / "g.txt").write_text("n -> seconds\nn -> type\n")
    outcome = cli("causal-check", MEASURED, tmp_path / "g.txt")
    assert outcome.code == 1
    assert "independent of" in outcome.out


def test_a_users_graph_may_not_give_a_knob_a_cause(cli, tmp_path):
    (tmp_path / "g.txt").write_text("seconds -> n\n")
    assert "n is a knob" in cli("causal", MEASURED, "--knobs", "n", "--graph", tmp_path / "g.txt").err


def test_idle_time_is_the_waiting_that_scalasca_finds(cli, shared_data):
    folder = shared_data / "recorded" / "scorep" / "late_sender"
    (run,) = json.loads(cli("lost-cycles", folder, "--json").out)["runs"]
    waits = json.loads((folder / "scalasca.json").read_text())["mpi_latesender"]
    assert run["idle_s"] == pytest.approx(sum(map(sum, waits.values())) / 2, rel=0.02)
