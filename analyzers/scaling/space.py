"""The search space: which factors a formula may use, and how probable each is before any data is seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.formula import DECREASING, GROWING, ONE, Factor, factor_values
from tracetruth.support.errors import InputError

MOST_PARAMETERS = 4
MOST_TERMS = 5
_MOST_FACTORS = 300
_LARGEST_EXPONENT = 12

# What the analysis of common algorithms yields. These win where the data cannot tell two factors apart.
_TEXTBOOK = frozenset(
    {(-1, 0), (-2 / 3, 0), (-1 / 2, 0), (0, 1), (1 / 3, 0), (1 / 2, 0), (1, 0), (1, 1), (3 / 2, 0), (2, 0), (3, 0)}
)
# Beyond Extra-P's factors, so that a steeper curve still gets a formula that comes close.
_STEEPEST = Factor(4, 0)
_TEXTBOOK_ODDS = 1.25


@dataclass(frozen=True)
class SearchSpace:
    """What formulas may look like. With `powers` or `logs`, the factors are every pairing of the two."""

    powers: Sequence[float] | None = None
    logs: Sequence[float] | None = None
    terms: int | None = None
    """The most terms besides the constant. By default one more than there are parameters, up to four."""
    decreasing: bool = True
    """Whether the default powers include negative ones, as strong scaling needs."""

    def __post_init__(self) -> None:
        if self.terms is not None and not 1 <= self.terms <= MOST_TERMS:
            raise InputError(f"A formula can have 1 to {MOST_TERMS} terms, not {self.terms}.")
        if not all(abs(exponent) <= _LARGEST_EXPONENT for exponent in (*(self.powers or ()), *(self.logs or ()))):
            raise InputError(f"Exponents must lie between -{_LARGEST_EXPONENT} and {_LARGEST_EXPONENT}.")
        if not 2 <= len(self.factors) <= _MOST_FACTORS:
            raise InputError(f"These exponents make {len(self.factors) - 1} factors; 1 to {_MOST_FACTORS} are allowed.")

    def most_terms(self, parameters: int) -> int:
        return self.terms or min(parameters + 1, MOST_PARAMETERS)

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """`ONE` comes first, so that index 0 means that a parameter plays no part."""
        pairs: set[tuple[float, float]] = {*GROWING, _STEEPEST, *(DECREASING if self.decreasing else ())}
        if self.powers is not None or self.logs is not None:
            powers = {power for power, _ in pairs} if self.powers is None else {0, *self.powers}
            logs = {log for _, log in pairs} if self.logs is None else {0, *self.logs}
            pairs = set(product(powers, logs))
        return (ONE, *(Factor(float(power), float(log)) for power, log in sorted(pairs - {ONE})))

    @cached_property
    def exponents(self) -> Floats:
        return np.array(self.factors, dtype=float)

    @cached_property
    def log_prior(self) -> Floats:
        odds = np.array([_TEXTBOOK_ODDS if factor in _TEXTBOOK else 1.0 for factor in self.factors[1:]])
        return np.concatenate([[0.0], np.log(odds / odds.sum())])

    @property
    def every(self) -> Ints:
        return np.arange(1, len(self.factors))

    @cached_property
    def usual(self) -> Ints:
        """Few enough factors to try every combination of."""
        is_small = len(self.every) <= len(_TEXTBOOK)
        return self.every if is_small else np.flatnonzero([factor in _TEXTBOOK for factor in self.factors])


def term_values(exponents: Floats, points: Floats) -> Floats:
    """Terms without their coefficients. The axes of parameter and exponent become one of points."""
    values: Floats = factor_values(points.T, exponents[..., :1], exponents[..., 1:]).prod(axis=-2)
    return values
