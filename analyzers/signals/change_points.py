"""Where a series changes its level or its slope.

The series is cut into straight pieces by optimal partitioning, so a ramp is one piece and not a flight of steps. The
cost of a cut follows from the series' own correlated noise, so there is nothing to tune.
"""

import numpy as np

from tracetruth.analyzers.signals.noise import OUTLIER_SIGMAS, correlation, running_median, spread
from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError

LEAST_EXPLAINED = 0.01
"""A cut must explain this share of what one straight line leaves, or a smooth curve would be cut into many pieces."""
PARAMETERS_PER_CUT = 3
"""Its place, a level and a slope, each at BIC's cost."""
SHORTEST_PIECE = 4
MOST_POINTS = 1024
"""A longer series is averaged down to this, since the search is quadratic."""
MOST_STEADY_CORRELATION = 0.8
"""From one iteration to the next. A series with a longer memory has no level to return to."""
_MOST_ROUNDS = 8
_ROUNDING = 1e-9


def change_points(series: Floats) -> list[int]:
    """The first iteration of each new piece."""
    values = np.asarray(series, dtype=float)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("Change points need one series of finite numbers.")
    if len(values) < 2 * SHORTEST_PIECE:
        return []
    block = -(-len(values) // MOST_POINTS)
    values = _without_spikes(values)[: len(values) // block * block].reshape(-1, block).mean(axis=1)
    if values.std() <= 1e-12 * np.abs(values).max():
        return []
    values = (values - values.mean()) / values.std()
    penalty = max(LEAST_EXPLAINED * float(np.sum(_residuals(values, []) ** 2)), _ROUNDING * len(values))
    # Too many pieces hide the noise, so its estimate and the penalty rise in turns until they agree.
    for _ in range(_MOST_ROUNDS):
        cuts = _partition(values, penalty)
        residuals = _residuals(values, cuts)
        memory = correlation(residuals)
        needed = PARAMETERS_PER_CUT * np.log(len(values)) * residuals.var() * (1 + memory) / (1 - memory)
        if needed <= penalty:
            break
        penalty = needed
    return [] if _is_steady(values, residuals, len(cuts)) else [cut * block for cut in cuts]


def _is_steady(values: Floats, residuals: Floats, cuts: int) -> bool:
    """Whether noise that keeps returning to one level explains the series as well, by BIC. Pieces can hide it all."""

    def surprise(noise: Floats) -> float:
        memory = float(noise[1:] @ noise[:-1]) / max(float(noise @ noise), 1e-18)
        return len(noise) * float(np.log(max(float(np.var(noise[1:] - memory * noise[:-1])), 1e-18)))

    returns = values[1:] @ values[:-1] / len(values) < MOST_STEADY_CORRELATION
    return bool(returns and surprise(values) <= surprise(residuals) + cuts * PARAMETERS_PER_CUT * np.log(len(values)))


def _without_spikes(values: Floats) -> Floats:
    smooth = running_median(values)
    for end, beside, further in ((0, 1, 2), (-1, -2, -3)):  # Tukey's end-point rule, which keeps the end of a ramp.
        smooth[end] = np.median([values[end], smooth[beside], 3 * smooth[beside] - 2 * smooth[further]])
    limit = OUTLIER_SIGMAS * float(spread(np.diff(values)))
    return np.where(np.abs(values - smooth) > limit, smooth, values)


def _partition(values: Floats, penalty: float) -> list[int]:
    count = len(values)
    at = np.arange(count)
    sums, moments, squares = (np.pad(np.cumsum(part), (1, 0)) for part in (values, at * values, values**2))
    best, previous = np.full(count + 1, np.inf), np.zeros(count + 1, dtype=int)
    best[0] = 0.0
    for end in range(SHORTEST_PIECE, count + 1):
        starts = at[: end - SHORTEST_PIECE + 1]
        length, total = end - starts, sums[end] - sums[starts]
        tilt = moments[end] - moments[starts] - total * (starts + end - 1) / 2
        errors = squares[end] - squares[starts] - total**2 / length - tilt**2 * 12 / (length**3 - length)
        previous[end] = np.argmin(best[starts] + errors)
        best[end] = best[previous[end]] + errors[previous[end]] + penalty
    cuts = [int(previous[count])]
    while cuts[-1]:
        cuts.append(int(previous[cuts[-1]]))
    return cuts[-2::-1]


def _residuals(values: Floats, cuts: list[int]) -> Floats:
    pieces = ((np.arange(len(piece)), piece) for piece in np.split(values, cuts))
    return np.concatenate([piece - np.polyval(np.polyfit(at, piece, 1), at) for at, piece in pieces])
