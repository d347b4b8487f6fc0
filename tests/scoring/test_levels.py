"""How well one finding describes one cause."""

import pytest

from tracetruth import Truth
from tracetruth.ground_truth.scoring import Coverage, Level, score

CAUSE = {"kind": "imbalance", "region": "solve", "ranks": [2, 3], "iterations": [0, 99], "impact_s": 1.0}
RUN = {"runtime_s": 10.0, "ranks": 8, "threads": 4, "iterations": 100}


def level(finding, cause=(), run=RUN, **options):
    cause = CAUSE | dict(cause)
    return score([cause | finding], Truth(causes=[cause], **run), **options).causes[0].level


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ({}, Level.QUANTIFIED),
        ({"kind": "Imbalance ", "region": "SOLVE"}, Level.QUANTIFIED),
        ({"kind": "delay"}, Level.MISSED),
        ({"kind": None}, Level.MISSED),
        ({"region": "assemble"}, Level.DETECTED),
        ({"region": None}, Level.DETECTED),
        ({"ranks": [3]}, Level.QUANTIFIED),  # 1 of 2
        ({"ranks": [3, 3, 3]}, Level.QUANTIFIED),
        ({"ranks": [3, 4]}, Level.DETECTED),  # 1 of 3
        ({"ranks": [0, 1, 2, 3]}, Level.QUANTIFIED),  # 2 of 4
        ({"ranks": None}, Level.DETECTED),  # 2 of 8
        ({"ranks": []}, Level.DETECTED),
        ({"iterations": None}, Level.QUANTIFIED),
        ({"iterations": [50, 99]}, Level.QUANTIFIED),  # 50 of 100
        ({"iterations": [51, 99]}, Level.DETECTED),
        ({"impact_s": 0.75}, Level.QUANTIFIED),
        ({"impact_s": 1.25}, Level.QUANTIFIED),
        ({"impact_s": 0.74}, Level.LOCATED),
        ({"impact_s": 1.26}, Level.LOCATED),
        ({"impact_s": None}, Level.LOCATED),
    ],
)
def test_each_field_decides_its_level(finding, expected):
    assert level(finding) == expected


def test_an_impact_may_lie_anywhere_between_the_two_true_ones():
    levels = [level({"impact_s": impact}, {"impact_alone_s": 4.0}) for impact in (0.75, 2.5, 5.0, 5.1)]
    assert levels == [Level.QUANTIFIED] * 3 + [Level.LOCATED]


def test_null_in_the_truth_is_expanded_by_its_counts():
    assert level({"ranks": [0, 1, 2, 3]}, {"ranks": None}) == Level.QUANTIFIED
    assert level({"ranks": [0, 1, 2]}, {"ranks": None}) == Level.DETECTED
    assert level({"threads": [1]}, {"threads": None}) == Level.DETECTED
    assert level({"iterations": [5, 5]}, {"iterations": None}) == Level.DETECTED


def test_without_counts_only_a_run_from_zero_agrees_with_null():
    assert level({"ranks": None, "iterations": None}, {"ranks": [0, 1, 2]}, run={}) == Level.QUANTIFIED
    assert level({"ranks": None}, {"ranks": [0]}, run={}) == Level.DETECTED
    assert level({"iterations": None}, {"iterations": [5, 5]}, run={}) == Level.DETECTED


def test_a_field_that_the_truth_lacks_is_not_checked():
    finding = {"kind": "delay", "region": "x", "ranks": [7], "threads": [1], "iterations": [3, 3], "impact_s": 9.0}
    assert score([finding], Truth(causes=[{"kind": "delay"}], **RUN)).causes[0].level == Level.QUANTIFIED


def test_a_degradation_must_begin_within_a_tenth_of_the_run():
    ramp = {"kind": "degradation", "iterations": [20, 99]}
    assert level({"iterations": [30, 99]}, ramp) == Level.QUANTIFIED
    assert level({"iterations": [31, 99]}, ramp) == Level.DETECTED
    assert level({"iterations": None}, ramp) == Level.DETECTED


def test_contention_needs_its_resource():
    assert level({"resource": "memory"}, {"kind": "contention", "resource": "lock"}) == Level.DETECTED


def test_a_switch_needs_its_parameter_and_interval_but_no_impact():
    switch = {"kind": "algorithm_switch", "parameter": "p", "between": [64, 128]}
    assert level({"impact_s": None}, switch) == Level.QUANTIFIED
    for wrong in ({"between": [32, 64]}, {"between": [32, 128]}, {"between": None}, {"parameter": "n"}):
        assert level(wrong, switch) == Level.DETECTED


def test_only_the_declared_fields_are_judged():
    finding = {"kind": None, "ranks": None, "impact_s": None}
    assert level(finding, coverage=Coverage(fields=["region"])) == Level.QUANTIFIED
    assert level(finding, coverage=Coverage(fields=["region", "ranks"])) == Level.DETECTED
