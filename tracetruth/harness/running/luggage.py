"""A job's files, packed so that it can run on a machine that shares no disk with this one."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from tracetruth.harness.running.runner import Job
from tracetruth.scenarios.scenario import Scenario, load_scenario, shipped_scenarios
from tracetruth.scenarios.suite import Recorded


@dataclass(frozen=True)
class Luggage:
    job: Job
    """With absolute folders."""
    files: Mapping[Path, tuple[int, bytes]]
    """Each file's mode and content, by the absolute path that the job expects it at."""

    @classmethod
    def pack(cls, job: Job) -> Self:
        entry = job.case.entry
        sources = {
            path: path for detector in job.detectors if detector.program for path in detector.program.local_paths()
        }
        if isinstance(entry, Recorded):
            sources[entry.folder] = entry.folder
        elif entry.scenario.name not in shipped_scenarios() or entry.settings:
            sources.update(_scenario_files(entry.scenario.changed(entry.settings)))
        files = {
            _absolute(target / path.relative_to(source)): (path.stat().st_mode, path.read_bytes())
            for target, source in sources.items()
            for path in (source, *source.rglob("*"))
            if path.is_file()
        }
        return cls(_moved(job, Path("/"), frozenset()), files)

    def unpack(self, root: Path) -> Job:
        """Write the files below `root`, laid out as they were, and return the job that uses them there."""
        for path, (mode, content) in self.files.items():
            _below(root, path).parent.mkdir(parents=True, exist_ok=True)
            _below(root, path).write_bytes(content)
            _below(root, path).chmod(mode)
        job = _moved(self.job, root, frozenset(self.files))
        for program in filter(None, (detector.program for detector in job.detectors)):
            program.folder.mkdir(parents=True, exist_ok=True)
        return job


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _below(root: Path, path: Path) -> Path:
    return root / _absolute(path).relative_to("/")


def _program(scenario: Scenario) -> Mapping[str, object]:
    table = scenario.tables.get("program")
    return table if isinstance(table, Mapping) else {}


def _scenario_files(scenario: Scenario) -> Iterator[tuple[Path, Path]]:
    """Where a scenario expects each file that it names, and where that file is."""
    program = _program(scenario)
    if isinstance(trace := program.get("trace"), str):
        path = scenario.folder / trace
        # An OTF2 anchor file has its definitions and a folder of events beside it.
        parts = [path] if path.is_dir() else [path, path.with_suffix(".def"), path.with_suffix("")]
        yield from ((part, part) for part in parts)
    if isinstance(name := program.get("name"), str) and ":" in name:
        package = name.strip().replace(":", ".").partition(".")[0]
        for folder in (Path(), scenario.folder):
            found = (part for part in (package, f"{package}.py") if (folder / part).exists())
            yield from ((scenario.folder / part, folder / part) for part in found)


def _moved(job: Job, root: Path, files: frozenset[Path]) -> Job:
    entry = job.case.entry
    if isinstance(entry, Recorded):
        entry = replace(entry, folder=_below(root, entry.folder))
    else:
        scenario = entry.scenario.changed(entry.settings)
        trace = _program(scenario).get("trace")
        target = _absolute(scenario.folder / trace) if isinstance(trace, str) else None
        brought = target is not None and any(path.is_relative_to(target) for path in files)
        if scenario.name in shipped_scenarios() and not brought:
            folder = load_scenario(scenario.name).folder
        else:
            folder = _below(root, scenario.folder)
        settings = {"program.trace": str(_below(root, target))} if target is not None and brought else {}
        entry = replace(entry, scenario=replace(scenario, folder=folder), settings=settings)
    detectors = tuple(
        replace(one, program=replace(one.program, folder=_below(root, one.program.folder))) if one.program else one
        for one in job.detectors
    )
    return replace(job, case=replace(job.case, entry=entry), detectors=detectors)
