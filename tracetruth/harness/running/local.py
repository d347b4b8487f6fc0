"""Running jobs on this machine's cores."""

import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import as_completed

from tracetruth.harness.results.records import CaseRecord
from tracetruth.harness.running.runner import Job, Runner
from tracetruth.harness.running.sandbox import Sandbox, SandboxError
from tracetruth.harness.running.sandbox_pool import running
from tracetruth.support.errors import InputError


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(jobs: Sequence[Job], workers: int | None = None) -> Generator[CaseRecord | InputError, None, None]:
    """Each job's record, as it finishes."""
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    count = min(workers or local_cores(), len(jobs))
    if count > 1:
        # Interrupted workers are killed, so their folders are ours to remove.
        with tempfile.TemporaryDirectory(prefix="tracetruth-", ignore_cleanup_errors=True) as scratch:
            yield from _run_in_processes(jobs, count, scratch)
    else:
        with Runner() as runner:
            yield from map(runner, jobs)


def run_in(worker: Sandbox, job: Job) -> CaseRecord | InputError:
    """Run a job in a sandbox that holds a `Runner`."""
    try:
        outcome: CaseRecord | InputError = worker.call(job)
    except SandboxError as error:
        return InputError(f"Case {job.case.id} could not be made: {error}")
    return outcome


def _run_in_processes(jobs: Sequence[Job], count: int, scratch: str) -> Iterator[CaseRecord | InputError]:
    with running(jobs, run_in, Runner(scratch), count) as futures:
        for future in as_completed(futures):
            yield future.result()
