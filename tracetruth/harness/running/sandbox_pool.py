"""Jobs spread over sandboxes.

Unlike a process pool's workers, sandboxes end when we are killed, and need no `if __name__` in the user's script.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from tracetruth.harness.running.sandbox import Sandbox

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@contextmanager
def running(
    jobs: Sequence[Job], run: Callable[[Sandbox, Job], Outcome], worker: object, count: int
) -> Iterator[list[Future[Outcome]]]:
    """A future for each job, run in one of `count` sandboxes that hold `worker`. Leaving the block ends them all."""
    sandboxes = [Sandbox(pickle.dumps(worker)) for _ in range(count)]
    idle: SimpleQueue[Sandbox] = SimpleQueue()
    for sandbox in sandboxes:
        idle.put(sandbox)

    def run_when_idle(job: Job) -> Outcome:
        sandbox = idle.get()
        try:
            return run(sandbox, job)
        finally:
            idle.put(sandbox)

    pool = ThreadPoolExecutor(count)
    try:
        yield [pool.submit(run_when_idle, job) for job in jobs]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for sandbox in sandboxes:
            sandbox.interrupt()
        pool.shutdown()
        for sandbox in sandboxes:
            sandbox.close()
