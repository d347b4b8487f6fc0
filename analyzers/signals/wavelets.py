"""How much a series varies, at what scale, in which intervals, and whether it repeats."""

from dataclasses import dataclass

import numpy as np
import pywt

from tracetruth.analyzers.signals.noise import spread
from tracetruth.data.columns import Floats
from tracetruth.support.runs import runs

WAVELET = "haar"
"""Its support is the shortest, so it places a burst to the iteration and has no ripples around a step."""
LEAST_SWING = 0.1
"""Of the mean: what the series must move by for an interval or a period to count."""
SWING_SIGMAS = 4.0
LONGEST_LULL = 2
"""Calm steps within an interval that do not end it."""
LEAST_REPETITION = 0.5
"""The autocorrelation at the period, and also by how much it must have dipped on the way there."""
FEWEST_CYCLES = 3


@dataclass(frozen=True)
class Variability:
    """The wavelet view of one series."""

    relative: float
    """The coefficient of variation."""
    energy_by_scale: dict[int, float]
    """The share of the details' energy at each scale, in iterations."""
    intervals: tuple[tuple[int, int], ...]
    """Where the energy of the finest scale is concentrated."""
    period: int | None

    @property
    def scale(self) -> int | None:
        """The scale with the most energy."""
        return max(self.energy_by_scale, key=self.energy_by_scale.__getitem__, default=None)


def variability(series: Floats, pedestal: float = 0.0) -> Variability:
    """`pedestal` is added to the mean in judging what is large, for a difference such as a waiting time."""
    series = np.asarray(series, dtype=float)
    energies = detail_energies(series)
    total, size = sum(energies.values()), float(np.abs(series).mean()) if len(series) else 0.0
    if np.sqrt(total) <= 1e-9 * size:
        return Variability(0.0, {}, (), None)
    shares = {scale: energy / total for scale, energy in energies.items()}
    relative = float(series.std()) / size
    return Variability(relative, shares, _intervals(series, size + pedestal), _period(series, size + pedestal))


def detail_energies(series: Floats) -> dict[int, float]:
    """The energy of the details at the scales 2, 4, 8 and so on.

    For a length that is a power of two they add up to the energy of the series about its mean. Any other is padded
    by repeating its last value at each level.
    """
    energies: dict[int, float] = {}
    approximation = np.array(series, dtype=float)
    while len(approximation) > 1:
        approximation, details = pywt.dwt(approximation, WAVELET, mode="periodization")
        energies[2 << len(energies)] = float(details @ details)
    return energies


def _intervals(series: Floats, size: float) -> tuple[tuple[int, int], ...]:
    # Undecimated, so that an interval does not depend on whether it starts at an even iteration.
    padded = np.append(series, series[-1]) if len(series) % 2 else np.array(series)
    details = pywt.swt(padded, WAVELET, level=1)[0][1][: len(series) - 1] * np.sqrt(2)
    large = np.flatnonzero(np.abs(details) > max(LEAST_SWING * size, SWING_SIGMAS * spread(details)))
    # Large details of one sign are a step or a ramp. Detail i lies between the iterations i and i + 1.
    swings = [run for run in runs(large, LONGEST_LULL + 1) if len(set(np.sign(details[run]))) > 1]
    return tuple((int(run[0] + (run[0] > 0)), int(run[-1] + (run[-1] == len(details) - 1))) for run in swings)


def _period(series: Floats, size: float) -> int | None:
    """The first strong peak of the autocorrelation: of the steps, in which trends vanish, or else of the series."""
    at = np.arange(len(series))
    for detrended in (np.diff(series), series - np.polyval(np.polyfit(at, series, 1), at)):
        longest = len(detrended) // FEWEST_CYCLES
        if longest < 2 or np.ptp(detrended) < LEAST_SWING * size:
            continue
        spectrum = np.fft.rfft(detrended - detrended.mean(), 2 * len(detrended))
        covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: longest + 2]
        correlation = covariance / covariance[0]
        inner = correlation[1:-1]
        is_peak = (inner > correlation[:-2]) & (inner >= correlation[2:])
        strength = np.minimum(inner, inner - np.minimum.accumulate(inner)) * is_peak
        if strength.max() >= max(LEAST_REPETITION, 3.5 / np.sqrt(len(detrended))):
            return int(np.argmax(strength >= 0.8 * strength.max())) + 1
    return None
