"""From a table whose columns are understood to a phase profile. A large file is read a part at a time."""

import re
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Location
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.formats.series.columns import EXPECTED, TEXT, Plan, Values, as_metric, plan_columns
from tracetruth.formats.tables import SECONDS_IN, find_column, one_spelling, parse_table, require_numbers
from tracetruth.formats.tables.ambiguity import SUMMARY
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import RANKS, UNPACKED_BYTES
from tracetruth.support.text import first_text
from tracetruth.support.wording import listed, ranges

_RUNTIME_CALL = re.compile(r"(?:.*/)?(?:p?mpi(?:_.*)?|!\$omp .*(?:barrier|taskwait).*|wait|waiting|idle)", re.I)
_LARGEST_NUMBER = 2**53
_SERIES = ["metric", "unit", "region", "rank", "thread"]
_CELL = [*_SERIES, "iteration"]


def profile_from(table: pd.DataFrame, plan: Plan, source: str) -> PhaseProfile:
    """A value that is not listed is zero."""
    keys = _keys(table, plan, source)
    cells = pd.concat([_cells(table, keys, plan, values, source) for values in plan.values])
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
        raise InputError(
            f"{source}, line {repeats.min()}: this iteration, region and rank already have a value, under a name that "
            "differs only in its unit or letter case. Rename or remove one."
        )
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


def _cells(table: pd.DataFrame, keys: pd.DataFrame, plan: Plan, values: Values, source: str) -> pd.DataFrame:
    """A row for each number in one column, with its place in the profile and in seconds if it is a time."""
    given = table[values.column].notna()
    named: dict[str, str | int] = {"metric": values.metric, "unit": values.unit, "region": values.region}
    named |= {"rank": values.rank or 0, "thread": 0}
    cells = keys[given].assign(**{key: value for key, value in named.items() if key not in keys})
    if values.iteration is not None:
        cells["iteration"] = values.iteration
    RANKS.check((values.rank or 0) + 1, source)
    cells["value"] = require_numbers(table[given], values.column, source)
    if cells.duplicated(_CELL).any():
        others = table.loc[given, [name for name in table.columns if name not in (*plan.keys.values(), values.column)]]
        cells = _one_row_each(cells, others, source, is_clock=values.is_clock)
    if values.is_clock:
        ordered = cells.sort_values("iteration", kind="stable")
        cells = ordered.assign(value=ordered.groupby(["region", "rank", "thread"])["value"].diff()).dropna()
    return _in_seconds(cells, "metric" in keys, values, source)


def _one_row_each(cells: pd.DataFrame, others: pd.DataFrame, source: str, *, is_clock: bool) -> pd.DataFrame:
    """Several rows for one iteration are a restart, whose later attempt counts, or several calls, which are summed."""
    repeated = cells[cells.duplicated(_CELL)]
    which = listed(ranges(repeated["iteration"].unique().tolist()).split(", "), 5)
    problem = f"{source}, line {repeated.index[0]}: a region and rank have several rows in the iterations {which}."
    most = cells.groupby(_CELL).size().max()
    for name in others.columns:
        if others[name].nunique() == most and not cells.assign(other=others[name]).duplicated([*_CELL, "other"]).any():
            raise InputError(
                f"{problem} The column {name!r} tells them apart. Name it rank or region, or keep one {name}."
            )
    series = [_last_attempt(own) for _, own in cells.groupby(_SERIES, sort=False)]
    if is_clock or not all(map(_has_a_row_per_call, series)):
        raise InputError(f"{problem} Remove those that were logged twice, or add up those of several calls.")
    kept = pd.concat(series).sort_index(kind="stable")
    if len(kept) < len(cells):
        message = f"{problem} That is a restart, so the later rows count."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    return kept.assign(value=kept.groupby(_CELL)["value"].transform("sum")).drop_duplicates(_CELL)


def _last_attempt(series: pd.DataFrame) -> pd.DataFrame:
    """A restart goes back to a checkpoint after the first iteration, and gets at least as far as before."""
    attempts = np.split(series["iteration"].to_numpy(), np.flatnonzero(np.diff(series["iteration"]) < 0) + 1)
    starts = np.array([attempt[0] for attempt in attempts])
    is_restart = (starts[1:] > starts[0]).all() and attempts[-1][-1] == series["iteration"].max()
    if not is_restart or not all(np.isin(later[0], earlier) for earlier, later in pairwise(attempts)):
        return series
    done_again_from = np.minimum.accumulate([np.inf, *starts[:0:-1]])[::-1]
    return series[series["iteration"] < np.repeat(done_again_from, list(map(len, attempts)))]


def _has_a_row_per_call(series: pd.DataFrame) -> bool:
    """Calls come in order, in most iterations, and are no copies of each other."""
    rows = series["iteration"].value_counts()
    are_copies = series["value"].nunique() > 1 and len(series.drop_duplicates(["iteration", "value"])) == len(rows)
    is_regular = series["iteration"].is_monotonic_increasing and (rows > 1).mean() > 0.75 and not are_copies
    return bool(rows.max() == 1 or is_regular)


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


LARGE_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 18
_CELLS_AT_A_TIME = 1 << 21


def read_large(path: Path) -> PhaseProfile | None:
    """None unless the file is large, and so plain that pandas reads its start just as the careful reader does."""
    sample = first_text(path, _SAMPLE_BYTES).rpartition("\n")[0] if path.stat().st_size >= LARGE_BYTES else ""
    if not sample:
        return None
    start = parse_table(sample + "\n", str(path), expected=EXPECTED, text=TEXT)
    types = {name: str if find_column([name], *TEXT) else float for name in start.columns}
    rows = max(_CELLS_AT_A_TIME // len(types), len(start))

    def parts() -> Iterator[pd.DataFrame]:
        with pd.read_csv(path, dtype=types, chunksize=rows, skip_blank_lines=False, index_col=False) as reader:
            yield from (_trimmed(part.set_axis(part.index + 2).dropna(how="all")) for part in reader)

    try:
        plan = _plan_if_alike(start, next(parts()), path)
        return _joined(parts, plan, path) if plan else None
    except InputError:
        raise
    except ValueError:
        # Something further down is not plain after all; the careful reader will take it, or say what it is.
        return None


def _joined(parts: Callable[[], Iterator[pd.DataFrame]], plan: Plan, path: Path) -> PhaseProfile | None:
    profile, filled = None, 0
    for part in parts():
        if "region" in plan.keys and any(
            map(SUMMARY.fullmatch, part[plan.keys["region"]].drop_duplicates(keep=False).dropna())
        ):
            return None
        if part.duplicated(list(plan.keys.values())).any():
            break
        more = profile_from(part, plan, str(path))
        profile, filled = more if profile is None else _merged(profile, more, path), filled + _filled(more)
        if _filled(profile) < filled:
            break
    else:
        return profile
    # What repeated rows mean shows only in the whole table.
    return profile_from(pd.concat(parts()), plan, str(path))


def _filled(profile: PhaseProfile) -> int:
    return sum(int(np.count_nonzero(values)) for values in profile.values.values())


def _trimmed(part: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in part.columns if find_column([name], *TEXT)]
    return part.assign(**{name: part[name].map({t: t.strip() for t in part[name].dropna().unique()}) for name in names})


def _plan_if_alike(start: pd.DataFrame, part: pd.DataFrame, path: Path) -> Plan | None:
    try:
        pd.testing.assert_frame_equal(start, part[: len(start)], check_dtype=False, check_names=False, atol=0)
    except AssertionError:
        return None
    plan = plan_columns(start, str(path))
    # Both counting rows and taking differences need the whole table.
    is_numbered = "iteration" in plan.keys or plan.values[0].iteration is not None
    return plan if is_numbered and not plan.values[0].is_clock else None


def _merged(profile: PhaseProfile, more: PhaseProfile, path: Path) -> PhaseProfile:
    size = 8 * len({*profile.values, *more.values}) * len({*profile.regions, *more.regions})
    size *= len({*profile.locations, *more.locations}) * len({*profile.iterations, *more.iterations})
    UNPACKED_BYTES.check(size, str(path))
    return profile.merged(more)
