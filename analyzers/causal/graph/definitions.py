"""Columns that were calculated from others, such as E = S / p, and so are caused by none of them."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import chain, combinations

import numpy as np
import pandas as pd

from tracetruth.data.causal_graph import Definition
from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError

_MOST_INPUTS = 3
_ROWS = 300
# A relation is exact if it misses by no more than this many times the rounding of the written numbers ...
_ROUNDING_MARGIN = 2.0
# ... and single-precision arithmetic; and by no more than this share of what any of its variables contributes.
_ARITHMETIC_ERROR = 1e-6
_LARGEST_MISS = 0.05
_MOST_DEGREES, _EXACT_CURVE = 8, 1e-4
_SOUNDS_LIKE_EFFICIENCY = re.compile(r"efficien|^e(ff)?$", re.I)
_SOUNDS_DERIVED = re.compile(r"speed.?up|throughput|(?<![a-z])(rate|ratio|per|ipc|cpi)(?![a-z])|flops|/", re.I)


def find_definitions(table: pd.DataFrame, measured: Collection[str], derived: Collection[str] = ()) -> list[Definition]:
    """Exact products and ratios with whole powers. `measured` columns are never the defined one.

    The data cannot tell E = S / p from S = E * p. So the defined one is that in `derived`, or else one whose name
    suggests it, or else the rightmost. A count, or a function of knobs alone, is an effect unless it is in `derived`.
    """
    positive, logs, rounding = _logs(table)
    names = list(logs)
    counts = {name for name in names if (positive[name] % 1 == 0).all()}
    suspects = [name for name in reversed(names) if name in derived or name not in {*measured, *counts}]
    definitions, effects = [], exact_effects(table, measured)
    hints = {name: (name in derived, *_name_hints(name)) for name in suspects}
    for name in sorted(suspects, key=hints.__getitem__, reverse=True):
        others = {other: values for other, values in logs.items() if other != name}
        found = next(_exact_products(name, logs[name], others, rounding), None)
        if found and (any(hints[name]) or name not in effects):
            definitions.append(found)
            del logs[name]
    for name in sorted(set(derived) - {definition.variable for definition in definitions}):
        raise InputError(f"{name} is not an exact product or ratio of up to {_MOST_INPUTS} columns. Ignore it instead.")
    return definitions


def exact_effects(table: pd.DataFrame, causes: Collection[str]) -> dict[str, list[str]]:
    """The other columns that are an exact function of one of `causes`, or an exact product of some; each with those."""
    _, logs, rounding = _logs(table)
    inputs = {name: values for name, values in logs.items() if name in causes}
    effects = {}
    for name in (name for name in logs if name not in causes):
        alone = ([cause] for cause, values in inputs.items() if _is_function_of(logs[name], values))
        products = (list(product.powers) for product in _exact_products(name, logs[name], inputs, rounding))
        if needed := next(chain(products, alone), None):
            effects[name] = needed
    return effects


def _is_function_of(target: Floats, cause: Floats) -> bool:
    """Both are logs. No timing follows a smooth curve this closely."""
    degree = min(len(np.unique(cause)) - 1, _MOST_DEGREES, len(cause) // 4)
    curve = np.polynomial.Chebyshev.fit(cause, target, degree) if degree else np.zeros_like
    return bool(np.std(curve(cause) - target) < _EXACT_CURVE * min(float(np.std(target)), 1))


def _logs(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Floats], dict[str, float]]:
    """The first rows of the positive columns, their logs, and their rounding errors."""
    positive = table.select_dtypes("number").loc[:, lambda frame: (frame > 0).all()].iloc[:_ROWS]
    values = {name: positive[name].to_numpy(dtype=float) for name in positive.columns}
    return (
        positive,
        {name: np.log(own) for name, own in values.items()},
        {name: _rounding_error(own) for name, own in values.items()},
    )


def _name_hints(name: str) -> tuple[bool, bool]:
    """An efficiency comes first, since it is calculated from a speed-up."""
    return bool(_SOUNDS_LIKE_EFFICIENCY.search(name)), bool(_SOUNDS_DERIVED.search(name))


def _rounding_error(values: Floats) -> float:
    """The relative error that writing the column to its number of decimals, or of digits, has left in it."""
    written = [Decimal(f"{value:.15g}").normalize() for value in values]
    decimals = max(-int(number.as_tuple().exponent) for number in written)
    digits = max(len(number.as_tuple().digits) for number in written)
    if decimals <= 0:
        return 0.0
    steps = np.maximum(10.0**-decimals, 10.0 ** (np.floor(np.log10(values)) + 1 - digits))
    return float(np.sqrt(np.mean((steps / values) ** 2) / 12))


def _exact_products(
    name: str, target: Floats, others: dict[str, Floats], rounding: dict[str, float]
) -> Iterator[Definition]:
    """Those with the fewest inputs first."""
    if not others:
        return
    names, logs = np.array(list(others)), np.array(list(others.values()))
    covariance = np.cov(np.vstack([logs, target]), bias=True)
    errors = np.array([rounding[other] for other in names])
    for size in range(1, min(_MOST_INPUTS, len(names)) + 1):
        subsets = np.array(list(combinations(range(len(names)), size)))
        within, with_target = covariance[subsets[:, :, None], subsets[:, None, :]], covariance[subsets, -1]
        powers = np.linalg.solve(within + 1e-12 * np.eye(size), with_target[..., None])[..., 0].round()
        miss = (
            covariance[-1, -1] - 2 * np.sum(powers * with_target, 1) + np.einsum("si,sij,sj->s", powers, within, powers)
        )
        allowed = rounding[name] ** 2 + np.sum((powers * errors[subsets]) ** 2, axis=1) + _ARITHMETIC_ERROR**2
        smallest_part = np.minimum(np.min(powers**2 * covariance.diagonal()[subsets], axis=1), covariance[-1, -1])
        exact = (miss < _ROUNDING_MARGIN**2 * allowed) & (miss < _LARGEST_MISS**2 * smallest_part) & powers.all(axis=1)
        for index in sorted(np.flatnonzero(exact), key=lambda index: miss[index]):
            factor = float(np.exp(np.median(target - powers[index] @ logs[subsets[index]])))
            inputs = dict(zip(names[subsets[index]].tolist(), powers[index].tolist(), strict=True))
            yield Definition(name, inputs, 1.0 if abs(factor - 1) < np.sqrt(allowed[index]) else factor)
