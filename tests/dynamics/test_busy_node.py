"""A node on which something else takes 4 ms from one piece of work in six, in every region."""

import numpy as np
import pytest
from dynamics_helpers import USUAL_S, erratic, ramp, steady

from tracetruth.analyzers.signals.pattern import Bars
from tracetruth.analyzers.signals.search import find_patterns
from tracetruth.support.randomness import Stream

AT = np.arange(64)
SLICE_S = 0.004


def interrupted(seed):
    is_hit = Stream(seed, "hits").uniforms(4 * 4 * 64, 0, 1).reshape(4, 4, 64) < 1 / 6
    return steady(4, 4, 64, sigma=0.003, seed=seed) + SLICE_S * is_hit


def found_in(regions):
    return find_patterns(regions[0], Bars(least_cost=0.005), list(regions[1:]))


def shapes(regions):
    return [(each.shape.value, each.rows.tolist(), each.first, each.last) for each in found_in(regions)]


@pytest.mark.parametrize("seed", range(4))
def test_interruptions_are_no_fault_of_a_region_unless_it_alone_has_them(seed):
    regions = interrupted(seed)
    assert shapes(regions) == []
    regions[1:] = steady(3, 4, 64, sigma=0.003)
    assert shapes(regions)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (5.0 * (AT == 20), ("stall", [2], 20, 20)),
        (2.0 * (AT >= 24), ("step", [2], 24, 63)),
        (2.0 * ramp(64, 24, 63), ("ramp", [2], pytest.approx(24, abs=2), 63)),
        (erratic(64, 0.6, 4.0) * (abs(AT - 27.5) < 8), ("burst", [2], 20, 35)),
    ],
)
def test_a_cause_among_interruptions_keeps_its_shape_place_and_size(added, expected):
    regions = interrupted(1)
    regions[0, 2] += USUAL_S * added
    assert shapes(regions) == [expected]
    assert found_in(regions)[0].most_cost == pytest.approx(USUAL_S * added.sum(), rel=0.1)


def test_a_few_spikes_in_the_other_regions_do_not_make_a_burst_the_machines():
    regions = steady(4, 2, 64, sigma=0.003)
    regions[0, 1, 20:36] *= erratic(16)
    regions[1:, 1, [22, 26, 29, 33]] *= [2.2, 1.8, 2.0, 2.1]
    assert shapes(regions) == [("burst", [1], 20, 35)]


def test_a_burst_lasts_until_the_cost_is_back_though_its_last_draws_are_alike():
    values = steady(1, 2, 64, sigma=0.025)
    values[0, 1, 38:53] *= [4.2, 3.5, 1.4, 2.2, 1.8, 3.6, 1.6, 1.1, 2.7, 2.7, 2.7, 2.9, 3.3, 2.9, 2.5]
    assert shapes(values) == [("burst", [1], 38, 52)]
