"""Extra-P's JSON input: the current layout, and the older one in which entries refer to each other by id."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tracetruth.data.measurements import Measurements, Record
from tracetruth.formats.sweeps import json_lines
from tracetruth.formats.sweeps.common import (
    entries,
    fields,
    file_to_read,
    find_file,
    named_numbers,
    number,
    plain,
    repetitions,
)
from tracetruth.support.errors import InputError
from tracetruth.support.text import read_json

_START = re.compile(
    r'\s*\{(?=.*"(?:measurements|coordinates|callpaths)"\s*:).*"(?:point|id|parameters)"\s*:', re.I | re.S
)


def recognises(path: Path) -> bool:
    return find_file(path, _START.match) is not None


def read(path: Path) -> Measurements:
    path = file_to_read(path, _START.match)
    # Extra-P's --json takes either.
    return json_lines.read(path) if json_lines.recognises(path) else from_document(read_json(path), str(path))


def from_document(document: Any, source: str) -> Measurements:
    document = fields(document, source, "parameters", "measurements")
    if "callpaths" in document:
        return _from_ids(fields(document, source, "metrics", "coordinates"), source)
    parameters = [str(name).strip() for name in entries(document["parameters"], f'{source}: "parameters"')]
    target = named_numbers(document.get("target", {}), f'{source}: "target"')
    return Measurements.from_records(parameters, _nested_records(document["measurements"], source), target, source)


def _nested_records(callpaths: Any, source: str) -> Iterator[Record]:
    if not isinstance(callpaths, Mapping) or not all(isinstance(metrics, Mapping) for metrics in callpaths.values()):
        raise InputError(f'{source}: "measurements" should look like {{"main": {{"time": [...]}}}}.')
    for callpath, metrics in callpaths.items():
        for metric, measured in metrics.items():
            for index, entry in enumerate(entries(measured, f"{source}: {callpath}, {metric}"), 1):
                place = f"{source}: {callpath}, {metric}, entry {index}"
                entry = fields(entry, place, "point", "values")
                point = entry["point"] if isinstance(entry["point"], list) else [entry["point"]]
                at = tuple(number(value, place) for value in point)
                yield Record(callpath.strip(), metric.strip(), at, repetitions(entry["values"], place))


def _from_ids(document: dict[str, Any], source: str) -> Measurements:
    def by_id(table: str, key: str) -> dict[float, Any]:
        place = f'{source}: an entry of "{table}"'
        rows = [fields(row, place, "id", key) for row in entries(document[table], f'{source}: "{table}"')]
        return {number(row["id"], place): row[key] for row in rows}

    def point(pairs: Any) -> tuple[float, ...]:
        place = f"{source}: a coordinate"
        rows = [fields(pair, place, "parameter_id", "parameter_value") for pair in entries(pairs, place)]
        rows.sort(key=lambda row: number(row["parameter_id"], place))
        return tuple(number(row["parameter_value"], place) for row in rows)

    tables = {
        "callpath_id": {key: str(name) for key, name in by_id("callpaths", "name").items()},
        "metric_id": {key: str(name) for key, name in by_id("metrics", "name").items()},
    }
    points = {key: point(pairs) for key, pairs in by_id("coordinates", "parameter_value_pairs").items()}
    records = []
    for index, entry in enumerate(entries(document["measurements"], f'{source}: "measurements"'), 1):
        place = f"{source}: measurement {index}"
        entry = fields(entry, place, *tables, "coordinate_id", "value")
        try:
            callpath, metric = (table[number(entry[key], place)] for key, table in tables.items())
            at = points[number(entry["coordinate_id"], place)]
        except KeyError as error:
            raise InputError(f"{place} refers to the id {plain(error.args[0])}, which nothing has.") from None
        records.append(Record(callpath, metric, at, repetitions(entry["value"], place)))
    parameters = [str(name) for _, name in sorted(by_id("parameters", "name").items())]
    return Measurements.from_records(parameters, records, source=source)


def to_document(measurements: Measurements) -> dict[str, Any]:
    callpaths: dict[str, dict[str, list[Any]]] = {}
    for record in measurements.records():
        entry = {"point": list(map(plain, record.point)), "values": record.values}
        callpaths.setdefault(record.callpath, {}).setdefault(record.metric, []).append(entry)
    target = {"target": {name: plain(at) for name, at in measurements.target.items()}} if measurements.target else {}
    return {"parameters": list(measurements.parameters), **target, "measurements": callpaths}


def write(measurements: Measurements, folder: Path) -> None:
    (folder / "measurements.json").write_text(json.dumps(to_document(measurements)) + "\n", encoding="utf-8")
