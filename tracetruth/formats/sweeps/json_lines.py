"""Extra-P's JSON Lines, and Talpas, which is the same with semicolons for commas and `parameters` for `params`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tracetruth.data.measurements import DEFAULT_METRIC, ROOT, Measurements, Record
from tracetruth.formats.sweeps.common import fields, file_to_read, find_file, named_numbers, plain, repetitions
from tracetruth.formats.tables import one_spelling
from tracetruth.support.errors import InputError
from tracetruth.support.text import parse_json, read_text

_FIRST_LINE = r'\A(?:[ \t]*(?:#.*|```.*)?\n)*[ \t]*\{(?=.*"values?"\s*:).*"%s"\s*:\s*\{'
_START = re.compile(_FIRST_LINE % "params", re.I)
_TALPAS_START = re.compile(_FIRST_LINE % "parameters", re.I)
_STRING_OR_SEMICOLON = re.compile(r'("(?:[^"\\]|\\.)*")|;')


def recognises(path: Path) -> bool:
    return find_file(path, _START.match) is not None


def recognises_talpas(path: Path) -> bool:
    return find_file(path, _TALPAS_START.match) is not None


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """With their places. A JSON list of the same entries does as well as lines."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        yield from ((f"{path}, entry {number}", one) for number, one in enumerate(parse_json(text, str(path)), 1))
        return
    for line_number, line in enumerate(text.split("\n"), 1):
        line, place = line.strip().removesuffix(","), f"{path}, line {line_number}"
        if ";" in line:
            line = _STRING_OR_SEMICOLON.sub(lambda match: match[1] or ",", line)
        if line and not line.startswith(("#", "```")):
            yield place, parse_json(line, place)


def read(path: Path) -> Measurements:
    path = file_to_read(path, lambda text: _START.match(text) or _TALPAS_START.match(text))
    parameters: list[str] = []
    records = []
    target: dict[str, float] = {}
    for place, written in _entries(path):
        entry = {key: value for key, value in fields(written, place).items() if value is not None or key == "value"}
        entry = {"params": entry.get("parameters"), **entry}
        if "value" not in entry and "values" not in entry:
            raise InputError(f'{place} has no "value".')
        point = named_numbers(entry["params"], f'{place}: "params"')
        parameters = parameters or list(point)
        if point.keys() != set(parameters):
            raise InputError(f"{place} has the parameters {', '.join(point)}, unlike {', '.join(parameters)} above.")
        if "target" in entry:
            target = named_numbers(entry["target"], f'{place}: "target"')
        callpath, metric = str(entry.get("callpath", ROOT)), str(entry.get("metric", DEFAULT_METRIC))
        values = repetitions(entry.get("value", entry.get("values")), place)
        records.append(Record(callpath.strip(), metric.strip(), tuple(point[name] for name in parameters), values))
    table = pd.DataFrame(records, columns=list(Record._fields))
    callpaths, metrics = (one_spelling(table[name]) for name in ("callpath", "metric"))
    records = [one._replace(callpath=a, metric=b) for a, b, one in zip(callpaths, metrics, records, strict=True)]
    return Measurements.from_records(parameters, records, target, str(path))


def write(measurements: Measurements, folder: Path) -> None:
    lines = [
        {
            "params": dict(zip(measurements.parameters, map(plain, record.point), strict=True)),
            "callpath": record.callpath,
            "metric": record.metric,
            "value": value,
        }
        for record in measurements.records()
        for value in record.values
    ]
    if measurements.target:
        lines[0]["target"] = {name: plain(value) for name, value in measurements.target.items()}
    (folder / "measurements.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
