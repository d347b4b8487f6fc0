"""Finding the line of the user's program, for region definitions and for error messages."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from tracetruth.data.definitions import Region

_SIMULATOR = "tracetruth.simulator"
_NOT_THE_PROGRAM = (f"{_SIMULATOR}.", "tracetruth.support.", "simpy.", "numpy.")
_ENGINES = frozenset({"simpy.events", f"{_SIMULATOR}.noted.timing"})


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int]:
    for frame, line in frames:
        if file := _program_file(frame.f_globals.get("__name__", ""), frame.f_code.co_filename):
            return file, line
    return "", 0


@cache
def _program_file(module: str, path: str) -> str:
    """Empty for a module that is not part of the program."""
    is_library = module.startswith(_NOT_THE_PROGRAM) or module.partition(".")[0] in sys.stdlib_module_names
    return Path(path).name if module.startswith(f"{_SIMULATOR}.programs.") or not is_library else ""


def program_line() -> tuple[str, int]:
    """The file name and line at which the program called into the simulator."""
    frame: FrameType | None = sys._getframe(1)
    # Above the engine's frames is whoever started the run, not the program.
    while frame and (module := frame.f_globals.get("__name__", "")) not in _ENGINES:
        if file := _program_file(module, frame.f_code.co_filename):
            return file, frame.f_lineno
        frame = frame.f_back
    return "", 0


def main_region(program: Callable[..., object]) -> Region:
    code = getattr(inspect.unwrap(program), "__code__", None)
    return Region("main", file=Path(code.co_filename).name, line=code.co_firstlineno) if code else Region("main")


def suspended_line(generator: Any) -> tuple[str, int]:
    """Where the program that a generator runs is waiting."""
    frames = []
    while getattr(generator, "gi_frame", None):
        frames.append((generator.gi_frame, generator.gi_frame.f_lineno))
        generator = generator.gi_yieldfrom
    return _innermost(reversed(frames))


def failed_line(error: BaseException) -> tuple[str, int]:
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))
