"""Running jobs on this machine's cores."""

import os
import pickle
import tempfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from tracetruth.harness.results import CaseRecord
from tracetruth.harness.runner import Job, Runner
from tracetruth.harness.sandbox import Sandbox, SandboxError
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
    # Sandboxes and not a process pool: they end when we are killed, and need no `if __name__` in the user's script.
    workers = [Sandbox(pickle.dumps(Runner(scratch))) for _ in range(count)]
    idle: SimpleQueue[Sandbox] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> CaseRecord | InputError:
        worker = idle.get()
        try:
            return run_in(worker, job)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.interrupt()
        pool.shutdown()
        for worker in workers:
            worker.close()
