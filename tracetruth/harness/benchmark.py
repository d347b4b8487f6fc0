"""Scoring detectors on a suite."""

import json
import platform
import re
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from tracetruth.harness import defaults
from tracetruth.harness.cases import PlannedCase, makers_hash, plan, shuffled
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.identity import sources_of
from tracetruth.harness.detectors.specs import DetectorSpec, load_detectors, split_settings
from tracetruth.harness.gate.ci_reports import JUNIT_FILE, junit_text
from tracetruth.harness.results.files import write_reports
from tracetruth.harness.results.records import CaseRecord, DetectorRecord, RunRecord
from tracetruth.harness.results.store import SUMMARY_FILE, Journal, load_results, merged
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.runner import Job, local_cores, run_locally
from tracetruth.scenarios.suite import Suite, SuiteSource, load_suite
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.output import json_text, write_text

Progress = Callable[[int, int], None]
"""Is told the numbers of finished and of all cases."""
Finish = Callable[[Results], None]
"""Adds files to the output folder. It is called before the run counts as finished, so a failure can be repeated."""

_LIBRARIES = ("numpy", "scipy", "pandas", "simpy", "numba", "networkx", "pywavelets", "pydantic", "otf2")


def bench(
    suite: SuiteSource,
    *,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    out: str | Path | None = None,
    seeds: int | None = None,
    first_seed: int = 1,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = defaults.TIMEOUT_S,
    shard: tuple[int, int] = (1, 1),
    cache: str | Path | None = None,
    force: bool = False,
    resume: bool = True,
    progress: Progress | None = None,
    finish: Finish | None = None,
) -> Results:
    """Score detectors, by default the built-in one, on `seeds` cases of each of a suite's scenarios.

    - `suite` is a name, a suite or scenario file, or a folder of recorded runs. Its seeds start at `first_seed`.
    - `settings` change the scenarios by dotted key; `detector.NAME` sets a parameter of the first detector.
    - `out` gets each case as it finishes. An interrupted run resumes if its detectors are unchanged; a gate passes
      `resume=False`. `force` replaces a finished one.
    - `workers` cases run at a time, or they go to the Dask `scheduler`. `shard=(2, 4)` runs the second quarter.
    - `timeout_s` is a detector's time for one case, and `cache` a folder that keeps generated cases.
    - `progress(done, count)` is called after each case, and `finish(results)` before `out` is marked as finished.

    >>> results = bench("any-imbalance", detectors="silent", seeds=2, workers=1)
    >>> results.summary["detectors"]["silent"]["recall"]
    0.0
    """
    changes, parameters = split_settings(settings)
    exam = load_suite(suite).changed(changes)
    planned = plan(exam, seeds, first_seed)
    chosen = load_detectors(detectors, parameters)
    means = Means(workers, scheduler, cache, progress)
    run = identified(run_record(exam, planned, chosen), planned, chosen, timeout_s)
    with conducted(run, _shard(planned, *shard), chosen, means, out, force=force, resume=resume) as results:
        if shard[1] == 1 and not any(map(results.graded, results.detectors)):
            results.require_cases()
        write_outputs(results, out, finish)
    return results


@dataclass(frozen=True)
class Means:
    """How the cases are run, which changes no result."""

    workers: int | None = None
    scheduler: str | None = None
    cache: str | Path | None = None
    progress: Progress | None = None


@contextmanager
def conducted(
    run: RunRecord,
    planned: Sequence[PlannedCase],
    detectors: Sequence[Detector],
    means: Means,
    out: str | Path | None,
    *,
    force: bool = False,
    resume: bool = True,
) -> Iterator[Results]:
    """Run the cases that `out` does not hold yet, and yield all results while we are still its only writer."""
    packed = tuple(PackedDetector.of(detector, travelling=means.scheduler is not None) for detector in detectors)
    timeout_s = defaults.TIMEOUT_S if run.timeout_s is None else run.timeout_s
    cache = Path(means.cache) if means.cache else None
    with ExitStack() as stack:
        journal = None if out is None else stack.enter_context(Journal(Path(out), run, force=force, resume=resume))
        done = {case.id: case for case in journal.earlier} if journal else {}
        jobs = [Job(case, packed, timeout_s, cache) for case in planned if case.id not in done]
        count, report = len(done) + len(jobs), means.progress or (lambda done, count: None)
        report(len(done), count)
        for record in stack.enter_context(closing(_run(jobs, means.workers, means.scheduler))):
            done[record.id] = record
            if journal:
                journal.add(record)
            report(len(done), count)
        yield Results.in_order(run, done.values())


def run_record(suite: Suite, planned: Sequence[PlannedCase], detectors: Sequence[Detector]) -> RunRecord:
    return RunRecord(
        tracetruth=version("tracetruth"),
        suite=suite.name,
        suite_version=suite.version,
        suite_hash=suite.content_hash(),
        cases=tuple(case.id for case in planned),
        detectors={
            one.name: DetectorRecord(spec=one.spec, coverage=one.coverage, parameters=dict(one.parameters))
            for one in detectors
        },
        weak_causes_count=suite.weak_causes_count,
    )


def identified(
    run: RunRecord, planned: Sequence[PlannedCase], detectors: Sequence[Detector], timeout_s: float
) -> RunRecord:
    """With what tells whether a later run is the same one: each detector's code, the libraries and the machine."""
    machine = {"platform": platform.platform(), "cores": local_cores(), "memory_bytes": psutil.virtual_memory().total}
    environment = {"python": platform.python_version(), "libraries": {name: version(name) for name in _LIBRARIES}}
    return run.model_copy(
        update={
            "tracetruth": version("tracetruth"),
            "detectors": {detector.name: _detector_record(detector) for detector in detectors},
            "timeout_s": timeout_s,
            "makers_hash": makers_hash(planned),
            "environment": {**environment, "machine": {**machine, "processor": _processor()}},
        }
    )


def _detector_record(detector: Detector) -> DetectorRecord:
    sources = sources_of(detector)
    # NumPy's numbers, and whatever else JSON lacks, are stored as their values or their text.
    parameters = json.loads(json.dumps(dict(detector.parameters), default=_plain))
    return DetectorRecord(
        spec=detector.spec,
        coverage=detector.coverage,
        parameters=parameters,
        identity=sources.hash(),
        libraries=sources.libraries,
    )


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _processor() -> str:
    with suppress(OSError, IndexError):
        return str(re.findall(r"^model name\s*:\s*(.*)", Path("/proc/cpuinfo").read_text(), re.M)[0])
    return platform.processor()


def _shard(planned: Sequence[PlannedCase], number: int, count: int) -> list[PlannedCase]:
    if not 1 <= number <= count <= len(planned):
        raise InputError(f"There is no shard {number}/{count} of {len(planned)} cases. Shards count from 1, as in 1/4.")
    # Shuffled, so that a detector that remembers its earlier cases learns nothing from their order.
    mine = shuffled(planned)[number - 1 :: count]
    # One case of each scenario goes first, so that a mistake in any of them shows early.
    samples = {case.entry.name: case.id for case in mine}
    return sorted(mine, key=lambda case: samples[case.entry.name] != case.id)


def _run(jobs: Sequence[Job], workers: int | None, scheduler: str | None) -> Generator[CaseRecord, None, None]:
    if scheduler is None:
        outcomes = run_locally(jobs, workers)
    else:
        from tracetruth.harness.running.cluster import run_on_cluster

        outcomes = run_on_cluster(jobs, scheduler)
    with closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                raise outcome
            yield outcome


def write_outputs(
    results: Results, out: str | Path | None, finish: Finish | None, curve_tables: Mapping[str, TextTable] | None = None
) -> None:
    """`summary.json` comes last, and so marks the run as finished."""
    if out is not None:
        write_reports(results, Path(out), curve_tables)
        write_text(Path(out, JUNIT_FILE), junit_text(results), force=True)
    if finish:
        finish(results)
    if out is not None:
        write_text(Path(out, SUMMARY_FILE), json_text(results.summary), force=True)


def save_results(results: Results, out: str | Path, *, force: bool = False, finish: Finish | None = None) -> None:
    """Write the folder that `bench` would have written."""
    with Journal(Path(out), results.run, force=force, resume=False) as journal:
        journal.add_all(results.cases)
        write_outputs(results, out, finish)


def merge_results(
    folders: Iterable[str | Path], *, out: str | Path | None = None, force: bool = False, finish: Finish | None = None
) -> Results:
    """Join the `folders` of shards, of other seeds, or of other detectors on the same suite. The rest is as in `bench`.

    >>> for seed in (1, 2):
    ...     _ = bench("any-delay", detectors="silent", seeds=1, first_seed=seed, out=f"seed-{seed}")
    >>> len(merge_results(["seed-1", "seed-2"]).cases)
    2
    """
    parts = [load_results(folder) for folder in folders]
    if not any(part.cases for part in parts):
        raise InputError("There are no results to merge.")
    results = merged(parts)
    if missing := len(results.run.cases) - len(results.cases):
        message = f"{missing} of the {len(results.run.cases)} planned cases are in none of these results."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    else:
        results.require_cases()
    if out is not None:
        save_results(results, out, force=force, finish=finish)
    return results
