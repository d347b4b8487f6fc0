"""Detection curves and the search, on a detector whose limit is known."""

import json
import shlex

import numpy as np
import pytest
from harness_helpers import IMBALANCED, SAYS_NOTHING, small_suite
from hypothesis import given, settings

from tracetruth import InputError
from tracetruth.harness.breaking.curves import detection_curve, load_curves
from tracetruth.harness.breaking.search import search
from tracetruth.harness.breaking.strategies import case_strategy
from tracetruth.harness.detectors.detector import detector
from tracetruth.harness.reproduce import reproduce
from tracetruth.support.errors import TracetruthWarning

DRAWN = """
program = {name = "halo", ranks = 12, iterations = 30}
noise = {level = 0.0}
cause = [{kind = "imbalance", region = "solve", ranks = [11], factor = {between = [1.3, 3.0]}}]
"""


@detector(name="limited", inputs=["profile"], fields=["kind", "region", "ranks"])
def from_one_and_a_half(profile):
    solve = profile.by_region("time")[profile.region_names.index("solve")]
    slow = np.flatnonzero(solve > 1.5 * solve.min()).tolist()
    return [{"kind": "imbalance", "region": "solve", "ranks": slow}] if slow else []


def test_a_curve_finds_the_known_limit(tmp_path):
    (tmp_path / "slow.toml").write_text(IMBALANCED)
    factors = [2.0, 1.001, 1.4, 1.6]
    out = tmp_path / "out"
    curves = detection_curve(
        tmp_path / "slow.toml", "cause.factor", factors, detectors=from_one_and_a_half, seeds=10, out=out, workers=1
    )
    curve = curves.detectors["limited"]
    # The weakest cause is a decoy, which a score would not ask for. A curve still counts it.
    assert [(point.located, point.causes) for point in curve.points] == [(0, 10), (0, 10), (10, 10), (10, 10)]
    # Wilson's interval for 10 of 10 starts at 0.72, so no value is surely above 90%.
    assert (curve.limit.value, curve.limit_interval) == (1.6, (1.4, None))
    assert load_curves(out) == curves


@pytest.mark.parametrize("vary", ["program.ranks", "program.ranks=4", "noise.level=1,nan", "detector.x=1, 2"])
def test_a_wrong_sweep_is_refused(cli, tmp_path, vary):
    assert cli("curve", small_suite(tmp_path), "--out", tmp_path / "out", "-d", SAYS_NOTHING, "--vary", vary).code == 2


def test_the_budget_ends_a_search_of_endless_tries():
    with pytest.warns(TracetruthWarning, match="time budget"):
        assert search("any-small-control", detector=SAYS_NOTHING, tries=10**9, budget_s=0.01) is None


def test_the_search_shrinks_a_miss_and_saves_it(tmp_path):
    (tmp_path / "drawn.toml").write_text(DRAWN)
    found = search(tmp_path / "drawn.toml", detector=from_one_and_a_half, out=tmp_path / "found.toml")
    assert found.scenario.tables["program"] == {"name": "halo", "ranks": 2, "iterations": 6}
    assert found.scenario.tables["cause"][0]["factor"] < 1.5
    [again] = reproduce(tmp_path / "found.toml", detectors=from_one_and_a_half).misses()
    assert again.case.hash == found.graded.case.hash


def test_the_search_finds_nothing_where_the_reference_is_wrong_too(cli, tmp_path):
    (tmp_path / "drawn.toml").write_text(DRAWN)
    command = ["search", tmp_path / "drawn.toml", "--out", tmp_path / "found.toml", "--tries", 3, "-d", SAYS_NOTHING]
    assert "No wrong answer" in cli(*command, "--reference", f"old={SAYS_NOTHING}").out
    assert not (tmp_path / "found.toml").exists()
    with pytest.raises(InputError, match="slove"):
        search(tmp_path / "drawn.toml", detector=SAYS_NOTHING, settings={"cause.region": "slove"}, tries=2)


def test_the_search_names_a_draw_that_is_written_wrongly(tmp_path):
    (tmp_path / "drawn.toml").write_text(DRAWN.replace("[1.3, 3.0]", "[1.3]"))
    with pytest.raises(InputError, match="between needs two numbers"):
        search(tmp_path / "drawn.toml", detector=SAYS_NOTHING)


def test_a_miss_prints_a_command_that_reproduces_it(cli, tmp_path):
    changes = ["--set", "program.name=cg", "--set", "program.ranks={choose=[4]}", "--set", "program.iterations=8"]
    printed = cli(
        "bench", "any-imbalance", "--out", tmp_path, "--seeds", 1, "--first-seed", 5, "-d", SAYS_NOTHING, *changes
    )
    [command] = [line for line in printed.out.splitlines() if "$ tracetruth" in line]
    again = cli(*shlex.split(command)[2:], "--out", tmp_path / "case")
    assert json.loads((tmp_path / "results.jsonl").read_text())["hash"] in again.out
    assert "missed" in again.out
    assert (tmp_path / "case" / "data" / "traces.otf2").is_file()


@settings(max_examples=5)
@given(case_strategy("any-delay"))
def test_the_exported_strategy_gives_cases_with_their_truth(case):
    assert "delay" in [cause.kind for cause in case.truth.causes]
    assert case.data.ranks == case.truth.ranks
