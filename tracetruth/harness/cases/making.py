"""The cases of a suite: planning them, making them, and naming them by their content."""

import os
import pickle
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import tomli_w

from tracetruth.data.truth import Truth
from tracetruth.formats.findings import read_truth
from tracetruth.formats.registry import FORMATS, default_format, read, write_into
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.fingerprint import fingerprint, generator_hash
from tracetruth.scenarios.scenario import Scenario, parse_setting, shipped_scenarios
from tracetruth.scenarios.suite import Generated, Recorded, Suite
from tracetruth.support.errors import InputError
from tracetruth.support.hashing import content_hash
from tracetruth.support.output import new_file

_INPUT_NAMES = {"Experiment": "table", "PhaseProfile": "series"}


def input_name(data_type: type | str) -> str:
    """The name under which detectors declare this type of data."""
    name = data_type if isinstance(data_type, str) else data_type.__name__
    return _INPUT_NAMES.get(name, name.lower())


@dataclass(frozen=True)
class PlannedCase:
    entry: Generated | Recorded
    number: int | None = None
    """The seed that the user asked for."""

    @property
    def seed(self) -> int | None:
        """The seed that the scenario gets."""
        return self.entry.seed_offset + (self.number or 0) if isinstance(self.entry, Generated) else None

    @property
    def id(self) -> str:
        return self.entry.name if self.number is None else f"{self.entry.name}@{self.number}"

    def arguments(self) -> str:
        """What names this case to `tracetruth reproduce`."""
        if isinstance(self.entry, Recorded):
            return shlex.quote(os.path.normpath(self.entry.folder))
        settings = [word for pair in self.entry.settings.items() for word in ("--set", _setting_text(*pair))]
        return shlex.join([self.entry.scenario.name, "--seed", str(self.seed), *settings])


def _setting_text(key: str, value: Any) -> str:
    is_word = isinstance(value, str) and parse_setting(f"{key}={value}")[1] == value
    return f"{key}={value if is_word else _inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            "{"
            + ",".join(f"{key if key.isidentifier() else _inline(key)}={_inline(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()


def plan(suite: Suite, seeds: int | None = None, first_seed: int = 1) -> list[PlannedCase]:
    """`seeds` cases of each scenario, and each recorded run once."""
    count = suite.seeds if seeds is None else seeds
    if count < 1:
        raise InputError(f"With {count} seeds there are no cases, and no cases prove nothing. Give 1 or more.")
    numbers = range(first_seed, first_seed + count)
    return [
        PlannedCase(entry, seed)
        for entry in suite.entries
        for seed in (numbers if isinstance(entry, Generated) else [None])
    ]


@dataclass(frozen=True)
class ReadyCase:
    data: Any
    truth: Truth
    hash: str
    uninjected: Any = None
    """For an injection into a real trace, the data without it."""
    folder: Path | None = None
    """A recorded run's own files."""

    @property
    def input(self) -> str:
        return input_name(type(self.data))

    @cached_property
    def without_injection(self) -> "ReadyCase | None":
        return None if self.uninjected is None else replace(self, data=self.uninjected, uninjected=None)

    def write_data(self, folder: Path, format: str | None = None) -> None:
        """Write what a detector may see into the new `folder`. A recorded run keeps the files that its tracer wrote."""
        source = self.folder / "data" if self.folder and (self.folder / "data").is_dir() else self.folder
        if source is not None and (format is None or FORMATS.find(format).recognises(source)):
            # Not copy2: the time at which a run was recorded could tell which run it is.
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("truth.json"), copy_function=shutil.copyfile)
            for path in (folder, *folder.rglob("*")):
                os.utime(path)
                path.chmod(0o755 if path.is_dir() else 0o644)
        else:
            folder.mkdir(parents=True)
            write_into(self.data, folder, format or default_format(self.data))


def make_case(planned: PlannedCase, cache_folder: Path | None = None) -> ReadyCase:
    entry = planned.entry
    try:
        if isinstance(entry, Recorded):
            return ReadyCase(
                read(entry.folder), read_truth(entry.folder), content_hash(entry.content()), folder=entry.folder
            )
        scenario = entry.scenario.changed({**entry.settings, "seed": planned.seed})
        return _cached(scenario, cache_folder) if cache_folder and _is_self_contained(scenario) else _generate(scenario)
    except InputError as error:
        raise InputError(f"Case {planned.id}: {error}") from error


def _generate(scenario: Scenario) -> ReadyCase:
    case = simulate(scenario)
    uninjected = None
    if not case.truth.complete and case.truth.causes:
        uninjected = simulate(replace(scenario, tables={**scenario.tables, "cause": []})).data
    return ReadyCase(case.data, case.truth, fingerprint(case), uninjected)


def _is_self_contained(scenario: Scenario) -> bool:
    """Whether the tables say everything. A user's program or trace could change behind a cache's back."""
    program = scenario.tables.get("program", {})
    if not isinstance(program, Mapping):
        return False
    return ":" not in str(program.get("name", "")) and ("trace" not in program or scenario.name in _shipped())


@cache
def _shipped() -> frozenset[str]:
    return frozenset(shipped_scenarios())


def _cached(scenario: Scenario, folder: Path) -> ReadyCase:
    path = folder / f"{content_hash([scenario.tables, generator_hash()])}.pickle"
    try:
        case: ReadyCase = pickle.loads(path.read_bytes())
    except (OSError, pickle.UnpicklingError, EOFError):
        case = _generate(scenario)
        with new_file(path, force=True) as draft:
            draft.write_bytes(pickle.dumps(case, pickle.HIGHEST_PROTOCOL))
    return case
