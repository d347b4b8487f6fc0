"""Values that a scenario leaves to its seed, so that one file stands for many different cases.

Any value may be `{choose = [...]}`, `{between = [low, high]}` or `{log_between = [low, high]}`.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

WAYS = ("choose", "between", "log_between")
_DIGITS = 4


def drawn(scenario: Scenario) -> Scenario:
    """The scenario with each such value drawn. Each draw is keyed by its place, so no other value moves it."""
    try:
        return replace(scenario, tables=_draw(scenario.tables, scenario.seed, ""))
    except InputError as error:
        raise InputError(f"{scenario.name}: {error}") from error


def _draw(value: Any, seed: int, place: str) -> Any:
    if isinstance(value, list):
        return [_draw(item, seed, f"{place}.{index}") for index, item in enumerate(value)]
    if not isinstance(value, Mapping):
        return value
    if len(value) == 1 and (way := next(iter(value))) in WAYS:
        stream = Stream(seed, "draw", place)
        options = _draw(value[way], seed, f"{place}.{way}")
        if not isinstance(options, list) or not options:
            raise InputError(f"{place[1:]}: {way} needs a list of values, not {options!r}.")
        return stream.choice(options) if way == "choose" else _number(way, options, stream, place[1:])
    return {key: _draw(item, seed, f"{place}.{key}") for key, item in value.items()}


def _number(way: str, bounds: list[Any], stream: Stream, place: str) -> float:
    is_range = len(bounds) == 2 and all(isinstance(bound, int | float) and math.isfinite(bound) for bound in bounds)
    if not is_range or bounds[0] > bounds[1] or (way == "log_between" and bounds[0] <= 0):
        positive = " positive" if way == "log_between" else ""
        raise InputError(f"{place}: {way} needs two{positive} numbers, the lower first, not {bounds!r}.")
    low, high = bounds
    whole = isinstance(low, int) and isinstance(high, int)
    if way == "between" and whole:
        return stream.integer(low, high)
    value = stream.uniform(low, high) if way == "between" else low * (high / low) ** stream.uniform()
    return round(value) if whole else float(f"{value:.{_DIGITS}g}")
