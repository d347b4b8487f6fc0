import json
import os

import pytest

SCENARIO = """format = 1
[program]
name = "halo"
ranks = 4
iterations = 16
[[cause]]
kind = "imbalance"
region = "solve"
ranks = [3]
factor = 1.5
"""


@pytest.fixture
def simulate(cli, tmp_path):
    def run(text, *arguments, encoding="utf-8", out="out"):
        (tmp_path / "scenario.toml").write_bytes(text.encode(encoding))
        return cli("simulate", tmp_path / "scenario.toml", "--out", tmp_path / out, *arguments)

    return run


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_simulate_analyze_and_score_close_the_loop(simulate, cli, tmp_path):
    assert simulate(SCENARIO, "--set", "program.ranks=6", "--seed", "7").code == 0
    truth = json.loads((tmp_path / "out" / "truth.json").read_text())
    assert (truth["format"], truth["ranks"], truth["iterations"], truth["seed"]) == (1, 6, 16, 7)
    (tmp_path / "found.json").write_text(cli("analyze", tmp_path / "out" / "data", "--json").out)
    assert "F1 1.00" in cli("score", tmp_path / "found.json", tmp_path / "out" / "truth.json").out


def test_the_data_does_not_name_its_cause(simulate, tmp_path):
    simulate(SCENARIO)
    assert not any(b"imbalance" in content for content in files_in(tmp_path / "out" / "data").values())


def test_a_scenario_as_windows_saves_it_and_people_type_it_gives_the_same_files(simulate, tmp_path):
    simulate(SCENARIO)
    typed = SCENARIO.replace("[[cause]]", "[Cause]").replace('kind = "imbalance"', 'Kind = " Imbalance"')
    typed = typed.replace("[3]", "3").replace('"halo"', '"Halo"').replace("\n", "\r\n\r\n")
    assert simulate(typed, encoding="utf-8-sig", out="typed").code == 0
    assert files_in(tmp_path / "typed" / "data") == files_in(tmp_path / "out" / "data")


def test_existing_output_needs_force(simulate):
    simulate(SCENARIO)
    assert "--force" in simulate(SCENARIO).err
    assert simulate(SCENARIO, "--force").code == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"solve"', '"solver"', "cause 1: There is no region 'solver'. Did you mean 'solve'?"),
        ('"solve"', '"step"', "no work of its own in the region 'step'"),
        ("[3]", "[4]", "does not run on rank 4, only on ranks 0-3"),
        ("[3]", "[0, 1, 2, 3]", "some, but not all"),
        ("factor = 1.5", "factor = 1.5\niterations = [3, 16]", "no iterations 3 to 16"),
        ("factor", "factr", "Did you mean 'factor'?"),
        ("1.5", "nan", "factor"),
        ("imbalance", "imbalanse", "Did you mean 'imbalance'?"),
        ('"halo"', '"hallo"', "Did you mean 'halo'?"),
        ("iterations = 16", "iterations = 0", "greater than 0"),
        ("iterations = 16", "iteration = 16", "Did you mean 'iterations'?"),
        ("ranks = 4", "ranks = 1_000_000_000", "TRACETRUTH_MAX_RANKS"),
        ("iterations = 16", "iterations = 1_000_000_000_000", "TRACETRUTH_MAX_EVENTS"),
        ("format = 1", "format = 2", "Upgrade tracetruth"),
        ("format = 1", "[machine]\npreset = 'clustr'", "Did you mean 'cluster'?"),
        ("[program]", "[program", "line 2"),
        ("[3]", "'1-2'", "ranks: Input should be a list, not '1-2'"),
        ("format = 1", "noise = 0", "noise: Input should be a table, not 0"),
        ("format = 1", "[machine]\nplacement = [0, 0, -1, 1]", "placement[2]: Input should be greater"),
        ("format = 1", "[runtime]\nschedular = 'fifo'", "There is no key 'schedular'"),
    ],
)
def test_a_wrong_scenario_is_one_message_that_names_the_file_and_the_cause(simulate, tmp_path, old, new, words):
    outcome = simulate(SCENARIO.replace(old, new))
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err
    assert "scenario.toml" in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_users_program_is_found_beside_its_scenario(simulate, tmp_path):
    (tmp_path / "ring_beside.py").write_text(
        "def ring(mpi, *, laps: int = 2):\n"
        "    for _ in mpi.iterations(laps):\n"
        "        yield from mpi.compute('solve', 0.01)\n"
        "        yield from mpi.barrier()\n"
    )
    assert simulate(SCENARIO.replace("halo", "ring_beside:ring").replace("iterations", "laps")).code == 0
    (cause,) = json.loads((tmp_path / "out" / "truth.json").read_text())["causes"]
    assert (cause["file"], cause["line"], cause["iterations"]) == ("ring_beside.py", 3, [0, 15])


def test_a_program_that_another_module_hides_is_not_mistaken_for_it(simulate, tmp_path):
    (tmp_path / "random.py").write_text("def sample(mpi):\n    yield from mpi.barrier()\n")
    assert "random.py is hidden by another module" in simulate("[program]\nname = 'random:sample'").err


def test_a_failure_inside_a_library_is_reported_at_the_users_line(simulate, tmp_path):
    (tmp_path / "choosy.py").write_text("import random\ndef run(mpi):\n    yield from random.choice([])\n")
    assert "choosy.py, line 3, on rank 0: IndexError" in simulate("[program]\nname = 'choosy:run'").err


def test_messages_that_nobody_receives_get_a_warning(simulate, tmp_path):
    (tmp_path / "unheard.py").write_text("def run(mpi):\n    yield from mpi.send(0, 8)\n")
    assert "sends without a receive (2)" in simulate("[program]\nname = 'unheard:run'\nranks = 2").err


def test_a_time_in_the_wrong_unit_ends_with_an_error(simulate, monkeypatch):
    monkeypatch.setenv("TRACETRUTH_MAX_INTERRUPTIONS", "1000")
    assert "Are all times in seconds?" in simulate(SCENARIO, "--set", "program.seconds=1e12").err


def test_fixed_words_may_be_in_any_letter_case(simulate, tmp_path):
    tables = "[machine]\nplacement = 'Cyclic'\n[output]\ndata = 'Profile'\n"
    assert simulate(f"{SCENARIO}{tables}[Effect]\nkind = 'Speed-up'\nregion = 'solve'\nfactor = 2").code == 0
    assert (tmp_path / "out" / "data" / "profile.cubex").is_file()


def test_one_thread_of_a_threaded_scenario_is_still_one_rank(cli, tmp_path):
    assert cli("simulate", "chain-optimal-control", "--set", "program.threads=1", "--out", tmp_path).code == 0
    assert json.loads((tmp_path / "truth.json").read_text())["ranks"] == 1


@pytest.mark.parametrize("preset", ["", "preset = 'ethernet'\n"])
def test_a_machine_in_a_file_is_the_machine_that_its_keys_give_in_the_scenario(simulate, tmp_path, preset):
    (tmp_path / "mine.toml").write_text("ranks_per_node = 1\n")
    assert simulate(f"{SCENARIO}[machine]\n{preset}ranks_per_node = 1").code == 0
    assert simulate(f"{SCENARIO}[machine]\n{preset}file = 'mine.toml'", out="file").code == 0
    assert files_in(tmp_path / "file" / "data") == files_in(tmp_path / "out" / "data")


def test_a_cause_that_is_not_there_cannot_be_changed(cli, tmp_path):
    assert (
        "there are 0 such tables" in cli("simulate", "halo-healthy", "--out", tmp_path, "--set", "cause.0.factor=2").err
    )


def test_a_machine_given_by_name_can_be_changed(simulate):
    assert simulate(f"machine = 'ideal'\n{SCENARIO}", "--set", "machine.speed=2").code == 0


def test_a_place_that_cannot_be_written_is_reported_before_the_run(simulate, tmp_path, monkeypatch):
    unrunnable = SCENARIO.replace("halo", "hallo")
    assert "scenario.toml is a file. Give a folder name." in simulate(unrunnable, out="scenario.toml/below").err
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    assert f"The folder {tmp_path} is read-only" in simulate(unrunnable).err


def test_a_format_needs_a_place_to_write(cli):
    assert "--out" in cli("replay", "balanced", "--format", "cube").err


def test_the_demo_solves_its_three_cases(cli):
    assert cli("demo").out.count("1.00 (quantified)") == 3


def test_list_describes_everything(cli):
    topics = json.loads(cli("list", "--json").out)
    assert topics.pop("format") == 1
    assert {"scenarios", "suites", "programs", "causes", "detectors"} <= topics.keys()
    assert all(description for entries in topics.values() for description in entries.values())
