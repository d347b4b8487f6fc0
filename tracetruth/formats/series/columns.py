"""What each column of a per-iteration table holds, from its name and its values."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from tracetruth.data.phase_profile import TIME
from tracetruth.formats.tables import (
    SECONDS_IN,
    find_column,
    is_row_number,
    name_key,
    refuse_units_in_cells,
    split_unit,
)
from tracetruth.support.errors import InputError, TracetruthWarning

ITERATION = ("iteration", "iter", "step", "timestep", "cycle", "epoch")
KEYS = {
    "iteration": ITERATION,
    "region": ("region", "callpath", "function", "phase", "kernel", "timer"),
    "rank": ("rank", "mpirank", "process", "proc", "pe", "location"),
    "thread": ("thread", "tid"),
    "metric": ("metric",),
    "unit": ("unit", "units"),
}
EXPECTED = (*(name for names in KEYS.values() for name in names), "value")
TEXT = (*KEYS["region"], *KEYS["metric"], *KEYS["unit"])
WHOLE_ITERATION = "iteration"
"""The region of values for which the table names none."""

_DURATION = re.compile(r"value|(wall|run|elapsed|exclusive|excl|step|iteration|iter|cpu)?(time|duration)|elapsed|wall")
_WAITING = re.compile(r"late(sender|receiver|broadcast)|earlyreduce|waitat\w+")
_NO_TIME = re.compile(
    r"(?<![a-z])(count|calls|visits|misses|faults|bytes|retries|iterations|iters|n|num|papi|flops|cells|particles"
    r"|residual|error|loss|dt|cfl|rss|rep|repetition|trial|seed)(?![a-z])",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"t|time|timestamp|elapsed|elapsedtime|wall|walltime|clock|simtime")
_OF_RANK = re.compile(r"(?:(.*?)[ _.:/-]*(?:rank|process|proc)|r|p|)[ _-]*(\d+)", re.IGNORECASE)
_OF_ITERATION = re.compile(rf"({'|'.join(ITERATION)}|it|i|)[ _-]*(\d+)", re.IGNORECASE)
_STATISTIC = re.compile(
    r"[ _.(\[-]*(?<![a-z])(?:(?P<max>max(?:imum)?)|(?P<mean>avg|average|mean)|(?P<median>med(?:ian)?)"
    r"|(?P<min>min(?:imum)?)|(?P<spread>st(?:d|d?[ _]?dev)|sd|sigma|var|imbalance|p\d\d|sum|total))"
    r"(?![a-z0-9])[.)\]]*",
    re.IGNORECASE,
)
# An iteration lasts as long as its slowest rank, so the first of these that a table has stands for the quantity.
_FALLING = ("max", "mean", "median", "min")
_FEWEST_ITERATION_COLUMNS = 4
FEWEST_CLOCK_READINGS = 5
_LONGEST_LIKELY_S = 3600


@dataclass(frozen=True)
class Values:
    """A column of numbers, and what its name says about them. What it leaves open, the key columns say."""

    column: str
    metric: str = TIME
    unit: str = ""
    region: str = WHOLE_ITERATION
    rank: int | None = None
    iteration: int | None = None
    is_clock: bool = False
    """Whether it counts up from the start, so that each iteration's time is the rise since the one before."""


@dataclass(frozen=True)
class Plan:
    keys: dict[str, str]
    """The column for each of `KEYS` that the table has."""
    values: tuple[Values, ...]


def has_iterations(names: Sequence[str]) -> bool:
    """Whether this is the header of a per-iteration table."""
    return bool(find_column(names, *ITERATION) and len(names) > 1) or bool(_iteration_columns(names))


def as_metric(name: str, unit: str = "") -> tuple[str, str]:
    """The metric that a name stands for, and its unit. Times are in seconds unless they say otherwise."""
    base, own_unit = split_unit(name)
    key, unit = name_key(base), own_unit or name_key(unit)
    if _DURATION.fullmatch(key) and (not unit or unit in SECONDS_IN):
        return TIME, unit or "s"
    if _WAITING.fullmatch(key):
        return base.lower(), unit or "s"
    return ("visits" if key == "visits" else base), unit


def plan_columns(table: pd.DataFrame, source: str) -> Plan:
    names = list(table.columns)
    keys = {key: found for key, aliases in KEYS.items() if (found := find_column(names, *aliases))}
    others = [name for name in names if name not in keys.values()]
    numeric = [name for name in others if table[name].dtype.kind in "if"]
    refuse_units_in_cells(table[[name for name in others if name not in numeric]], source)
    numeric = [name for name in numeric if table[name].notna().any() and not _counts_rows(table[name], keys)]
    if not numeric:
        raise InputError(
            f"{source} has no column of measured values. It should look like `iteration,region,rank,time`, "
            "or have a column for each region beside `iteration`."
        )
    units = table.attrs.get("units", {})
    if numbered := _iteration_columns(names):
        values = [Values(name, unit=units.get(name, ""), iteration=at) for name, at in numbered.items()]
    else:
        values = _named_columns(table, numeric, keys, source)
    if len(values) == 1 and "iteration" in keys and _is_clock(table, values[0].column, keys):
        warnings.warn(f"{source}: {values[0].column!r} counts up, so its rises are used.", TracetruthWarning, 2)
        values = [replace(values[0], is_clock=True)]
    if len(values) > 1:
        _check_likely_times(table, values, source)
    return Plan(keys, tuple(values))


def _named_columns(table: pd.DataFrame, numeric: list[str], keys: dict[str, str], source: str) -> list[Values]:
    """Of several statistics of one quantity, one is read under its name, and the others are further metrics."""
    groups = _statistics(table, numeric)
    further = {name for _, *others in groups.values() for name in others}
    column_of = {name: name for name in numeric if name not in further}
    renamed = {columns[0]: quantity for quantity, columns in groups.items()}
    column_of = {renamed.get(name, name): name for name in column_of}
    units = {name: table.attrs.get("units", {}).get(column, "") for name, column in column_of.items()}
    table = table[[*keys.values(), *column_of.values()]].rename(columns=renamed)
    names = _without_clocks(table, list(column_of), keys, source)
    if ("region" in keys or "metric" in keys) and not all(_OF_RANK.fullmatch(name) for name in column_of):
        values = _metric_columns(names, units)
    else:
        values = _wide_columns(table, names, keys, units)
    return [replace(each, column=column_of[each.column]) for each in values] + [
        replace(each, column=name, metric=name)
        for each in values
        for name in groups.get(each.column, ())[1:]
        if "metric" not in keys
    ]


def _statistics(table: pd.DataFrame, numeric: list[str]) -> dict[str, list[str]]:
    """Columns such as `solve_min` and `solve_max`, by the name of their quantity; first the one that stands for it."""
    found: dict[str, dict[str, str]] = {}
    for name in numeric:
        if match := _STATISTIC.search(name):
            quantity = (name[: match.start()] + name[match.end() :]).strip(" _.-") or TIME
            quantity = TIME + quantity.removeprefix("t") if re.match(r"t\b|t_|[(\[]", quantity) else quantity
            found.setdefault(quantity, {})[name if match["spread"] else str(match.lastgroup)] = name
    groups = {}
    for quantity, columns in found.items():
        own = [quantity] if quantity in numeric else []
        ordered = [columns[statistic] for statistic in _FALLING if statistic in columns]
        bounds = [
            (columns[high], columns[low])
            for high, low in combinations(_FALLING, 2)
            if {high, low} <= columns.keys() and (high, low) != ("mean", "median")
        ]
        # Regions that happen to be named so keep no such order.
        is_in_order = not any((table[high] < table[low]).any() for high, low in bounds)
        if (
            ordered
            and len(own) + len(columns) > 1
            and is_in_order
            and quantity not in table.columns.difference(numeric)
        ):
            groups[quantity] = list(dict.fromkeys([*own, *ordered, *columns.values()]))
    return groups


def _check_likely_times(table: pd.DataFrame, values: list[Values], source: str) -> None:
    """A column such as `pressure` may be a phase's time or a physical value. Only its size hints at which."""
    guessed = [each.column for each in values if each.metric == TIME and not each.unit and each.iteration is None]
    if unlikely := [name for name in guessed if table[name].median() > _LONGEST_LIKELY_S]:
        raise InputError(
            f"{source}: as a time in seconds, {unlikely[0]!r} would be over an hour an iteration. "
            "To say which columns are times, give each its unit, as in `solve_ms` or `solve_s`."
        )


def _iteration_columns(names: Iterable[str]) -> dict[str, int]:
    """Columns such as `step 0`, `step 1`; or plain 0, 1, 2 and so on, beside a column for the region or the rank."""
    names = list(names)
    matches = {name: match for name in names if (match := _OF_ITERATION.fullmatch(name))}
    numbers = [int(match[2]) for match in matches.values()]
    if find_column(names, *ITERATION) or len(matches) < _FEWEST_ITERATION_COLUMNS:
        return {}
    is_named = all(match[1] for match in matches.values())
    is_placed = find_column(names, *KEYS["region"], *KEYS["rank"]) and set(np.diff(numbers)) == {1}
    return dict(zip(matches, numbers, strict=True)) if is_named or is_placed else {}


def _counts_rows(column: "pd.Series[float]", keys: dict[str, str]) -> bool:
    """The index that pandas and R write, or a second count of the iterations."""
    is_count = "iteration" in keys and find_column([str(column.name)], *ITERATION)
    return is_row_number(column) or bool(is_count and column.dtype.kind == "i" and column.is_monotonic_increasing)


def _is_clock(table: pd.DataFrame, name: str, keys: dict[str, str]) -> bool:
    """Whether a column with a clock's name rises without fail, and from about zero or from very far."""
    if not _CLOCK.fullmatch(name_key(split_unit(name)[0])):
        return False
    series = table.groupby(keys["iteration"])[name].max() if "iteration" in keys else table[name]
    steps = np.diff(series.to_numpy(dtype=float))
    if len(series) < FEWEST_CLOCK_READINGS or not (steps > 0).all():
        return False
    return bool(series.iloc[0] <= 2 * steps[: FEWEST_CLOCK_READINGS - 1].max() or name_key(name) == "timestamp")


def _without_clocks(table: pd.DataFrame, numeric: list[str], keys: dict[str, str], source: str) -> list[str]:
    clocks = [name for name in numeric if _is_clock(table, name, keys)]
    if len(clocks) == len(numeric):
        return numeric[:1]
    for name in clocks:
        warnings.warn(f"{source}: {name!r} counts up like a clock, and is left out.", TracetruthWarning, 2)
    return [name for name in numeric if name not in clocks]


def _metric_columns(numeric: list[str], units: dict[str, str]) -> list[Values]:
    values: list[Values] = []
    for name in numeric:
        metric, unit = as_metric(name, units.get(name, ""))
        taken = any(other.metric == metric for other in values)
        values.append(Values(name, split_unit(name)[0] if taken else metric, unit))
    timed = [index for index, each in enumerate(values) if each.unit in SECONDS_IN]
    if len(timed) == 1:
        values[timed[0]] = replace(values[timed[0]], metric=TIME)
    return values


def _wide_columns(table: pd.DataFrame, numeric: list[str], keys: dict[str, str], units: dict[str, str]) -> list[Values]:
    """A column for each region or rank. Where some are plainly times, the others are further metrics."""
    parts = {name: split_unit(name) for name in numeric}
    unit_of = {name: unit or name_key(units.get(name, "")) for name, (_, unit) in parts.items()}
    timed = [name for name in numeric if unit_of[name] in SECONDS_IN]
    timed = timed or _likely_times(table, [name for name in numeric if not unit_of[name]])
    values = []
    for name, (base, _) in parts.items():
        of_rank = _OF_RANK.fullmatch(base) if "rank" not in keys and len(timed) > 1 else None
        if name not in timed:
            values.append(Values(name, base, unit_of[name]))
        elif of_rank:
            values.append(Values(name, TIME, unit_of[name], of_rank[1] or WHOLE_ITERATION, int(of_rank[2])))
        else:
            is_all = as_metric(base)[0] == TIME and len(timed) == 1
            values.append(Values(name, TIME, unit_of[name], WHOLE_ITERATION if is_all else base))
    return values


def _likely_times(table: pd.DataFrame, names: list[str]) -> list[str]:
    """Of columns without a unit, those that can be the times of regions."""
    times = [name for name in names if table[name].min() >= 0 and not _NO_TIME.search(name)]
    whole = next((name for name in times if as_metric(name)[0] == TIME), None)
    if whole is None:
        return times
    return [name for name in times if table[name].sum() <= table[whole].sum()]
