"""A reusable process that runs one function under a time limit, and is replaced when it hangs or dies.

Unlike a process pool's workers, sandboxes end when we are killed, and need no `if __name__` in the user's script.
A sandbox guards against accidents, not against malice: the function runs with the user's own rights.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import IO, Any, TypeVar

# Importing a large library on a loaded machine is slow, and is not the fault of any one case.
START_LIMIT_S = 300.0
LAST_WORDS_BYTES = 600
# A detector that prints in an endless loop must not fill the disk before its time is up.
MOST_OUTPUT_BYTES = 64 << 20
CHECK_EVERY_S = 0.2
# The cores are shared out among cases, so threads inside one would only compete.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Otherwise a set of names has another order in each process, and an unchanged detector could fail its gate.
_ONE_ORDER = {"PYTHONHASHSEED": "0"}
_START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve(*map(int, sys.argv[1:3]))"


class SandboxError(Exception):
    """The function raised, or its process ended. The message says how."""


class TimeLimitError(SandboxError):
    pass


class Sandbox:
    def __init__(self, pickled_function: bytes) -> None:
        self._function = pickled_function
        self._child: _Child | None = None

    def call(self, *arguments: Any, limit_s: float | None = None) -> Any:
        if self._child is not None and self._child.process.poll() is not None:
            self.close()
        try:
            if (child := self._child) is None:
                child = self._child = _Child()
                _unwrapped(child.ask(self._function, START_LIMIT_S))
            reply = child.ask(pickle.dumps(arguments, pickle.HIGHEST_PROTOCOL), limit_s)
        except BaseException:
            self.close()
            raise
        return _unwrapped(reply)

    def interrupt(self) -> None:
        """Make a call in another thread end at once."""
        if child := self._child:
            child.kill()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()


def _unwrapped(reply: tuple[bool, Any]) -> Any:
    succeeded, value = reply
    if not succeeded:
        raise SandboxError(value)
    return value


class _Child:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it lives as long as the process)
        handles = theirs.fileno(), lifeline
        environment = {key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, handles), *map(os.path.abspath, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=handles,
            env=_ONE_THREAD | _ONE_ORDER | environment,
            # A group of its own, so that the programs it starts can be ended with it.
            process_group=0,
        )
        theirs.close()
        os.close(lifeline)

    def ask(self, request: bytes, limit_s: float | None) -> tuple[bool, Any]:
        self._output.truncate(0)
        try:
            self._connection.send_bytes(request)
            self._await_reply(limit_s)
            reply: tuple[bool, Any] = self._connection.recv()
        except (EOFError, OSError):
            self.kill()
            raise SandboxError(ending(self.process.wait(), self._output)) from None
        return reply

    def _await_reply(self, limit_s: float | None) -> None:
        deadline = time.monotonic() + (limit_s or math.inf)
        while not self._connection.poll(min(CHECK_EVERY_S, deadline - time.monotonic())):
            if time.monotonic() >= deadline:
                raise TimeLimitError(f"No answer within {limit_s:g} s.")
            if is_flooded(self._output):
                self._output.truncate(0)

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.process.wait()
        self._connection.close()
        self._output.close()
        os.close(self._lifeline)


def is_flooded(output: IO[bytes]) -> bool:
    return os.fstat(output.fileno()).st_size > MOST_OUTPUT_BYTES


def ending(code: int, output: IO[bytes]) -> str:
    """How a process ended, and the last that it printed."""
    output.seek(max(0, output.seek(0, os.SEEK_END) - LAST_WORDS_BYTES))
    last_words = output.read().decode(errors="replace").strip()
    how = f"Ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"Exit code {code}"
    return f"{how}: {last_words}" if last_words else f"{how}."


def serve(channel: int, lifeline: int) -> None:
    """The child's side. The first request is the function, and each later one holds arguments for it."""
    for handle in (channel, lifeline):
        os.set_inheritable(handle, False)
    del sys.argv[1:]
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    connection = Connection(channel)
    function: Callable[..., Any] | None = None
    with suppress(EOFError):
        while request := connection.recv_bytes():
            try:
                if function is None:
                    function, value = pickle.loads(request), None
                else:
                    value = function(*pickle.loads(request))
                connection.send((True, value))
            except Exception:
                connection.send((False, traceback.format_exc()))


def _end_with_parent(lifeline: int) -> None:
    # Nothing is ever written to this pipe. It closes when the parent dies, even by SIGKILL.
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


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
