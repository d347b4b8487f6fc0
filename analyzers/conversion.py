"""Data from one format in another."""

from pathlib import Path

from tracetruth.analyzers.profiling import profile
from tracetruth.data.profile import Profile
from tracetruth.formats.registry import FORMATS, read, write_into
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.output import new_file, new_folder, refuse_existing

_ENDINGS = {"cubex": "cube", "json": "chrome"}
# TAU has a file for each thread, so those of a larger run would stay and be read as part of the new one.
_OLD_FILES = {"tau": ("profile.[0-9]*.[0-9]*.[0-9]*", "MULTI__*")}


def convert(source: object, out: str | Path, to: str | None = None, *, force: bool = False) -> str:
    """Write data, or the data in a file, in the format `to`, and return the format's full name.

    `out` is a folder, or a file if its name has the ending of the format's only file, such as `run.cubex`. That ending
    can stand for `to`. A trace that is written as a profile is analysed first, so that it has its wait states.
    """
    out = Path(out)
    asked = (to or out.suffix.removeprefix(".")).strip().lower()
    if not asked:
        raise InputError(f"Say which format to write, with --to. Those are: {', '.join(_writers())}.")
    names = _meant_by(asked)
    if out.is_file():
        refuse_existing(out, force=force)
    data = read(source) if isinstance(source, str | Path) else source
    name = next((name for name in names if isinstance(data, FORMATS[name].holds)), None)
    if name is None and (name := next((name for name in names if FORMATS[name].holds is Profile), None)):
        data = profile(data)
    name = name or names[0]
    if out.suffix and not out.is_dir():
        _write_by_ending(data, out, name, force)
    else:
        with new_folder(out, force=force, replacing=_OLD_FILES.get(name, ())) as draft:
            write_into(data, draft, name)
    return name


def _writers() -> list[str]:
    return [name for name, entry in FORMATS.items() if entry.write]


def _meant_by(word: str) -> list[str]:
    """`csv` stands for whichever of `profile-csv` and its like suits the data."""
    names = [name for name in _writers() if word in (name, name.rpartition("-")[2]) or name == _ENDINGS.get(word)]
    names.sort(key=len)
    if not names and word in FORMATS:
        raise InputError(f"The format {word!r} can be read but not written. Write one of: {', '.join(_writers())}.")
    if not names:
        raise unknown_name("format", word, _writers())
    return names


def _write_by_ending(data: object, out: Path, format: str, force: bool) -> None:
    """As a file if the format is one file with this ending. Otherwise `out` is a folder, like `lulesh.p64.r1`."""
    with new_file(out, force=force) as draft:
        folder = draft.with_name(f"{draft.name}-draft")
        folder.mkdir()
        write_into(data, folder, format)
        first, *others = folder.iterdir()
        is_file = not others and first.is_file() and first.suffix == out.suffix.lower()
        if not is_file and out.is_file():
            raise InputError(f"{out} is a file, and {format} needs a folder. Give a folder name.")
        (first if is_file else folder).rename(draft)
