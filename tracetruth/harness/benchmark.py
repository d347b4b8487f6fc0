"""Scoring detectors on a suite."""

import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracetruth.harness import defaults
from tracetruth.harness.cases import PlannedCase, plan, shuffled
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.specs import DetectorSpec, load_detectors
from tracetruth.harness.gate.ci_reports import junit_text
from tracetruth.harness.results.files import write_reports
from tracetruth.harness.results.records import CaseRecord, DetectorRecord, RunRecord
from tracetruth.harness.results.store import Journal, load_results, merged
from tracetruth.harness.results.summary import Results
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.runner import Job, run_locally
from tracetruth.scenarios.suite import Suite, SuiteSource, load_suite
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.output import new_folder, write_text

Progress = Callable[[int, int], None]
"""Is told the numbers of finished and of all cases."""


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
    progress: Progress | None = None,
) -> Results:
    """Score detectors, by default the built-in one, on `seeds` cases of each of a suite's scenarios.

    With `out`, results are saved as they finish, and an interrupted run resumes. `shard=(2, 4)` runs the second
    quarter of the cases. `scheduler` is the address of a Dask scheduler, and `cache` a folder for generated cases.
    """
    exam = load_suite(suite).changed(settings or {})
    planned = plan(exam, seeds, first_seed)
    chosen = load_detectors(detectors)
    run = run_record(exam, planned, chosen)
    mine = _shard(planned, *shard)
    packed = tuple(PackedDetector.of(detector, travelling=scheduler is not None) for detector in chosen)
    with ExitStack() as stack:
        journal = None if out is None else stack.enter_context(Journal(Path(out), run, force=force))
        done = {case.id: case for case in journal.earlier} if journal else {}
        if done:
            warnings.warn(f"Resuming {out}, where {len(done)} cases are done.", TracetruthWarning, stacklevel=2)
        jobs = [Job(case, packed, timeout_s, Path(cache) if cache else None) for case in mine if case.id not in done]
        count, report = len(done) + len(jobs), progress or (lambda done, count: None)
        report(len(done), count)
        for record in stack.enter_context(closing(_run(jobs, workers, scheduler))):
            done[record.id] = record
            if journal:
                journal.add(record)
            report(len(done), count)
        results = Results.in_order(run, done.values())
        if out is not None:
            _write_outputs(results, Path(out))
    return results


def run_record(suite: Suite, planned: Sequence[PlannedCase], detectors: Sequence[Detector]) -> RunRecord:
    return RunRecord(
        tracetruth=version("tracetruth"),
        suite=suite.name,
        suite_version=suite.version,
        suite_hash=suite.content_hash(),
        cases=tuple(case.id for case in planned),
        detectors={one.name: DetectorRecord(spec=one.spec, coverage=one.coverage) for one in detectors},
    )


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


def _write_outputs(results: Results, folder: Path) -> None:
    write_text(folder / "junit.xml", junit_text(results), force=True)
    write_reports(results, folder)


def save_results(results: Results, out: str | Path, *, force: bool = False) -> None:
    """Write the folder that `bench` would have written."""
    with new_folder(Path(out), force=force) as draft, Journal(draft, results.run) as journal:
        for case in results.cases:
            journal.add(case)
        _write_outputs(results, draft)


def merge_results(folders: Iterable[str | Path], *, out: str | Path | None = None, force: bool = False) -> Results:
    """Join shards, runs on other seeds, or runs of other detectors on the same suite."""
    parts = [load_results(folder) for folder in folders]
    if not any(part.cases for part in parts):
        raise InputError("There are no results to merge.")
    results = merged(parts)
    if missing := len(results.run.cases) - len(results.cases):
        message = f"{missing} of the {len(results.run.cases)} planned cases are in none of these results."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    if out is not None:
        save_results(results, out, force=force)
    return results
