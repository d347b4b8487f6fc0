"""Building exercises on all cores."""

from collections.abc import Generator, Sequence

from tracetruth.harness.running.sandbox import Sandbox, SandboxError, running
from tracetruth.support.errors import InputError
from tracetruth.workshop.building import Built, Job, build


def built_in_order(jobs: Sequence[Job], workers: int) -> Generator[list[Built] | InputError, None, None]:
    """Close it before the jobs' folders are removed: that ends the workers."""
    if min(workers, len(jobs)) == 1:
        yield from map(build, jobs)
        return
    with running(jobs, _build_in, build, min(workers, len(jobs))) as futures:
        for future in futures:
            yield future.result()


def _build_in(sandbox: Sandbox, job: Job) -> list[Built] | InputError:
    try:
        outcome: list[Built] | InputError = sandbox.call(job)
    except SandboxError as error:
        return InputError(f"Exercise {job.first_number} could not be built: {error}")
    return outcome
