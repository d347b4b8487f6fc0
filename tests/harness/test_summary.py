import csv
import json

import pytest
from harness_helpers import SLOW, STALL, written

from tracetruth.ground_truth.scoring.outcome import Counts
from tracetruth.harness.benchmark import save_results
from tracetruth.harness.results import statistics
from tracetruth.harness.results.store import load_results

TRUTHS = [[SLOW], [SLOW, STALL], [STALL], [], [], []]
ANSWERS = [[STALL, SLOW | {"impact_s": 1.5}], [SLOW, STALL | {"kind": "variability"}], "crash", [], [SLOW], "timeout"]


def test_counts_are_pooled_over_cases():
    figures = written(TRUTHS, d=ANSWERS).summary["detectors"]["d"]
    # 2 of 4 causes are located, by 2 of 5 findings.
    assert (figures["recall"], figures["precision"], figures["f1"]) == (0.5, 0.4, pytest.approx(4 / 9))
    assert figures["levels"]["quantified"]["recall"] == 0.25
    assert (figures["cases"], figures["false_alarm_rate"]) == (6, 2 / 3)
    assert figures["failures"] == {"crash": 1, "timeout": 1, "bad_output": 0}
    assert (figures["top_1"], figures["top_3"], figures["mrr"]) == (1 / 3, 2 / 3, 0.5)
    assert figures["impact_error"] == 0.25
    assert figures["kinds"]["imbalance"]["f1"] == pytest.approx(0.8)
    assert figures["confusion"] == {
        "(none)": {"delay": 1, "imbalance": 1},
        "delay": {"(none)": 1, "variability": 1},
        "imbalance": {"imbalance": 2},
    }


def test_replayed_cases_add_to_recall_and_not_to_precision():
    replayed = {"causes": [SLOW], "complete": False}
    figures = written([replayed, [SLOW]], d=[[SLOW, STALL], [SLOW, STALL]]).summary["detectors"]["d"]
    assert (figures["recall"], figures["precision"]) == (1, 0.5)


def test_two_detectors_are_ranked_only_on_what_both_cover():
    narrow = {"b": {"kinds": ["imbalance"], "fields": ["region"]}}
    results = written([[SLOW], [STALL]], narrow, a=[[SLOW | {"ranks": [0]}], []], b=[[{"region": "solve"}], []])
    [pair] = results.summary["comparisons"]
    assert (pair["cases"], pair["f1"], pair["p_value"]) == (1, [1, 1], 1)
    assert results.summary["detectors"]["a"]["f1"] == 0
    assert results.summary["detectors"]["b"]["coverage"]["share_of_cases"] == 0.5


def test_the_paired_test_is_the_sign_test_when_one_side_always_wins():
    hit, miss = Counts(1, 1, 1, 0), Counts(1, 0, 0, 0)
    assert statistics.paired_p_value([hit] * 9, [miss] * 6 + [hit] * 3) == 2 / 2**6
    assert statistics.paired_p_value([hit] * 9, [miss] * 6 + [hit] * 3, one_sided=True) == 1 / 2**6
    assert statistics.paired_p_value([hit, miss] * 20, [miss, hit] * 20) == 1


def test_intervals_agree_with_their_closed_forms():
    # 80 of 100 has a standard error of 0.04.
    spans = statistics.intervals([Counts(1, 1, 1, 0)] * 80 + [Counts(1, 0, 0, 0)] * 20)
    assert spans["recall"] == pytest.approx([0.8 - 1.96 * 0.04, 0.8 + 1.96 * 0.04], abs=0.012)
    assert statistics.share_interval(0, 100) == pytest.approx([0, 3.8415 / 103.8415], abs=1e-5)
    assert statistics.median_interval(range(1, 101)) == [40, 61]


def test_a_few_cases_that_all_agree_prove_little():
    hits = [Counts(1, 1, 1, 0)] * 9
    least = 9 / (9 + 3.8415)
    assert statistics.intervals(hits)["recall"] == pytest.approx([least, 1], abs=1e-4)
    assert statistics.intervals(hits)["f1"] == pytest.approx([2 * least / (1 + least), 1], abs=1e-4)
    assert statistics.difference_interval(hits, hits) == pytest.approx([least - 1, 1 - least], abs=1e-4)


def test_saved_results_load_again_and_keep_a_hostile_name_as_text(tmp_path):
    name = r"=a|b_{\c}&<i>"
    results = written(TRUTHS, **{name: ANSWERS})
    save_results(results, tmp_path)
    assert load_results(tmp_path).summary == json.loads((tmp_path / "summary.json").read_text()) == results.summary
    assert r"=a\|b\_{\\c}\&\<i\>" in (tmp_path / "summary.md").read_text()
    latex = (tmp_path / "summary.tex").read_text().replace(r"\allowbreak{}", "")
    assert r"=a\textbar{}b\_\{\textbackslash{}c\}\&" in latex
    for file in ("summary.csv", "cases.csv"):
        rows = list(csv.DictReader((tmp_path / file).read_text().splitlines()))
        assert not rows[0]["detector"].startswith("=")
    assert [row["located"] for row in rows] == ["1", "1", "0", "0", "0", "0"]
