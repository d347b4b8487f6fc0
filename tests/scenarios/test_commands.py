import json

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
    ],
)
def test_a_wrong_scenario_is_one_message_that_names_the_file_and_the_cause(simulate, tmp_path, old, new, words):
    outcome = simulate(SCENARIO.replace(old, new))
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err
    assert "scenario.toml" in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_users_program_is_found_beside_its_scenario(simulate, tmp_path):
    (tmp_path / "my_ring.py").write_text(
        "def ring(mpi, *, laps: int = 2):\n"
        "    for _ in mpi.iterations(laps):\n"
        "        yield from mpi.compute('solve', 0.01)\n"
        "        yield from mpi.barrier()\n"
    )
    assert simulate(SCENARIO.replace("halo", "my_ring:ring").replace("iterations", "laps")).code == 0
    (cause,) = json.loads((tmp_path / "out" / "truth.json").read_text())["causes"]
    assert (cause["file"], cause["line"], cause["iterations"]) == ("my_ring.py", 3, [0, 15])


def test_the_demo_solves_its_three_cases(cli):
    assert cli("demo").out.count("1.00 (quantified)") == 3


def test_list_describes_everything(cli):
    topics = json.loads(cli("list", "--json").out)
    assert topics.pop("format") == 1
    assert {"scenarios", "suites", "programs", "causes", "detectors"} <= topics.keys()
    assert all(description for entries in topics.values() for description in entries.values())
