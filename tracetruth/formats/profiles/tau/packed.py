"""ParaProf's packed format (`.ppk`): a gzipped, big-endian Java data stream."""

import struct
import zlib
from pathlib import Path
from typing import Any

from tracetruth.formats.profiles.profile_parts import inflate
from tracetruth.formats.profiles.tau.timers import Thread, Timers
from tracetruth.support.errors import InputError

_MAGIC = "PPK".encode("utf-16-be")
_NEWEST_VERSION = 2


def is_packed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, len(_MAGIC)) == _MAGIC
    except zlib.error:
        return False


class _Stream:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.position = 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(">" + layout, self._content, self.position)
        self.position += struct.calcsize(">" + layout)
        return values

    def count(self) -> int:
        """A number of things that follow, each of which takes at least a byte."""
        number: int = self.take("i")[0]
        if not 0 <= number <= len(self._content) - self.position:
            raise ValueError("a count is impossible")
        return number

    def text(self) -> str:
        raw: bytes = self.take(f"{self.take('H')[0]}s")[0]
        return raw.decode("utf-8", "replace")

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.count())]

    def pairs(self) -> dict[str, str]:
        return {self.text(): self.text() for _ in range(self.count())}

    def thread(self) -> Thread:
        node, context, thread = self.take("3i")
        return node, context, thread


def read_packed(path: Path) -> Timers:
    stream = _Stream(inflate(path.read_bytes(), str(path)))
    timers = Timers()
    try:
        _read_header(stream, timers, path)
        _read_body(stream, timers)
    except InputError:
        raise
    except (struct.error, ValueError, LookupError) as error:
        place = f"near byte {stream.position:,} of its content"
        raise InputError(f"{path} is a damaged packed TAU profile, {place}. Copy or pack it again.") from error
    return timers


def _read_header(stream: _Stream, timers: Timers, path: Path) -> None:
    magic, version, oldest_reader = stream.take("6sii")
    if magic != _MAGIC:
        raise InputError(f"{path} is not a packed TAU profile.")
    if oldest_reader > _NEWEST_VERSION:
        raise InputError(f"{path} needs version {oldest_reader} of the packed format. Unpack it with paraprof --dump.")
    size = stream.count()
    end = stream.position + size
    if version < 2:
        stream.position = end
        return
    stream.take(f"{stream.count()}x")
    timers.metadata = stream.pairs()
    for _ in range(stream.count()):
        thread = stream.thread()
        timers.hosts[thread] = stream.pairs().get("Hostname") or timers.metadata.get("Hostname", "")


def _read_body(stream: _Stream, timers: Timers) -> None:
    metrics, groups = stream.texts(), stream.texts()
    names = []
    for _ in range(stream.count()):
        names.append(stream.text())
        timers.groups[names[-1]] = {groups[index] for index in stream.take(f"{stream.count()}I")}
    timers.user_events = set(stream.texts())
    for _ in range(stream.count()):
        thread = stream.thread()
        # Each row: the timer, its calls, its callees' calls, then exclusive and inclusive for each metric.
        rows = [stream.take(f"I{2 + 2 * len(metrics)}d") for _ in range(stream.count())]
        timers.calls[thread] = {names[row[0]]: row[1] for row in rows}
        for number, metric in enumerate(metrics):
            timers.values.setdefault(metric, {})[thread] = {names[row[0]]: row[3 + 2 * number] for row in rows}
        stream.take(f"{stream.count() * struct.calcsize('>ii4d')}x")
