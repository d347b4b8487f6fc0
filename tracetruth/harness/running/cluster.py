"""Running jobs on a Dask cluster. Its workers need tracetruth, and no disk in common with us."""

import os
import pickle
import tempfile
import uuid
import warnings
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Self

from tracetruth.harness.cases import scenario_files
from tracetruth.harness.results.records import CaseRecord
from tracetruth.harness.running.runner import Job, Runner, run_in
from tracetruth.harness.running.sandbox import Sandbox
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.own_files import named_paths
from tracetruth.scenarios.suite import Recorded
from tracetruth.support.errors import InputError, TracetruthWarning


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
            sources.update(scenario_files(scenario))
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


CONNECT_LIMIT_S = 15
# Enough to keep a large cluster busy, without holding every recorded run of a suite in memory at once.
JOBS_IN_FLIGHT = 1000

_idle: defaultdict[str, list[Sandbox]] = defaultdict(list)
"""On a worker: by run, the processes that wait for its next job."""


def run_on_cluster(jobs: Sequence[Job], address: str) -> Generator[CaseRecord | InputError, None, None]:
    """Each job's record, as it finishes. Dask gives a dead worker's jobs to the others."""
    client, run = _connect(address), uuid.uuid4().hex
    import distributed

    waiting = iter(jobs)
    running: dict[Any, Job] = {}
    finished = distributed.as_completed(loop=client.loop)

    def remote(name: str, *arguments: Any) -> Any:
        # The scheduler unpickles every task, and may have Dask alone. A local function travels as code, where one
        # of this module would travel as a name to import; and the job travels as bytes.
        import tracetruth.harness.running.cluster as ours

        return getattr(ours, name)(*arguments)

    def submit(count: int) -> None:
        for job in islice(waiting, count):
            future = client.submit(
                remote, "_work", run, version("tracetruth"), pickle.dumps(Luggage.pack(job)), pure=False
            )
            running[future] = job
            finished.add(future)

    try:
        submit(JOBS_IN_FLIGHT)
        for future in finished:
            yield _outcome(future, running.pop(future), address)
            submit(1)
    finally:
        with suppress(Exception):
            if client.status == "running":
                client.cancel(list(running))
                client.run(remote, "_release", run, on_error="ignore")
        client.close()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'tracetruth[dask]'") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_LIMIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}. Start one: dask scheduler") from error
    if not client.nthreads():
        warnings.warn(f"The scheduler at {address} has no workers yet. Waiting.", TracetruthWarning, stacklevel=2)
    return client


def _outcome(future: Any, job: Job, address: str) -> CaseRecord | InputError:
    try:
        outcome: CaseRecord | InputError = pickle.loads(future.result())
    except Exception as error:
        return InputError(
            f"The cluster at {address} could not run {job.case.id}: {type(error).__name__}: {error}. "
            "Check that it is up and has tracetruth installed, then repeat the command to resume."
        )
    if isinstance(outcome, InputError):
        return outcome
    return outcome.model_copy(update={"arguments": job.case.arguments()})


def _work(run: str, wanted_version: str, packed: bytes) -> bytes:
    if version("tracetruth") != wanted_version:
        raise InputError(f"A worker has tracetruth {version('tracetruth')}, and the client {wanted_version}")
    # Not in the worker's own threads: they share one interpreter lock, and the OTF2 library is not thread-safe.
    try:
        sandbox = _idle[run].pop()
    except IndexError:
        sandbox = Sandbox(pickle.dumps(Runner()))
    try:
        with tempfile.TemporaryDirectory(prefix="luggage-") as root:
            return pickle.dumps(run_in(sandbox, pickle.loads(packed).unpack(Path(root))))
    finally:
        _idle[run].append(sandbox)


def _release(run: str) -> None:
    for sandbox in _idle.pop(run, []):
        sandbox.close()
