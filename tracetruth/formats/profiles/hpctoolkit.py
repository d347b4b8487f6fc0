"""HPCToolkit's databases: version 4 (`meta.db`, `profile.db`, `trace.db`), and the older `experiment.xml`.

The calling context tree is reduced to its functions: loops and lines count for the function around them, and what
an MPI call does inside the library counts for the call.
"""

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree

import numpy as np

from tracetruth.data.columns import NONE, Floats
from tracetruth.data.definitions import Location, Paradigm, Region
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.data.region_kinds import region_from_name
from tracetruth.data.trace import Trace
from tracetruth.formats.profiles.profile_parts import check_size, checked
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.traces.timelines import Timelines
from tracetruth.support import limits
from tracetruth.support.errors import InputError

T = TypeVar("T")
META, PROFILES, TRACES, EXPERIMENT = "meta.db", "profile.db", "trace.db", "experiment.xml"

_MPI_CALL = re.compile(r"P?(MPI_[A-Z][a-z0-9_]*)(@plt| \[.*\])?")
_TIMER = re.compile(r"(?:CPUTIME|REALTIME|WALLCLOCK) \((u?s)(?:ec)?\)")
_XML_METRIC = re.compile(r"(.*?)(?:\.\[(\d+),(\d+)\]|:Sum)? \(I\)")
_METRIC_FILE = re.compile(r".*-(\d+)-(\d+)-\w+-\d+-\d+\.metric-db")
# Values of FORMATS.md, which comes with each database.
_MAJOR_VERSION, _EXECUTION_SCOPE, _LEXICAL_NESTING, _HAS_FUNCTION, _IS_SUMMARY = 4, 2, 0, 1, 1
_VALUE, _INDEX = np.dtype([("metric", "<u2"), ("value", "<f8")]), np.dtype([("context", "<u4"), ("start", "<u8")])
_SAMPLE = np.dtype([("time_ns", "<u8"), ("context", "<u4")])


@dataclass
class _Tree:
    """The functions among a database's contexts, callers first."""

    paths: list[tuple[str, ...]] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    contexts: list[int] = field(default_factory=list)
    regions: dict[str, Region] = field(default_factory=dict)
    row_of: dict[int, int] = field(default_factory=dict)
    """For every context, the function that it counts for."""

    def add(self, context: int, parent: int, name: str | None, file: str = "", line: int = 0) -> int:
        """Add a context below the function in row `parent`, and return its own function's. Only those have names."""
        self.row_of[context] = parent
        if name is None or (parent != NONE and self.regions[self.paths[parent][-1]].paradigm is Paradigm.MPI):
            return parent
        call = _MPI_CALL.fullmatch(name)
        region = region_from_name(call[1]) if call else replace(region_from_name(name), file=file, line=line)
        self.regions.setdefault(region.name, region)
        self.paths.append((*(self.paths[parent] if parent != NONE else ()), region.name))
        limits.NESTING.check(len(self.paths[-1]), "The database")
        self.parents.append(parent)
        self.contexts.append(context)
        self.row_of[context] = len(self.paths) - 1
        return self.row_of[context]

    def profile(self, locations: list[Location], inclusive: Mapping[str, Floats]) -> Profile:
        values, units = dict[str, Floats](), dict[str, str]()
        parents = np.array(self.parents)
        for name, table in inclusive.items():
            exclusive = table.copy()
            np.subtract.at(exclusive, parents[parents != NONE], table[parents != NONE])
            timer = _TIMER.fullmatch(name)
            name = "time" if timer and "time" not in values else name
            # Rounding in the file can leave a caller a little less than its callees.
            values[name] = np.maximum(exclusive, 0) * (1e-6 if timer and timer[1] == "us" else 1)
            units |= {name: "s"} if timer else {}
        return replace(summed_profile(self.paths, locations, values), regions=self.regions, units=units)


class _File:
    """One of the binary files of version 4, whose pointers are offsets from its start."""

    def __init__(self, path: Path) -> None:
        self.content = path.read_bytes()
        if not self.content.startswith(b"HPCTOOLKIT"):
            raise InputError(f"{path} is not a file of an HPCToolkit database.")
        if self.content[14] != _MAJOR_VERSION:
            raise InputError(f"{path} has version {self.content[14]} of the format, and only version 4 is read.")

    def at(self, offset: int, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(f"<{layout}", self.content, offset)

    def section(self, number: int) -> int:
        return self.at(0x18 + 0x10 * number, "Q")[0]

    def text(self, offset: int) -> str:
        return self.content[offset : self.content.index(0, offset)].decode(errors="replace") if offset else ""

    def entries(self, offset: int, layout: str) -> range:
        """The offsets in an array that is described by its start, its length and the size of an entry."""
        start, count, size = self.at(offset, layout)
        return range(start, start + count * size, size)


def read_hpctoolkit(path: Path) -> Profile:
    """The profile in a database's folder. The first timer among its metrics is named `time`."""
    folder = path if path.is_dir() else path.parent
    return checked(_whole(_read_version_4 if (folder / META).is_file() else _read_xml, folder), str(folder))


def read_hpctoolkit_trace(path: Path) -> Trace:
    """The samples in `trace.db`. Each call stack lasts until the next sample, and there are no messages."""
    return _whole(_read_samples, path if path.is_dir() else path.parent)


def _whole(read: Callable[[Path], T], folder: Path) -> T:
    try:
        return read(folder)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except (struct.error, ElementTree.ParseError, LookupError, ValueError, OverflowError) as error:
        raise InputError(f"The database {folder} is damaged or cut off ({error}). Copy it again.") from error


def _read_version_4(folder: Path) -> Profile:
    meta, profiles = _File(folder / META), _File(folder / PROFILES)
    tree, threads, metrics = _context_tree(meta), _threads(meta, profiles), _inclusive_metrics(meta)
    check_size(len(metrics), len(tree.paths), len(threads), str(folder))
    tables = {name: np.zeros((len(tree.paths), len(threads))) for name in metrics}
    entries, contexts = profiles.entries(profiles.section(0), "QIB"), np.array(tree.contexts)
    order = np.argsort(contexts)
    for column, number in enumerate(threads):
        value_count, values_at, index_count, index_at = profiles.at(entries[number], "QQI4xQ")
        values = np.frombuffer(profiles.content, _VALUE, value_count, values_at)
        index = np.frombuffer(profiles.content, _INDEX, index_count, index_at)
        context = index["context"][np.searchsorted(index["start"], np.arange(value_count), side="right") - 1]
        row = order[np.minimum(np.searchsorted(contexts, context, sorter=order), len(order) - 1)]
        for name, metric in metrics.items():
            own = (values["metric"] == metric) & (contexts[row] == context)
            tables[name][row[own], column] = values["value"][own]
    return tree.profile(list(threads.values()), tables)


def _context_tree(meta: _File) -> _Tree:
    tree, pending = _Tree(), []
    for entry in meta.entries(meta.section(3), "QHB"):
        size, children, context, name = meta.at(entry, "QQI4xQ")
        pending.append((children, children + size, tree.add(context, NONE, meta.text(name))))
    while pending:
        at, end, parent = pending.pop()
        if at >= end:
            continue
        size, children, context, flags, relation, _, words = meta.at(at, "QQIBBBB")
        if context in tree.row_of:
            raise ValueError(f"context {context} is defined twice")
        if flags & _HAS_FUNCTION:
            name, _, _, file, line = meta.at(meta.at(at + 0x20, "Q")[0], "QQQQI")
            source = meta.text(meta.at(file + 8, "Q")[0]) if file else ""
            row = tree.add(context, parent, meta.text(name) or "<unknown procedure>", source, line)
        else:
            row = tree.add(context, parent, None if relation == _LEXICAL_NESTING else "<unknown procedure>")
        pending += [(at + 0x20 + 8 * words, end, parent), (children, children + size, row)]
    return tree


def _inclusive_metrics(meta: _File) -> dict[str, int]:
    """Each metric's name, and the id under which its inclusive values are stored."""
    metrics, scope_size = {}, meta.at(meta.section(2), "QIBB")[-1]
    for entry in meta.entries(meta.section(2), "QIB"):
        name, scopes, _, count = meta.at(entry, "QQQH")
        for scope, metric in (meta.at(scopes + each * scope_size, "QH") for each in range(count)):
            if meta.at(scope + 8, "B")[0] == _EXECUTION_SCOPE:
                metrics[meta.text(name)] = metric
    return metrics


def _threads(meta: _File, profiles: _File) -> dict[int, Location]:
    """The location of each profile that is no summary, by rank and then by thread. GPU streams come last."""
    names, count = meta.at(meta.section(1), "QB")
    kinds = [meta.text(name) for name in meta.at(names, f"{count}Q")]
    keys = {}
    for number, entry in enumerate(profiles.entries(profiles.section(0), "QIB")):
        ids_at, flags = profiles.at(entry + 0x20, "QI")
        if ids_at and not flags & _IS_SUMMARY:
            ids = (profiles.at(ids_at + 8 + 0x10 * each, "B3xI") for each in range(profiles.at(ids_at, "H")[0]))
            own = {kinds[kind]: value for kind, value in ids}
            keys[number] = own.get("RANK", 0), "THREAD" not in own, own.get("THREAD", 0)
    locations, last = {}, Location(NONE)
    for number in sorted(keys, key=keys.__getitem__):
        last = locations[number] = Location(keys[number][0], last.thread + 1 if last.rank == keys[number][0] else 0)
    return locations


def _read_samples(folder: Path) -> Trace:
    meta, traces = _File(folder / META), _File(folder / TRACES)
    tree, threads = _context_tree(meta), _threads(meta, _File(folder / PROFILES))
    timelines = Timelines(list(threads.values()), str(folder / TRACES))
    timeline_of, origin_ns = dict(zip(threads, timelines.of, strict=True)), traces.at(traces.section(0) + 0x10, "Q")[0]
    for entry in traces.entries(traces.section(0), "QIB"):
        number, start, end = traces.at(entry, "I4xQQ")
        timeline = timeline_of[number]
        last: tuple[str, ...] = ()
        for time_ns, context in np.frombuffer(traces.content[start:end], _SAMPLE).tolist():
            # Context 0 stands for a thread that is not running.
            path = tree.paths[tree.row_of[context]] if context in tree.row_of else ()
            kept = next((depth for depth, name in enumerate(path) if last[depth : depth + 1] != (name,)), len(path))
            timeline.leave(time_ns - origin_ns, kept)
            for name in path[kept:]:
                timeline.enter(time_ns - origin_ns, tree.regions[name])
            last, timeline.last_ns = path, time_ns - origin_ns
        timeline.leave(timeline.last_ns, 0)
    return timelines.trace()


def _read_xml(folder: Path) -> Profile:
    root = ElementTree.parse(folder / EXPERIMENT).getroot()
    names = {tag: {each.get("i"): each.get("n", "") for each in root.iter(tag)} for tag in ("Procedure", "File")}
    tree, frames = _Tree(), list[ElementTree.Element]()
    pending = [(node, NONE) for data in root.iter("SecCallPathProfileData") for node in reversed(data)]
    while pending:
        node, row = pending.pop()
        if node.tag in ("PF", "Pr"):
            name, file = names["Procedure"].get(node.get("n"), node.get("n")), names["File"].get(node.get("f"), "")
            row = tree.add(
                int(node.attrib["i"]), row, name, "" if file.startswith("<") else file, int(node.get("l", 0))
            )
            frames += [node] * (len(tree.paths) - len(frames))
        pending += [(child, row) for child in reversed(node) if child.tag != "M"]
    files = sorted(folder.glob("[!.]*.metric-db"))
    check_size(1, len(tree.paths), len(files), str(folder))
    columns = list(_metric_files(root, files, tree) if files else _inline_metrics(root, frames))
    locations = {location: None for _, location, _ in columns}
    column_of = {location: column for column, location in enumerate(locations)}
    tables: dict[str, Floats] = {name: np.zeros((len(frames), len(locations))) for name in {c[0]: 0 for c in columns}}
    for name, location, values in columns:
        tables[name][:, column_of[location]] += values
    return tree.profile(list(locations), tables)


def _metric_files(root: ElementTree.Element, files: list[Path], tree: _Tree) -> Iterator[tuple[str, Location, Floats]]:
    """A thread's file has a header of 32 bytes, and then a row of all metrics for each context, from context 1."""
    metrics = [each for each in root.iter("MetricDB") if each.get("t") == "inclusive"]
    for file in files:
        if not (named := _METRIC_FILE.fullmatch(file.name)):
            raise InputError(f"The name of {file} does not give its rank and thread.")
        content = file.read_bytes()
        table = np.frombuffer(content, ">f8", offset=32).reshape(struct.unpack_from(">II", content, 24))
        for metric in metrics:
            values = table[np.array(tree.contexts) - 1, int(metric.attrib["db-id"])].astype(np.float64)
            yield metric.attrib["n"].removesuffix(" (I)"), Location(int(named[1]), int(named[2])), values


def _inline_metrics(
    root: ElementTree.Element, frames: list[ElementTree.Element]
) -> Iterator[tuple[str, Location, Floats]]:
    """Each thread's values where the file has them, or else the sums over all threads, as one location."""
    matches = {each.get("i"): _XML_METRIC.fullmatch(each.get("n", "")) for each in root.iter("Metric")}
    metrics = {number: match for number, match in matches.items() if match and not re.search(r":[A-Z]\w+$", match[1])}
    by_thread = {number: match for number, match in metrics.items() if match[2]}
    values = [{each.get("n"): float(each.attrib["v"]) for each in frame.findall("M")} for frame in frames]
    for number, match in (by_thread or metrics).items():
        yield (
            match[1],
            Location(int(match[2] or 0), int(match[3] or 0)),
            np.array([own.get(number, 0) for own in values]),
        )


def _is_database(path: Path) -> bool:
    if path.is_dir():
        return (path / META).is_file() or (path / EXPERIMENT).is_file()
    return path.name in (META, PROFILES, "cct.db", EXPERIMENT)


def _has_samples(path: Path) -> bool:
    return path.name == TRACES or (path / TRACES).is_file()


# Samples have no messages, so a folder's profile says more than its trace does.
FORMATS.add("hpctoolkit", Format("HPCToolkit database", Profile, _is_database, read_hpctoolkit, priority=5))
FORMATS.add(
    "hpctoolkit-trace",
    Format("HPCToolkit's trace.db", Trace, _has_samples, read_hpctoolkit_trace, priority=4),
)
