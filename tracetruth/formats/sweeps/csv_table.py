"""Scaling measurements as CSV.

A long table has the parameters, `callpath`, `metric` and `value`. A wide one has a column per metric or per
repetition instead. Columns such as `target_p` give the target scale.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from tracetruth.data.measurements import CALLS, ROOT, Measurements, Record
from tracetruth.formats.sweeps.common import plain
from tracetruth.formats.sweeps.csv_columns import (
    EXPECTED,
    TARGET_PREFIX,
    TEXT,
    Roles,
    find_roles,
    is_sweep_header,
    names_no_metric,
)
from tracetruth.formats.tables import (
    SECONDS_IN,
    column_names,
    find_column,
    name_key,
    one_spelling,
    read_table,
    require_numbers,
    split_unit,
    table_text,
)
from tracetruth.support.errors import InputError, TracetruthWarning

_USUAL_NAME = "measurements.csv"


def _file(path: Path) -> Path:
    return path / _USUAL_NAME if path.is_dir() else path


def recognises(path: Path) -> bool:
    return is_sweep_header(column_names(_file(path), expected=EXPECTED))


def read(path: Path, parameters: Sequence[str] = ()) -> Measurements:
    """`parameters` names the columns that were varied, where the table's own names do not tell."""
    path = _file(path)
    table = read_table(path, expected=(*EXPECTED, *parameters), text=TEXT).dropna(how="all", axis=1)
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
