"""Running C code that may crash or loop, without taking this process down."""

import contextlib
import faulthandler
import fcntl
import gc
import os
import pickle
import resource
import signal
import warnings
from collections.abc import Callable
from enum import Enum, auto
from typing import NoReturn, TypeVar, cast

Part = TypeVar("Part")
Result = TypeVar("Result")
PIPE_BYTES = 1 << 20


class CrashError(Exception):
    """The child process died, or used up its time."""


class _Sent(Enum):
    PART = auto()
    RESULT = auto()
    ERROR = auto()


def isolated(work: Callable[[Callable[[Part], None]], Result], receive: Callable[[Part], None], cpu_s: float) -> Result:
    """The result or the exception of `work(send)`, run in a forked child. What it sends is given to `receive` here.

    The child is ended when it has computed for `cpu_s` without sending anything; 0 means never.
    """
    source, sink = os.pipe()
    with contextlib.suppress(AttributeError, OSError):
        # With room for a whole part, the two processes take turns less often. Only Linux allows it.
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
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
            while (message := pickle.load(pipe))[0] == _Sent.PART:
                receive(message[1])
    except (EOFError, pickle.UnpicklingError):
        raise CrashError from None
    finally:
        # A host that ignores SIGCHLD has no child left to end or wait for.
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if message[0] == _Sent.ERROR:
        raise message[1]
    return cast(Result, message[1])


def _serve(work: Callable[[Callable[[Part], None]], object], sink: int, cpu_s: float) -> NoReturn:
    try:
        gc.disable()  # One collection over a large parent's objects could use up the child's time.
        _crash_quietly(cpu_s)
        with os.fdopen(sink, "wb") as pipe:

            def send(content: object, sort: _Sent = _Sent.PART) -> None:
                signal.setitimer(signal.ITIMER_PROF, cpu_s)
                pickle.dump((sort, content), pipe, pickle.HIGHEST_PROTOCOL)
                pipe.flush()

            try:
                send(work(send), _Sent.RESULT)
            except Exception as error:
                send(error, _Sent.ERROR)
    finally:
        os._exit(0)


def _crash_quietly(cpu_s: float) -> None:
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
