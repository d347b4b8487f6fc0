"""Data from one format in another."""

from pathlib import Path

from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.analyzers.profiling import profile
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile
from tracetruth.formats.registry import FORMATS, loaded, write, write_into, writers_named
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_file, refuse_existing


def convert(source: object, out: str | Path, *, format: str | None = None, force: bool = False) -> str:
    """Write data, or the data in a file, in `format`, and return the format's full name.

    `out` is a folder, or a file if its name has the ending of the format's only file, such as `run.cubex`. That ending
    can stand for `format`. A trace that is written as a profile is analysed first, so that it has its wait states.
    As `iterations-csv` it is summed by iteration.
    """
    out = Path(out)
    asked = (format or out.suffix.removeprefix(".")).strip().lower()
    if not asked:
        raise InputError("Say which format to write, with --format. `tracetruth list formats` shows them.")
    names = writers_named(asked)
    if out.is_file():
        refuse_existing(out, force=force)
    data = loaded(source)
    name = next((name for name in names if isinstance(data, FORMATS[name].holds)), None)
    if name is None and (name := next((name for name in names if FORMATS[name].holds is Profile), None)):
        data = profile(data)
    if name is None and (name := next((name for name in names if FORMATS[name].holds is PhaseProfile), None)):
        data = phase_profile(data)
    name = name or names[0]
    if out.suffix and not out.is_dir():
        _write_by_ending(data, out, name, force)
    else:
        write(data, out, format=name, force=force)
    return name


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
