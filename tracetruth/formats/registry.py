"""Reading any supported input, recognised by its content, and writing data in a named format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.structure.time_profile import time_profile
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_folder
from tracetruth.support.registry import Registry


@dataclass(frozen=True)
class Format:
    """One file format, for one type of data. A format may be read-only or write-only."""

    description: str
    holds: type
    """The type that `read` returns and `write` takes, such as `Trace` or `Profile`."""
    recognises: Callable[[Path], bool] = lambda path: False
    """A quick look at a file or folder. It must not raise on other formats' files."""
    read: Callable[[Path], Any] | None = None
    write: Callable[[Any, Path], object] | None = None
    """Writes into an existing empty folder, under the format's usual file names."""
    priority: int = 0
    """Where several formats recognise a path, the highest wins: a Score-P folder holds a trace and a profile."""
    default: bool = False
    """Whether its type of data is written in this format when the user names none."""


FORMATS: Registry[Format] = Registry("format", "tracetruth.formats", "tracetruth.formats")


def read(path: str | Path, format: str | None = None) -> Any:
    """The trace, profile, measurements or table in a file or folder."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if format is None and (path / "data").is_dir() and (path / "truth.json").is_file():
        return read(path / "data")
    chosen = FORMATS.find(format) if format else _recognise(path)
    if chosen.read is None:
        raise InputError(f"The format {format!r} can be written but not read.")
    return chosen.read(path)


def _recognise(path: Path) -> Format:
    readable = {name: entry for name, entry in FORMATS.items() if entry.read}
    by_priority = sorted(readable.values(), key=lambda entry: -entry.priority)
    for entry in by_priority:
        if entry.recognises(path):
            return entry
    raise InputError(f"{path} is in no format that tracetruth reads. Those are: {', '.join(readable)}.")


def default_format(data: object) -> str:
    return next(name for name, entry in FORMATS.items() if entry.default and isinstance(data, entry.holds))


def write_into(data: object, folder: Path, format: str) -> None:
    """Write `data` into an existing folder. A trace is summed into a profile for a format that holds profiles."""
    chosen = FORMATS.find(format)
    if isinstance(data, Trace) and chosen.holds is Profile:
        data = time_profile(data)
    if chosen.write is None or not isinstance(data, chosen.holds):
        suitable = ", ".join(name for name, entry in FORMATS.items() if entry.write and isinstance(data, entry.holds))
        raise InputError(f"A {type(data).__name__} cannot be written as {format!r}. Its formats are: {suitable}.")
    chosen.write(data, folder)


def write(data: object, folder: str | Path, format: str | None = None, *, force: bool = False) -> None:
    """Write `data` into `folder`, whole or not at all."""
    with new_folder(Path(folder), force=force) as draft:
        write_into(data, draft, format or default_format(data))
