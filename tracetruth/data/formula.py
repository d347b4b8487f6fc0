"""Formulas in the performance model normal form: a constant plus terms such as `c * p^(3/2) * log2(p)^(1)`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError, unknown_name

_LARGEST_DENOMINATOR = 1000


class Factor(NamedTuple):
    """`x^power * log2(x)^log`. Factors sort by how fast they grow."""

    power: float
    log: float

    def text(self, name: str, raised: str = "^") -> str:
        bases = ((name, self.power), (f"log2({name})", self.log))
        return " * ".join(f"{base}{raised}({_fraction(exponent)})" for base, exponent in bases if exponent)


def parse_exponents(text: str) -> list[float]:
    """The numbers in `0,1/2,1,1.5`."""
    try:
        return [float(Fraction(word)) for word in text.replace(",", " ").split()]
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(f"{text!r} is not a list of exponents. Write them as in 0,1/2,1,2.") from None


def _factors(*powers_by_log: str) -> tuple[Factor, ...]:
    return tuple(
        sorted(Factor(power, log) for log, text in enumerate(powers_by_log) for power in parse_exponents(text))
    )


ONE = Factor(0, 0)
GROWING = _factors(
    "1/4 1/3 1/2 2/3 3/4 4/5 1 5/4 4/3 3/2 5/3 7/4 2 9/4 7/3 5/2 8/3 11/4 3",
    "0 1/4 1/3 1/2 2/3 3/4 1 5/4 4/3 3/2 2 5/2 3",
    "0 1/4 1/3 1/2 2/3 3/4 1 3/2 2 5/2",
)
"""The factors of Extra-P's default search."""
DECREASING = _factors("-3 -2 -3/2 -1 -3/4 -2/3 -1/2 -1/3 -1/4", "-1 -1/2")


@cache
def _fraction(exponent: float) -> str:
    return str(Fraction(exponent).limit_denominator(_LARGEST_DENOMINATOR))


def factor_values(x: ArrayLike, power: ArrayLike, log: ArrayLike) -> Floats:
    """NaN or infinite where the factor is not defined."""
    with np.errstate(all="ignore"):
        values: Floats = np.float_power(x, power) * np.float_power(np.log2(x), log)
    return values


class Term(NamedTuple):
    coefficient: float
    factors: tuple[Factor, ...]
    """One for each parameter; `ONE` for those that play no part."""


@dataclass(frozen=True)
class Formula:
    """A constant plus terms. Call it with the parameters' values."""

    parameters: tuple[str, ...]
    constant: float
    terms: tuple[Term, ...] = ()

    def __call__(self, at: Mapping[str, ArrayLike]) -> Floats:
        """The value at one point, or at arrays of them."""
        total = np.full(np.broadcast_shapes(*map(np.shape, at.values())), self.constant, dtype=float)
        for coefficient, factors in self.terms:
            product = np.full_like(total, coefficient)
            for name, factor in zip(self.parameters, factors, strict=True):
                if factor != ONE:
                    product = product * factor_values(at[name], *factor)
            total = total + product
        return total

    @property
    def lead(self) -> dict[str, Factor]:
        """For each parameter, the factor that outlasts the others as it grows; `ONE` if it plays no part."""
        return {
            name: max((term.factors[index] for term in self.terms if term.factors[index] != ONE), default=ONE)
            for index, name in enumerate(self.parameters)
        }

    def times(self, factor: float) -> "Formula":
        terms = tuple(Term(coefficient * factor, factors) for coefficient, factors in self.terms)
        return Formula(self.parameters, self.constant * factor, terms)

    def text(self, digits: int = 4, raised: str = "^") -> str:
        text = f"{self.constant:.{digits}g}"
        for coefficient, factors in self.terms:
            named = (factor.text(name, raised) for name, factor in zip(self.parameters, factors, strict=True))
            text += f" {'-' if coefficient < 0 else '+'} {abs(coefficient):.{digits}g} * " + " * ".join(
                filter(None, named)
            )
        return text

    def __str__(self) -> str:
        return self.text()


_EXPONENT = r"(?:\^\(?(-?[\d.]+(?:/\d+)?)\)?)?"
_PART = re.compile(rf"([*/]?)(?:((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?:(log2|sqrt)\((\w+)\)|(\w+)){_EXPONENT})")


def parse_formula(text: str, parameters: Sequence[str]) -> Formula:
    """A sum of products such as `0.5 + 2e-3 * n^(3/2) / p + 1e-4 * log2(p)`."""
    rest, constant, terms = "".join(text.split()).replace("**", "^"), 0.0, []
    while rest:
        coefficient, exponents = -1.0 if rest[0] == "-" else 1.0, np.zeros((len(parameters), 2))
        rest, is_first = rest[rest[0] in "+-" :], True
        while is_first or (rest and rest[0] not in "+-"):
            part = _PART.match(rest)
            if not part or bool(part[1]) == is_first or (part[1] == "/" and part[2] and not float(part[2])):
                raise InputError(f"Cannot read {text!r} at {rest!r}. Write it like 0.5 + 2e-3 * p^(3/2) * log2(p).")
            operator, number, function, argument, name, exponent = part.groups()
            sign, rest, is_first = -1 if operator == "/" else 1, rest[part.end() :], False
            if number:
                coefficient *= float(number) ** sign
            elif (name := name or argument) in parameters:
                size = parse_exponents(exponent or "1")[0] / (2 if function == "sqrt" else 1)
                exponents[parameters.index(name), int(function == "log2")] += sign * size
            else:
                raise InputError(f"{text!r}: {unknown_name('parameter', name, parameters)}")
        if exponents.any():
            terms.append(Term(coefficient, tuple(Factor(*pair) for pair in exponents.tolist())))
        else:
            constant += coefficient
    return Formula(tuple(parameters), constant, tuple(terms))
