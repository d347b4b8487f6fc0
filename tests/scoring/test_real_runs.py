"""Scoring in time, by ranking and against healthy repetitions; and answers that are misnamed or large."""

import json

import pytest

from tracetruth import Finding, InputError, Truth, read_truth
from tracetruth.ground_truth.scoring import Coverage, calibration, healthy_repetitions, score

SLOW = {"kind": "imbalance", "region": "solve", "ranks": [3]}
STALL = {"kind": "delay", "region": "io", "ranks": [0]}
RISE = {"kind": "degradation", "region": "solve", "ranks": [1]}
CORE = {"kind": "contention", "resource": "cpu", "ranks": [2]}


def truth(*causes, **rest):
    return Truth(causes=causes, **{"runtime_s": 100.0, "ranks": 8, "iterations": 50, **rest})


@pytest.mark.parametrize(
    ("key", "field"),
    [
        ("rank", "ranks"),
        ("Rank", "ranks"),
        ("mpi_rank", "ranks"),
        ("thread", "threads"),
        ("iteration", "iterations"),
        ("iteratons", "iterations"),
        ("steps", "iterations"),
        ("impact", "impact_s"),
        ("impact_ms", "impact_s"),
        ("interval", "interval_s"),
    ],
)
def test_a_misnamed_field_is_refused_and_not_read_as_all(cli, tmp_path, key, field):
    (tmp_path / "truth.json").write_text(json.dumps({"causes": [SLOW]}))
    (tmp_path / "found.json").write_text(json.dumps({"findings": [{"kind": "imbalance", "region": "solve", key: 5}]}))
    refused = cli("score", tmp_path / "found.json", tmp_path)
    assert refused.code == 2
    assert f"'{key.lower()}'" in refused.err
    assert f"Write '{field}'" in refused.err


def test_a_detector_may_add_keys_of_its_own():
    own = {"rank": 1, "score": 0.3, "source": "mine", "duration": 2, "reason": "slow", "id": 7, "range": 2}
    assert score([SLOW | own], truth(SLOW)).f1 == 1


def test_a_finding_made_in_python_is_checked_too():
    with pytest.raises(ValueError, match="Write 'ranks'"):
        Finding(kind="imbalance", rank=5)


def test_a_truth_with_rank_for_ranks_is_refused(tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps({"causes": [{"kind": "delay", "rank": 5}]}))
    with pytest.raises(InputError, match="no field 'rank'"):
        read_truth(tmp_path)


def test_thousands_of_findings_are_matched():
    stalls = [STALL | {"iterations": [step, step]} for step in range(3000)]
    assert score(stalls[1000:][::-1], truth(*stalls, iterations=3000)).counts() == (3000, 2000, 2000, 0)


def test_a_chain_of_rematches_may_be_long():
    causes = [SLOW | {"ranks": [rank, rank + 1]} for rank in range(1500)] + [SLOW | {"ranks": [0]}]
    assert score([SLOW | {"ranks": [rank]} for rank in range(1501)], truth(*causes, ranks=2000)).recall == 1


def test_too_many_findings_in_one_place_are_refused(monkeypatch):
    monkeypatch.setenv("TRACETRUTH_MAX_PAIRS", "1000")
    with pytest.raises(InputError, match="TRACETRUTH_MAX_PAIRS"):
        score([SLOW] * 100, truth(*[SLOW] * 100))


@pytest.mark.parametrize(
    ("cause", "time", "located"),
    [
        (RISE, {"iterations": [200, 499], "interval_s": [41, 100]}, True),
        (RISE, {"iterations": [20, 49], "interval_s": [0, 10]}, True),
        (RISE, {"interval_s": [50, 100]}, True),
        (RISE, {"interval_s": [51, 100]}, False),
        (RISE, {"iterations": [2, 4], "interval_s": [40, 69]}, False),
        (STALL, {"iterations": [3, 3], "interval_s": [40.5, 40.7]}, True),
        (STALL, {"interval_s": [38, 42]}, True),
        (STALL, {"interval_s": [37, 42]}, False),
        (STALL, {"interval_s": [0, 100]}, False),
        (STALL, {"interval_s": [50, 50]}, False),
    ],
)
def test_a_finding_is_placed_by_its_interval_or_its_iterations(cause, time, located):
    when = {"iterations": [20, 49], "interval_s": [40, 100]}
    when = when if cause is RISE else {"iterations": [20, 20], "interval_s": [40, 42]}
    assert score([cause | time], truth(cause | when)).recall == located


def test_a_truth_in_seconds_alone_does_not_accept_the_whole_run():
    timed = truth(STALL | {"interval_s": [40, 42]})
    assert [score([STALL | time], timed).recall for time in ({}, {"interval_s": [40, 43]})] == [0, 1]


def test_the_ranking_asks_only_for_region_and_ranks():
    result = score([STALL, {"region": "solve", "ranks": [2]}, {"region": "Solve", "ranks": [3]}], truth(SLOW))
    assert (result.first_named, result.first_hit) == (3, None)
    assert score([STALL], truth(SLOW)).first_named is None


def test_calibration_by_hand():
    sure = [score([SLOW | {"confidence": 0.9}], case) for case in (truth(SLOW), truth(SLOW), truth(SLOW), truth())]
    unjudged = score([SLOW | {"confidence": 0.1}], truth(SLOW, complete=False))
    figures = calibration([*sure, unjudged])
    assert figures["findings"] == 4
    assert figures["error"] == pytest.approx(0.9 - 0.75)
    assert figures["brier"] == pytest.approx((3 * 0.1**2 + 0.9**2) / 4)
    assert calibration([score([SLOW], truth(SLOW))]) is None


def test_what_a_healthy_repetition_shows_too_is_no_false_alarm():
    real = truth(SLOW, complete=False)
    result = score([SLOW, STALL, RISE, CORE], real, healthy=[[], [RISE | {"ranks": [5]}]])
    assert [finding.kind for finding in result.false_positives] == ["delay"]
    assert result.precision == 0.5
    assert score([STALL], truth(complete=False), healthy=[[]]).false_alarm
    assert [score([SLOW], real, healthy=[[SLOW], other]).recall for other in ([], [SLOW])] == [1, 0]


def test_healthy_repetitions_share_a_name_and_have_no_problem():
    runs = {
        "a1": truth(healthy_twin="a1"),
        "a2": truth(healthy_twin="a1"),
        "a3": truth(SLOW, healthy_twin="a1"),
        "a4": truth(healthy_twin="a1", natural="a neighbour"),
        "b1": truth(),
    }
    assert healthy_repetitions(runs) == {"a1": ["a2"], "a2": ["a1"], "a3": ["a1", "a2"], "a4": [], "b1": []}


def test_the_background_excuses_so_many_findings_and_leaves_a_control_a_control():
    control = truth(background=[{"kind": "contention", "resource": "cpu", "findings": 2}])
    assert score([CORE, CORE], control).correct
    assert score([CORE] * 3, control).false_alarm
    assert score([SLOW], control, coverage=Coverage(fields=["region", "ranks"])).false_alarm


def test_a_cause_may_have_two_fair_kinds_or_be_required_whatever_its_twin_says():
    assert score([STALL], truth(STALL | {"kind": "imbalance", "or_kinds": ["delay"]})).f1 == 1
    assert score([], truth(SLOW | {"impact_s": -1.0, "required": True})).recall == 0
