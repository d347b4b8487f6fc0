"""A `.cubex` file as a Profile."""

import struct
import warnings
import zlib
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal
from xml.etree.ElementTree import ParseError

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.profile import SUMMED_THREADS, Profile, summed_profile
from tracetruth.formats.profiles.cube.anchor import COUNTS, SECONDS, Anchor, Metric, parse_anchor, siblings_together
from tracetruth.formats.profiles.cube.system import Threads, threads_like_the_master
from tracetruth.formats.profiles.profile_parts import GZIP_MAGIC, check_size, checked, inflate
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import UNPACKED_BYTES

INDEX_MARK, DATA_MARK, PACKED_DATA_MARK = b"CUBEX.INDEX", b"CUBEX.DATA", b"ZCUBEX.DATA"

# 64-bit counts are read as signed: a derived PAPI counter can fall below zero, and is then stored wrapped around.
_SPELLINGS = {
    "f8": ("DOUBLE", "FLOAT"),
    "i8": ("INT64", "UINT64", "INTEGER", "SIGNED INTEGER", "UNSIGNED INTEGER"),
    "i4": ("INT32", "INT", "SIGNED INT"),
    "u4": ("UINT32", "UNSIGNED INT"),
    "i2": ("INT16", "SHORT INT", "SIGNED SHORT INT"),
    "u2": ("UINT16", "UNSIGNED SHORT INT"),
    "i1": ("INT8",),
    "u1": ("UINT8", "CHAR"),
}
_TUPLE = "TAU_ATOMIC"
_DTYPES = {spelling: np.dtype(code) for code, spellings in _SPELLINGS.items() for spelling in spellings}
_DTYPES[_TUPLE] = np.dtype([("count", "u4"), ("min", "f8"), ("max", "f8"), ("sum", "f8"), ("squares", "f8")])
_THREAD_COUNTS = ("num_threads", "number of threads")
# Every Score-P profile has these two, so that leaving them out deserves no warning.
_EXTREMES = ("min_time", "max_time")
_BYTE_ORDERS: dict[bytes, Literal["<", ">"]] = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}
_ROUNDING = 1e-13
_TASKS = (Role.TASK, Role.TASK_UNTIED)


def read_cubex(path: Path) -> Profile:
    """The metrics that can be summed over call paths. Call tree nodes that differ only in parameters are merged."""
    members = read_members(path)
    try:
        return checked(_profile(members, str(path)), str(path))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not a whole CUBE profile: {error} is missing from it.") from error
    except (ValueError, LookupError, ParseError, struct.error, zlib.error) as error:
        raise InputError(f"{path} is a damaged CUBE profile: {error}. Copy or write it again.") from error


def _profile(members: dict[str, bytes], source: str) -> Profile:
    xml = members["anchor.xml"]
    anchor = parse_anchor(inflate(xml, source) if xml.startswith(GZIP_MAGIC) else xml, source)
    stored = [metric for metric in anchor.metrics if {f"{metric.id}.data", f"{metric.id}.index"} & members.keys()]
    metrics = [metric for metric in stored if metric.dtype in _DTYPES]
    if others := [metric.name for metric in stored if metric.dtype not in _DTYPES and metric.name not in _EXTREMES]:
        message = f"{source}: left out {', '.join(others)}, whose values are not plain numbers that can be summed."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    check_size(len(stored), len(anchor.callpaths), len(anchor.columns), source)
    is_summed = any(column.is_sum for column in anchor.columns)
    counts = _thread_counts(metrics, anchor, members) if is_summed else np.ones((1, len(anchor.columns)))
    threads = Threads(anchor.columns, counts)
    check_size(len(stored), len(anchor.callpaths), len(threads), source)
    metrics = [metric for metric in metrics if not (is_summed and metric.name in _THREAD_COUNTS)]
    with np.errstate(all="ignore"):
        values = {metric.name: threads.shares(_exclusive(metric, anchor, members)) for metric in metrics}
    units = {metric.name: "s" if metric.unit == SECONDS else metric.unit for metric in metrics}
    profile = summed_profile(anchor.callpaths, threads.locations(), values)
    longest = next((metric for metric in stored if metric.name == "max_time" and metric.dtype == "MAXDOUBLE"), None)
    return replace(
        profile,
        longest_visit_s=_longest_visits(longest, profile, anchor, members, threads) if longest else None,
        regions=anchor.regions,
        units={name: unit for name, unit in units.items() if unit not in COUNTS},
        metadata=anchor.attributes | ({SUMMED_THREADS: "yes"} if is_summed else {}),
    )


def _thread_counts(metrics: list[Metric], anchor: Anchor, members: dict[str, bytes]) -> Floats:
    """How many threads have a part in each value: as the file says, or else as the times show."""
    by_name = {metric.name: metric for metric in metrics}
    if name := next((name for name in _THREAD_COUNTS if name in by_name), None):
        return _stored(by_name[name], anchor, members)
    if "time" not in by_name:
        return np.ones((1, len(anchor.columns)))
    if by_name["time"].dtype == _TUPLE:
        return _stored(by_name["time"], anchor, members, "count")
    is_parallel = [any(anchor.regions[name].role is Role.PARALLEL for name in path) for path in anchor.callpaths]
    with np.errstate(all="ignore"):
        parallel_s = _exclusive(by_name["time"], anchor, members)[is_parallel].sum(axis=0)
        return threads_like_the_master(anchor.columns, parallel_s)[np.newaxis]


def _longest_visits(
    metric: Metric, profile: Profile, anchor: Anchor, members: dict[str, bytes], threads: Threads
) -> Floats:
    rows = {path: row for row, path in enumerate(profile.callpaths)}
    columns = {location: column for column, location in enumerate(threads.locations())}
    stored = threads.extremes(_stored(replace(metric, dtype="DOUBLE", inclusive=False), anchor, members))
    longest = np.zeros((len(rows), len(columns)))
    np.fmax.at(longest, [rows[path] for path in anchor.callpaths], stored[:, [columns[at] for at in profile.locations]])
    return longest


def _exclusive(metric: Metric, anchor: Anchor, members: dict[str, bytes]) -> Floats:
    table = _stored(metric, anchor, members)
    return _without_callees(table, anchor) if metric.inclusive else table


def _stored(metric: Metric, anchor: Anchor, members: dict[str, bytes], field: str = "sum") -> Floats:
    """A row for each call tree node. Of a tuple of statistics, only `field` is taken."""
    table = np.zeros((len(anchor.parents), len(anchor.columns)))
    byte_order, positions = _index(members[f"{metric.id}.index"], len(table), metric.name)
    dtype = _DTYPES[metric.dtype].newbyteorder(byte_order)
    size = len(positions) * table.shape[1] * dtype.itemsize
    raw = _rows(members[f"{metric.id}.data"], byte_order, size)
    if len(raw) != size:
        raise ValueError(f"the metric {metric.name} has {len(raw):,} bytes of values instead of {size:,}")
    nodes = np.array(siblings_together(anchor.parents), dtype=np.int64)[positions] if metric.inclusive else positions
    values = np.frombuffer(raw, dtype).reshape(len(positions), table.shape[1])
    table[nodes] = values[field] if metric.dtype == _TUPLE else values
    return table


def _without_callees(inclusive: Floats, anchor: Anchor) -> Floats:
    exclusive, parents = inclusive.copy(), np.array(anchor.parents, dtype=np.int64)
    with np.errstate(all="ignore"):
        np.subtract.at(exclusive, parents[parents != NONE], inclusive[parents != NONE])
        _count_tasks_once(exclusive, inclusive, anchor)
        exclusive[np.abs(exclusive) < _ROUNDING * np.abs(inclusive)] = 0.0
    return exclusive


def _count_tasks_once(exclusive: Floats, inclusive: Floats, anchor: Anchor) -> None:
    """A task's time is stored below TASKS, and again where it ran.

    Scalasca's root includes both. Score-P's includes one, which leaves it a negative time of its own.
    """
    for node, path in enumerate(anchor.callpaths):
        if path[1:] == ("TASKS",) and anchor.regions["TASKS"].role is Role.ARTIFICIAL:
            root = anchor.parents[node]
            is_repeat = [anchor.regions[other[-1]].role in _TASKS and other[:2] != path for other in anchor.callpaths]
            exclusive[is_repeat] = 0.0
            if (exclusive[root] < -_ROUNDING * inclusive[root]).any():
                exclusive[root] += inclusive[node]


def _index(raw: bytes, nodes: int, name: str) -> tuple[Literal["<", ">"], Ints]:
    """The byte order, and the positions of the call tree nodes that have a row."""
    body = raw.removeprefix(INDEX_MARK)
    byte_order = _BYTE_ORDERS.get(body[:4])
    if byte_order is None or not raw.startswith(INDEX_MARK):
        raise ValueError(f"the index of the metric {name} has no header")
    listed = body[struct.calcsize("<ihb") :]
    if not listed:
        return byte_order, np.arange(nodes)
    numbers = np.frombuffer(listed, byte_order + "i4", len(listed) // 4).astype(np.int64)
    count, positions = numbers[0], numbers[1:]
    if count != len(positions) or count > nodes or ((positions < 0) | (positions >= nodes)).any():
        raise ValueError(f"the index of the metric {name} does not fit the call tree")
    return byte_order, positions


def _rows(raw: bytes, byte_order: str, size: int) -> bytes:
    if raw.startswith(DATA_MARK):
        return raw[len(DATA_MARK) :]
    if not raw.startswith(PACKED_DATA_MARK):
        raise ValueError("a metric's values have no header")
    (count,) = struct.unpack_from(byte_order + "q", raw, len(PACKED_DATA_MARK))
    start = len(PACKED_DATA_MARK) + 8
    if not 0 <= count <= len(raw):
        raise ValueError("a metric's packed values have a wrong row count")
    lengths = np.frombuffer(raw, byte_order + "i8", 3 * count, start)[2::3].tolist()
    start += 24 * count
    rows = bytearray()
    for length in lengths:
        if length > 0 and len(rows) <= size:
            rows += zlib.decompressobj().decompress(raw[start : start + length], size + 1)
            start += length
    return bytes(rows)


_BLOCK = 512
_NAME, _SIZE, _MAGIC = slice(0, 100), slice(124, 136), slice(257, 262)


def is_cubex(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_BLOCK)
    return header[_MAGIC] == b"ustar" and _name(header).endswith(("anchor.xml", ".data", ".index"))


def read_members(path: Path) -> dict[str, bytes]:
    """The files in the archive, by name.

    The tar file is walked here because CubeW 4.8 wrote wrong checksums, which `tarfile` refuses or takes for its end.
    """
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
