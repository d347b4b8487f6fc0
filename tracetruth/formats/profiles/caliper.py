"""Caliper profiles: `.cali` streams, read with Caliper's own library, and its `json-split` output.

Both are records of a region path and some columns. A column is named after the operations that made it, outermost
first, as in `avg#inclusive#sum#time.duration`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.data.region_kinds import region_from_name
from tracetruth.formats.profiles.profile_parts import check_size, checked
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.support.errors import InputError
from tracetruth.support.text import first_text, read_json, read_text

NO_REGION = "(no region)"
RANK, WORLD_SIZE = "mpi.rank", "mpi.world.size"
THREADS = ("omp.thread.id", "pthread.id")

_TIME = re.compile(r"time(\.inclusive)?(\.duration(\.ns)?)?( \(inc\))?|cupti\.host\.duration")
_ADDING = {"sum", "scale", "inclusive", "iscale"}
_SECONDS_IN = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "nsec": 1e-9}
_SPLIT_KEYS = re.compile(r'\s*\{\s*"(data"\s*:\s*\[\s*\[|columns"\s*:)')


@dataclass(frozen=True)
class _Records:
    rows: Sequence[Mapping[str, Any]]
    """Each has its regions under `path`, outermost first."""
    units: Mapping[str, str | None]
    """For every column."""
    metadata: Mapping[str, str]


class _Column(NamedTuple):
    """A column that holds a metric. Of several for one metric, the first in sorted order is used."""

    is_inclusive: bool
    is_mean: bool
    name: str


def read_caliper(path: Path) -> Profile:
    """A `.cali` or json-split file, or the only one in a folder.

    A file that Caliper has reduced over the ranks gives one location, which holds the mean of a rank.
    """
    files = caliper_files(path) if path.is_dir() else [path]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} Caliper profiles. Name the file to read.")
    source = str(files[0])
    try:
        records = _split_records(files[0]) if first_text(files[0]).lstrip()[:1] == "{" else _stream_records(files[0])
        return checked(_profile(records, source), source)
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, StopIteration) as error:
        raise InputError(f"{source} is not a whole Caliper profile ({type(error).__name__}: {error}).") from error


def caliper_files(path: Path) -> list[Path]:
    """The Caliper profiles in a folder, or the file itself if it is one."""
    files = sorted([*path.glob("[!.]*.cali"), *path.glob("[!.]*.json")]) if path.is_dir() else [path]
    return [file for file in files if _is_caliper(first_text(file, 4096))]


def _is_caliper(start: str) -> bool:
    return start.startswith("__rec=") or bool(_SPLIT_KEYS.match(start))


def _stream_records(path: Path) -> _Records:
    from caliperreader import CaliperReader
    from caliperreader.readererror import ReaderError

    reader = CaliperReader()
    try:
        reader.read(filter(str.strip, read_text(path).split("\n")))
    except ReaderError as error:
        raise InputError(f"{path} is damaged: a line is no Caliper record.") from error
    units = {name: reader.attribute(name).get("attribute.unit") for name in reader.attributes()}
    return _Records(reader.records, units, {name: str(value) for name, value in reader.globals.items()})


def _split_records(path: Path) -> _Records:
    document = read_json(path)
    paths: list[tuple[str, ...]] = []
    for node in document["nodes"]:
        paths.append((*(paths[node["parent"]] if "parent" in node else ()), str(node["label"])))
    columns = dict(zip(document["columns"], document["column_metadata"], strict=True))
    references = [name for name, about in columns.items() if not about["is_value"]]
    # A sampled profile has call stacks in the place of annotated regions.
    tree = next((name for name in references if name == "path" or "callpath" in name), None)
    rows = []
    for values in document["data"]:
        row = {name: value for name, value in zip(columns, values, strict=True) if value is not None}
        stack = paths[row[tree]] if tree in row else ()
        rows.append({**row, **{name: paths[row[name]][-1] for name in references if name in row}, "path": stack})
    units = {name: about.get("attribute.unit") for name, about in columns.items() if about["is_value"]}
    return _Records(rows, units, {name: str(value) for name, value in document.items() if not isinstance(value, list)})


def _profile(records: _Records, source: str) -> Profile:
    columns = _metric_columns(records)
    if "time" not in columns:
        raise InputError(f"{source} holds no times. Record it with a configuration such as spot or runtime-profile.")
    names = {column.name for column in columns.values()}
    rows = [row for row in records.rows if not names.isdisjoint(row)]
    paths = [tuple(row.get("path") or (NO_REGION,)) for row in rows]
    locations, location = _locations(rows, records.metadata)
    row_of = {path: number for number, path in enumerate(dict.fromkeys(paths))}
    check_size(len(columns), len(row_of), len(locations), source)
    cell = [row_of[path] for path in paths], location
    tables = {}
    for metric, column in columns.items():
        values = np.array([float(row.get(column.name, 0)) for row in rows])
        if metric == "time":
            values *= _seconds_per_unit(column.name, records.units[column.name], values)
        tables[metric] = np.zeros((len(row_of), len(locations)))
        np.add.at(tables[metric], cell, values / _ranks_summed(column, records))
    profile = summed_profile(list(row_of), locations, tables)
    exclusive = {
        metric: _without_callees(table, profile.parents) if columns[metric].is_inclusive else table
        for metric, table in profile.values.items()
    }
    regions = {name: region_from_name(name) for name in profile.region_names}
    return replace(profile, values=exclusive, regions=regions, units={"time": "s"}, metadata=records.metadata)


def _metric_columns(records: _Records) -> dict[str, _Column]:
    """Sums of the metrics, or their means over the ranks where a file has no sums."""
    used = {name for row in records.rows for name in row}
    found: dict[str, list[_Column]] = {}
    for name in used & records.units.keys():
        *operations, quantity = name.split("#")
        is_mean = len(operations) > 1 and operations[0] == "avg"
        is_time = bool(_TIME.fullmatch(quantity))
        if set(operations[is_mean:]) <= _ADDING and (operations or is_time):
            metric = "time" if is_time else "visits" if quantity in ("region.count", "rc.count") else quantity
            is_inclusive = "inclusive" in name or "iscale" in operations or name.endswith("(inc)")
            found.setdefault(metric, []).append(_Column(is_inclusive, is_mean, name))
    return {metric: min(found[metric]) for metric in sorted(found, key=lambda metric: (metric != "time", metric))}


def _ranks_summed(column: _Column, records: _Records) -> int:
    """A reduction over the ranks is a second operation on a column, and leaves no rank in the records."""
    operation, _, inner = column.name.partition("#")
    if operation != "sum" or "#" not in inner or RANK in records.units:
        return 1
    return int(records.metadata.get(WORLD_SIZE) or records.metadata.get("jobsize") or 1)


def _seconds_per_unit(name: str, unit: str | None, values: Floats) -> float:
    if "scale#" in name:
        return _SECONDS_IN.get(unit or "sec", 1.0)
    if unit in _SECONDS_IN:
        return _SECONDS_IN[unit]
    if name.endswith(".ns"):
        return 1e-9
    # Old files state no unit. Caliper's timer then counted either whole microseconds or fractional seconds.
    return 1e-6 if np.array_equal(values, np.rint(values)) else 1.0


def _locations(rows: Sequence[Mapping[str, Any]], metadata: Mapping[str, str]) -> tuple[list[Location], list[int]]:
    """The locations, and the one of each row."""
    keys = [
        (int(row.get(RANK, metadata.get(RANK, 0))), next((int(row[name]) for name in THREADS if name in row), 0))
        for row in rows
    ]
    locations: dict[tuple[int, int], Location] = {}
    last = Location(-1)
    for key in sorted(set(keys)):
        last = locations[key] = Location(key[0], last.thread + 1 if last.rank == key[0] else 0)
    column = {key: number for number, key in enumerate(locations)}
    return list(locations.values()), [column[key] for key in keys]


def _without_callees(inclusive: Floats, parents: Sequence[int]) -> Floats:
    exclusive = inclusive.copy()
    for row, parent in enumerate(parents):
        if parent >= 0:
            exclusive[parent] -= inclusive[row]
    # The values are rounded in the file, and a caller may have no record of its own.
    return np.maximum(exclusive, 0)


FORMATS.add(
    "caliper",
    Format(
        "Caliper profile (.cali or json-split)",
        Profile,
        recognises=lambda path: len(caliper_files(path)) == 1,
        read=read_caliper,
        priority=5,
    ),
)
