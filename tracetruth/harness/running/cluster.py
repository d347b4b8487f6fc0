"""Running jobs on a Dask cluster. Its workers need tracetruth, and no disk in common with us."""

import pickle
import tempfile
import uuid
import warnings
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from tracetruth.harness.results.records import CaseRecord
from tracetruth.harness.running.local import run_in
from tracetruth.harness.running.luggage import Luggage
from tracetruth.harness.running.runner import Job, Runner
from tracetruth.harness.running.sandbox import Sandbox
from tracetruth.support.errors import InputError, TracetruthWarning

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

    def submit(count: int) -> None:
        for job in islice(waiting, count):
            # As bytes, so that the scheduler needs no tracetruth to look inside.
            future = client.submit(_work, run, version("tracetruth"), pickle.dumps(Luggage.pack(job)), pure=False)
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
                client.run(_release, run, on_error="ignore")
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
