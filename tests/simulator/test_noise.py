import numpy as np
import pytest
from simulator_helpers import simulated, visits_of

from tracetruth.simulator.machine.noise import Noise
from tracetruth.support.randomness import uniform_at


def durations(noise, seconds=0.001, count=4000, rank=0, before=0.0):
    def program(mpi):
        for _ in mpi.iterations(count):
            yield from mpi.compute("other", before)
            yield from mpi.compute("work", seconds)

    return np.diff(visits_of(simulated(program, 2, noise=noise).trace, "work", rank)).ravel() / 1e9


def test_the_generator_is_splitmix64():
    # The reference implementation's first outputs for the seed 1234567.
    reference = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert uniform_at(1234567, np.arange(3)) == pytest.approx(np.array(reference, dtype=float) / 2**64, abs=1e-15)


def test_work_noise_has_the_stated_spread_and_correlations():
    noise = Noise(sigma=0.02, correlation=0.6, common=0.3, outliers=0, jitter_hz=0)
    first, second = durations(noise), durations(noise, rank=1)
    assert np.std(first) / 0.001 == pytest.approx(0.02, rel=0.08)
    assert np.corrcoef(first[1:], first[:-1])[0, 1] == pytest.approx(0.6, abs=0.05)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.3, abs=0.08)


def test_outliers_lie_far_beyond_a_normal_tail():
    excess = durations(Noise(sigma=0.01, outliers=0.1, jitter_hz=0)) / 0.001 - 1
    # Of the outliers, (4 / 8) ** 2.5 lie beyond 8 sigma, where a normal distribution has none.
    assert np.mean(excess > 0.08) == pytest.approx(0.1 * 0.5**2.5, rel=0.4)


def test_jitter_costs_its_rate_times_its_mean_length():
    lost = durations(Noise(sigma=0, jitter_hz=200, jitter_s=20e-6)).sum() - 4
    assert lost == pytest.approx(4 * 200 * 20e-6 * 2.5 / 1.5, rel=0.15)


def test_a_change_to_one_region_leaves_anothers_noise_alone():
    noise = Noise(jitter_hz=0)
    assert np.array_equal(durations(noise, count=50), durations(noise, count=50, before=0.003))
