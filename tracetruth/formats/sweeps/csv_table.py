"""Scaling measurements as CSV.

A long table has the parameters, `callpath`, `metric` and `value`. A wide one has a column per metric or per
repetition instead. Columns such as `target_p` give the target scale.
"""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tracetruth.data.measurements import CALLS, RANK_NAMES, ROOT, TIME_NAMES, Measurements, Record
from tracetruth.formats.sweeps.common import plain
from tracetruth.formats.tables import (
    SECONDS_IN,
    column_names,
    find_column,
    is_row_number,
    name_key,
    one_spelling,
    read_table,
    refuse_units_in_cells,
    require_column,
    require_numbers,
    split_unit,
    table_text,
)
from tracetruth.support.errors import InputError, TracetruthWarning

_CALLPATH = ("callpath", "region", "function", "kernel")
TEXT = (*_CALLPATH, "metric")
EXPECTED = (*TEXT, "value", "time", "p", "ranks")
TARGET_PREFIX = "target_"

_SIZE_NAMES = re.compile(r"[nmkxyz]|(problem|message|msg|grid)?[ _-]?(size|bytes)", re.I)
_REPETITION = re.compile(r"(rep(etition|licate|eat)?|run|trial|sample|seed)[ _-]?(id|no|number)?|r|#", re.I)
_REPEATED_VALUE = re.compile(r"(rep(etition)?|run|trial|sample|value|time|r|t)[ _#-]?\d+", re.I)
# With more different points than this, they were drawn at random, and no two series need share one.
_MOST_LEVELS = 100
# These mark a series over iterations, or one run's profile.
_OF_ONE_RUN = ("iteration", "step", "timestep", "rank", "thread")


class Roles(NamedTuple):
    """The names of the columns, by what they hold."""

    parameters: list[str]
    measured: list[str]
    labels: list[str]
    """Those that name a series: its metric, and the parts of its call path."""
    targets: list[str]


def is_sweep_header(names: Sequence[str]) -> bool:
    if find_column(names, *_OF_ONE_RUN):
        return False
    has_value, has_metric = (find_column(names, name) is not None for name in ("value", "metric"))
    has_times = has_value or any(map(_holds_times, names))
    if find_column(names, *_CALLPATH):
        return (has_value and len(names) > 2 + has_metric) or (has_times and any(map(is_parameter_name, names)))
    # With other columns and no call paths, it is more likely a table of knobs and outcomes.
    others = [name for name in names if not (is_parameter_name(name) or _REPETITION.fullmatch(name))]
    is_plain = all(_holds_times(name) or name.lower() in ("value", "metric") for name in others)
    return has_times and is_plain and any(map(is_parameter_name, names))


def names_no_metric(column: str) -> bool:
    """As with `value`, `run 2` or `run 2 (ms)`."""
    name, _ = split_unit(column)
    return name.lower() == "value" or bool(_REPEATED_VALUE.fullmatch(name))


def find_roles(table: pd.DataFrame, parameters: Sequence[str], path: Path) -> Roles:
    named = [require_column(table.columns, name, path) for name in parameters]
    targets = [name for name in table.columns if name.lower().startswith(TARGET_PREFIX)]
    unused = {*targets, *filter(_REPETITION.fullmatch, table.columns)} - set(named)
    columns = [name for name in table.columns if name not in unused]
    numeric = [name for name in columns if pd.api.types.is_numeric_dtype(table[name])]
    labels = [name for name in columns if name not in numeric and name not in named]
    refuse_units_in_cells(table[[name for name in labels if _holds_times(name)]], str(path))
    numeric = _without_row_numbers(table, numeric)
    value = find_column(columns, "value")
    if value in labels:
        require_numbers(table.dropna(subset=value), value, path)
    before_value = numeric[: numeric.index(value)] if value in numeric else []
    varied = named or before_value or _guess_varied(table, [name for name in numeric if name != value], labels, path)
    measured = [value] if value else [name for name in numeric if name not in varied]
    if not varied or not measured:
        raise InputError(f"{path} needs a column of numbers for a parameter and one for a measurement, as in p,time.")
    return Roles(varied, measured, _naming_labels(table, labels, varied, measured[0]), targets)


def is_parameter_name(name: str) -> bool:
    return bool(RANK_NAMES.fullmatch(name) or _SIZE_NAMES.fullmatch(name))


def _holds_times(name: str) -> bool:
    return bool(TIME_NAMES.search(name) or _REPEATED_VALUE.fullmatch(name))


def _without_row_numbers(table: pd.DataFrame, numeric: list[str]) -> list[str]:
    """Unless no other column can be the parameter: a pivot table leaves that one without a name too."""
    others = [name for name in numeric if not is_row_number(table[name])]
    candidates = (name for name in others if not _holds_times(name) and not names_no_metric(name))
    return others if any(is_parameter_name(name) or table[name].dtype.kind == "i" for name in candidates) else numeric


def _guess_varied(table: pd.DataFrame, numeric: list[str], labels: list[str], path: Path) -> list[str]:
    """The first column that is named like a parameter, and the others that were varied independently of it."""
    candidates = [name for name in numeric if not _holds_times(name)]
    varied = [name for name in candidates if is_parameter_name(name)][:1] or candidates[:1]
    for name in candidates:
        column = table[name]
        has_levels = column.dtype.kind == "i" and column.value_counts().min() > 1
        is_free = name not in varied and table.groupby([*labels, *varied], dropna=False)[name].nunique().max() > 1
        if is_free and (is_parameter_name(name) or has_levels):
            varied.append(name)
    if varied and len(numeric) > 2 and not all(map(is_parameter_name, varied)):
        message = f"{path}: taking {', '.join(varied)} as the parameters. Name others with --parameters."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    return varied


def _naming_labels(table: pd.DataFrame, labels: list[str], varied: list[str], first_measured: str) -> list[str]:
    """The columns of text that name a series, so that the runs of two libraries or two inputs are never averaged."""
    kept: list[str] = []
    for name in labels:
        # One that follows from the point or differs in every row, such as a date or a job id, is only a note.
        spans_points = (table.groupby(name)[varied].nunique().max(axis=1) > 1).all()
        comes_first = list(table).index(name) < list(table).index(first_measured)
        splits = table.groupby([*kept, *varied], dropna=False)[name].nunique().max() > 1
        is_varied = splits or (comes_first and table[varied].drop_duplicates().shape[0] > _MOST_LEVELS)
        if find_column([name], *TEXT) or (spans_points and is_varied):
            kept.append(name)
    return kept


_USUAL_NAME = "measurements.csv"


def _file(path: Path) -> Path:
    return path / _USUAL_NAME if path.is_dir() else path


def recognises(path: Path) -> bool:
    return is_sweep_header(column_names(_file(path), expected=EXPECTED))


def read(path: Path, parameters: Sequence[str] = ()) -> Measurements:
    """`parameters` names the columns that were varied, where the table's own names do not tell."""
    path = _file(path)
    table = read_table(path, expected=(*EXPECTED, *parameters), text=TEXT, summaries=False).dropna(how="all", axis=1)
    if table.empty:
        raise InputError(f"{path} holds no measurements.")
    roles = find_roles(table, parameters, path)
    target = {
        name[len(TARGET_PREFIX) :]: float(require_numbers(table.dropna(subset=name), name, path).iloc[0])
        for name in roles.targets
    }
    return Measurements.from_records(roles.parameters, _records(table, roles, path), target, str(path))


def _records(table: pd.DataFrame, roles: Roles, path: Path) -> Iterator[Record]:
    points = list(zip(*(require_numbers(table, name, path).tolist() for name in roles.parameters), strict=True))
    labels = pd.DataFrame({name: one_spelling(table[name]) for name in roles.labels}, index=table.index).fillna("")
    metric_column = find_column(roles.labels, "metric")
    row_metrics = labels.pop(metric_column).tolist() if metric_column else ["time"] * len(table)
    callpaths = [CALLS.join(filter(None, row)) or ROOT for row in labels.to_numpy().tolist()]
    for column in roles.measured:
        if (missing := table[column].isna()).any():
            message = f"{path}, line {table.index[missing][0]}: {column!r} has no value, which was left out."
            warnings.warn(message, TracetruthWarning, stacklevel=2)
        require_numbers(table[~missing], column, path)
        unit = split_unit(column)[1] or name_key(table.attrs["units"].get(column, ""))
        metrics = row_metrics if names_no_metric(column) else [column] * len(table)
        with_unit = {metric: _with_unit(metric, unit) for metric in set(metrics)}
        for callpath, metric, point, value in zip(callpaths, metrics, points, table[column].tolist(), strict=True):
            yield Record(callpath, with_unit[metric], point, [] if math.isnan(value) else [value])


def _with_unit(metric: str, unit: str) -> str:
    """A time counts as seconds unless its name says otherwise."""
    return metric if split_unit(metric)[1] or SECONDS_IN.get(unit, 1) == 1 else f"{metric} ({unit})"


def write(measurements: Measurements, folder: Path) -> None:
    table = measurements.to_frame()
    for name in measurements.parameters:
        table[name] = pd.Series([plain(value) for value in table[name]], dtype=object)
    for name, value in measurements.target.items():
        table[TARGET_PREFIX + name] = plain(value)
    (folder / _USUAL_NAME).write_text(table_text(table), encoding="utf-8")
