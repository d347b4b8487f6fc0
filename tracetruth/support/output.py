"""Output that appears whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracetruth.support.errors import InputError, unknown_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_FORMATS = ("png", "svg", "pdf")


def refuse_existing(path: Path, *, force: bool) -> None:
    """Fail if `path` cannot be written, or would replace something. Call it before long work, to say so at once."""
    _check_writable(path if path.is_dir() else path.parent)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not force:
        raise InputError(f"{path} already exists. Choose another name, or pass --force to replace it.")


def refuse_clashes(*paths: Path | None, force: bool) -> None:
    """As `refuse_existing`, for all the files that one command writes. Two of them may not be the same."""
    seen = set()
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name.")
        refuse_existing(path, force=force)
        if path.resolve() in seen:
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(path.resolve())


def _check_writable(folder: Path) -> None:
    nearest = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give a folder name.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The folder {nearest.absolute()} is read-only. Write somewhere else.")


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    _check_writable(folder)
    # On the target's own file system, so that the last step is a rename.
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".tracetruth-", dir=folder))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path to write, and move it to `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    refuse_existing(path, force=force)
    with _scratch_in(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def new_folder(path: Path, *, force: bool = False, replacing: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a draft folder to fill, and move its entries into `path` if the block succeeds.

    Entries of `path` with other names are left alone, so that `--out . --force` cannot wipe a user's files.
    `replacing` are patterns for further entries that go, because a reader would mix them with the new ones.
    """
    with _scratch_in(path if path.exists() else path.parent) as scratch:
        draft, replaced = scratch / "draft", scratch / "replaced"
        draft.mkdir()
        yield draft
        if not path.exists():
            draft.rename(path)
            return
        names = [entry.name for entry in draft.iterdir()]
        old = {path / name for name in names if (path / name).exists()}.union(*map(path.glob, replacing))
        for entry in sorted(old):
            refuse_existing(entry, force=force)
        replaced.mkdir()
        _move_all([(entry, replaced / entry.name) for entry in old] + [(draft / name, path / name) for name in names])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.rename(source)
        raise


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with new_file(path, force=force) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_picture(path: Path, figure: "Figure", *, force: bool = False) -> None:
    """In the format that the name's ending says."""
    if (ending := path.suffix.lower().lstrip(".")) not in PICTURE_FORMATS:
        raise unknown_name("picture format", ending, PICTURE_FORMATS)
    with new_file(path, force=force) as draft:
        figure.savefig(draft, format=ending)


def json_text(document: Any) -> str:
    """Strict JSON, in the layout of all our files."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
