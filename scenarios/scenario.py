"""Scenario files: finding, loading and changing them."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import tomli_w

from tracetruth.support.assignments import assignment
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.text import MOST_LEVELS, check_format, parse_toml, plain_keys, read_toml

SCENARIO_FORMAT = 1
SHIPPED = Path(__file__).parent / "files"
RECORDINGS = Path(__file__).parent / "recordings"


@dataclass(frozen=True)
class Scenario:
    """The tables of a scenario file. They are checked when a case is made from them."""

    tables: Mapping[str, Any]
    name: str = "scenario"
    folder: Path = field(default_factory=Path)
    """Where the paths in it start from."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", _tidy(self.tables))
        check_format(self.tables, SCENARIO_FORMAT, self.name)
        if not isinstance(self.seed, int):
            raise InputError(f"{self.name}: the seed must be a whole number, not {self.seed!r}.")

    @property
    def seed(self) -> int:
        seed: int = self.tables.get("seed", 1)
        return seed

    @property
    def description(self) -> str:
        return str(self.tables.get("description", ""))

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with values set by dotted key, such as `program.ranks` or `cause.0.factor`."""
        tables = copy.deepcopy(dict(self.tables))
        for key, value in settings.items():
            *path, last = key.lower().replace("[", ".").replace("]", "").split(".")
            if len(path) >= MOST_LEVELS:
                raise InputError(f"The key {key[:40]}... has {len(path) + 1:,} parts, and the limit is {MOST_LEVELS}.")
            table: Any = tables
            for part in path:
                table = _step_into(table, part.strip(), key)
            _one_table(table, key)[last.strip()] = value
        return replace(self, tables=tables)

    def to_toml(self) -> str:
        return tomli_w.dumps({"format": SCENARIO_FORMAT, **self.tables})


def _tidy(tables: Mapping[str, Any]) -> dict[str, Any]:
    tidy = plain_keys(tables)
    # `[cause]` for `[[cause]]` is an easy slip, and can only mean one thing.
    for name in ("cause", "effect"):
        if isinstance(tidy.get(name), Mapping) and "choose" not in tidy[name]:
            tidy[name] = [tidy[name]]
    if isinstance(tidy.get("machine"), str):
        tidy["machine"] = {"preset": tidy["machine"]}
    for name, table in tidy.items():
        if isinstance(table, Mapping):
            tidy[name] = plain_keys(table)
        elif isinstance(table, list):
            tidy[name] = [plain_keys(entry) if isinstance(entry, Mapping) else entry for entry in table]
    return tidy


def _step_into(table: Any, part: str, key: str) -> Any:
    if (isinstance(table, list) or table == {}) and part.isdecimal():
        if int(part) >= len(table):
            raise InputError(f"Cannot set {key}: there are {len(table)} such tables, counted from 0.")
        return table[int(part)]
    return _one_table(table, key).setdefault(part, {})


def _one_table(table: Any, key: str) -> dict[str, Any]:
    if isinstance(table, list) and len(table) == 1:
        table = table[0]
    if not isinstance(table, dict):
        raise InputError(f"Cannot set {key}: that is not a key of one table. Number the table, as in cause.0.factor.")
    return table


def parse_setting(text: str) -> tuple[str, Any]:
    """The key and value of `program.ranks=256`. A value that is not TOML is taken as text."""
    key, value = assignment(text, "KEY=VALUE, such as program.ranks=256")
    try:
        return key, parse_toml(f"value = {value}", "--set")["value"]
    except InputError:
        return key, value


def shipped_scenarios() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in SHIPPED.rglob("*.toml")))


def shipped_recordings() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(RECORDINGS.glob("*/truth.json"))}


def path_or_recording(name: str | Path, folder: Path = Path()) -> Path:
    """The path, or if there is nothing there, the recording of that name that ships with the package."""
    path = folder / name
    return path if path.exists() else shipped_recordings().get(str(name), path)


def load_scenario(source: str | Path | Scenario) -> Scenario:
    """The scenario in a file, or the shipped one of that name."""
    if isinstance(source, Scenario):
        return source
    path = Path(source)
    if path.is_file():
        return Scenario(read_toml(path), str(path), path.parent)
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"The scenario file {path} does not exist.")
    shipped = shipped_scenarios()
    name = known_name("scenario", str(source), shipped)
    return Scenario(read_toml(shipped[name]), name)
