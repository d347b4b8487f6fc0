"""Scaling measurements as CSV.

A long table has the parameters, `callpath`, `metric` and `value`. A wide one has a column per metric or per
repetition instead. Columns such as `target_p` give the target scale.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from tracetruth.data.measurements import CALLS, RANK_NAMES, ROOT, TIME_NAMES, Measurements, Record
from tracetruth.formats.scaling.common import plain
from tracetruth.formats.tables import column_names, find_column, read_table, require_column, require_numbers, table_text
from tracetruth.support.errors import InputError, TracetruthWarning

_CALLPATH = ("callpath", "region", "function", "kernel")
_EXPECTED = (*_CALLPATH, "metric", "value", "time", "p", "ranks")
_SIZE_NAMES = re.compile(r"[nmkxyz]|(problem|message|msg|grid)?[ _-]?(size|bytes)", re.I)
_REPETITION = re.compile(r"(rep(etition|licate|eat)?|run|trial|sample|seed)[ _-]?(id|no|number)?|r|#", re.I)
_REPEATED_VALUE = re.compile(r"(rep(etition)?|run|trial|sample|value|time|r|t)[ _#-]?\d+", re.I)
_TARGET = "target_"
# With more different points than this, they were drawn at random, and no two series need share one.
_MOST_LEVELS = 100
# These mark a series over iterations, or one run's profile.
_OF_ONE_RUN = ("iteration", "step", "timestep", "rank", "thread")


def _is_parameter_name(name: str) -> bool:
    return bool(RANK_NAMES.fullmatch(name) or _SIZE_NAMES.fullmatch(name))


def _holds_times(name: str) -> bool:
    return bool(TIME_NAMES.search(name) or _REPEATED_VALUE.fullmatch(name))


def _has_our_columns(file: Path) -> bool:
    names = column_names(file, expected=_EXPECTED) if file.is_file() else []
    if find_column(names, *_OF_ONE_RUN):
        return False
    has_value, has_metric = (find_column(names, name) is not None for name in ("value", "metric"))
    has_times = has_value or any(map(_holds_times, names))
    if find_column(names, *_CALLPATH):
        return (has_value and len(names) > 2 + has_metric) or (has_times and any(map(_is_parameter_name, names)))
    # With other columns and no call paths, it is more likely a table of knobs and outcomes.
    others = [name for name in names if not (_is_parameter_name(name) or _REPETITION.fullmatch(name))]
    is_plain = all(_holds_times(name) or name.lower() in ("value", "metric") for name in others)
    return has_times and is_plain and any(map(_is_parameter_name, names))


def recognises(path: Path) -> bool:
    return _has_our_columns(path / "measurements.csv" if path.is_dir() else path)


def read(path: Path, parameters: Sequence[str] = ()) -> Measurements:
    """`parameters` names the columns that were varied, where the table's own names do not tell."""
    path = path / "measurements.csv" if path.is_dir() else path
    table = read_table(path, expected=(*_EXPECTED, *parameters), text=(*_CALLPATH, "metric")).dropna(how="all", axis=1)
    if table.empty:
        raise InputError(f"{path} holds no measurements.")
    targets = [name for name in table.columns if name.lower().startswith(_TARGET)]
    target = {
        name[len(_TARGET) :]: float(require_numbers(table.dropna(subset=name), name, path).iloc[0]) for name in targets
    }
    named = [require_column(table.columns, name, path) for name in parameters]
    columns = [name for name in table.columns if name in named or not (name in targets or _REPETITION.fullmatch(name))]
    numeric = [name for name in columns if pd.api.types.is_numeric_dtype(table[name])]
    labels = [name for name in columns if name not in numeric and name not in named]
    value = find_column(columns, "value")
    if value in labels:
        require_numbers(table.dropna(subset=value), value, path)
    before_value = numeric[: numeric.index(value)] if value else []
    varied = named or before_value or _guess_varied(table, [name for name in numeric if name != value], labels, path)
    measured = [value] if value else [name for name in numeric if name not in varied]
    if not varied or not measured:
        raise InputError(f"{path} needs a column of numbers for a parameter and one for a measurement, as in p,time.")
    points = list(zip(*(require_numbers(table, name, path).tolist() for name in varied), strict=True))
    labels = _naming_labels(table, labels, varied, measured[0])
    return Measurements.from_records(varied, _records(table, labels, points, measured, path), target, str(path))


def _guess_varied(table: pd.DataFrame, numeric: list[str], labels: list[str], path: Path) -> list[str]:
    """The first column that is named like a parameter, and the others that were varied independently of it."""
    candidates = [name for name in numeric if not _holds_times(name)]
    varied = [name for name in candidates if _is_parameter_name(name)][:1] or candidates[:1]
    for name in candidates:
        column = table[name]
        has_levels = column.dtype.kind == "i" and column.value_counts().min() > 1
        is_free = name not in varied and table.groupby([*labels, *varied], dropna=False)[name].nunique().max() > 1
        if is_free and (_is_parameter_name(name) or has_levels):
            varied.append(name)
    if varied and len(numeric) > 2 and not all(map(_is_parameter_name, varied)):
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
        if find_column([name], *_CALLPATH, "metric") or (spans_points and is_varied):
            kept.append(name)
    return kept


def _records(
    table: pd.DataFrame, labels: list[str], points: list[tuple[float, ...]], measured: list[str], path: Path
) -> Iterator[Record]:
    metric_column = find_column(labels, "metric")
    parts = [name for name in labels if name != metric_column]
    callpaths = [CALLS.join(filter(None, row)) or ROOT for row in table[parts].fillna("").to_numpy().tolist()]
    for name in measured:
        is_plain = name.lower() == "value" or _REPEATED_VALUE.fullmatch(name)
        own_metric = "time" if is_plain else name
        metrics = table[metric_column].fillna("").tolist() if metric_column and is_plain else [own_metric] * len(table)
        if (missing := table[name].isna()).any():
            message = f"{path}, line {table.index[missing][0]}: {name!r} has no value, which was left out."
            warnings.warn(message, TracetruthWarning, stacklevel=2)
        require_numbers(table[~missing], name, path)
        for callpath, metric, point, value in zip(callpaths, metrics, points, table[name].tolist(), strict=True):
            yield Record(callpath, metric, point, [value] if value == value else [])


def write(measurements: Measurements, folder: Path) -> None:
    table = measurements.to_frame()
    for name in measurements.parameters:
        table[name] = pd.Series([plain(value) for value in table[name]], dtype=object)
    for name, value in measurements.target.items():
        table[_TARGET + name] = plain(value)
    (folder / "measurements.csv").write_text(table_text(table), encoding="utf-8")
