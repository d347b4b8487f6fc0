"""Chrome's trace event JSON, as Perfetto shows it and PyTorch writes it.

We write a process per rank, a slice per visit and an arrow per message.
"""

import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Communicator, Location, Paradigm, Region, Role
from tracetruth.data.region_kinds import region_from_name
from tracetruth.data.trace import Trace
from tracetruth.formats.profiles.profile_parts import GZIP_MAGIC, inflate
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.traces.timelines import Collective, Message, Timelines, operation_of, stack_changes
from tracetruth.support.errors import InputError
from tracetruth.support.text import decode, parse_json

Event = dict[str, Any]
Track = tuple[int, Any, Any]
"""A file's number, a process and a thread."""

_START = re.compile(rb'"traceEvents"\s*:|\A\W*\[\s*\{.*?"ph"\s*:', re.DOTALL)
_START_BYTES = 1 << 16
_RANK = re.compile(r"\brank[ _:-]*(\d+)", re.IGNORECASE)
# PyTorch's categories of calls into the GPU's runtime, and the span that it draws around the whole recording.
_RUNTIME_CATEGORIES, _WHOLE_RECORDING = ("cuda_runtime", "cuda_driver", "Runtime", "overhead"), "Trace"


def write_chrome(trace: Trace, folder: Path) -> None:
    spans: dict[int, tuple[int, int]] = {}
    calls = _collective_arguments(trace)
    locations = range(len(trace.definitions.locations))
    slices = (each for location in locations for each in _slices(trace, location, calls, spans))
    with (folder / "trace.json").open("w", encoding="utf-8") as file:
        file.write('{"format": 1, "displayTimeUnit": "ms", "traceEvents": [')
        for number, event in enumerate(chain(_names(trace), slices, _arrows(trace, spans))):
            file.write(("," if number else "") + "\n" + json.dumps(event, separators=(",", ":")))
        file.write("\n]}\n")


def _track(trace: Trace, location: int) -> Event:
    # Viewers take the id 0 for the kernel's, and expect a thread's id to be unique across processes.
    return {"pid": trace.definitions.locations[location].rank + 1, "tid": trace.ranks + int(location) + 1}


def _names(trace: Trace) -> Iterator[Event]:
    for index, location in enumerate(trace.definitions.locations):
        track = {"ph": "M", **_track(trace, index)}
        yield {**track, "name": "thread_name", "args": {"name": f"thread {location.thread}"}}
        if location.thread == 0:
            yield {**track, "name": "process_name", "args": {"name": f"rank {location.rank}"}}
            yield {**track, "name": "process_sort_index", "args": {"sort_index": location.rank}}


def _collective_arguments(trace: Trace) -> dict[int, Event]:
    calls = trace.collectives
    names, columns = ("communicator", "root", "sent", "received"), (calls.root, calls.sent_bytes, calls.received_bytes)
    rows = zip(calls.visit.tolist(), calls.communicator.tolist(), *(each.tolist() for each in columns), strict=True)
    return {visit: dict(zip(names, values, strict=True)) for visit, *values in rows}


def _slices(trace: Trace, location: int, calls: dict[int, Event], spans: dict[int, tuple[int, int]]) -> list[Event]:
    """A thread's slices. `spans` gets each visit's start and end as drawn."""
    slices: list[Event] = []
    stack: list[tuple[int, Event]] = []
    track, now_ns = _track(trace, location), int(trace.events.time_ns.min(initial=0))
    for event, visit, is_pushed in stack_changes(trace, location):
        now_ns = max(now_ns, int(trace.events.time_ns[event]))
        if is_pushed:
            region = trace.definitions.regions[trace.visits.region[visit]]
            slices.append({"ph": "X", "name": region.name, "cat": region.paradigm, "ts": now_ns / 1e3, **track})
            source = {"source": f"{region.file}:{region.line}"} if region.line else {}
            if arguments := source | calls.get(visit, {}):
                slices[-1]["args"] = arguments
            stack.append((now_ns, slices[-1]))
        else:
            start_ns, closed = stack.pop()
            # Viewers would put a slice of no length inside the one that follows it, so it gets a nanosecond.
            now_ns = max(now_ns, start_ns + 1)
            # They add ts and dur in floating point, and drop a slice that overlaps the last by one bit.
            closed["dur"] = now_ns / 1e3 - closed["ts"]
            spans[visit] = start_ns, now_ns
    return slices


def _arrows(trace: Trace, spans: dict[int, tuple[int, int]]) -> Iterator[Event]:
    def within(visit: int, time_ns: int) -> int:
        # An arrow binds to the slice around its time, and a slice's last instant already belongs to what follows it.
        return min(max(time_ns, spans[visit][0]), spans[visit][1] - 1)

    messages = trace.messages.take((trace.messages.send_visit != NONE) & (trace.messages.receive_visit != NONE))
    for row in range(len(messages)):
        start_ns = within(messages.send_visit[row], int(messages.send_ns[row]))
        end_ns = within(messages.receive_visit[row], max(int(messages.receive_ns[row]), start_ns))
        arrow = {"name": "message", "cat": "mpi", "id": row + 1}
        arguments = {"bytes": int(messages.nbytes[row]), "tag": int(messages.tag[row])}
        yield {"ph": "s", **arrow, "ts": start_ns / 1e3, **_track(trace, messages.sender[row]), "args": arguments}
        yield {"ph": "f", "bp": "e", **arrow, "ts": end_ns / 1e3, **_track(trace, messages.receiver[row])}


class _Slice(NamedTuple):
    start_ns: int
    end_ns: int
    event: Event


@dataclass
class _Content:
    """What the files hold, by track."""

    slices: defaultdict[Track, list[_Slice]] = field(default_factory=lambda: defaultdict(list))
    flows: defaultdict[tuple[Any, ...], dict[str, tuple[Track, int, Event]]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    stated_ranks: dict[tuple[int, Any], int] = field(default_factory=dict)
    """By file and process."""
    unmodelled: int = 0


def read_chrome(path: Path) -> Trace:
    """A `.json` or `.json.gz` file, or a folder with one for each rank.

    A process is a rank. Where a file states its rank, as PyTorch's do, its GPU streams are further threads of that
    rank. Ranks are numbered from 0, in the order of the numbers that they state.
    """
    content, files = _Content(), chrome_files(path) if path.is_dir() else [path]
    for number, file in enumerate(files):
        try:
            _read_file(file, number, content)
        except InputError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(f"{file} has an event that is not whole ({type(error).__name__}: {error}).") from error
    location_of = _locations(content, path)
    timelines = Timelines(list(location_of.values()), str(path))
    timelines.skipped["records of unknown type"] = content.unmodelled
    origin_ns = min((each.start_ns for own in content.slices.values() for each in own), default=0)
    calls = [
        call
        for location, track in enumerate(location_of)
        for call in _nest(timelines, location, content.slices[track], origin_ns)
    ]
    _add_collectives(timelines, calls)
    index = {track: location for location, track in enumerate(location_of)}
    for flow in content.flows.values():
        if "s" in flow and "f" in flow:
            (source, send_ns, start), (target, receive_ns, _) = flow["s"], flow["f"]
            if source in index and target in index and timelines.of[index[source]].calls:
                sizes = (_whole_number(start, name) for name in ("bytes", "tag"))
                times_ns = send_ns - origin_ns, receive_ns - origin_ns
                timelines.messages.append(Message(index[source], index[target], *times_ns, next(sizes), next(sizes)))
    return timelines.trace()


def chrome_files(path: Path) -> list[Path]:
    """The traces in a folder, or the file itself if it is one."""
    files = sorted([*path.glob("[!.]*.json"), *path.glob("[!.]*.json.gz")]) if path.is_dir() else [path]
    return [file for file in files if _START.search(_first_bytes(file))]


def _first_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return file.read(_START_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def _read_file(path: Path, number: int, content: _Content) -> None:
    raw = path.read_bytes()
    text = decode(inflate(raw, str(path)) if raw.startswith(GZIP_MAGIC) else raw).strip()
    # The format lets a bare list of events go without its end, so that a program that crashed leaves a valid file.
    document = parse_json(text.rstrip(",") + "]" if text[:1] == "[" and text[-1] != "]" else text, str(path))
    document = {"traceEvents": document} if isinstance(document, list) else document
    base_ns, rank = int(document.get("baseTimeNanoseconds", 0)), document.get("distributedInfo", {}).get("rank")
    begun: defaultdict[Track, list[int]] = defaultdict(list)
    events = [event for event in document["traceEvents"] if event and event.get("cat") != _WHOLE_RECORDING]
    timed = sorted(((base_ns + _ns(event.get("ts", 0)), event) for event in events), key=lambda pair: pair[0])
    for time_ns, event in timed:
        track, phase = (number, event.get("pid", 0), event.get("tid", 0)), event["ph"]
        if phase == "X":
            content.slices[track].append(_Slice(time_ns, time_ns + max(_ns(event.get("dur", 0)), 0), event))
        elif phase == "B":
            begun[track].append(len(content.slices[track]))
            content.slices[track].append(_Slice(time_ns, timed[-1][0], event))
        elif phase == "E" and begun[track]:
            row = begun[track].pop()
            content.slices[track][row] = content.slices[track][row]._replace(end_ns=time_ns)
        elif phase in ("s", "f"):
            content.flows[event.get("cat"), event.get("name"), str(event.get("id"))][phase] = track, time_ns, event
        elif phase != "M":
            content.unmodelled += 1
        elif event.get("name") == "process_name" and (named := _RANK.search(str(event["args"]["name"]))):
            content.stated_ranks[track[:2]] = int(named[1])
    if rank is not None:
        content.stated_ranks |= {track[:2]: int(rank) for track in content.slices if track[0] == number}


def _ns(microseconds: float | str) -> int:
    """Times since 1970 have too many digits to be multiplied as floats."""
    whole, part = divmod(microseconds if isinstance(microseconds, int) else float(microseconds), 1)
    return int(whole) * 1000 + round(part * 1000)


def _whole_number(event: Event, name: str, default: int = 0) -> int:
    value = event.get("args", {}).get(name) if isinstance(event.get("args"), dict) else None
    return value if isinstance(value, int) else default


def _locations(content: _Content, path: Path) -> dict[Track, Location]:
    """Within a rank, the process that began first comes first, and its threads go by their ids."""
    processes: dict[tuple[int, Any], list[Track]] = {}
    for track in sorted(content.slices, key=lambda track: content.slices[track][0].start_ns):
        processes.setdefault(track[:2], []).append(track)
    stated = content.stated_ranks if processes.keys() <= content.stated_ranks.keys() else {}
    ranks: defaultdict[tuple[Any, ...], list[Track]] = defaultdict(list)
    for process, tracks in processes.items():
        key = (stated[process],) if stated else _in_order(process[1])
        if (ranks[key] and ranks[key][0][0] != process[0]) or (process[0] and not stated):
            raise InputError(f"{path} holds several traces that do not each state a rank of their own. Name one.")
        ranks[key] += sorted(tracks, key=lambda track: _in_order(track[2]))
    return {
        track: Location(rank, thread)
        for rank, key in enumerate(sorted(ranks))
        for thread, track in enumerate(ranks[key])
    }


def _in_order(name: Any) -> tuple[int, str]:
    return len(str(name)), str(name)


def _nest(timelines: Timelines, location: int, slices: list[_Slice], origin_ns: int) -> list[tuple[Collective, Event]]:
    """Add a thread's slices, and return its collective calls. A slice that outlasts its parent is cut there."""
    timeline, calls = timelines.of[location], []
    ends_ns: list[int] = []
    for start_ns, end_ns, event in sorted(slices, key=lambda each: (each.start_ns, -each.end_ns)):
        while ends_ns and ends_ns[-1] <= start_ns:
            timeline.leave(ends_ns.pop() - origin_ns)
        if ends_ns and end_ns > ends_ns[-1]:
            timelines.skipped["slices that were cut to fit their parent"] += 1
        ends_ns.append(min([end_ns, *ends_ns[-1:]]))
        source = event["args"].get("source") if isinstance(event.get("args"), dict) else None
        call = timeline.enter(start_ns - origin_ns, _region(str(event.get("name")), str(event.get("cat")), str(source)))
        if call and operation_of(call.name) is not None:
            calls.append((Collective(location, call, _whole_number(event, "communicator", NONE)), event))
    while ends_ns:
        timeline.leave(ends_ns.pop() - origin_ns)
    return calls


@lru_cache(maxsize=1 << 16)
def _region(name: str, category: str, source: str) -> Region:
    # A kernel of NCCL runs until all ranks have joined it, so its time is no work.
    if category in (*_RUNTIME_CATEGORIES, Paradigm.OTHER) or name.startswith("nccl"):
        return Region(name, Paradigm.OTHER, Role.WRAPPER)
    region = Region(name) if category == Paradigm.USER else region_from_name(name)
    file, _, line = source.rpartition(":")
    return replace(region, file=file, line=int(line)) if line.isdecimal() else region


def _add_collectives(timelines: Timelines, calls: list[tuple[Collective, Event]]) -> None:
    """Calls that name no communicator are taken to be on all ranks, if all ranks make the same ones."""
    names: defaultdict[int, defaultdict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each, _ in calls:
        names[each.communicator][timelines.locations[each.location].rank].append(each.call.name)
    numbers = {
        name: timelines.communicator(Communicator(f"communicator {name}", tuple(made)))
        for name, made in names.items()
        if len({*map(tuple, made.values())}) == 1 and (name != NONE or len(made) > timelines.locations[-1].rank)
    }
    for each, event in calls:
        if each.communicator in numbers:
            is_root = _whole_number(event, "root", NONE) == timelines.locations[each.location].rank
            sizes = _whole_number(event, "sent"), _whole_number(event, "received")
            timelines.collectives.append(
                Collective(each.location, each.call, numbers[each.communicator], is_root, *sizes)
            )


FORMATS.add(
    "chrome",
    Format(
        "Chrome trace JSON, as for Perfetto or from PyTorch",
        Trace,
        recognises=lambda path: bool(chrome_files(path)),
        read=read_chrome,
        write=write_chrome,
        priority=80,
    ),
)
