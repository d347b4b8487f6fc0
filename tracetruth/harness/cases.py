"""A suite's cases: planning them, making them in the form in which a detector may see them, and caching them."""

import os
import pickle
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tomli_w

from tracetruth.data.events import Events, Kind
from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.formats.registry import FORMATS, default_format, read, write_into, writers_named
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.cases.recorded import STEPS, recorded_truth
from tracetruth.ground_truth.fingerprint import fingerprint
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.identity import Sources
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.own_files import data_files, named_paths, own_package
from tracetruth.scenarios.scenario import Scenario, parse_setting
from tracetruth.scenarios.suite import CASES, Generated, Recorded, Suite
from tracetruth.support.errors import InputError
from tracetruth.support.hashing import content_hash, file_hash
from tracetruth.support.output import OWN_PREFIX, new_file


@dataclass(frozen=True)
class PlannedCase:
    entry: Generated | Recorded
    number: int | None = None
    """The seed that the user asked for."""
    stored_arguments: str = ""
    """For a case that is made again from stored results, what named it then."""

    @property
    def seed(self) -> int | None:
        """The seed that the scenario gets."""
        return self.entry.seed_offset + (self.number or 0) if isinstance(self.entry, Generated) else None

    @property
    def id(self) -> str:
        return self.entry.name if self.number is None else f"{self.entry.name}@{self.number}"

    def scenario(self) -> Scenario:
        """Of a generated case: with its settings and its seed."""
        assert isinstance(self.entry, Generated)
        return self.entry.scenario.changed({**self.entry.settings, "seed": self.seed})

    def arguments(self) -> str:
        """What names this case to `tracetruth reproduce`."""
        if self.stored_arguments:
            return self.stored_arguments
        if isinstance(self.entry, Recorded):
            return shlex.quote(os.path.normpath(self.entry.folder))
        return shlex.join([self.entry.scenario.name, "--seed", str(self.seed), *set_options(self.entry.settings)])


def set_options(settings: Mapping[str, Any]) -> list[str]:
    """The settings as words of a command."""
    return [word for pair in settings.items() for word in ("--set", _setting_text(*pair))]


def _setting_text(key: str, value: Any) -> str:
    is_word = isinstance(value, str) and value.strip() and parse_setting(f"{key}={value}")[1] == value
    return f"{key}={value if is_word else _inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key if key.isidentifier() else _inline(key)}={_inline(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()


def plan(suite: Suite, seeds: int | None = None, first_seed: int = 1) -> list[PlannedCase]:
    """`seeds` cases of each scenario, and each recorded run once."""
    count = suite.seeds if seeds is None else seeds
    if count < 1:
        raise InputError(f"With {count} seeds there are no cases, and no cases prove nothing. Give 1 or more.")
    CASES.check(
        sum(count if isinstance(entry, Generated) else 1 for entry in suite.entries), f"This run of {suite.name}"
    )
    numbers = range(first_seed, first_seed + count)
    return [
        PlannedCase(entry, seed)
        for entry in suite.entries
        for seed in (numbers if isinstance(entry, Generated) else [None])
    ]


def shuffled(planned: Iterable[PlannedCase]) -> list[PlannedCase]:
    """In a fixed order that says nothing of their scenarios."""
    return sorted(planned, key=lambda case: content_hash(case.id))


_HIDDEN = ("truth.json", STEPS, "scalasca.json", f"{OWN_PREFIX}*")
"""The files of a recorded run that no detector sees."""
_INPUT_NAMES = {"Experiment": "table", "PhaseProfile": "series"}


def input_name(data_type: type | str) -> str:
    """The name under which detectors declare this type of data."""
    name = data_type if isinstance(data_type, str) else data_type.__name__
    return _INPUT_NAMES.get(name, name.lower())


def inputs_in(format: str) -> tuple[str, ...]:
    """The sorts that a format holds. A name such as `csv` stands for several formats."""
    return tuple(sorted({input_name(FORMATS[name].holds) for name in writers_named(format)}))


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

    @cached_property
    def as_profile(self) -> "ReadyCase":
        return replace(self, data=time_profile(self.data), uninjected=None, folder=None)

    @cached_property
    def as_series(self) -> "ReadyCase":
        from tracetruth.analyzers.dynamics.phases import phase_profile

        return replace(self, data=phase_profile(self.data), uninjected=None, folder=None)

    def for_detector(self, coverage: Coverage, format: str | None) -> "ReadyCase":
        """A trace is summed for a detector that takes only series or profiles, or that reads a format of series."""
        held = inputs_in(format) if format else coverage.inputs or ("trace",)
        inputs = [name for name in held if name in (coverage.inputs or held)] or held
        if not isinstance(self.data, Trace) or "trace" in inputs:
            return self
        if "profile" in inputs:
            # A writer of profiles sums the trace itself, and a recorded run may have its tracer's own profile.
            return self if format else self.as_profile
        return self.as_series if "series" in inputs else self

    def write_data(self, folder: Path, format: str | None = None) -> None:
        """Write what a detector may see into the new `folder`. A recorded run keeps the files that its tracer wrote."""
        source = self.folder / "data" if self.folder and (self.folder / "data").is_dir() else self.folder
        if source is not None and (format is None or _is_in(format, source)):
            # Not copy2: the time at which a run was recorded could tell which run it is.
            shutil.copytree(
                source,
                folder,
                ignore=shutil.ignore_patterns(*_HIDDEN),
                copy_function=shutil.copyfile,
            )
            for path in (folder, *folder.rglob("*")):
                os.utime(path)
                path.chmod(0o755 if path.is_dir() else 0o644)
        else:
            folder.mkdir(parents=True)
            write_into(self.data, folder, format or default_format(self.data))


def _is_in(format: str, folder: Path) -> bool:
    return any(FORMATS[name].recognises(folder) for name in writers_named(format))


def make_case(planned: PlannedCase, cache_folder: Path | None = None) -> ReadyCase:
    entry = planned.entry
    try:
        if isinstance(entry, Recorded):
            return ReadyCase(
                read(entry.folder), recorded_truth(entry.folder), content_hash(entry.content()), folder=entry.folder
            )
        return cached(_generate, planned.scenario(), cache_folder) if cache_folder else _generate(planned.scenario())
    except InputError as error:
        raise InputError(f"Case {planned.id}: {error}") from error


def _generate(scenario: Scenario) -> ReadyCase:
    case = simulate(scenario)
    uninjected = None
    if not case.truth.complete and case.truth.causes:
        uninjected = simulate(replace(scenario, tables={**scenario.tables, "cause": []})).data
    return ReadyCase(_in_name_order(case.data), case.truth, fingerprint(case), _in_name_order(uninjected))


def _in_name_order(data: Any) -> Any:
    """The simulator defines regions as it first meets them, so a planted lock would stand next to its region."""
    if not isinstance(data, Trace):
        return data
    regions = data.definitions.regions
    order = sorted(range(len(regions)), key=lambda ref: (regions[ref].name, regions[ref].file, regions[ref].line))
    new_ref = np.argsort(order).astype(np.int32)

    def renumbered(events: Events) -> Events:
        ref, of_regions = events.ref.copy(), events.of_kind(Kind.ENTER, Kind.LEAVE)
        ref[of_regions] = new_ref[ref[of_regions]]
        return replace(events, ref=ref)

    return replace(
        data,
        definitions=replace(data.definitions, regions=tuple(regions[ref] for ref in order)),
        events=renumbered(data.events),
        unmended=None if data.unmended is None else renumbered(data.unmended),
        visits=replace(data.visits, region=new_ref[data.visits.region]),
        callpaths=replace(data.callpaths, region=new_ref[data.callpaths.region]),
    )


Made = TypeVar("Made")

_GENERATING_PACKAGES = (
    *("data", "formats", "ground_truth"),
    *("scenarios", "simulator", "assembly", "model", "support"),
)
_PLUG_INS = ("cases", "causes", "effects", "experiments", "formats", "programs")


def cached(generate: Callable[[Scenario], Made], scenario: Scenario, folder: Path) -> Made:
    """What `generate` gives, from the folder if it is there."""
    resolved = drawn(scenario)
    # A user's program, trace or machine file could change behind the cache's back.
    if own_package(resolved) or named_paths(resolved):
        return generate(scenario)
    path = folder / f"{content_hash([scenario.tables, _generator_hash()])}.pickle"
    with suppress(OSError, pickle.UnpicklingError, EOFError), path.open("rb") as file:
        # Loading a pickle runs code, so another user's file is never loaded.
        if os.fstat(file.fileno()).st_uid == os.getuid():
            stored: Made = pickle.load(file)
            return stored
    case = generate(scenario)
    with new_file(path, force=True) as draft:
        draft.write_bytes(pickle.dumps(case, pickle.HIGHEST_PROTOCOL))
        draft.chmod(0o644)
    return case


@cache
def _generator_hash() -> str:
    """Changes with the code, plug-ins and presets that make cases, and the libraries whose objects a case holds."""
    folders = [Path(import_module(f"tracetruth.{name}").__path__[0]) for name in _GENERATING_PACKAGES]
    files = [path for folder in folders for pattern in ("*.py", "*.toml") for path in sorted(folder.rglob(pattern))]
    files.append(Path(__file__))
    plug_ins, offered = Sources(), entry_points()
    for entry in (entry for name in _PLUG_INS for entry in offered.select(group=f"tracetruth.{name}")):
        plug_ins.add_package(entry.module.partition(".")[0], own=True)
    libraries = map(version, ("tracetruth", "numpy", "pandas", "pydantic"))
    return content_hash([*map(file_hash, files), plug_ins.hash(), *libraries])


def scenario_files(scenario: Scenario) -> Iterator[tuple[Path, Path]]:
    """Where a scenario with its values drawn expects each of the user's files, and where that file is."""
    yield from ((path, path) for path in data_files(scenario))
    if package := own_package(scenario):
        for folder in (Path(), scenario.folder):
            found = (part for part in (package, f"{package}.py") if (folder / part).exists())
            yield from ((scenario.folder / part, folder / part) for part in found)


def makers_hash(planned: Iterable[PlannedCase]) -> str:
    """Changes with what makes these cases beyond the suite's values: our code, and the user's programs and files."""
    scenarios = (drawn(case.scenario()) for case in planned if isinstance(case.entry, Generated))
    named = {source for scenario in scenarios for _, source in scenario_files(scenario)}
    files = {path for source in named for path in (source, *source.rglob("*")) if path.is_file()}
    return content_hash([_generator_hash(), sorted(file_hash(path) for path in files if path.suffix != ".pyc")])
