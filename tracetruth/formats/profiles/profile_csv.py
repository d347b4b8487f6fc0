"""A profile as a table: `metric,callpath,rank,thread,value`, or a column for each metric."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Location
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.data.region_kinds import region_from_name
from tracetruth.formats.profiles.profile_parts import check_size, checked, warn_of_missing_ranks
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.tables import column_names, find_column, read_cells, read_table, require_numbers, table_text
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import NESTING, RANKS

USUAL_NAME = "profile.csv"

_CALLPATH = ("callpath", "region")
_PLACES = ("rank", "thread")
_COLUMNS = ("metric", *_CALLPATH, *_PLACES, "value")
# The table has no column for units, so the times are known by the names that tracetruth and Scalasca give them.
_TIMES = re.compile(
    r"time|(mpi_)?(late_?(sender|receiver|broadcast)|early_?(reduce|scan))|late_receiver_\w+|wait_\w+|\w+_wait|delay_\w+|critical_path"
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NAME_AND_SEPARATOR = re.compile(r"((?:\\[\\/=]|.)*?)(?:/| => |\Z)", re.DOTALL)
_TO_ESCAPE, _ESCAPED = re.compile(r"[\\/]|=(?=>)"), re.compile(r"\\([\\/=])")


def _file(path: Path) -> Path:
    return path / USUAL_NAME if path.is_dir() else path


def _recognises(path: Path) -> bool:
    columns = column_names(_file(path), expected=_COLUMNS)
    is_placed = find_column(columns, *_CALLPATH) and find_column(columns, *_PLACES)
    return bool(is_placed and find_column(columns, "value", "time") and not find_column(columns, "iteration"))


def read_profile_csv(path: Path) -> Profile:
    """Values are exclusive, and one that is not listed is zero."""
    path = _file(path)
    table = read_table(path, expected=_COLUMNS, text=("metric", *_CALLPATH))
    if table.empty:
        raise InputError(f"{path} holds no measurements.")
    table = _without_totals(table, path)
    texts = _texts(table, find_column(table.columns, *_CALLPATH), "callpath", path)
    rows, names = pd.factorize(texts)
    callpaths = [_split(name, path) for name in names]
    places = np.stack([_whole_numbers(table, place, path) for place in _PLACES], axis=1)
    pairs, columns = np.unique(places, axis=0, return_inverse=True)
    cells = _cells(table.assign(_row=rows, _column=columns), path)
    check_size(cells["metric"].nunique(), len(callpaths), len(pairs), str(path))
    values = {}
    for metric, part in cells.groupby("metric", sort=False):
        values[str(metric)] = np.zeros((len(callpaths), len(pairs)))
        values[str(metric)][part["_row"], part["_column"]] = part["value"]
    profile = summed_profile(callpaths, [Location(*pair) for pair in pairs.tolist()], values)
    warn_of_missing_ranks(profile, str(path))
    regions = {name: region_from_name(name) for name in profile.region_names}
    units = {metric: "s" for metric in values if _TIMES.fullmatch(metric)}
    return checked(replace(profile, regions=regions, units=units), str(path))


def _without_totals(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A spreadsheet's last row of sums would pass for a region."""
    callpath, numbers = find_column(table.columns, *_CALLPATH), table.select_dtypes("number")
    numbers = numbers[[name for name in numbers.columns if not find_column([name], *_PLACES)]]
    is_named_so = callpath and _TOTAL.fullmatch(str(table[callpath].iloc[-1]))
    if not is_named_so or not np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1], rtol=1e-3).any() or len(table) < 2:
        return table
    warnings.warn(f"{path}, line {table.index[-1]}: left out as a row of totals.", TracetruthWarning, stacklevel=2)
    return table.iloc[:-1]


def _texts(table: pd.DataFrame, column: str | None, what: str, path: Path) -> "pd.Series[str]":
    if column is None:
        raise InputError(
            f"{path} has no column {what!r}. A profile's columns are metric, callpath, rank, thread, value."
        )
    if len(empty := table.index[table[column].isna()]):
        raise InputError(f"{path}, line {empty[0]}: the column {column!r} is empty.")
    return table[column]


def _split(text: str, path: Path) -> tuple[str, ...]:
    names = tuple(_ESCAPED.sub(r"\1", name.strip()) for name in _NAME_AND_SEPARATOR.findall(text) if name.strip())
    NESTING.check(len(names), str(path))
    return names or (text,)


def _whole_numbers(table: pd.DataFrame, name: str, path: Path) -> Ints:
    column = find_column(table.columns, name)
    if column is None or table[column].isna().all():
        return np.zeros(len(table), np.int64)
    numbers = require_numbers(table, column, path)
    if len(wrong := numbers[(numbers < 0) | (numbers != numbers.round())]):
        raise InputError(f"{path}, line {wrong.index[0]}: a {name} is a whole number from 0, not {wrong.iloc[0]:g}.")
    RANKS.check(int(numbers.max()) + 1, str(path))
    return numbers.to_numpy().astype(np.int64)


def _cells(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A row for each value, with its metric and its place in the profile."""
    place = table[["_row", "_column"]]
    if value := find_column(table.columns, "value"):
        named = find_column(table.columns, "metric")
        metrics = _texts(table, named, "metric", path) if named else "time"
        cells = place.assign(metric=metrics, value=require_numbers(table, value, path))
    else:
        others = [name for name in table.columns if name not in place and not find_column([name], *_COLUMNS)]
        numeric = [name for name in others if find_column([name], "time") or table[name].dtype.kind in "if"]
        if not numeric:
            raise InputError(f"{path} has no column of values. Name one 'value', or after its metric, such as 'time'.")
        if table[numeric].isna().any(axis=None):
            _refuse_error_cells(numeric, path)
        filled = table.fillna(dict.fromkeys((name for name in numeric if table[name].dtype.kind == "f"), 0.0))
        cells = pd.concat(place.assign(metric=name, value=require_numbers(filled, name, path)) for name in numeric)
    cells["metric"] = cells["metric"].map(_spellings(list(cells["metric"].unique())))
    if len(repeated := cells.index[cells.duplicated(["metric", "_row", "_column"])]):
        raise InputError(
            f"{path}, line {repeated[0]}: this metric, call path, rank and thread already have a value. "
            "A profile is one run: remove the repeat, or save each run in a file of its own."
        )
    return cells


def _refuse_error_cells(columns: list[str], path: Path) -> None:
    """An empty cell is zero, but a formula that failed is not."""
    for name, cells in read_cells(path, expected=_COLUMNS)[columns].items():
        if len(wrong := cells[cells.str.startswith("#")]):
            raise InputError(f"{path}, line {wrong.index[0]}: the column {name!r} has {wrong.iloc[0]!r} for a number.")


def _spellings(metrics: list[str]) -> dict[str, str]:
    """One spelling for names that differ in letter case alone."""
    usual: dict[str, str] = {}
    for metric in metrics:
        lower = metric.lower()
        is_ours = lower == "visits" or _TIMES.fullmatch(lower)
        usual.setdefault(lower, lower if is_ours else metric.upper() if lower.startswith("papi_") else metric)
    return {metric: usual[metric.lower()] for metric in metrics}


def write_profile_csv(profile: Profile, folder: Path) -> None:
    """A slash, backslash or `=>` within a name gets a backslash before it, so that the call paths can be read back."""
    escaped = tuple(tuple(_TO_ESCAPE.sub(r"\\\g<0>", name) for name in path) for path in profile.callpaths)
    text = table_text(replace(profile, callpaths=escaped).to_frame())
    (folder / USUAL_NAME).write_text(text, encoding="utf-8", newline="")


FORMATS.add(
    "profile-csv",
    Format("a profile as a CSV table", Profile, _recognises, read_profile_csv, write_profile_csv, priority=-4),
)
