"""Extra-P's own experiment files, which are recognised only to say what to do instead."""

from pathlib import Path
from typing import NoReturn

from tracetruth.support.errors import InputError

_VERSION_3_MARK = b"EXTRAP_EXPERIMENT"


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(64)


def recognises(path: Path) -> bool:
    start = _start(path)
    return _VERSION_3_MARK in start or (start.startswith(b"PK") and b"experiment.json" in start)


def refuse(path: Path) -> NoReturn:
    what = "an Extra-P 4 experiment" if _start(path).startswith(b"PK") else "a binary Extra-P 3 experiment"
    raise InputError(
        f"{path} is {what}, which tracetruth does not read. "
        "Give the text, JSON, Talpas or CUBE measurements that it was made from."
    )
