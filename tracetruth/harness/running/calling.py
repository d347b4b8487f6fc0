"""One call of a detector, inside its sandbox, with its time and memory.

The imports are light on purpose. A program's peak memory starts from that of the process that launches it.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from tracetruth.harness.running.sandbox import CHECK_EVERY_S, MOST_OUTPUT_BYTES, ending, is_flooded
from tracetruth.support.errors import InputError

_RUSAGE_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Reply(NamedTuple):
    status: str
    """ok, crash, timeout or bad_output."""
    answer: Any = None
    """The findings, what a program printed, or what went wrong."""
    seconds: float | None = None
    peak_bytes: int | None = None


def call_function(
    function: Callable[..., Any], folder: str, pickled_data: bytes | None, parameters: Mapping[str, Any]
) -> Reply:
    """Call a Python detector in `folder`, on the data or else on the path of the files there."""
    from tracetruth.ground_truth.scoring.answers import parse_answer

    data = Path(folder, "data") if pickled_data is None else pickle.loads(pickled_data)
    _forget_peak()
    started, pid = time.perf_counter(), os.getpid()
    try:
        with chdir(folder):
            answer = function(data, **parameters)
            answer = list(answer) if hasattr(answer, "__next__") else answer
    except (Exception, SystemExit) as error:
        _end_if_forked(pid, error.code if isinstance(error, SystemExit) else 1)
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Reply("crash", f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})")
    _end_if_forked(pid, 0)
    cost = time.perf_counter() - started, _peak_bytes()
    try:
        findings = parse_answer(answer, "The result")
    except InputError as error:
        return Reply("bad_output", str(error), *cost)
    # Evidence is not scored, and may hold objects that only the detector's process can load.
    return Reply("ok", [finding.model_dump(exclude={"evidence"}) for finding in findings], *cost)


def _end_if_forked(pid: int, code: object) -> None:
    """A process that the detector forked comes back here too, and its answer would be taken for the next case's."""
    if os.getpid() != pid:
        os._exit(code if isinstance(code, int) else int(code is not None))


def call_program(folder: str, arguments: Sequence[str]) -> Reply:
    """Run a program in `folder`. The answer is what it printed."""
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as complaints:
        started = time.perf_counter()
        try:
            process = subprocess.Popen(
                arguments, cwd=folder, env={**os.environ, "PWD": folder}, stdout=printed, stderr=complaints
            )
        except OSError as error:
            return Reply("crash", f"Cannot run {arguments[0]}: {error.strerror}.")
        ended = threading.Event()
        threading.Thread(target=_end_flood, args=(process.pid, (printed, complaints), ended), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        cost = time.perf_counter() - started, usage.ru_maxrss * _RUSAGE_UNIT_BYTES
        if is_flooded(printed) or is_flooded(complaints):
            return Reply("bad_output", f"It printed more than {MOST_OUTPUT_BYTES >> 20} MB.", *cost)
        if process.returncode:
            return Reply("crash", ending(process.returncode, complaints), *cost)
        printed.seek(0)
        return Reply("ok", printed.read(), *cost)


def _end_flood(pid: int, outputs: Sequence[IO[bytes]], ended: threading.Event) -> None:
    while not ended.wait(CHECK_EVERY_S):
        if any(map(is_flooded, outputs)):
            os.kill(pid, signal.SIGKILL)
            return


def _forget_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_bytes() -> int:
    """Since `_forget_peak` on Linux; elsewhere, since the process began."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RUSAGE_UNIT_BYTES
