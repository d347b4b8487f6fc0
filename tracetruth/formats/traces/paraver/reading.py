"""Reading Paraver's files: the header, the labels and the records. `events.py` says what the event records mean."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tracetruth.data.definitions import Communicator, Location
from tracetruth.data.trace import Trace
from tracetruth.formats.traces.paraver.events import EventReader, Labels
from tracetruth.formats.traces.timelines import Message, Timelines
from tracetruth.support import limits
from tracetruth.support.errors import InputError
from tracetruth.support.text import read_text

_ENDING = re.compile(r"\.prv(\.gz)?$", re.IGNORECASE)
_HEADER = re.compile(r"#Paraver \([^)]*\):\d+(?:_(\w+))?:(?:\d+\([\d,]*\)|\d+):\d+:(.*)")
_NS_PER_UNIT = {"ns": 1, "us": 1000, "ms": 1_000_000, None: 1000}


def record_files(path: Path) -> list[Path]:
    """The traces in a folder, or the file itself if it is one."""
    if path.is_dir():
        files = sorted(file for file in path.glob("[!.]*") if _ENDING.search(file.name))
        return [file for file in files if file.with_suffix("") not in files]
    return [path] if _ENDING.search(path.name) else []


def read_paraver(path: Path) -> Trace:
    """A `.prv` or `.prv.gz` file, or the only one in a folder. Its `.pcf` must lie beside it."""
    files = record_files(path) or [path]
    if len(files) != 1:
        raise InputError(
            f"{path} holds several traces: {', '.join(file.name for file in files)}. Name the one to read."
        )
    path = files[0]
    pcf, row = (path.with_name(_ENDING.sub("", path.name) + ending) for ending in (".pcf", ".row"))
    if not pcf.is_file():
        raise InputError(f"{pcf} is missing. It names the regions and MPI calls of {path.name}, so copy it too.")
    labels, nodes = _labels(read_text(pcf)), _node_names(read_text(row)) if row.is_file() else []
    try:
        with _opened(path) as file:
            return _read_records(_lines(file, path), labels, nodes, path)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _opened(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    size = 0
    while lines := file.readlines(1 << 20):
        size += sum(map(len, lines))
        limits.UNPACKED_BYTES.check(size, str(path))
        yield from lines


def _labels(text: str) -> Labels:
    """A block lists event types, and then values whose labels hold for all of them."""
    labels = Labels({}, {})
    for block in re.split(r"^EVENT_TYPE\s*?\n", text, flags=re.MULTILINE)[1:]:
        types, _, values = re.split(r"^(?!VALUES)[A-Z_]+\s*$", block, flags=re.MULTILINE)[0].partition("\nVALUES")
        names = {int(value): name.strip() for value, name in re.findall(r"^ *(\d+)[ \t]+(.*)", values, re.MULTILINE)}
        for number, name in re.findall(r"^ *\d+[ \t]+(\d+)[ \t]*(.*)", types, re.MULTILINE):
            labels.types[int(number)], labels.values[int(number)] = name.strip(), names
    return labels


def _node_names(text: str) -> list[str]:
    level = re.search(r"^LEVEL NODE SIZE \d+\n((?:.+\n?)*)", text, re.MULTILINE)
    return level[1].splitlines() if level else []


def _read_records(lines: Iterator[str], labels: Labels, nodes: list[str], path: Path) -> Trace:
    header = _HEADER.match(next(lines, ""))
    if not header or header[1] not in _NS_PER_UNIT:
        raise InputError(f"{path} does not begin with Paraver's header.")
    locations, location_of = _layout(header[2], nodes, path)
    timelines, unit_ns = Timelines(locations, str(path)), _NS_PER_UNIT[header[1]]
    reader, number = EventReader(timelines, labels), 1
    try:
        for number, line in enumerate(lines, 2):  # noqa: B007, the error names the line
            if line.startswith("2:"):
                _, _, application, task, thread, time, *pairs = map(int, line.split(":"))
                reader.read(location_of[application, task, thread], time * unit_ns, pairs)
            elif line.startswith("3:"):
                fields = [*map(int, line.split(":"))]
                sender, receiver = location_of[tuple(fields[2:5])], location_of[tuple(fields[8:11])]
                send_ns, post_ns, receive_ns = (fields[each] * unit_ns for each in (5, 11, 12))
                timelines.messages.append(
                    Message(sender, receiver, send_ns, receive_ns, fields[13], fields[14], post_ns)
                )
            elif line.startswith("c:"):
                application, name, _, *tasks = map(int, line.split(":")[1:])
                ranks = tuple(locations[location_of[application, task, 1]].rank for task in tasks)
                reader.define_communicator(name, Communicator(f"communicator {name}", ranks))
    except InputError:
        raise
    except (ValueError, LookupError, OverflowError) as error:
        raise InputError(f"{path}, line {number}, is no whole record of a thread in the header.") from error
    reader.finish()
    return timelines.trace()


def _layout(applications: str, nodes: list[str], path: Path) -> tuple[list[Location], dict[tuple[int, ...], int]]:
    """The header lists each task as `threads:node`. The tasks of several applications are numbered through."""
    locations: list[Location] = []
    location_of: dict[tuple[int, ...], int] = {}
    rank = 0
    for application, tasks in enumerate(re.findall(r"\d+\(([\d:,]*)\)", applications), 1):
        for task, (threads, node) in enumerate(re.findall(r"(\d+):(\d+)", tasks), 1):
            limits.RANKS.check(len(locations) + int(threads), str(path))
            name = nodes[int(node) - 1] if 0 < int(node) <= len(nodes) else ""
            place = (name if nodes.count(name) == 1 else f"node {node}",)
            for thread in range(int(threads)):
                location_of[application, task, thread + 1] = len(locations)
                locations.append(Location(rank, thread, place))
            rank += 1
    return locations, location_of
