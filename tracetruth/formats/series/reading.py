"""From a table whose columns are understood to a phase profile."""

import re
import warnings

import numpy as np
import pandas as pd

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Location
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.formats.series.columns import Plan, Values, as_metric
from tracetruth.formats.tables import SECONDS_IN, one_spelling, require_numbers
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import RANKS, UNPACKED_BYTES

_RUNTIME_CALL = re.compile(r"(?:.*/)?(?:p?mpi(?:_.*)?|!\$omp .*(?:barrier|taskwait).*|wait|waiting|idle)", re.I)
_LARGEST_NUMBER = 2**53


def profile_from(table: pd.DataFrame, plan: Plan, source: str) -> PhaseProfile:
    """A value that is not listed is zero. Several for one cell, as from several calls, are summed."""
    keys = _keys(table, plan, source)
    cells = pd.concat([_cells(table, keys, values, source) for values in plan.values])
    if cells.empty:
        raise InputError(f"{source} holds no measurements.")
    metric, metrics = _named(cells["metric"])
    region, regions = _named(cells["region"])
    numbers, iteration = np.unique(cells["iteration"].to_numpy(), return_inverse=True)
    threads = int(cells["thread"].max()) + 1
    places, location = np.unique((cells["rank"] * threads + cells["thread"]).to_numpy(), return_inverse=True)
    shape = len(metrics), len(regions), len(places), len(numbers)
    UNPACKED_BYTES.check(8 * int(np.prod(shape, dtype=float)), source)
    flat = np.ravel_multi_index((metric, region, location, iteration), shape)
    if len(repeats := cells.index[pd.Series(flat).duplicated().to_numpy()]):
        repeat = "this iteration, region and rank already have a value. Such values are summed"
        warnings.warn(f"{source}, line {repeats.min()}: {repeat}.", TracetruthWarning, stacklevel=2)
    summed = np.bincount(flat, cells["value"].to_numpy(), int(np.prod(shape))).reshape(shape)
    units = zip(metrics, cells["unit"].to_numpy()[np.unique(metric, return_index=True)[1]], strict=True)
    return PhaseProfile(
        regions,
        tuple(Location(*divmod(place, threads)) for place in places.tolist()),
        {name: summed[code].astype(np.float64) for code, name in enumerate(metrics)},
        {name: unit for name, unit in units if unit},
        tuple(numbers.tolist()),
        frozenset(name for name in regions if _RUNTIME_CALL.fullmatch(name)),
    )


def _named(names: "pd.Series[str]") -> tuple[Ints, tuple[str, ...]]:
    """A number for each name, whatever its letter case, and the first spelling of each."""
    codes, spellings = pd.factorize(names)
    merged, _ = pd.factorize(spellings.str.normalize("NFKC").str.casefold())
    return merged[codes], tuple(spellings[np.unique(merged, return_index=True)[1]])


def _keys(table: pd.DataFrame, plan: Plan, source: str) -> pd.DataFrame:
    keys = pd.DataFrame(index=table.index)
    for key, column in plan.keys.items():
        if key in ("iteration", "rank", "thread"):
            keys[key] = _whole_numbers(table, column, key, source)
        elif key != "unit" and len(empty := table.index[table[column].isna()]):
            raise InputError(f"{source}, line {empty[0]}: the column {column!r} is empty.")
        else:
            keys[key] = table[column].fillna("") if key == "unit" else one_spelling(table[column])
    if "iteration" not in keys:
        keys["iteration"] = keys.groupby(list(keys.columns)).cumcount() if len(keys.columns) else range(len(keys))
    return keys


def _whole_numbers(table: pd.DataFrame, column: str, key: str, source: str) -> "pd.Series[int]":
    if key == "thread" and table[column].isna().all():
        return pd.Series(0, index=table.index)
    numbers = require_numbers(table, column, source)
    if len(wrong := numbers[(numbers < 0) | (numbers != numbers.round()) | (numbers > _LARGEST_NUMBER)]):
        raise InputError(
            f"{source}, line {wrong.index[0]}: the {key} in {column!r} is a whole number from 0, not {wrong.iloc[0]:g}."
        )
    if key != "iteration" and len(numbers):
        RANKS.check(int(numbers.max()) + 1, source)
    return numbers.astype(np.int64)


def _cells(table: pd.DataFrame, keys: pd.DataFrame, values: Values, source: str) -> pd.DataFrame:
    """A row for each number in one column, with its place in the profile and in seconds if it is a time."""
    given = table[values.column].notna()
    named: dict[str, str | int] = {"metric": values.metric, "unit": values.unit, "region": values.region}
    named |= {"rank": values.rank or 0, "thread": 0}
    cells = keys[given].assign(**{key: value for key, value in named.items() if key not in keys})
    if values.iteration is not None:
        cells["iteration"] = values.iteration
    RANKS.check((values.rank or 0) + 1, source)
    cells["value"] = require_numbers(table[given], values.column, source)
    if values.is_clock:
        ordered = cells.sort_values("iteration", kind="stable")
        cells = ordered.assign(value=ordered.groupby(["region", "rank", "thread"])["value"].diff()).dropna()
    return _in_seconds(cells, "metric" in keys, values, source)


def _in_seconds(cells: pd.DataFrame, has_metrics: bool, values: Values, source: str) -> pd.DataFrame:
    parts = []
    for (name, stated), part in cells.groupby(["metric", "unit"], sort=False):
        metric, unit = as_metric(str(name), str(stated)) if has_metrics else (str(name), str(stated).casefold())
        if metric == TIME:
            unit = values.unit if unit in ("", "s") and not stated else unit
            if unit and unit not in SECONDS_IN:
                raise InputError(f"{source}, line {part.index[0]}: {unit!r} is no unit of time. Use s, ms, us or ns.")
            if len(negative := part.index[part["value"] < 0]):
                raise InputError(f"{source}, line {negative[0]}: the time in {values.column!r} is negative.")
        is_time = metric == TIME or unit in SECONDS_IN
        scaled = part["value"] * SECONDS_IN.get(unit, 1.0)
        parts.append(part.assign(metric=metric, unit="s" if is_time else unit, value=scaled))
    return pd.concat(parts) if parts else cells
