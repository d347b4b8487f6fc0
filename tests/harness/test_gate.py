from dataclasses import replace
from xml.etree import ElementTree

import pytest
from harness_helpers import FINDS_IT, SAYS_NOTHING, SLOW, STALL, small_suite, written

from tracetruth import InputError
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
