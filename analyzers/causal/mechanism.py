"""How one variable follows from its causes. A mechanism works in the columns' own units, so it can join any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracetruth.analyzers.causal.regression import Curve, chances_of, fit_curve
from tracetruth.analyzers.causal.variables import Column, Variable, plane_features
from tracetruth.data.columns import Floats

Runs = Mapping[str, NDArray[Any]]
"""Columns of equal length, by name."""

_NOISE_QUANTILES = (np.arange(100) + 0.5) / 100
# The mean log of a standard normal number's size.
_MEAN_LOG_SIZE = -0.635
_ROWS_AT_ONCE = 4000


@dataclass(frozen=True, eq=False)
class Mechanism:
    output: Variable
    inputs: tuple[Variable, ...]
    curve: Curve
    log_scatter: Curve | None
    """The log of the noise's standard deviation, which may depend on the inputs too. None for a category."""
    noise: Floats
    """Quantiles of the residuals, in such standard deviations."""
    passes_noise_on: bool
    """False if the noise is in the measurement, so that the variable's effects do not feel it."""
    input_precision: Floats
    widest_distance: float
    """The largest Mahalanobis distance of the measured inputs, under `input_precision`."""

    def centre(self, runs: Runs) -> Floats:
        """The coded value without noise; for a category, the chances as [level, run]."""
        values = self._evaluate(self.curve, runs)
        return chances_of(values) if self.output.levels else values

    def scatter(self, runs: Runs) -> Floats:
        assert self.log_scatter is not None
        return np.exp(np.clip(self._evaluate(self.log_scatter, runs), np.log(self.output.noise_floor / 10), 0.5))

    def draw(self, runs: Runs, uniforms: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values that would be recorded, and those that the variable's effects would feel."""
        centre = self.centre(runs)
        if self.output.levels:
            levels = self.output.decoded((centre.cumsum(axis=0)[:-1] < uniforms).sum(axis=0))
            return levels, levels
        recorded = self.output.decoded(centre + self.scatter(runs) * np.interp(uniforms, _NOISE_QUANTILES, self.noise))
        return recorded, recorded if self.passes_noise_on else self.output.decoded(centre)

    def distances(self, runs: Runs) -> Floats:
        """How unlike the measured runs these inputs are, taken together; the measured ones reach 1."""
        return _distances(self._columns(runs), self.input_precision) / self.widest_distance

    def _columns(self, runs: Runs, rows: slice = slice(None)) -> list[Column]:
        return [Column(variable, variable.coded(runs[variable.name][rows])) for variable in self.inputs]

    def _evaluate(self, curve: Curve, runs: Runs) -> Floats:
        starts = range(0, len(runs[self.inputs[0].name]), _ROWS_AT_ONCE)
        parts = (self._columns(runs, slice(start, start + _ROWS_AT_ONCE)) for start in starts)
        return np.concatenate([curve(columns, len(columns[0].values)) for columns in parts], axis=-1)


def fit_mechanism(target: Column, inputs: Sequence[Column], *, passes_noise_on: bool) -> Mechanism:
    fit = fit_curve(target, inputs)
    log_scatter, noise = None, np.zeros(0)
    if not target.variable.levels:
        residuals = target.values - fit.fitted
        sizes = np.log(np.abs(residuals) + target.variable.noise_floor / 10) - _MEAN_LOG_SIZE
        scatter = fit_curve(Column(Variable("scatter", shift=None), sizes), inputs)
        log_scatter, noise = scatter.curve, np.quantile(residuals / np.exp(scatter.fitted), _NOISE_QUANTILES)
    features = plane_features(inputs, len(target.values))
    precision = np.linalg.inv(features @ features.T / len(target.values) + 1e-4 * np.eye(len(features))).astype(float)
    widest = float(_distances(inputs, precision).max())
    variables = tuple(column.variable for column in inputs)
    return Mechanism(target.variable, variables, fit.curve, log_scatter, noise, passes_noise_on, precision, widest)


def _distances(inputs: Sequence[Column], precision: Floats) -> Floats:
    features = plane_features(inputs, len(inputs[0].values))
    distances: Floats = np.sqrt(np.sum(features * (precision @ features), axis=0))
    return distances
