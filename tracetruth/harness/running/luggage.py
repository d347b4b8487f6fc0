"""A job's files, packed so that it can run on a machine that shares no disk with this one."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from tracetruth.harness.running.runner import Job
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.own_files import data_files, named_paths, own_package
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.suite import Recorded


@dataclass(frozen=True)
class Luggage:
    job: Job
    """With absolute folders."""
    files: Mapping[Path, tuple[int, bytes]]
    """Each file's mode and content, by the absolute path that the job expects it at."""

    path_settings: Mapping[str, Path]
    """The scenario's keys that name some of these files."""

    @classmethod
    def pack(cls, job: Job) -> Self:
        entry, paths = job.case.entry, {}
        sources = {
            path: path for detector in job.detectors if detector.program for path in detector.program.local_paths()
        }
        if isinstance(entry, Recorded):
            sources[entry.folder] = entry.folder
        else:
            scenario = drawn(job.case.scenario())
            sources.update(_scenario_files(scenario))
            paths = {key: _absolute(path) for key, path in named_paths(scenario).items()}
            job = replace(job, case=replace(job.case, entry=replace(entry, scenario=scenario, settings={})))
        files = {
            _absolute(target / path.relative_to(source)): (path.stat().st_mode, path.read_bytes())
            for target, source in sources.items()
            for path in (source, *source.rglob("*"))
            if path.is_file()
        }
        return cls(_moved(job, Path("/"), paths), files, paths)

    def unpack(self, root: Path) -> Job:
        """Write the files below `root`, laid out as they were, and return the job that uses them there."""
        for path, (mode, content) in self.files.items():
            _below(root, path).parent.mkdir(parents=True, exist_ok=True)
            _below(root, path).write_bytes(content)
            _below(root, path).chmod(mode)
        job = _moved(self.job, root, self.path_settings)
        for program in filter(None, (detector.program for detector in job.detectors)):
            program.folder.mkdir(parents=True, exist_ok=True)
        return job


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _below(root: Path, path: Path) -> Path:
    return root / _absolute(path).relative_to("/")


def _scenario_files(scenario: Scenario) -> Iterator[tuple[Path, Path]]:
    """Where a scenario expects each file that it names, and where that file is."""
    yield from ((path, path) for path in data_files(scenario))
    if package := own_package(scenario):
        for folder in (Path(), scenario.folder):
            found = (part for part in (package, f"{package}.py") if (folder / part).exists())
            yield from ((scenario.folder / part, folder / part) for part in found)


def _moved(job: Job, root: Path, path_settings: Mapping[str, Path]) -> Job:
    entry = job.case.entry
    if isinstance(entry, Recorded):
        entry = replace(entry, folder=_below(root, entry.folder))
    else:
        scenario = replace(entry.scenario, folder=_below(root, entry.scenario.folder))
        settings = {key: str(_below(root, path)) for key, path in path_settings.items()}
        entry = replace(entry, scenario=scenario, settings=settings)
    detectors = tuple(
        replace(one, program=replace(one.program, folder=_below(root, one.program.folder))) if one.program else one
        for one in job.detectors
    )
    return replace(job, case=replace(job.case, entry=entry), detectors=detectors)
