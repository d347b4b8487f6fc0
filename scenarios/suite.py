"""Suites: the scenarios and recorded runs on which detectors are scored."""

import glob
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, ValidationInfo, field_validator

from tracetruth.scenarios.scenario import Scenario, load_scenario, shipped_recordings, shipped_scenarios
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.hashing import content_hash, file_hash
from tracetruth.support.limits import Limit
from tracetruth.support.randomness import key_of
from tracetruth.support.text import Settings, check_format, plain_keys, read_toml, validate

SUITE_FORMAT = 1
SHIPPED = Path(__file__).parent / "suites"
DEFAULT_SEEDS = 10
CASES = Limit("cases", "TRACETRUTH_MAX_CASES", 100_000)
_MILLION = 1_000_000


@dataclass(frozen=True)
class Generated:
    """A scenario, which gives one case per seed."""

    name: str
    scenario: Scenario
    """As in its file."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed_offset: int = 0
    """Added to each seed, so that its draws differ from the other scenarios'."""

    def content(self) -> Any:
        tables = self.scenario.changed({**self.settings, "seed": self.seed_offset}).tables
        return {key: table for key, table in tables.items() if key not in ("description", "format")}


@dataclass(frozen=True)
class Recorded:
    """A folder with a run's files and its `truth.json`, which is one case."""

    name: str
    folder: Path

    def content(self) -> Any:
        files = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): file_hash(path) for path in files}


@dataclass(frozen=True)
class Suite:
    """The scenarios and recorded runs of an exam. `load_suite` gives one."""

    name: str
    entries: tuple[Generated | Recorded, ...]
    version: int = 1
    description: str = ""
    seeds: int = DEFAULT_SEEDS
    """How many cases of each scenario are made, unless the user says otherwise."""
    weak_causes_count: bool = False
    """Whether a planted cause must be found however little it costs. Else the weakest are decoys."""

    def content_hash(self) -> str:
        """Changes with any scenario's values and any recorded file, but not with comments or descriptions."""
        return content_hash({entry.name: entry.content() for entry in self.entries})

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with values set by dotted key in every scenario."""
        if "seed" in plain_keys(settings):
            raise InputError("The seed is not a setting here. Give it as --first-seed, or for one case as --seed.")
        if settings and not any(isinstance(entry, Generated) for entry in self.entries):
            raise InputError(f"{self.name} has only recorded runs, so there is nothing in it to set.")
        entries = (
            replace(entry, settings={**entry.settings, **settings}) if isinstance(entry, Generated) else entry
            for entry in self.entries
        )
        return replace(self, entries=tuple(entries))


SuiteSource = str | Path | Scenario | Suite
"""A suite; or a shipped name, a suite or scenario file, a scenario, or a folder of recorded runs."""


class _Variant(Settings):
    scenario: str
    name: str | None = None
    changes: dict[str, Any] = Field(default_factory=dict, alias="set")
    each: dict[str, Any] = Field(default_factory=dict)


class _SuiteFile(Settings):
    format: int = SUITE_FORMAT
    version: PositiveInt = 1
    description: str = ""
    seeds: PositiveInt = DEFAULT_SEEDS
    own_seeds: bool = False
    weak_causes_count: bool = False
    suites: list[str] = Field(default_factory=list)
    scenarios: list[_Variant] = Field(default_factory=list)
    runs: list[str] = Field(default_factory=list)

    @field_validator("suites", "scenarios", "runs", mode="before")
    @classmethod
    def _listed(cls, value: Any, info: ValidationInfo) -> Any:
        entries = value if isinstance(value, list) else [value]
        is_scenarios = info.field_name == "scenarios"
        return [{"scenario": entry} if is_scenarios and isinstance(entry, str) else entry for entry in entries]


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def load_suite(source: SuiteSource) -> Suite:
    """A shipped suite or a suite file; or else, as a suite, one scenario or recording, or a folder of runs.

    >>> [entry.name for entry in load_suite("smoke").entries[:2]]
    ['any-imbalance', 'any-delay']
    """
    if isinstance(source, Suite):
        return source
    if isinstance(source, Scenario):
        return Suite(source.name, (Generated(Path(source.name).stem, source),), description=source.description)
    return _load(str(source).strip(), Path(), ())


def _load(source: str, folder: Path, including: tuple[Path, ...]) -> Suite:
    path, name = folder / source, source.lower()
    if path.is_file():
        is_suite = {"scenarios", "suites", "runs"} & plain_keys(read_toml(path)).keys()
        return _read(path, including) if is_suite else load_suite(load_scenario(path))
    # Names come before folders, so that `bench smoke --out smoke` can be run again.
    if name in shipped_suites():
        return _read(shipped_suites()[name], including)
    if name in shipped_scenarios():
        return load_suite(load_scenario(name))
    if path.is_dir():
        return Suite(path.resolve().name, tuple(_runs_in(path)))
    if name in shipped_recordings():
        return Suite(name, (Recorded(name, shipped_recordings()[name]),))
    if path.suffix or len(Path(source).parts) > 1:
        raise InputError(f"The suite {path} does not exist.")
    raise unknown_name("suite or scenario", source, [*shipped_suites(), *shipped_scenarios()])


def _read(path: Path, including: tuple[Path, ...]) -> Suite:
    if path.resolve() in including:
        raise InputError(f"The suite {path} includes itself.")
    document = plain_keys(read_toml(path))
    check_format(document, SUITE_FORMAT, str(path))
    file = validate(_SuiteFile, document, str(path))
    try:
        parts = [_load(name, path.parent, (*including, path.resolve())) for name in file.suites]
        listed = [entry for part in parts for entry in part.entries]
        for variant in file.scenarios:
            listed += _generated(variant, path.parent, len(listed))
        listed += [run for pattern in file.runs for run in _runs_matching(pattern, path.parent)]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    listed = [_with_own_seeds(entry) if file.own_seeds and isinstance(entry, Generated) else entry for entry in listed]
    entries: dict[str, Generated | Recorded] = {}
    for entry in listed:
        if entries.setdefault(entry.name, entry) != entry:
            raise InputError(f"{path} has 2 different entries named {entry.name!r}. Give each a name of its own.")
    if not entries:
        raise InputError(f"The suite {path} has no cases. List some under scenarios or runs.")
    weak_count = file.weak_causes_count or any(part.weak_causes_count for part in parts)
    return Suite(path.stem, tuple(entries.values()), file.version, file.description, file.seeds, weak_count)


def _with_own_seeds(entry: Generated) -> Generated:
    # In whole millions, so that the seed that was asked for can still be read in the last digits.
    return replace(entry, seed_offset=(1 + key_of(entry.name) % _MILLION) * _MILLION)


def _generated(variant: _Variant, folder: Path, earlier: int) -> Iterator[Generated]:
    beside = folder / variant.scenario
    is_path = beside.is_file() or beside.suffix == ".toml"
    scenario = load_scenario(beside if is_path else variant.scenario)
    settings, each = dict(_dotted(variant.changes)), dict(_lists_in(variant.each))
    name = variant.name or Path(scenario.name).stem + "".join(f",{key}={value}" for key, value in settings.items())
    for key, values in each.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"each needs a list of values for {key}, not {values!r}.")
    CASES.check(earlier + prod(map(len, each.values())), f"With `each` of {name}, the suite")
    for values in product(*each.values()):
        yield Generated("/".join(map(str, (name, *values))), scenario, settings | dict(zip(each, values, strict=True)))


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `program.ranks = 4` as nested tables. This makes them dotted keys again, down to a table's values."""
    for key, value in table.items():
        is_table = sum(not part.isdecimal() for part in f"{prefix}{key}".split(".")) == 1
        if is_table and isinstance(value, Mapping) and "choose" not in value:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _lists_in(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """As `_dotted`, at any depth: the values of `each` are lists, and never tables."""
    for key, value in table.items():
        if isinstance(value, Mapping) and value and "choose" not in value:
            yield from _lists_in(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _runs_matching(pattern: str, folder: Path) -> list[Recorded]:
    literal = (folder / pattern).is_dir()
    found = [pattern] if literal else sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (may be absolute)
    names = [name for name in found if any((folder / name).rglob("truth.json"))]
    if not names:
        raise InputError(f"No folder with a truth.json matches {folder / pattern}.")
    runs = []
    for name in names:
        for run in _runs_in(folder / name):
            parts = (name / run.folder.relative_to(folder / name)).parts
            runs.append(replace(run, name="/".join(part for part in parts if part not in ("..", "/")) or run.name))
    return runs


def _runs_in(folder: Path) -> list[Recorded]:
    if (folder / "truth.json").is_file():
        return [Recorded(folder.resolve().name, folder)]
    runs = sorted(path.parent for path in folder.rglob("truth.json"))
    if not runs:
        raise InputError(f"{folder} holds no run with a truth.json.")
    return [Recorded(run.relative_to(folder).as_posix(), run) for run in runs]
