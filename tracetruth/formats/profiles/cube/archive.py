"""The tar file around a CUBE profile.

It is walked here because CubeW 4.8 wrote wrong checksums, which `tarfile` refuses or takes for the end of the file.
"""

from pathlib import Path
from typing import BinaryIO

from tracetruth.support.errors import InputError
from tracetruth.support.limits import UNPACKED_BYTES

_BLOCK = 512
_NAME, _SIZE, _MAGIC = slice(0, 100), slice(124, 136), slice(257, 262)


def is_cubex(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_BLOCK)
    return header[_MAGIC] == b"ustar" and _name(header).endswith(("anchor.xml", ".data", ".index"))


def read_members(path: Path) -> dict[str, bytes]:
    """The files in the archive, by name."""
    length = path.stat().st_size
    UNPACKED_BYTES.check(length, str(path))
    members = {}
    with path.open("rb") as file:
        while (header := file.read(_BLOCK)).strip(b"\0"):
            members[_name(header)] = _content(file, header, length, path)
    return members


def _content(file: BinaryIO, header: bytes, length: int, path: Path) -> bytes:
    size = _size(header[_SIZE]) if len(header) == _BLOCK else -1
    if not 0 <= size <= length - file.tell():
        raise InputError(f"{path} is cut off or is not a CUBE profile: its archive breaks at byte {file.tell():,}.")
    content = file.read(size)
    file.seek(-size % _BLOCK, 1)
    return content


def _name(header: bytes) -> str:
    return header[_NAME].partition(b"\0")[0].decode("ascii", "replace").removeprefix("./")


def _size(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    try:
        return int(field.partition(b"\0")[0].strip() or b"0", 8)
    except ValueError:
        return -1
