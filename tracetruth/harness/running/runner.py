"""Running cases on this machine: each is made once, and shown to each detector in a process and folder of its own."""

import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tracetruth.data.finding import Finding
from tracetruth.ground_truth.scoring.answers import parse_answer
from tracetruth.harness import defaults
from tracetruth.harness.cases import PlannedCase, ReadyCase, make_case
from tracetruth.harness.results.records import Attempt, CaseRecord
from tracetruth.harness.running.calling import Reply
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.sandbox import Sandbox, SandboxError, TimeLimitError, running
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import Limit
from tracetruth.support.text import decode, parse_json

LONGEST_TIMEOUT_S = 1e6
# A loaded CI machine can stall any one call. Two stalls on one case are the detector's own.
TRIES = 2
WORKERS = Limit("workers", "TRACETRUTH_MAX_WORKERS", 1024)


@dataclass(frozen=True)
class Job:
    case: PlannedCase
    detectors: tuple[PackedDetector, ...]
    timeout_s: float = defaults.TIMEOUT_S
    cache: Path | None = None

    def __post_init__(self) -> None:
        if not 0 < self.timeout_s <= LONGEST_TIMEOUT_S:
            raise InputError(
                f"The time limit must be above 0 and at most {LONGEST_TIMEOUT_S:g} s, not {self.timeout_s:g}."
            )


class Runner:
    """Runs jobs one after another, and keeps each detector's process between them."""

    def __init__(self, scratch: str | None = None) -> None:
        self._scratch = scratch
        self._sandboxes: dict[bytes, Sandbox] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.close()

    def __call__(self, job: Job) -> CaseRecord | InputError:
        """A bad scenario is returned, not raised, so that it reaches the user as it is from any process."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", TracetruthWarning)
                return self.examine(job, make_case(job.case, job.cache))
        except InputError as error:
            return error

    def examine(self, job: Job, case: ReadyCase) -> CaseRecord:
        attempts = {
            detector.name: self._attempt(detector, case, job.timeout_s)
            for detector in job.detectors
            if detector.coverage.has_input(case.input)
        }
        return record_of(job.case, case).model_copy(update={"attempts": attempts})

    def _attempt(self, detector: PackedDetector, case: ReadyCase, limit_s: float) -> Attempt:
        attempt = self._with_retry(detector, case, limit_s)
        if case.without_injection is None or attempt.status != "ok":
            return attempt
        plain = self._with_retry(detector, case.without_injection, limit_s)
        if plain.status != "ok":
            return plain.model_copy(update={"message": f"Without the injection: {plain.message}"})
        return attempt.model_copy(update={"uninjected": plain.findings, "timeouts": attempt.timeouts + plain.timeouts})

    def _with_retry(self, detector: PackedDetector, case: ReadyCase, limit_s: float) -> Attempt:
        for timeouts in range(TRIES):
            try:
                return attempt_of(self._ask(detector, case, limit_s)).model_copy(update={"timeouts": timeouts})
            except TimeLimitError:
                continue
            except SandboxError as error:
                return Attempt(status="crash", message=str(error), timeouts=timeouts)
        return Attempt(status="timeout", message=f"No answer within {limit_s:g} s, in {TRIES} tries.", timeouts=TRIES)

    def _ask(self, detector: PackedDetector, case: ReadyCase, limit_s: float) -> Reply:
        sandbox = self._sandboxes.setdefault(detector.code, Sandbox(detector.code))
        call: Callable[..., Reply] = sandbox.call
        case = case.for_detector(detector.coverage, detector.format)
        with tempfile.TemporaryDirectory(prefix="case-", dir=self._scratch, ignore_cleanup_errors=True) as folder:
            if not (detector.program or detector.format):
                return call(
                    folder, pickle.dumps(case.data, pickle.HIGHEST_PROTOCOL), detector.parameters, limit_s=limit_s
                )
            files = Path(folder, "data")
            case.write_data(files, detector.format)
            if not detector.program:
                return call(folder, None, detector.parameters, limit_s=limit_s)
            reply = call(folder, detector.program.arguments(files, getattr(case.data, "knobs", ())), limit_s=limit_s)
            if reply.status != "ok":
                sandbox.close()  # This ends any children that the program left behind.
            return reply


def record_of(planned: PlannedCase, case: ReadyCase) -> CaseRecord:
    return CaseRecord(
        id=planned.id,
        scenario=planned.entry.name,
        seed=planned.seed,
        hash=case.hash,
        input=case.input,
        truth=case.truth,
        arguments=planned.arguments(),
    )


def attempt_of(reply: Reply, source: str = "The output") -> Attempt:
    cost = {"seconds": reply.seconds, "peak_bytes": reply.peak_bytes}
    if reply.status != "ok":
        return Attempt.model_validate({"status": reply.status, "message": reply.answer, **cost})
    try:
        findings = parse_answer(
            _printed(reply.answer, source) if isinstance(reply.answer, bytes) else reply.answer, source
        )
    except InputError as error:
        return Attempt.model_validate({"status": "bad_output", "message": str(error), **cost})
    return Attempt.model_validate({"status": "ok", "findings": list(map(_lean, findings)), **cost})


def _printed(output: bytes, source: str) -> Any:
    text = decode(output).strip()
    if not text:
        raise InputError(f'{source} is empty. For no findings, give {{"findings": []}}.')
    return parse_json(text, f"{source}, which begins {text[:60]!r},")


def _lean(finding: Finding) -> Finding:
    """Without its evidence and its empty fields, as it is stored."""
    return Finding(**finding.model_dump(exclude={"evidence", "advice"}, exclude_defaults=True))


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(jobs: Sequence[Job], workers: int | None = None) -> Generator[CaseRecord | InputError, None, None]:
    """Each job's record, as it finishes."""
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    count = min(workers or local_cores(), len(jobs))
    WORKERS.check(count, "This run")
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
