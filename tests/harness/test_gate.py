import json
import runpy
import sys
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import robust_z
from harness_helpers import FINDS_IT, SAYS_NOTHING, SLOW, STALL, small_suite, written

from tracetruth import InputError, bench, load_suite, pytest_plugin
from tracetruth.harness.gate.baseline import write_baseline
from tracetruth.harness.gate.ci_reports import junit_text
from tracetruth.harness.gate.verdict import check_baseline

pytest_plugins = ["pytester"]

TRUTHS = [[SLOW], [STALL], []]
BEFORE = [[SLOW], [], []]


@pytest.fixture
def baseline(tmp_path):
    write_baseline(written(TRUTHS, d=BEFORE), tmp_path / "baseline.json")
    return tmp_path / "baseline.json"


@pytest.mark.parametrize(
    ("now", "worse"),
    [
        (BEFORE, []),
        ([[SLOW], [STALL], []], []),
        ([[SLOW | {"impact_s": 2.0}], [], []], ["case@0"]),
        ([[], [STALL], []], ["case@0"]),
        ([[SLOW], [], [STALL]], ["case@2"]),
        ([[SLOW], "crash", "bad_output"], ["case@1", "case@2"]),
    ],
)
def test_the_gate_names_each_case_that_got_worse(baseline, now, worse):
    verdict = check_baseline(written(TRUTHS, d=now), baseline)
    assert [change.case for change in verdict.regressions] == worse
    assert verdict.passed == (not worse)


TIMED = STALL | {"iterations": [4, 9], "ranks": [0, 1, 2], "impact_s": 2.0}


@pytest.mark.parametrize(
    ("now", "complaint"),
    [
        ([TIMED | {"impact_s": 2.2, "confidence": 0.9}, SLOW], "the error of its cost rose from 0% to 10%"),
        ([SLOW, TIMED | {"confidence": 0.9}], "its rank among the findings went from 1 to 2"),
        ([TIMED | {"ranks": [1, 2], "confidence": 0.9}, SLOW], "its wrong ranks rose from 0 to 1"),
        ([TIMED | {"iterations": [4, 10], "confidence": 0.9}, SLOW], "its ends are off by 1 iterations"),
        ([TIMED | {"confidence": 0.1}, SLOW], "rose from 0.10 to 0.90"),
    ],
)
def test_the_gate_sees_what_changes_no_level(tmp_path, now, complaint):
    truth = {"causes": [TIMED, SLOW], "runtime_s": 10.0, "ranks": 8, "iterations": 20}
    write_baseline(written([truth], d=[[TIMED | {"confidence": 0.9}, SLOW]]), tmp_path / "baseline.json")
    [change] = check_baseline(written([truth], d=[now]), tmp_path / "baseline.json").regressions
    assert complaint in change.what


def test_a_baseline_without_errors_still_gates_by_level(baseline):
    stored = json.loads(baseline.read_text())
    for case in stored["cases"].values():
        case["results"]["d"].pop("errors", None)
    baseline.write_text(json.dumps(stored))
    assert "--update-baseline adds them" in str(verdict := check_baseline(written(TRUTHS, d=BEFORE), baseline))
    assert verdict.passed
    assert not check_baseline(written(TRUTHS, d=[[], [], []]), baseline).passed


def test_the_steps_show_a_tripled_threshold_and_milliseconds(tmp_path):
    suite = load_suite("ci-steps")
    suite = replace(suite, entries=tuple(entry for entry in suite.entries if entry.name.startswith("imbalance/")))
    changes = {"same": {}, "duller": {"least_excess": 0.15}, "milliseconds": {"unit": 1000}}
    detectors = [replace(robust_z.detect, name=name, parameters=values) for name, values in changes.items()]
    results = bench(suite, detectors=detectors, workers=1)

    def only(name):
        return replace(results, run=results.run.model_copy(update={"detectors": {name: results.run.detectors[name]}}))

    write_baseline(only("same"), tmp_path / "baseline.json")
    assert [check_baseline(only(name), tmp_path / "baseline.json").passed for name in changes] == [True, False, False]


def test_a_time_out_fails_the_gate_but_is_no_regression(baseline):
    results = written(TRUTHS, d=["timeout", [], []])
    verdict = check_baseline(results, baseline)
    assert (verdict.passed, verdict.regressions, [one.case for one in verdict.timeouts]) == (False, (), ["case@0"])
    report = ElementTree.fromstring(junit_text(results, verdict))
    assert [report.get(key) for key in ("tests", "failures", "errors")] == ["3", "0", "1"]


def test_a_baseline_of_other_cases_is_bad_input(baseline):
    with pytest.raises(InputError, match="made on other cases"):
        check_baseline(written(TRUTHS[:2], d=BEFORE), baseline)
    results = written(TRUTHS, d=BEFORE)
    moved = replace(results, cases=(results.cases[0].model_copy(update={"hash": "new"}), *results.cases[1:]))
    with pytest.raises(InputError, match="other content now, such as case@0"):
        check_baseline(moved, baseline)


def test_covering_less_does_not_pass_the_gate(baseline):
    with pytest.raises(InputError, match="covers none"):
        check_baseline(written(TRUTHS, {"d": {"inputs": ["table"]}}, d=BEFORE), baseline)
    with pytest.raises(InputError, match="it covered everything"):
        check_baseline(written(TRUTHS, {"d": {"kinds": ["delay"]}}, d=BEFORE), baseline)


def test_an_update_replaces_nothing_but_a_baseline(tmp_path):
    (tmp_path / "mine.json").write_text('{"precious": 1}')
    with pytest.raises(InputError, match="not a baseline"):
        write_baseline(written(TRUTHS, d=BEFORE), tmp_path / "mine.json")
    with pytest.raises(InputError, match="failed on every case"):
        write_baseline(written(TRUTHS, d=["crash"] * 3), tmp_path / "new.json")


def test_a_baseline_from_a_later_release_asks_for_an_upgrade(tmp_path):
    (tmp_path / "later.json").write_text('{"format": 2, "laid_out": "otherwise"}')
    with pytest.raises(InputError, match="Upgrade tracetruth"):
        check_baseline(written(TRUTHS, d=BEFORE), tmp_path / "later.json")


def test_the_paired_gate_passes_luck_and_fails_a_steady_loss(tmp_path):
    truths, path = [[SLOW]] * 20, tmp_path / "baseline.json"
    write_baseline(written(truths, d=[[SLOW]] * 17 + [[]] * 3), path)
    assert check_baseline(written(truths, d=[[]] * 4 + [[SLOW]] * 16), path, paired=True).passed
    assert not check_baseline(written(truths, d=[[SLOW]] * 9 + [[]] * 11), path, paired=True).passed
    assert not check_baseline(written(truths, d=["crash"] * 20), path, paired=True).passed


def test_the_command_exits_with_0_1_or_2(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step.md"))
    gate = ["bench", small_suite(tmp_path), "--out", tmp_path / "out", "--force", "--workers", 1]
    gate += ["--baseline", tmp_path / "baseline.json"]
    assert cli(*gate, "-d", FINDS_IT).code == 2
    assert cli(*gate, "-d", FINDS_IT, "--update-baseline").code == 0
    assert cli(*gate, "-d", FINDS_IT).code == 0
    assert cli(*gate, "-d", FINDS_IT, "--seeds", 0).code == 2
    assert cli(*gate, "-d", FINDS_IT, "--set", "program.iterations=13").code == 2
    assert cli(*gate, "-d", FINDS_IT, "--paired", "--alpha", 5).out == ""
    worse = cli(*gate, "-d", SAYS_NOTHING)
    assert worse.code == 1
    assert "slow@2" in worse.out
    assert "The gate fails" in (tmp_path / "step.md").read_text()
    assert ElementTree.parse(tmp_path / "out" / "junit.xml").getroot().get("failures") == "2"


def test_the_pytest_plugin_loads_in_a_pytest_that_has_only_fixtures(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytest", SimpleNamespace(fixture=lambda function: function))
    assert "pytest_addoption" in runpy.run_path(pytest_plugin.__file__)


def test_the_pytest_plugin_checks_a_detector_defined_in_the_test(pytester):
    small_suite(pytester.path)
    pytester.makepyfile(
        test_mine=f"""
        def test_right(check_detector):
            check_detector(lambda trace: [], "healthy.toml", seeds=1)

        def test_wrong(check_detector):
            check_detector({SAYS_NOTHING!r}, "suite.toml", min_f1=0.5, workers=1)

        def test_without_a_control(check_detector):
            check_detector({SAYS_NOTHING!r}, "slow.toml", seeds=1, max_false_alarm_rate=0.1)

        def test_stored(check_detector):
            check_detector({SAYS_NOTHING!r}, "slow.toml", seeds=1, baseline="baseline.json")
        """
    )
    first = pytester.runpytest("--tracetruth-update")
    first.assert_outcomes(passed=2, failed=2)
    first.stdout.fnmatch_lines(["*tracetruth reproduce slow.toml --seed 1*", "*No case is a control*"])
    pytester.runpytest("-k", "stored").assert_outcomes(passed=1)
