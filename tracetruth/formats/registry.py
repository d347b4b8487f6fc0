"""Reading any supported input, recognised by its content, and writing data in a named format."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.model.time_profile import time_profile
from tracetruth.support.errors import InputError, unknown_name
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
    replaces: tuple[str, ...] = ()
    """Patterns for the files of an earlier, larger run, which would be read as part of a new one."""


_ENDINGS = {"cubex": "cube", "json": "chrome", "prv": "paraver"}

FORMATS: Registry[Format] = Registry(
    "format",
    "tracetruth.formats",
    "tracetruth.formats.profiles",
    "tracetruth.formats.traces",
    group="tracetruth.formats",
)


def read(path: str | Path, *, format: str | None = None) -> Any:
    """The trace, profile, measurements or table in a file or folder."""
    path = data_path(Path(path))
    chosen = FORMATS.find(format) if format else _recognise(path)
    if chosen.read is None:
        raise InputError(f"The format {format!r} can be written but not read.")
    return chosen.read(path)


def read_preferring(path: Path, holds: type) -> Any:
    """Of a folder that holds both a trace and a profile, as HPCToolkit's may, the one of this type."""
    path = data_path(path)
    return read(path, format=format_at(path, (holds,)))


def format_at(path: Path, types: Container[type] | None = None) -> str | None:
    """The name of the format in which a path is read, among those that hold one of these types."""
    names = (name for name, entry in FORMATS.items() if entry.read and (types is None or entry.holds in types))
    by_priority = sorted(names, key=lambda name: -FORMATS[name].priority)
    return next((name for name in by_priority if FORMATS[name].recognises(path)), None)


def loaded(source: object) -> Any:
    """What a path holds. Anything else is the data itself."""
    return read(source) if isinstance(source, str | Path) else source


def data_path(path: Path) -> Path:
    """The data of a simulated case or of a recording, if `path` is one."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    is_ours = (path / "truth.json").is_file() or (path / "data" / "traces.otf2").is_file()
    return path / "data" if is_ours and (path / "data").is_dir() else path


def _recognise(path: Path) -> Format:
    if name := format_at(path):
        return FORMATS[name]
    readable = (name for name, entry in FORMATS.items() if entry.read)
    raise InputError(f"{path} is in no format that tracetruth reads. Those are: {', '.join(readable)}.")


def default_format(data: object) -> str:
    for name, entry in FORMATS.items():
        if entry.default and isinstance(data, entry.holds):
            return name
    raise InputError(f"Name a format for this {type(data).__name__}: it has no usual one.")


def writers_named(word: str) -> list[str]:
    """The formats that a user may mean: `csv` stands for `profile-csv` and its like, and `cubex` for `cube`."""
    word = word.strip().lower()
    writers = [name for name, entry in FORMATS.items() if entry.write]
    names = [name for name in writers if word in (name, name.rpartition("-")[2]) or name == _ENDINGS.get(word)]
    if not names and word in FORMATS:
        raise InputError(f"The format {word!r} can be read but not written. Write one of: {', '.join(writers)}.")
    if not names:
        raise unknown_name("format", word, writers)
    return sorted(names, key=len)


def write_into(data: object, folder: Path, format: str) -> None:
    """Write `data` into an existing folder. A trace is summed into a profile for a format that holds profiles."""
    types = (Trace, Profile) if isinstance(data, Trace) else (type(data),)
    suitable = [
        name for each in types for name, entry in FORMATS.items() if entry.write and issubclass(each, entry.holds)
    ]
    chosen = next((FORMATS[name] for name in writers_named(format) if name in suitable), None)
    if chosen is None or chosen.write is None:
        raise InputError(f"This {type(data).__name__} cannot be written as {format!r}, only as {', '.join(suitable)}.")
    chosen.write(time_profile(data) if isinstance(data, Trace) and chosen.holds is Profile else data, folder)


def write(data: object, folder: str | Path, *, format: str | None = None, force: bool = False) -> None:
    """Write `data` into `folder`, whole or not at all."""
    format = format or default_format(data)
    replacing = [pattern for name in writers_named(format) for pattern in FORMATS[name].replaces]
    with new_folder(Path(folder), force=force, replacing=replacing) as draft:
        write_into(data, draft, format)
