import numpy as np
import pytest
from dynamics_helpers import USUAL_S, erratic, profile_of, ramp, steady, summary
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tracetruth.analyzers.analysis import Thresholds, analyze
from tracetruth.analyzers.diagnosis.causes.dynamics import changes_over_time
from tracetruth.analyzers.diagnosis.table import Table
from tracetruth.analyzers.signals.pattern import Bars
from tracetruth.analyzers.signals.search import find_patterns
from tracetruth.data.definitions import Location

AT = np.arange(64)
BARS = Bars(least_cost=0.005)


def find_suspects(region, values, locations, runtime_s):
    return list(
        changes_over_time(Table([region], [values], locations, range(values.shape[1]), runtime_s, Thresholds()))
    )


def shapes(values, others=()):
    found = find_patterns(values, BARS, others)
    return sorted((each.shape.value, each.rows.tolist(), each.first, each.last) for each in found)


@pytest.mark.parametrize(
    ("shape", "added", "first", "last"),
    [
        ("stall", 10.0 * (AT == 9), 9, 9),
        ("stall", 10.0 * (AT == 63), 63, 63),
        ("stall", 10.0 * (AT == 0), 0, 0),
        ("stall", 3.0 * ((AT >= 20) & (AT <= 24)), 20, 24),
        ("periodic_stall", 1.0 * (AT % 10 == 5), 5, 55),
        ("periodic_stall", 1.0 * (AT % 2 == 1), 1, 63),
        ("step", 0.5 * (AT >= 24), 24, 63),
        ("step", 0.5 * ((AT >= 24) & (AT <= 47)), 24, 47),
        ("ramp", ramp(64, 20, 63), 20, 63),
        ("ramp", ramp(64, 0, 63), 0, 63),
        ("ramp", ramp(64, 10, 40), 10, 40),
        ("accelerating", 2 * ramp(64, 16, 63) ** 2, 16, 63),
        ("sawtooth", (AT >= 16) * (AT % 8) / 7, 16, 63),
    ],
)
def test_each_shape_is_named_with_its_interval_and_its_excess(shape, added, first, last):
    values = steady(4, 64)
    values[2] += USUAL_S * added
    (found,) = find_patterns(values, BARS)
    assert (found.shape, found.rows.tolist(), found.first, found.last) == (shape, [2], first, last)
    assert found.excess[0] == pytest.approx(USUAL_S * added, abs=1e-6)


@pytest.mark.parametrize(("first", "last"), [(15, 30), (0, 11), (48, 63), (10, 55), (0, 63)])
def test_a_burst_is_one_pattern_and_not_many_stalls(first, last):
    values = steady(4, 64, sigma=0.01)
    values[1, first : last + 1] *= erratic(last - first + 1)
    assert shapes(values) == [("burst", [1], first, last)]


def test_ranks_that_rise_alike_are_one_pattern_and_others_another():
    values = steady(8, 64, sigma=0.005)
    values[[1, 4, 6]] *= 1 + np.array([[1.0], [0.8], [1.2]]) * (AT >= 12)
    values[3] *= 1 + (AT >= 48)
    assert shapes(values) == [("step", [1, 4, 6], 12, 63), ("step", [3], 48, 63)]


def test_a_stall_a_burst_and_a_step_in_one_series_are_told_apart():
    values = steady(2, 96, sigma=0.005)
    values[0, 60:] *= 2
    values[0, 10:22] *= erratic(12)
    values[0, 80] += 0.1
    assert shapes(values) == [("burst", [0], 10, 21), ("stall", [0], 80, 80), ("step", [0], 60, 95)]


def test_a_rise_lost_in_the_noise_of_each_rank_shows_in_all_together():
    values = steady(64, 64, sigma=0.1) * (1 + 0.15 * (AT >= 32))
    ((shape, rows, first, _),) = [each for each in shapes(values) if each[0] != "stall"]
    assert (shape, first) == ("step", 32)
    assert len(rows) > 48


@pytest.mark.parametrize(
    "factor",
    [
        1 + 3 * 0.5**AT,
        1 + 5.0 * (AT == 0),
        2 - ramp(64, 0, 63),
        2 - (AT >= 30),
        1 - 0.3 * ((AT >= 10) & (AT < 18)),
        1 + 0.06 * ramp(64, 0, 63),
        np.array([[1], [1], [2], [1]]),
        AT % 10 == 0,
    ],
    ids=["warm-up", "first touch", "improving", "step down", "dip", "small rise", "imbalance", "checkpoint"],
)
def test_what_is_no_problem_is_no_pattern(factor):
    assert shapes(steady(4, 64, sigma=0.01) * factor) == []


def test_correlated_noise_is_no_pattern():
    assert [seed for seed in range(20) if shapes(steady(8, 64, sigma=0.04, correlation=0.8, seed=seed))] == []


def test_a_rise_that_all_regions_share_is_the_machines_and_a_finding_if_it_is_large():
    regions = steady(4, 2, 64, sigma=0.005)
    drifting, slowed = regions * (1 + 0.2 * ramp(64, 0, 63)), regions * (1 + 0.5 * (AT >= 32))
    assert shapes(drifting[0]) == [("ramp", [0, 1], 0, 63)]
    assert analyze(profile_of(drifting)) == []
    assert summary(analyze(profile_of(slowed))) == [("contention", None, None, (32, 63))]


def test_a_stall_in_a_checkpoint_is_judged_against_the_other_checkpoints():
    values = steady(2, 64) * (AT % 8 == 0)
    values[1, 24] = 0.2
    assert shapes(values) == [("stall", [1], 24, 24)]


def test_no_stall_is_found_where_the_code_did_not_run():
    values = np.array([[1, 0, 1, 0, 0, 1, 3, 3, 1, 1, 1, 3, 0, 3, 0], [0, 1, 0, 1, 0, 1, 0, 1, 1, 3, 1, 1, 1, 1, 1.0]])
    suspects = find_suspects("solve", values, [Location(0), Location(1)], runtime_s=25)
    assert {suspect.excess_s.any() for suspect in suspects} == {True}


def test_a_drifting_hot_spot_is_one_imbalance_whose_fix_keeps_the_total():
    values = steady(8, 64, sigma=0.005)
    values[AT // 16 + 2, AT] *= 2
    (suspect,) = find_suspects("solve", values, [Location(rank) for rank in range(8)], runtime_s=0.64)
    assert (suspect.finding.kind, suspect.finding.ranks, suspect.finding.iterations) == (
        "imbalance",
        (2, 3, 4, 5),
        (0, 63),
    )
    assert values - suspect.excess_s == pytest.approx(np.full((8, 64), USUAL_S * 9 / 8), rel=0.04)


def test_one_thread_of_every_rank_is_named_as_a_thread():
    values = steady(4, 64)
    values[[1, 3], 30:] *= 2
    locations = [Location(rank, thread) for rank in (0, 1) for thread in (0, 1)]
    (suspect,) = find_suspects("solve", values, locations, runtime_s=0.64)
    assert (suspect.finding.ranks, suspect.finding.threads) == (None, (1,))


@settings(max_examples=60)
@given(
    arrays(float, st.tuples(st.integers(1, 4), st.integers(1, 24)), elements=st.sampled_from([0, 1e-9, 1, 1.3, 2, 1e3]))
)
@pytest.mark.filterwarnings("error")
def test_any_values_give_finite_patterns_within_the_run(values):
    for pattern in find_patterns(values, Bars(), others=[values[::-1]] * 3):
        assert 0 <= pattern.first <= pattern.last < values.shape[1]
        assert np.isfinite([*pattern.excess.ravel(), pattern.usual, pattern.peak, pattern.evidence]).all()
