"""One variable as a function of others, with the cost in nats of describing it so.

A number is a sum of power laws, plus those bends and interactions that pay for themselves. A category is a
multinomial logistic regression. Costs are those of the Bayesian information criterion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tracetruth.analyzers.causal.fitting.power_sums import PowerSum, best_laws, round_powers
from tracetruth.analyzers.causal.fitting.variables import Column, plane_features, products
from tracetruth.data.columns import Floats

# Timings have outliers, so the noise is Student's t with this many degrees of freedom.
_TAIL_DEGREES = 5.0
# Laws that save this many nats per row over the first plain fit will beat a second one too.
_CLEAR_GAIN = 0.1
# These bound the time of one fit.
_MOST_TERMS = 60
_MOST_CANDIDATES = 500
_ROWS_PER_PARAMETER = 5
_NEWTON_STEPS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """Gives a number's coded value, or a category's log odds as [level, row]."""

    laws: PowerSum | None
    terms: tuple[int, ...]
    """Positions among the `candidate_terms`."""
    weights: Floats

    def __call__(self, inputs: Sequence[Column], rows: int) -> Floats:
        return self.weights @ candidate_terms(inputs, self.laws, rows)[list(self.terms)]


@dataclass(frozen=True, eq=False)
class Fit:
    curve: Curve
    fitted: Floats
    row_costs: Floats
    """Each row's negative log likelihood, up to a constant."""
    parameter_cost: float

    @property
    def cost(self) -> float:
        return float(self.row_costs.sum()) + self.parameter_cost


def fit_curve(target: Column, inputs: Sequence[Column]) -> Fit:
    if target.variable.levels:
        return _fit_category(target, inputs)
    plain = _fit_terms(target, inputs, None, np.ones(len(target.values)))
    weights = _robust_weights(target.values - plain.fitted, target.variable.noise_floor)
    is_plane = max(plain.curve.terms) <= sum(len(column.straight) for column in inputs)
    laws = None if is_plane else best_laws(target, inputs, weights)
    robust = _fit_terms(target, inputs, laws, weights)
    if laws and robust.cost > plain.cost - _CLEAR_GAIN * len(weights):
        plain = min(plain, _fit_terms(target, inputs, None, weights), key=lambda fit: fit.cost)
    return min(plain, robust, key=lambda fit: fit.cost)


def candidate_terms(inputs: Sequence[Column], laws: PowerSum | None, rows: int) -> Floats:
    """[term, row]: the constant, the laws' value, straight lines, bends and interactions, simplest first.

    Saved models refer to terms by their position here, so a change to the order needs a new model format.
    """
    planes = plane_features(inputs, rows)
    blocks = [planes[:1], laws(planes)[None], planes[1:]] if laws else [planes]
    curved = [column for column in inputs if column.variable.knots]
    blocks += [column.factors**2 for column in curved] + [column.hinges for column in curved]
    room = _MOST_CANDIDATES - sum(map(len, blocks))
    groups = [
        *((a.factors, b.factors) for a, b in combinations(inputs, 2)),
        *((a.factors**2, b.factors) for a in curved for b in inputs if a is not b),
    ]
    if len(inputs) <= 6:
        groups += [(products(a.factors, b.factors), c.factors) for a, b, c in combinations(inputs, 3)]
    if len(inputs) <= 4:
        groups += [(a.hinges, b.factors) for a in curved for b in inputs if b.variable.levels or not b.variable.knots]
    for left, right in groups:
        if len(left) * len(right) <= room:
            blocks.append(products(left, right))
            room -= len(blocks[-1])
    return np.vstack(blocks)


def _fit_terms(target: Column, inputs: Sequence[Column], laws: PowerSum | None, weights: Floats) -> Fit:
    rows, floor = len(weights), target.variable.noise_floor
    candidates = candidate_terms(inputs, laws, rows)
    simple = 2 if laws else 1 + sum(len(column.straight) for column in inputs)
    terms = _select_terms(candidates * np.sqrt(weights), target.values * np.sqrt(weights), simple, floor)
    chosen = candidates[terms]
    weighted = chosen * weights
    gram = weighted @ chosen.T + 1e-9 * np.eye(len(terms))
    coefficients = np.linalg.solve(gram, weighted @ target.values).astype(float)
    fitted = coefficients @ chosen
    parameters = len(terms) + (laws.planes.size - 1 if laws else 0)
    picked = sum(term >= simple for term in terms)
    if laws or len(terms) - picked == simple:
        parameters -= round_powers(laws.planes[:, 1:] if laws else coefficients[1:simple], target, inputs)
    cost = _parameter_cost(parameters, rows) + picked * _choice_cost(len(candidates))
    return Fit(Curve(laws, tuple(terms), coefficients), fitted, _row_costs(target.values - fitted, floor), cost)


def _parameter_cost(parameters: int, rows: int) -> float:
    """With the correction that small tables need."""
    return float(parameters * (np.log(rows) / 2 + parameters / max(rows - parameters - 1, 1)))


def _choice_cost(candidates: int) -> float:
    """The best of many terms fits some noise by chance."""
    return float(np.log(candidates)) / 2


def _select_terms(candidates: Floats, target: Floats, simple: int, floor: float) -> list[int]:
    """The first `simple` terms, and then greedily each that lowers the cost: a Cholesky factorisation with pivots."""
    rows = len(target)
    sizes = np.einsum("ij,ij->i", candidates, candidates)
    unexplained, pull, error = sizes.copy(), candidates @ target, float(target @ target) + rows * floor**2
    least_gain = 1 - np.exp(-2 * (np.log(rows) / 2 + _choice_cost(len(candidates))) / rows)
    most = min(len(candidates), simple + min(_MOST_TERMS, rows // _ROWS_PER_PARAMETER))
    factor = np.empty((most, len(candidates)))
    terms: list[int] = []
    for step in range(most):
        gains = (unexplained > 1e-7 * sizes + 1e-9) * pull**2 / np.maximum(unexplained, 1e-12)
        term = step if step < simple else int(gains.argmax())
        if step >= simple and gains[term] < least_gain * error:
            break
        if unexplained[term] > 1e-7 * sizes[term] + 1e-9:
            length, done = np.sqrt(unexplained[term]), factor[: len(terms)]
            factor[len(terms)] = overlap = (candidates @ candidates[term] - done[:, term] @ done) / length
            error -= gains[term]
            pull = pull - overlap * pull[term] / length
            unexplained = unexplained - overlap**2
            terms.append(term)
    return terms


def _noise_variance(residuals: Floats, floor: float) -> tuple[Floats, float]:
    """The squared residuals with the floor added, and the t distribution's squared scale for them."""
    squares = residuals**2 + floor**2
    variance = float(squares.mean())
    for _ in range(5):
        variance *= (_TAIL_DEGREES + 1) * float((squares / (_TAIL_DEGREES * variance + squares)).sum()) / len(squares)
    return squares, variance


def _robust_weights(residuals: Floats, floor: float) -> Floats:
    squares, variance = _noise_variance(residuals, floor)
    return (_TAIL_DEGREES + 1) / (_TAIL_DEGREES + squares / variance)


def _row_costs(residuals: Floats, floor: float) -> Floats:
    squares, variance = _noise_variance(residuals, floor)
    costs: Floats = (np.log(variance) + (_TAIL_DEGREES + 1) * np.log1p(squares / (_TAIL_DEGREES * variance))) / 2
    return costs


def _fit_category(target: Column, inputs: Sequence[Column]) -> Fit:
    rows, observed = len(target.values), target.factors
    features = plane_features(inputs, rows)
    weights = np.zeros((len(observed), len(features)))
    for _ in range(_NEWTON_STEPS):
        chances = chances_of(weights @ features)
        slopes = products(chances, features)
        curvature = -slopes @ slopes.T + 0.01 * np.eye(weights.size)
        for start in range(0, weights.size, len(features)):
            block = slice(start, start + len(features))
            curvature[block, block] += slopes[block] @ features.T
        pull = (observed - chances) @ features.T - 0.01 * weights
        step = np.linalg.solve(curvature, pull.ravel()).reshape(weights.shape)
        weights += step / max(1.0, np.abs(step).max() / 5)
    odds = weights @ features
    costs = -np.log(np.sum(observed * chances_of(odds), axis=0) + 1e-6)
    curve = Curve(None, tuple(range(len(features))), weights)
    return Fit(curve, odds, costs, _parameter_cost(weights.size - len(features), rows))


def chances_of(log_odds: Floats) -> Floats:
    odds = np.exp(log_odds - log_odds.max(axis=0))
    chances: Floats = odds / odds.sum(axis=0)
    return chances
