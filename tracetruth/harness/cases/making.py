"""Making a planned case, in the form in which a detector may see it."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.data.events import Events, Kind
from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.formats.findings import read_truth
from tracetruth.formats.registry import FORMATS, default_format, read, write_into, writers_named
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.fingerprint import fingerprint
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.cases.cache import cached
from tracetruth.harness.cases.inputs import input_name
from tracetruth.harness.cases.planning import PlannedCase
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.suite import Recorded
from tracetruth.support.errors import InputError
from tracetruth.support.hashing import content_hash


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

    def for_detector(self, coverage: Coverage, format: str | None) -> "ReadyCase":
        """A trace is summed for a detector of profiles, unless it names a format to say what it reads."""
        inputs = coverage.inputs or ()
        if format is None and "profile" in inputs and "trace" not in inputs and isinstance(self.data, Trace):
            return replace(self, data=time_profile(self.data), uninjected=None, folder=None)
        return self

    def write_data(self, folder: Path, format: str | None = None) -> None:
        """Write what a detector may see into the new `folder`. A recorded run keeps the files that its tracer wrote."""
        source = self.folder / "data" if self.folder and (self.folder / "data").is_dir() else self.folder
        if source is not None and (format is None or _is_in(format, source)):
            # Not copy2: the time at which a run was recorded could tell which run it is.
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("truth.json"), copy_function=shutil.copyfile)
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
                read(entry.folder), read_truth(entry.folder), content_hash(entry.content()), folder=entry.folder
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
