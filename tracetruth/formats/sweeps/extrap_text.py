"""Extra-P's text input: PARAMETER, POINTS, METRIC, REGION and DATA lines.

The target scale is a comment, `# TARGET p=4096`, so that Extra-P still reads the file.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from tracetruth.data.measurements import Measurements, Point, Record
from tracetruth.formats.sweeps.common import file_to_read, find_file, number, plain, repetitions
from tracetruth.support.assignments import assignments
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.text import read_text

_KEYWORDS = ("PARAMETER", "POINTS", "METRIC", "REGION", "DATA")
_START = re.compile(r"^[ \t]*PARAMETERS?[ \t]+\S.*?^[ \t]*(POINTS|DATA)\b", re.I | re.M | re.S)
_TARGET = re.compile(r"#\s*TARGET:?((?:[\s,;]+[^\s,;=]+ ?= ?[\d.e+-]+)+)", re.I)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def recognises(path: Path) -> bool:
    return find_file(path, _START.search) is not None


@dataclass
class _Reader:
    source: str
    has_decimal_commas: bool
    parameters: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    callpath: str = ""
    metric: str = ""
    used: int = 0
    """DATA lines since the last REGION or METRIC."""

    def take(self, keyword: str, rest: str, place: str) -> None:
        if keyword in ("PARAMETER", "PARAMETERS"):
            self.parameters += rest.replace(",", " ").split()
        elif keyword == "POINTS":
            self.points += self._points(rest, place)
        elif keyword == "DATA":
            self._data(rest, place)
        elif keyword == "REGION":
            self.end_series(place)
            self.callpath = rest
        elif keyword == "METRIC":
            self.end_series(place)
            self.metric = rest
        else:
            raise InputError(f"{place}: {unknown_name('keyword', keyword[:40], _KEYWORDS)} A comment starts with #.")

    def end_series(self, place: str) -> None:
        # Nothing says which point is missing, so every later value could be at the wrong one.
        if 0 < self.used < len(self.points):
            raise InputError(
                f"{place}: the region {self.callpath!r} ends after {self.used} DATA lines, and there are "
                f"{len(self.points)} POINTS. Give one DATA line for each; `DATA nan` marks a missing one."
            )
        self.used = 0

    def _points(self, text: str, place: str) -> list[Point]:
        width = len(self.parameters)
        if not width:
            raise InputError(f"{place}: POINTS comes before any PARAMETER line.")
        if "(" in text:
            if re.sub(r"\([^()]*\)|[\s,;]", "", text):
                raise InputError(f"{place}: put each point in parentheses of its own, as in POINTS (2 10) (4 10).")
            groups = [self._words(group, width) for group in re.findall(r"\(([^()]*)\)", text)]
        else:
            groups = [[word] for word in self._words(text)] if width == 1 else [self._words(text, width)]
        for group in groups:
            if len(group) != width:
                raise InputError(
                    f"{place}: the point ({' '.join(group)}) needs one value for each of {', '.join(self.parameters)}."
                    " Put each point in parentheses."
                )
        return [tuple(number(self._decimal(word, place), place) for word in group) for group in groups]

    def _data(self, text: str, place: str) -> None:
        if self.used >= len(self.points):
            raise InputError(f"{place}: the region {self.callpath!r} has more DATA lines than the {self.used} POINTS.")
        words = [None if word.lower() == "nan" else self._decimal(word, place) for word in self._words(text)]
        if not words:
            raise InputError(f"{place}: DATA has no values. `DATA nan` marks a missing measurement.")
        self.records.append(Record(self.callpath, self.metric, self.points[self.used], repetitions(words, place)))
        self.used += 1

    def _words(self, text: str, expected: int = 0) -> list[str]:
        words = re.sub(r";|,(?!\S)", " ", text.partition("#")[0]).split()
        is_list = len(words) == 1 and (expected > 1 or words[0].count(",") > 1 or words[0].count(".") > 1)
        return words[0].split(",") if is_list else words

    def _decimal(self, word: str, place: str) -> str:
        if "," in word and (not self.has_decimal_commas or "." in word):
            raise InputError(f"{place}: the comma in {word!r} is ambiguous. Write 1234.5, with spaces between values.")
        return word.replace(",", ".")


def _has_decimal_commas(text: str) -> bool:
    numbers = " ".join(re.findall(r"^\s*(?:DATA|POINTS)\b([^#\n]*)", text, re.I | re.M))
    with_comma = re.findall(r"\d+,\d+", numbers)
    return "." not in numbers and not all(map(_MAYBE_THOUSANDS.fullmatch, with_comma))


def read(path: Path) -> Measurements:
    path = file_to_read(path, _START.search)
    text = read_text(path)
    reader = _Reader(str(path), "," in text and _has_decimal_commas(text))
    target = {}
    for line_number, line in enumerate(text.split("\n"), 1):
        line, place = " ".join(line.split()), f"{path}, line {line_number}"
        if match := _TARGET.fullmatch(line):
            target = {name: number(value, place) for name, value in assignments(match[1], "p=4096").items()}
        elif line and not line.startswith("#"):
            keyword, _, rest = line.partition(" ")
            reader.take(keyword.upper(), rest, place)
    reader.end_series(f"{path}, at the end")
    return Measurements.from_records(reader.parameters, reader.records, target, str(path))


def write(measurements: Measurements, folder: Path) -> None:
    names = {name: re.sub(r"[\s,=]+", "_", name) for name in measurements.parameters}
    points = [tuple(point) for point in measurements.points.tolist()]
    lines = [f"PARAMETER {name}" for name in names.values()]
    lines += [f"POINTS ( {' '.join(str(plain(value)) for value in point)} )" for point in points]
    if measurements.target:
        lines.append("# TARGET " + " ".join(f"{names[name]}={plain(at)}" for name, at in measurements.target.items()))
    for (callpath, metric), records in groupby(measurements.records(), key=lambda record: record[:2]):
        values = {record.point: record.values for record in records}
        lines += ["", f"METRIC {' '.join(metric.split())}", f"REGION {' '.join(callpath.split())}"]
        lines += ["DATA " + " ".join(map(repr, values.get(point, [float("nan")]))) for point in points]
    (folder / "measurements.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
