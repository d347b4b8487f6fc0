"""Folders of repeated runs, and a pair of them named `before` and `after`."""

from pathlib import Path

from tracetruth.data.pair import Pair
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import FORMATS, Format, data_path, default_format, format_at, read, write_into
from tracetruth.support.errors import InputError

SIDES = ("before", "after")
_RUNS = (Trace, Profile)


def repetitions_at(path: Path) -> list[Path] | list[Trace | Profile]:
    """The one run that a path holds, or else the paths of the runs in that folder, which are left to be read."""
    path = data_path(path)
    try:
        return [read_run(path)]
    except InputError:
        entries = sorted(path.glob("[!.]*")) if path.is_dir() else []
        runs = [entry for entry in entries if format_at(data_path(entry), _RUNS)]
        if not runs:
            raise
        return runs


def read_run(path: Path) -> Trace | Profile:
    path = data_path(path)
    if (format := format_at(path, _RUNS)) is None:
        raise InputError(f"{path} is neither a trace or a profile, nor a folder of them.")
    run: Trace | Profile = read(path, format=format)
    return run


def read_pair(folder: Path) -> Pair:
    sides = (repetitions_at(folder / side) for side in SIDES)
    return Pair(*(tuple(read_run(run) if isinstance(run, Path) else run for run in runs) for runs in sides))


def write_pair(pair: Pair, folder: Path) -> None:
    for side, runs in zip(SIDES, (pair.before, pair.after), strict=True):
        for number, run in enumerate(runs, 1):
            (folder / side / str(number)).mkdir(parents=True)
            write_into(run, folder / side / str(number), default_format(run))


FORMATS.add(
    "pair",
    Format(
        "two versions' runs, in the folders before and after",
        Pair,
        recognises=lambda path: all((path / side).is_dir() for side in SIDES),
        read=read_pair,
        write=write_pair,
        priority=20,
        default=True,
        replaces=tuple(f"{side}/*" for side in SIDES),
    ),
)
