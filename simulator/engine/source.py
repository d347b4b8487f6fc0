"""Finding the line of the user's program, for region definitions and for error messages."""

import inspect
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

_SIMULATOR = "tracetruth.simulator"
_NOT_THE_PROGRAM = (f"{_SIMULATOR}.", "tracetruth.support.", "simpy.", "numpy.")


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int]:
    for frame, line in frames:
        module = frame.f_globals.get("__name__", "")
        is_library = module.startswith(_NOT_THE_PROGRAM) or module.partition(".")[0] in sys.stdlib_module_names
        if module.startswith(f"{_SIMULATOR}.programs.") or not is_library:
            return Path(frame.f_code.co_filename).name, line
    return "", 0


def program_line() -> tuple[str, int]:
    """The file name and line at which the program called into the simulator."""
    frames = []
    frame = inspect.currentframe()
    # Above SimPy's frames is whoever started the run, not the program.
    while frame and not frame.f_globals.get("__name__", "").startswith("simpy."):
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    return _innermost(frames)


def suspended_line(generator: Any) -> tuple[str, int]:
    """Where the program that a generator runs is waiting."""
    frames = []
    while getattr(generator, "gi_frame", None):
        frames.append((generator.gi_frame, generator.gi_frame.f_lineno))
        generator = generator.gi_yieldfrom
    return _innermost(reversed(frames))


def failed_line(error: BaseException) -> tuple[str, int]:
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))
