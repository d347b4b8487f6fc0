"""Running C code that may crash or loop, without taking this process down."""

import contextlib
import faulthandler
import os
import pickle
import resource
import signal
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

T = TypeVar("T")


class CrashError(Exception):
    """The child process died, or used up its time."""


def isolated(work: Callable[[], T], cpu_s: int) -> T:
    """The result or the exception of `work`, run in a forked child."""
    source, sink = os.pipe()
    with warnings.catch_warnings():
        # Python warns of forking beside other threads. The child imports nothing and takes none of their locks.
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        os.close(source)
        _serve(work, sink, cpu_s)
    os.close(sink)
    try:
        with os.fdopen(source, "rb") as pipe:
            result, error = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise CrashError from None
    finally:
        # A host that ignores SIGCHLD has no child left to end or wait for.
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if error is not None:
        raise error
    return cast(T, result)


def _serve(work: Callable[[], object], sink: int, cpu_s: int) -> NoReturn:
    try:
        _crash_quietly(cpu_s)
        outcome: tuple[object, Exception | None]
        try:
            outcome = work(), None
        except Exception as error:
            outcome = None, error
        with os.fdopen(sink, "wb") as pipe:
            pickle.dump(outcome, pipe, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)


def _crash_quietly(cpu_s: int) -> None:
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
