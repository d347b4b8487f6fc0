"""Which causes count, and how findings are shared out among them."""

import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracetruth import InputError, Truth
from tracetruth.ground_truth.scoring import Coverage, Level, Weight, score
from tracetruth.ground_truth.scoring.matching import covers

SLOW = {"kind": "imbalance", "region": "solve", "ranks": [3]}
STALL = {"kind": "delay", "region": "io", "ranks": [0]}


def truth(*causes, **rest):
    return Truth(causes=causes, **{"runtime_s": 100.0, "ranks": 8, **rest})


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({}, Weight.REQUIRED),
        ({"impact_s": 2.0}, Weight.REQUIRED),
        ({"impact_s": 0.0, "impact_alone_s": 2.0}, Weight.REQUIRED),
        ({"impact_s": 1.99}, Weight.OPTIONAL),
        ({"impact_s": 0.5}, Weight.OPTIONAL),
        ({"impact_s": 0.1, "impact_alone_s": 0.6}, Weight.OPTIONAL),
        ({"impact_s": 0.49, "impact_alone_s": -1.0}, Weight.DECOY),
        ({"impact_s": 2.5, "impact_spread_s": 0.6}, Weight.OPTIONAL),
        ({"impact_s": 2.5, "impact_spread_s": 0.4}, Weight.REQUIRED),
        ({"impact_s": 0.3, "impact_spread_s": 0.3}, Weight.OPTIONAL),
        ({"impact_s": 50.0, "required": False}, Weight.OPTIONAL),
        ({"kind": "scalability_bug", "impact_s": 0.2, "target_runtime_s": 1.0}, Weight.REQUIRED),
        ({"kind": "algorithm_switch", "size_in_noise": 5, "impact_s": 0.0}, Weight.REQUIRED),
        ({"kind": "algorithm_switch", "size_in_noise": 3}, Weight.OPTIONAL),
        ({"kind": "algorithm_switch", "size_in_noise": 0.5}, Weight.DECOY),
    ],
)
def test_a_cause_is_weighed_by_its_share_of_the_runtime(figures, expected):
    assert score([], truth(SLOW | figures)).causes[0].weight == expected


def test_without_a_runtime_every_cause_must_be_found():
    assert score([], truth(SLOW | {"impact_s": 0.0}, runtime_s=None)).recall == 0


def test_a_duplicate_is_a_false_positive():
    result = score([SLOW, SLOW], truth(SLOW, STALL))
    assert (result.precision, result.recall, result.f1) == (0.5, 0.5, 0.5)


def test_a_cause_between_the_thresholds_counts_neither_way():
    weak = truth(SLOW | {"impact_s": 1.0})
    assert score([], weak).correct
    assert score([SLOW], weak).counts() == score([SLOW], weak).counts(Level.QUANTIFIED) == (0, 0, 0, 0)
    assert score([SLOW, SLOW], weak).counts().false_positives == 1


def test_a_required_cause_has_the_first_claim_on_a_finding():
    assert score([SLOW], truth(SLOW | {"impact_s": 1.0}, SLOW | {"ranks": [3, 4]})).recall == 1


def test_reporting_a_decoy_is_a_false_alarm():
    assert score([SLOW], truth(SLOW | {"impact_s": 0.1})).false_alarm


def test_silence_on_a_control_is_perfect_and_a_crash_is_an_alarm():
    silent = score([], truth())
    assert (silent.f1, silent.precision, silent.recall, silent.false_alarm) == (1, None, 1, False)
    assert score([], truth(), failed=True).false_alarm
    assert score([SLOW], truth(SLOW), failed=True).recall == 0


rank_sets = st.lists(st.sets(st.integers(0, 3), min_size=1), max_size=4)


@given(rank_sets, rank_sets)
def test_as_many_are_matched_as_by_trying_every_pairing(true, reported):
    padded = [*reported, *[set()] * len(true)]
    best = max(
        sum(2 * len(a & b) >= len(a | b) for a, b in zip(true, order, strict=True))
        for order in permutations(padded, len(true))
    )
    causes, findings = ([SLOW | {"ranks": sorted(ranks)} for ranks in sets] for sets in (true, reported))
    result = score(findings, truth(*causes))
    assert result.counts() == (len(true), best, best, len(reported) - best)
    assert result.counts(Level.DETECTED).found == min(len(true), len(reported))


def test_an_incomplete_truth_counts_only_recall():
    result = score([SLOW, STALL], truth(SLOW, complete=False))
    assert (result.recall, result.precision, result.false_positives) == (1, None, ())
    assert not score([STALL], truth(complete=False)).control


def test_what_is_also_reported_without_the_injection_earns_nothing():
    injected = truth(SLOW, complete=False)
    assert score([SLOW], injected, uninjected=[SLOW]).causes[0].level == Level.MISSED
    assert score([SLOW], injected, uninjected=[SLOW | {"ranks": [5]}, STALL]).recall == 1


def test_the_first_hit_is_the_place_of_the_first_located_cause():
    assert score([STALL, SLOW | {"ranks": [1]}, SLOW], truth(SLOW)).first_hit == 3
    assert score([STALL], truth(SLOW)).first_hit is None


def test_a_detector_is_judged_on_the_kinds_that_it_declares():
    delays = Coverage(kinds=["delay"])
    assert score([STALL], truth(SLOW, STALL), coverage=delays).f1 == 1
    assert [covers(delays, "trace", case) for case in (truth(), truth(STALL), truth(SLOW))] == [True, True, False]


def test_shared_coverage_is_what_both_can_take():
    both = Coverage(inputs=["profile"], fields=["kind", "region"]) & Coverage(inputs=["trace"], fields=["region"])
    assert both == Coverage(inputs=["trace"], fields=["region"])


def test_a_graph_is_scored_by_its_arrows():
    true = Truth(causes=[], edges=[{"from": "n", "to": "ops"}, {"from": "ops", "to": "time"}])
    result = score({"edges": [{"from": "N", "to": "ops"}, {"from": "time", "to": "ops"}]}, true)
    assert (result.f1, result.graph.skeleton_f1, result.graph.structural_hamming_distance) == (0.5, 1, 1)
    assert score({"edges": [{"from": "a", "to": "b", "directed": False}]}, Truth(causes=[], edges=[])).false_alarm


def test_columns_whose_names_differ_only_slightly_stay_apart():
    edges = [{"from": name, "to": "seconds"} for name in ("operations", "operation_s")]
    assert [outcome.finding for outcome in score({"edges": edges}, Truth(causes=[], edges=edges)).causes] == [1, 0]


def test_the_command_scores_files_as_people_save_them(cli, tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps({"causes": [SLOW, STALL], "note": "mine"}))
    findings = tmp_path / "found.json"
    findings.write_text(json.dumps({"Findings": [{"Kind": "IMBALANCE", "region": " solve", "ranks": 3}]}), "utf-8-sig")
    document = json.loads(cli("score", findings, tmp_path, "--json").out)
    assert (document["format"], document["precision"], document["recall"]) == (1, 1, 0.5)
    assert "missed" in cli("score", findings, tmp_path / "truth.json").out
    assert json.loads(cli("score", findings, tmp_path, "--json", "--kinds", "imbalance").out)["f1"] == 1
    swapped = cli("score", tmp_path / "truth.json", findings)
    assert swapped.code == 2
    assert "holds no ground truth" in swapped.err


def test_an_answer_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match="not a list of findings"):
        score(None, truth())
