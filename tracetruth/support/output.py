"""Output that appears whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tracetruth.support.errors import InputError


def refuse_existing(path: Path, *, force: bool) -> None:
    """Fail if writing `path` would replace something. Call it before long work, so that the user hears at once."""
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not force:
        raise InputError(f"{path} already exists. Choose another name, or pass --force to replace it.")


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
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
def new_folder(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft folder to fill, and move its entries into `path` if the block succeeds.

    Entries of `path` with other names are left alone, so that `--out . --force` cannot wipe a user's files.
    """
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give a folder name.")
    with _scratch_in(path if path.is_dir() else path.parent) as scratch:
        draft, replaced = scratch / "draft", scratch / "replaced"
        draft.mkdir()
        yield draft
        if not path.exists():
            draft.rename(path)
            return
        names = [entry.name for entry in draft.iterdir()]
        for name in names:
            refuse_existing(path / name, force=force)
        replaced.mkdir()
        _swap_in(names, draft, path, replaced)


def _swap_in(names: list[str], draft: Path, target: Path, replaced: Path) -> None:
    moves = [(target / name, replaced / name) for name in names if (target / name).exists()]
    moves += [(draft / name, target / name) for name in names]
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


def json_text(document: Any) -> str:
    """Strict JSON, in the layout of all our files."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
