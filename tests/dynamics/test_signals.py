import numpy as np
import pytest
from dynamics_helpers import erratic, ramp, steady

from tracetruth.analyzers.signals.change_points import change_points
from tracetruth.analyzers.signals.scale_space import ScaleSpace
from tracetruth.analyzers.signals.wavelets import detail_energies, variability
from tracetruth.support.errors import InputError

AT = np.arange(128)


def bell(centre, width):
    return np.exp(-0.5 * ((AT - centre) / width) ** 2)


def test_haar_energies_of_four_values():
    # Pairs differ by 2 and 0, so 2**2 / 2; the halves' sums differ by 6, so 6**2 / 4.
    assert detail_energies(np.array([1.0, 3, 5, 5])) == pytest.approx({2: 2, 4: 9})


def test_the_details_conserve_the_energy():
    series = steady(128, sigma=0.3)
    assert sum(detail_energies(series).values()) == pytest.approx(128 * series.var())
    assert variability(series).relative == pytest.approx(series.std() / series.mean())


@pytest.mark.parametrize("period", [2, 8, 32])
def test_a_square_wave_has_all_its_energy_at_its_period(period):
    found = variability(1.0 + (AT % period < period / 2))
    assert (found.scale, found.period) == (period, period)
    assert found.energy_by_scale[period] == pytest.approx(1)


def test_energy_is_concentrated_in_bursts_but_not_at_steps():
    series = steady(128, sigma=0.01) * (1 + (AT >= 90))
    series[21:30] *= erratic(9)
    found = variability(series)
    assert (found.intervals, found.period) == (((21, 29),), None)


@pytest.mark.parametrize(
    ("series", "letters"),
    [
        (ramp(128, 0, 127), "DA"),
        (-ramp(128, 0, 127), "BC"),
        (bell(60, 12), "DABC"),
        (-bell(60, 12), "BCDA"),
        (AT * 0, ""),
    ],
)
def test_letters(series, letters):
    assert ScaleSpace(series).letters == letters


def test_peaks_are_found_at_their_tops_despite_noise():
    space = ScaleSpace(steady(128, sigma=0.02) * (1 + bell(20, 4) + bell(64, 4) + bell(100, 4)))
    assert [peak.extreme for peak in space.peaks()] == pytest.approx([20, 64, 100], abs=1)


def test_the_outstanding_valley_is_the_deep_and_wide_one():
    valley = ScaleSpace(2 - 0.3 * bell(20, 2) - bell(80, 8)).outstanding_valley()
    assert valley.extreme == 80
    assert valley.size == pytest.approx(1, abs=0.05)


def test_the_largest_rise_is_not_the_first_or_the_steepest():
    rise = ScaleSpace(0.5 * bell(15, 2) + 2 * ramp(128, 50, 100)).largest_rise()
    assert (rise.first, rise.last) == pytest.approx((50, 100), abs=2)
    assert rise.size == pytest.approx(2, abs=0.02)


def test_each_level_of_the_tree_refines_the_one_before():
    space = ScaleSpace(steady(128, sigma=0.1) * (1 + bell(60, 10)))

    def leaves(interval, level):
        return (
            [interval] if interval in level else [leaf for child in interval.children for leaf in leaves(child, level)]
        )

    for level in space.levels:
        assert [leaf for root in space.levels[0] for leaf in leaves(root, level)] == level
        assert (level[0].first, level[-1].last) == (0, 127)
    assert len(space.levels[-1]) > 10 * len(space.levels[0])


def test_a_search_names_the_choices():
    with pytest.raises(InputError, match="peak, valley, rise, fall"):
        ScaleSpace(bell(60, 10)).search("hill")


def test_a_ramp_is_one_piece_and_a_spike_none():
    series = steady(128, sigma=0.01) * (1 + ramp(128, 64, 127) + 0.5 * (AT >= 30))
    series[10] *= 5
    assert change_points(series) == pytest.approx([30, 64], abs=2)


def test_correlated_noise_seldom_has_a_change_point():
    assert sum(bool(change_points(steady(200, sigma=0.05, correlation=0.5, seed=seed))) for seed in range(100)) <= 10


def test_a_straight_line_has_no_change_point_and_a_smooth_curve_few():
    at = np.arange(200.0)
    assert change_points(3 + 0.1 * at) == []
    # A parabola in k pieces leaves 1/k^4 of what one line does, so the third cut explains 1/81 - 1/256, under 1%.
    assert change_points(at**2) == pytest.approx([67, 133], abs=1)
