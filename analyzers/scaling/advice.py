"""Which points to measure next.

First come the points that the design lacks: five values per parameter, and one point off the lines. After that,
each point is the one that most narrows the predictions at the target scale for its cost. That is judged from the
covariance between the two under the probable formulas, which is updated as if the point had been measured.
"""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.scaling.evidence import log_sum
from tracetruth.analyzers.scaling.pieces import ENOUGH_VALUES, is_cross
from tracetruth.analyzers.scaling.prediction import Cost, rank_callpaths, seconds_per_unit
from tracetruth.analyzers.scaling.sample import summarise
from tracetruth.analyzers.scaling.space import term_values
from tracetruth.data.columns import Floats
from tracetruth.data.measurements import Point, lines
from tracetruth.data.models import Models, Piece
from tracetruth.support.errors import InputError

# The costliest call paths at the target scale are the ones worth knowing better.
_CALLPATHS = 10
_FURTHER_VALUES = 2
# Per parameter. The candidates are every combination, so a long series offers only its largest values.
_MOST_VALUES = 8
# No measurement is more exact than this, in relative variance; it also keeps the updates stable.
_LEAST_VARIANCE = 1e-8
# A point that removes less than this share of the uncertainty is not worth a job.
_LEAST_GAIN = 0.01


class NextPoint(NamedTuple):
    """A point that is worth measuring, and why."""

    point: dict[str, float]
    repetitions: int
    cost: float
    """The predicted core-seconds of all its repetitions: time by ranks."""
    reason: str


def next_points(
    models: Models, *, budget: float | None = None, at: Mapping[str, float] | None = None, most: int = 5
) -> list[NextPoint]:
    """Points to measure, in order, that together cost no more than `budget` core-seconds.

    They first complete the design and narrow the switches. Then come those that cut the variance at the scale `at` most
    for their cost, which is the predicted time by the ranks. There are at most `most`.

    >>> import pandas as pd
    >>> pd.DataFrame({"p": [2, 4, 8, 16, 32], "time": [7, 13, 25, 49, 97]}).to_csv("runs.csv", index=False)
    >>> next_points(fit_models("runs.csv"), budget=1)
    []
    """
    if budget is not None and not budget > 0:
        raise InputError(f"The budget must be above 0 core-seconds, not {budget}.")
    measurements = models.measurements
    ranked = rank_callpaths(models, at=at)
    costs = [cost for cost in ranked if cost.model.metric == ranked[0].model.metric and not cost.includes_callees]
    target = measurements.target_scale(at)
    needed = _lacking(measurements.points) | _inside_switches(models, costs[:_CALLPATHS])
    grid = product(*(_continued(column, _FURTHER_VALUES)[-_MOST_VALUES:] for column in measurements.points.T))
    candidates = list(dict.fromkeys([*needed, *grid]))
    repetitions = measurements.values.shape[2]
    prices = _core_seconds(models, costs, np.array(candidates)) * repetitions
    doubt = _Doubt(costs[:_CALLPATHS], target, np.array(candidates))
    measured = set(map(tuple, measurements.points.tolist()))
    chosen: list[NextPoint] = []
    left, is_open = np.inf if budget is None else budget, np.ones(len(candidates), bool)
    while len(chosen) < most:
        gains, is_affordable = doubt.gains(), is_open & (prices <= left)
        if is_affordable[: len(needed)].any():
            best = int(is_affordable.argmax())
        elif (is_useful := is_affordable & (gains >= _LEAST_GAIN)).any():
            # Without a budget, a job's cost matters less than having to wait for another.
            best = int(np.where(is_useful, gains / prices ** (0.25 if budget is None else 1), -1).argmax())
        else:
            break
        point = candidates[best]
        gain = f"{'again, it ' if point in measured else ''}cuts the variance at the target by {gains[best]:.0%}"
        chosen.append(
            NextPoint(dict(zip(target, point, strict=True)), repetitions, prices[best].item(), needed.get(point, gain))
        )
        doubt.observe(best)
        left, is_open[best] = left - prices[best], False
    return chosen


def _continued(column: Floats, further: int) -> list[float]:
    """The measured values and some more, in equal steps or equal ratios, whichever the measured ones keep better."""
    values: list[float] = np.unique(column).tolist()
    if len(values) < 2:
        return values
    steps, ratios = np.diff(values), np.diff(np.log(values))
    is_linear = steps.std() / steps.mean() < ratios.std() / ratios.mean()
    is_whole = all(value.is_integer() for value in values)
    for _ in range(further):
        value = 2 * values[-1] - values[-2] if is_linear else values[-1] ** 2 / values[-2]
        values.append(float(round(value)) if is_whole else float(f"{value:.6g}"))
    return values


def _lacking(points: Floats) -> dict[Point, str]:
    needed = {}
    for parameter, column in enumerate(points.T):
        line = points[lines(points, parameter, shortest=1)[0]]
        missing = [value for value in _continued(column, ENOUGH_VALUES) if value not in line[:, parameter]]
        for value in missing[: max(ENOUGH_VALUES - len(line), 0)]:
            point = (*line[0, :parameter].tolist(), value, *line[0, parameter + 1 :].tolist())
            needed[point] = f"a model needs {ENOUGH_VALUES} values of each parameter"
    if is_cross(points):
        second = tuple(np.unique(column)[:2].max().item() for column in points.T)
        if second not in map(tuple, points.tolist()):
            needed[second] = "tells a sum of the parameters' terms from a product"
    return needed


def _inside_switches(models: Models, costs: list[Cost]) -> dict[Point, str]:
    needed = {}
    for cost in costs:
        for switch in cost.model.switches:
            low, high = switch.between
            middle = (low * high) ** 0.5
            middle = float(round(middle)) if low.is_integer() and high.is_integer() else float(f"{middle:.6g}")
            if low < middle < high:
                needed[tuple({**models.measurements.smallest, switch.parameter: middle}.values())] = (
                    f"narrows the switch in {cost.model.callpath}"
                )
    return needed


def _core_seconds(models: Models, costs: list[Cost], points: Floats) -> Floats:
    measurements = models.measurements
    columns = dict(zip(measurements.parameters, points.T, strict=True))
    least = dict(zip(models, np.nanmin(summarise(measurements, models.measure).values, axis=1), strict=True))
    # A falling formula may pass through zero, and no run is free.
    total = sum(np.maximum(cost.model(columns), max(least[cost.model], 0) / 2) for cost in costs)
    seconds = total * seconds_per_unit(measurements, costs[0].model.metric, columns)
    prices: Floats = np.maximum(seconds, np.finfo(float).tiny) * columns.get(measurements.rank_parameter or "", 1)
    return prices


class _Doubt:
    """For each call path, a square root of the covariance of its log value at the candidates and, last, the target."""

    def __init__(self, costs: list[Cost], target: dict[str, float], candidates: Floats) -> None:
        points = np.vstack([candidates, list(target.values())])
        self._roots, self._noises = [], []
        for cost in costs:
            piece = cost.model.piece_at(target)
            root, noise = _covariance_root(piece, points)
            # A point on the other side of a switch says nothing about this piece.
            is_inside = [
                cost.model.piece_at(dict(zip(target, point, strict=True))) is piece for point in points.tolist()
            ]
            self._roots.append(root * is_inside)
            self._noises.append(noise)
        self._weights = np.array([cost.share**2 for cost in costs])

    def gains(self) -> Floats:
        """For each candidate, the share of the total's variance at the target that measuring it would remove."""
        removed, total = [], []
        for root, noise in zip(self._roots, self._noises, strict=True):
            removed.append((root[:, -1] @ root[:, :-1]) ** 2 / ((root[:, :-1] ** 2).sum(axis=0) + noise))
            total.append(root[:, -1] @ root[:, -1])
        gains: Floats = self._weights @ np.array(removed) / (self._weights @ total + _LEAST_VARIANCE)
        return gains

    def observe(self, candidate: int) -> None:
        """Potter's square-root form of the Kalman update."""
        for root, noise in zip(self._roots, self._noises, strict=True):
            column = root[:, candidate].copy()
            variance = column @ column + noise
            root -= np.outer(column, column @ root) / (variance + np.sqrt(variance * noise))


def _covariance_root(piece: Piece, points: Floats) -> tuple[Floats, float]:
    """Rows for the differences between the formulas, and for the doubt about each one's coefficients."""
    options = piece.alternatives
    joint = np.exp(options.log_evidence - log_sum(options.log_evidence, axis=(0, 1)))
    weight, noise = joint.sum(axis=1), max(float(np.nansum(joint * options.variance)), _LEAST_VARIANCE)
    is_likely = weight > 0
    weight, terms = weight[is_likely], term_values(options.exponents[is_likely], points)
    values = np.einsum("hk,hkp->hp", options.coefficients[is_likely], terms)
    typical = np.maximum(weight @ np.abs(values), np.finfo(float).tiny ** 0.25)
    sizes, axes = np.linalg.eigh(options.covariance[is_likely])
    within = np.einsum("hj,hkj,hkp->hjp", np.sqrt(np.maximum(sizes, 0) * noise * weight[:, None]), axes, terms)
    between = np.sqrt(weight)[:, None] * (values - weight @ values)
    is_fixed = not options.coefficients[0].any()
    return np.vstack([between, *within]) / typical * (not is_fixed), noise
