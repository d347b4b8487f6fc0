"""Building exercises on all cores."""

import pickle
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from tracetruth.harness.sandbox import Sandbox, SandboxError
from tracetruth.support.errors import InputError
from tracetruth.workshop.building import Built, Job, build


def built_in_order(jobs: Sequence[Job], workers: int) -> Generator[list[Built] | InputError, None, None]:
    """Close it before the jobs' folders are removed: that ends the workers."""
    if min(workers, len(jobs)) == 1:
        yield from map(build, jobs)
        return
    sandboxes = [Sandbox(pickle.dumps(build)) for _ in range(min(workers, len(jobs)))]
    idle: SimpleQueue[Sandbox] = SimpleQueue()
    for sandbox in sandboxes:
        idle.put(sandbox)

    def call(job: Job) -> list[Built] | InputError:
        sandbox = idle.get()
        try:
            outcome: list[Built] | InputError = sandbox.call(job)
        except SandboxError as error:
            outcome = InputError(f"Exercise {job.first_number} could not be built: {error}")
        idle.put(sandbox)
        return outcome

    pool = ThreadPoolExecutor(len(sandboxes))
    try:
        yield from pool.map(call, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for sandbox in sandboxes:
            sandbox.interrupt()
        pool.shutdown()
        for sandbox in sandboxes:
            sandbox.close()
