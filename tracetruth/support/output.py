"""Output that appears whole or not at all, and that replaces only what we wrote."""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracetruth.support.errors import InputError, unknown_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_FORMATS = ("png", "svg", "pdf")
OWN_PREFIX = ".tracetruth"
"""Begins the names of our drafts, locks and lists of files, none of which is output."""
FILE_LIST = f"{OWN_PREFIX}.files"
"""In an output folder: the files that we wrote into its subfolders, one a line."""
_LOCK, _DRAFT_PREFIX = f"{OWN_PREFIX}.lock", f"{OWN_PREFIX}-"
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_existing(path: Path, *, force: bool) -> None:
    """Fail if `path` cannot be written, or would replace something. Call it before long work, to say so at once."""
    _check_writable(path if path.is_dir() else path.parent)
    is_empty_folder = path.is_dir() and all(entry.name.startswith(OWN_PREFIX) for entry in path.iterdir())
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
def naming_a_full_disk(path: Path) -> Iterator[None]:
    """The system's error for a full disk names no file. This one names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_SPACE:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to `folder` during the block. A folder that stays empty is not left behind."""
    _check_writable(folder)
    is_new, lock = not folder.exists(), folder / _LOCK
    folder.mkdir(parents=True, exist_ok=True)
    with lock.open("ab") as file:
        # The writer before us removes the file as it leaves, perhaps after we opened it.
        if _lock(file.fileno()) is False or not os.fstat(file.fileno()).st_nlink:
            raise InputError(f"Another run is writing to {folder}. Give each run or shard its own folder.")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def _lock(handle: int) -> bool | None:
    """Whether we got the lock, which ends with our process. None where there are no locks, as on some Lustre mounts."""
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


@contextmanager
def _locked_folder(folder: Path) -> Iterator[bool | None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield _lock(handle)
    finally:
        os.close(handle)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A folder on the target's own file system, so that the last step is a rename."""
    _check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # A draft that has content and no lock is what a killed command left.
    for stale in folder.glob(f"{_DRAFT_PREFIX}????????"):
        with suppress(OSError), ExitStack() as stack:
            if any(stale.iterdir()) and stack.enter_context(_locked_folder(stale)):
                shutil.rmtree(stale)
    scratch = Path(tempfile.mkdtemp(prefix=_DRAFT_PREFIX, dir=folder))
    try:
        with _locked_folder(scratch):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(path: Path, *, force: bool = False, is_key: bool = False) -> Iterator[Path]:
    """Yield a draft path to write, and move it to `path` if the block succeeds.

    A key can be read by its owner alone, and the key that it replaces is kept, as by `keep_a_copy`.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    refuse_existing(path, force=force)
    with naming_a_full_disk(path), _scratch_in(path.parent) as scratch:
        yield scratch / path.name
        refuse_existing(path, force=force)
        if is_key:
            (scratch / path.name).chmod(0o600)
            keep_a_copy(path)
        (scratch / path.name).replace(path)


def keep_a_copy(path: Path) -> Path | None:
    """Copy `key.json`, if it exists, to the first free one of `key.old-1.json` and so on, for its owner alone."""
    if not path.is_file():
        return None
    copy = next(name for number in count(1) if not (name := path.with_stem(f"{path.stem}.old-{number}")).exists())
    with new_file(copy, is_key=True) as draft:
        shutil.copyfile(path, draft)
    return copy


@contextmanager
def new_folder(path: Path, *, force: bool = False, replacing: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a draft folder to fill, and move its files into `path` if the block succeeds.

    With `force`, files of the same names are replaced. So is all that we wrote earlier into subfolders of the same
    names, which `FILE_LIST` records. Anything else is the user's, and stays.

    `replacing` are patterns for further entries that must go, because a reader would mix them with the new ones.
    Files directly in `path` just go. Of the others only what we wrote goes, and one that is not ours is an error.
    """
    with naming_a_full_disk(path), _scratch_in(path if path.exists() else path.parent) as scratch:
        draft, replaced = scratch / "draft", scratch / "replaced"
        draft.mkdir()
        yield draft
        new, ours = _files_in(draft, draft), _listed_files(path)
        going = _in_the_way(path, draft, new, ours, replacing, force)
        if listed := sorted(name.as_posix() for name in new | (ours - going) if len(name.parts) > 1):
            date_ns = draft.stat().st_mtime_ns
            (draft / FILE_LIST).write_bytes(os.fsencode("\n".join([*listed, ""])))
            os.utime(draft / FILE_LIST, ns=(date_ns, date_ns))
        if not path.exists():
            draft.rename(path)
            return
        replaced.mkdir()
        going |= _files_in(path / FILE_LIST, path)
        aside = [(path / name, replaced / str(number)) for number, name in enumerate(going)]
        _move_all([*aside, *_moves_into(draft, path)])
        for folder in sorted({parent for name in going for parent in name.parents[:-1]}, reverse=True):
            with suppress(OSError):
                (path / folder).rmdir()


def _files_in(entry: Path, root: Path) -> set[Path]:
    """The file, or the files below the folder, named from `root`."""
    found = entry.rglob("*") if entry.is_dir() else [entry]
    return {file.relative_to(root) for file in found if file.is_file()}


def _listed_files(folder: Path) -> set[Path]:
    lines = os.fsdecode((folder / FILE_LIST).read_bytes()).split("\n") if (folder / FILE_LIST).is_file() else []
    inside = (name for name in map(Path, lines) if not name.is_absolute() and ".." not in name.parts)
    return {name for name in inside if (folder / name).is_file()}


def _in_the_way(
    path: Path, draft: Path, new: set[Path], ours: set[Path], replacing: Sequence[str], force: bool
) -> set[Path]:
    """The files in `path` that the draft replaces."""
    matched = {entry for pattern in replacing for entry in path.glob(pattern)}
    entries = {path / entry.name for entry in draft.iterdir()} | {entry for entry in matched if entry.parent == path}
    for entry in sorted(entries):
        refuse_existing(entry, force=force)
    going = {name for name in ours if path / name.parts[0] in entries}
    going |= {name for name in new if (path / name).is_file()}
    going |= {entry.relative_to(path) for entry in matched if entry.parent == path and entry.is_file()}
    for entry in sorted(matched):
        files = _files_in(entry, path)
        if files - going and not files & ours:
            raise InputError(
                f"{entry} would be read as part of the new output, and is not known to be ours to replace. "
                "Move or delete it, or choose another folder."
            )
    return going


def _moves_into(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    for entry in source.iterdir():
        existing = target / entry.name
        if existing.exists() and existing.is_dir() != entry.is_dir():
            raise InputError(f"{existing} is in the way of a new {'folder' if entry.is_dir() else 'file'}. Move it.")
        if existing.is_dir():
            # A folder that is meant to be private must be so before anything is in it.
            if not entry.stat().st_mode & 0o077:
                shutil.copymode(entry, existing)
            yield from _moves_into(entry, existing)
        else:
            yield entry, existing


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            shutil.move(source, destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            shutil.move(destination, source)
        raise


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with new_file(path, force=force) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_picture(path: Path, figure: "Figure", *, force: bool = False) -> None:
    """In the format that the name's ending says. A PDF embeds TrueType fonts, since publishers refuse Type 3."""
    import matplotlib

    if (ending := path.suffix.lower().lstrip(".")) not in PICTURE_FORMATS:
        raise unknown_name("picture format", ending, PICTURE_FORMATS)
    with new_file(path, force=force) as draft, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(draft, format=ending)


def json_text(document: Any) -> str:
    """Strict JSON, in the layout of all our files."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
