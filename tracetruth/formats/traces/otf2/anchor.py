"""Finding an archive: its anchor file NAME.otf2, with NAME.def and the folder NAME beside it."""

from pathlib import Path

from tracetruth.support.errors import InputError

MAGIC = b"OTF2\0"
MAGIC_AT = 2


def anchors_at(path: Path) -> list[Path]:
    """The anchors that a file or folder stands for. A damaged one counts, so that its error can name the damage."""
    if path.is_dir():
        found = [file for file in sorted(path.glob("*.[oO][tT][fF]2")) if file.is_file() and file.name[:2] != "._"]
        beside = path.parent / f"{path.name}.otf2"
        return found or ([beside] if beside.is_file() else [])
    if path.suffix == ".def" and path.with_suffix(".otf2").is_file():
        return [path.with_suffix(".otf2")]
    return [path] if path.suffix.lower() == ".otf2" or is_anchor(path) else []


def is_anchor(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(MAGIC_AT + len(MAGIC))[MAGIC_AT:] == MAGIC


def archive_files(path: Path) -> tuple[Path, Path]:
    """The anchor and the folder of events. The definitions are in the file with the folder's name and `.def`."""
    anchors = anchors_at(path)
    if not anchors:
        raise InputError(f"{path} is not an OTF2 archive. Give its anchor file, such as traces.otf2, or its folder.")
    if len(anchors) > 1:
        raise InputError(f"{path} holds several traces: {', '.join(each.name for each in anchors)}. Name one of them.")
    anchor = anchors[0].resolve() if not anchors[0].with_suffix(".def").exists() else anchors[0]
    if not is_anchor(anchor):
        raise InputError(f"{anchor} is not an OTF2 anchor file; it is damaged, or of another format.")
    stems = [anchor.with_suffix("")]
    if not definitions_file(stems[0]).is_file():
        # An anchor that was renamed belongs to the one archive beside it that has none.
        stems = [each.with_suffix("") for each in anchor.parent.glob("*.def") if not each.with_suffix(".otf2").exists()]
    if len(stems) != 1 or not stems[0].is_dir():
        raise InputError(
            f"{anchor} is only the anchor of a trace. It needs {anchor.stem}.def and the folder {anchor.stem} "
            "beside it, so copy the whole archive."
        )
    if any(stems[0].glob("*.sion*")):
        raise InputError(f"{anchor} is stored with SIONlib, which is not supported. Record it without SIONlib.")
    return anchor, stems[0]


def definitions_file(folder: Path) -> Path:
    return folder.parent / f"{folder.name}.def"
