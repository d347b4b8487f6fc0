"""Series straight from formulas: thousands in a moment, for testing a modeler alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tracetruth.data.columns import Floats
from tracetruth.data.formula import GROWING, ONE, Factor, Formula, Term
from tracetruth.data.measurements import Measurements, Point, SeriesName
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

Distribution = Literal["uniform", "normal"]
SwitchShape = Literal["jump", "kink", "unrelated"]

# The range of coefficients in evaluations of Extra-P.
_COEFFICIENTS = (0.001, 1000.0)
_JUMPS = (1.5, 4.0)
# At a kink the powers differ by this much, or there would be nothing to see.
_KINK = 1.0
_SHORTEST_PIECE = 3


@dataclass(frozen=True)
class Planted:
    """A formula, or several that take over from each other along the first parameter."""

    formulas: tuple[Formula, ...]
    starts: tuple[float, ...] = ()
    """The value from which each later formula holds."""

    def __call__(self, at: Mapping[str, ArrayLike]) -> Floats:
        piece = np.searchsorted(self.starts, np.asarray(at[self.formulas[0].parameters[0]]), side="right")
        values = [formula(at) for formula in self.formulas]
        return np.select([piece == index for index in range(len(values))], values)


def random_formula(stream: Stream, parameters: Sequence[str]) -> Formula:
    """A constant and one factor per parameter, all added or all multiplied. With one parameter it may be constant."""
    names = tuple(parameters)
    factors = [stream.choice((ONE, *GROWING) if len(names) == 1 else GROWING) for _ in names]
    alone = [
        tuple(factor if other == index else ONE for other in range(len(names))) for index, factor in enumerate(factors)
    ]
    products = stream.choice([alone, [tuple(factors)]])
    terms = tuple(Term(stream.uniform(*_COEFFICIENTS), term) for term in products if set(term) != {ONE})
    return Formula(names, stream.uniform(*_COEFFICIENTS), terms)


def random_series(
    stream: Stream, parameters: Sequence[str], points: Sequence[Point], switches: int = 0, shape: SwitchShape = "jump"
) -> Planted:
    """With `switches` changes of formula, each at least three points from the next.

    After a `jump` the value is 1.5 to 4 times higher or lower than the old formula gives. At a `kink` the formulas
    meet between two points. `unrelated` formulas are drawn with no regard for each other.
    """
    levels = sorted({point[0] for point in points})
    spare = len(levels) - _SHORTEST_PIECE * (switches + 1)
    if switches and spare < 0:
        raise InputError(
            f"{switches} switches need {len(levels) - spare} values of {parameters[0]}, not {len(levels)}."
        )
    offsets = sorted(stream.integer(0, spare) for _ in range(switches))
    cuts = [offset + _SHORTEST_PIECE * number for number, offset in enumerate(offsets, 1)]
    formulas = [random_formula(stream, parameters)]
    for cut in cuts:
        at = dict(zip(parameters, points[0], strict=True))
        at[parameters[0]] = (levels[cut - 1] * levels[cut]) ** 0.5 if shape == "kink" else levels[cut]
        formulas.append(_successor(stream, formulas[-1], at, shape))
    return Planted(tuple(formulas), tuple(levels[cut] for cut in cuts))


def _successor(stream: Stream, before: Formula, at: Mapping[str, float], shape: SwitchShape) -> Formula:
    def lead(formula: Formula) -> Factor:
        return formula.lead[formula.parameters[0]]

    after = random_formula(stream, before.parameters)
    while lead(after) == lead(before) or (shape == "kink" and abs(lead(after).power - lead(before).power) < _KINK):
        after = random_formula(stream, before.parameters)
    if shape == "unrelated":
        return after
    jump = stream.uniform(*_JUMPS) ** stream.choice([1, -1]) if shape == "jump" else 1
    return after.times(float(jump * before(at) / after(at)))


def noise_factors(stream: Stream, count: int, noise: float, distribution: Distribution) -> Floats:
    """`noise` is the half-width if uniform, and the standard deviation if normal."""
    draws = stream.uniforms(count, -1, 1) if distribution == "uniform" else stream.normals(count)
    return np.maximum(1 + noise * draws, 0)


def measure(
    planted: Mapping[str, Planted],
    parameters: Sequence[str],
    points: Sequence[Point],
    *,
    seed: int,
    repetitions: int = 5,
    noise: float = 0.05,
    distribution: Distribution = "uniform",
) -> Measurements:
    """The time of each call path."""
    coordinates = np.array(points, dtype=float)
    at = dict(zip(parameters, coordinates.T, strict=True))
    values = np.empty((len(planted), len(points), repetitions))
    for row, (callpath, series) in zip(values, planted.items(), strict=True):
        factors = noise_factors(Stream(seed, "measurement noise", callpath), row.size, noise, distribution)
        exact = series(at)
        if not (np.isfinite(exact) & (exact >= 0)).all():
            raise InputError(f"The formula of {callpath} is negative or undefined at some of the points.")
        row[:] = exact[:, None] * factors.reshape(row.shape)
    return Measurements(tuple(parameters), coordinates, tuple(SeriesName(name, "time") for name in planted), values)
