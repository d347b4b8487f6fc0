import json
import shutil

import pytest
from harness_helpers import HEALTHY, small_suite

from tracetruth import InputError
from tracetruth.harness.cases import make_case, plan
from tracetruth.scenarios.suite import load_suite, shipped_suites


@pytest.mark.parametrize("name", shipped_suites())
def test_every_shipped_suite_loads(name):
    assert load_suite(name).entries


def test_a_suite_joins_suites_variants_and_recorded_runs(tmp_path, recordings):
    small_suite(tmp_path)
    shutil.copytree(recordings / "late_sender", tmp_path / "runs [old]" / "monday")
    (tmp_path / "all.toml").write_text(
        '\ufeffSuites = "suite.toml"\r\nruns = ["runs [old]"]\r\n'
        'scenarios = [" slow.toml", {scenario = "slow.toml", name = "big", set = {program.ranks = {choose = [6]}}}]'
    )
    planned = plan(load_suite(tmp_path / "all.toml"), 1, 7)
    assert [case.id for case in planned] == ["slow@7", "healthy@7", "big@7", "runs [old]/monday"]
    assert make_case(planned[2]).data.ranks == 6


def test_each_multiplies_a_scenario_and_own_seeds_keep_the_copies_apart(tmp_path):
    variant = '{scenario = "any-delay", each = {program.name = ["halo", "cg"], program.ranks = [4]}}'
    (tmp_path / "mine.toml").write_text(f"own_seeds = true\nscenarios = [{variant}]")
    halo, cg = plan(load_suite(tmp_path / "mine.toml"), 1, 7)
    assert (halo.id, cg.id) == ("any-delay/halo/4@7", "any-delay/cg/4@7")
    assert halo.seed != cg.seed
    assert cg.arguments() == f"any-delay --seed {cg.seed} --set program.name=cg --set program.ranks=4"


def test_each_reaches_into_a_value_that_is_a_table(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'scenarios = [{scenario = "any-delay", each = {cause.seconds.of_runtime = [0.5]}}]'
    )
    [case] = plan(load_suite(tmp_path / "mine.toml"), 1)
    assert case.scenario().tables["cause"][0]["seconds"] == {"of_runtime": 0.5}


def test_the_hash_follows_the_values_and_not_the_wording(tmp_path):
    path = small_suite(tmp_path)
    before = load_suite(path).content_hash()
    (tmp_path / "healthy.toml").write_text('# A comment.\ndescription = "Fine"\n' + HEALTHY)
    assert load_suite(path).content_hash() == before
    (tmp_path / "healthy.toml").write_text(HEALTHY.replace("12", "13"))
    assert load_suite(path).content_hash() != before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenarios = []", "has no cases"),
        ('scenarios = ["any-imbalanse"]', "Did you mean 'any-imbalance'"),
        ('suites = ["mine.toml"]', "includes itself"),
        ('runs = ["nowhere/*"]', "No folder with a truth.json"),
        ('scenarios = ["any-delay", {scenario = "any-imbalance", name = "any-delay"}]', "2 different entries"),
        ('format = 2\nscenarios = ["any-delay"]', "Upgrade tracetruth"),
        ('seeds = 0\nscenarios = ["any-delay"]', "seeds"),
    ],
)
def test_a_wrong_suite_is_refused(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_suite(tmp_path / "mine.toml")


def test_a_cached_case_is_not_made_again_and_a_damaged_one_is(tmp_path, monkeypatch):
    [planned, _] = plan(load_suite(small_suite(tmp_path)), 1)
    made = make_case(planned, tmp_path / "cache")
    [stored] = (tmp_path / "cache").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert make_case(planned, tmp_path / "cache").hash == made.hash
    monkeypatch.setattr("tracetruth.harness.cases.simulate", json.loads)
    assert make_case(planned, tmp_path / "cache").data == made.data


def test_a_scenario_whose_program_is_drawn_is_cached(tmp_path):
    make_case(plan(load_suite("any-small-control"), 1)[0], tmp_path)
    assert len(list(tmp_path.iterdir())) == 1


def test_the_cache_does_not_hide_a_change_in_a_machine_file(tmp_path):
    (tmp_path / "mine.toml").write_text(f"{HEALTHY}[machine]\nfile = 'machine.toml'\n[noise]\nlevel = 0")
    runtimes = []
    for speed in (1, 2):
        (tmp_path / "machine.toml").write_text(f"preset = 'ideal'\nspeed = {speed}")
        runtimes.append(make_case(plan(load_suite(tmp_path / "mine.toml"), 1)[0], tmp_path / "cache").truth.runtime_s)
    assert runtimes[1] == pytest.approx(runtimes[0] / 2, rel=0.1)


def test_a_shipped_recording_is_a_suite_of_one_case():
    assert [case.id for case in plan(load_suite("mpi01"))] == ["mpi01"]


def test_a_seed_among_the_settings_is_refused_and_not_ignored():
    with pytest.raises(InputError, match="--first-seed"):
        load_suite("smoke").changed({"seed": 5})
