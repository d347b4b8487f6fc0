"""A trace as Paraver's files: a header, and state, event and communication records in the order of time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.formats.traces.paraver.codes import (
    COMMUNICATION,
    EVENT,
    OWN_DETAILS,
    OWN_KINDS,
    STATE,
    STATES,
    Type,
    counter_type,
    event_of,
    state_of,
)
from tracetruth.formats.traces.timelines import stack_changes

# A fixed date, so that the same trace gives the same file.
_DATE = "01/01/2000 at 00:00"
_NO_EXTRAE_CODE = (
    Kind.FORK, Kind.JOIN, Kind.TEAM_BEGIN, Kind.TEAM_END, Kind.PARAMETER, Kind.MEASUREMENT, Kind.ACQUIRE_LOCK,
    Kind.RELEASE_LOCK, Kind.TASK_CREATE, Kind.TASK_DEPENDS, Kind.TASK_SWITCH, Kind.TASK_COMPLETE,
)  # fmt: skip
_TYPE_NAMES = {
    Type.MPI_POINT_TO_POINT: "MPI Point-to-point",
    Type.MPI_COLLECTIVE: "MPI Collective Comm",
    Type.MPI_OTHER: "MPI Other",
    Type.USER_FUNCTION: "User function",
    Type.SENT_BYTES: "Send Size in MPI Global OP",
    Type.RECEIVED_BYTES: "Recv Size in MPI Global OP",
    Type.IS_ROOT: "Root in MPI Global OP",
    Type.COMMUNICATOR: "Communicator in MPI Global OP",
    Type.DEFINITIONS: "tracetruth: definitions",
    **{OWN_KINDS[kind]: f"tracetruth: {kind.name.lower()}" for kind in (*_NO_EXTRAE_CODE, Kind.ISEND_COMPLETE)},
    **{each: f"tracetruth: detail {number}" for number, each in enumerate(OWN_DETAILS, 1)},
}


def record_lines(trace: Trace) -> Iterator[str]:
    yield from _header(trace)
    ids, records = _object_ids(trace), []
    for record, rows in ((STATE, _states(trace).tolist()), (EVENT, _events(trace)), (COMMUNICATION, _messages(trace))):
        for location, *fields in rows:
            words = [str(record), ids[location], *map(str, fields)]
            if record == COMMUNICATION:
                words[4] = ids[fields[2]]  # The receiver.
            records.append((fields[0], ":".join(words)))
    records.sort(key=lambda record: record[0])
    yield from (line for _, line in records)


def _header(trace: Trace) -> Iterator[str]:
    nodes = _nodes_of(trace)
    node_number = {place: number for number, place in enumerate(nodes, 1)}
    node_of = {location.rank: node_number[location.place] for location in trace.definitions.locations}
    threads = Counter(location.rank for location in trace.definitions.locations)
    cpus = ",".join(str(len(own)) for own in nodes.values())
    tasks = ",".join(f"{threads[rank] or 1}:{node_of.get(rank, 1)}" for rank in range(trace.ranks))
    groups = {
        number: each.members
        for number, each in enumerate(trace.definitions.communicators, 1)
        if each.paradigm is Paradigm.MPI and each.members
    }
    end_ns = trace.events.time_ns.max(initial=0)
    yield f"#Paraver ({_DATE}):{end_ns}_ns:{len(nodes)}({cpus}):1:{trace.ranks}({tasks}),{len(groups)}"
    for number, members in groups.items():
        yield f"c:1:{number}:{len(members)}:" + ":".join(str(rank + 1) for rank in members)


def _object_ids(trace: Trace) -> list[str]:
    """Each location's CPU, application, task and thread, all from 1."""
    cpu = {index: number for number, index in enumerate((each for own in _nodes_of(trace).values() for each in own), 1)}
    return [
        f"{cpu[index]}:1:{each.rank + 1}:{each.thread + 1}" for index, each in enumerate(trace.definitions.locations)
    ]


def _nodes_of(trace: Trace) -> dict[tuple[str, ...], list[int]]:
    """The locations on each node. Paraver numbers its CPUs in this order, from 1."""
    nodes: dict[tuple[str, ...], list[int]] = {}
    for index, location in enumerate(trace.definitions.locations):
        nodes.setdefault(location.place, []).append(index)
    return nodes


def _states(trace: Trace) -> Ints:
    """Location, begin, end and state."""
    events, of_region = trace.events, np.array([*map(state_of, trace.definitions.regions)], np.int64)
    state = np.append(of_region[trace.visits.region], STATES.index("Idle"))[trace.running]
    changes = np.flatnonzero(np.diff(state, prepend=NONE) | np.diff(events.location, prepend=NONE))
    begin, end = changes[:-1], changes[1:]
    table = np.column_stack([events.location[begin], events.time_ns[begin], events.time_ns[end], state[begin]])
    lasting: Ints = table[(events.location[begin] == events.location[end]) & (table[:, 2] > table[:, 1])]
    return lasting


def _events(trace: Trace) -> Iterator[list[int]]:
    """Location, time, and pairs of type and value, in the order of the trace's events."""
    events, region = trace.events, trace.visits.region.tolist()
    labels = [event_of(each, ref) for ref, each in enumerate(trace.definitions.regions)]
    pairs: defaultdict[int, list[int]] = defaultdict(list)
    for event, own in _own_events(trace):
        pairs[event] += own
    for location in range(len(trace.definitions.locations)):
        for event, visit, is_pushed in stack_changes(trace, location):
            event_type, value = labels[region[visit]]
            pairs[event] += event_type, value if is_pushed else 0
    for event, own in (*_collective_details(trace), *_send_completions(trace), *_readings(trace)):
        pairs[event] += own
    locations, times_ns = events.location.tolist(), events.time_ns.tolist()
    return ([locations[event], times_ns[event], *pairs[event]] for event in sorted(pairs))


def _own_events(trace: Trace) -> Iterator[tuple[int, list[int]]]:
    events = trace.events
    details = dict(zip(*(column.tolist() for column in events.detailed(*_NO_EXTRAE_CODE)), strict=True))
    for event in events.of_kind(*_NO_EXTRAE_CODE).tolist():
        yield event, _own_pairs(int(events.kind[event]), int(events.ref[event]), details.get(event, []))


def _send_completions(trace: Trace) -> Iterator[tuple[int, list[int]]]:
    """The call that completes a non-blocking send names the message, as it is entered."""
    sends, done = trace.messages, trace.messages.send_done_visit
    table = np.column_stack([trace.visits.enter_event[done], sends.receiver, sends.tag, sends.send_ns])
    for event, *message in table[(done != NONE) & (done != sends.send_visit)].tolist():
        yield event, _own_pairs(Kind.ISEND_COMPLETE, 0, message)


def _own_pairs(kind: int, ref: int, details: list[int]) -> list[int]:
    given = (pair for pair in zip(OWN_DETAILS, details, strict=False) if pair[1])
    return [*(each for pair in given for each in pair), OWN_KINDS[kind], ref + 1]


def _collective_details(trace: Trace) -> Iterator[tuple[int, list[int]]]:
    calls = trace.collectives.take(trace.collectives.visit != NONE)
    is_root = calls.root == trace.rank_of[calls.location]
    columns = trace.visits.enter_event[calls.visit], calls.sent_bytes, calls.received_bytes, calls.communicator + 1
    for event, sent, received, communicator, roots in np.column_stack([*columns, is_root]).tolist():
        sizes = Type.SENT_BYTES, sent, Type.RECEIVED_BYTES, received
        yield event, [*sizes, Type.COMMUNICATOR, communicator, *((Type.IS_ROOT, 1) if roots else ())]


def _readings(trace: Trace) -> Iterator[tuple[int, list[int]]]:
    for ref, counter in enumerate(trace.definitions.counters):
        own = trace.counters.take(trace.counters.counter == ref)
        values = np.rint(np.nan_to_num(own.value)).astype(np.int64)
        if counter.accumulated:
            values = np.where(np.diff(own.location, prepend=NONE) == 0, np.diff(values, prepend=0), 0)
        for event, value in zip(own.event.tolist(), values.tolist(), strict=True):
            yield event, [counter_type(counter, ref), value]


def _messages(trace: Trace) -> list[list[int]]:
    """Sender, logical and physical send, receiver, logical and physical receive, size and tag."""
    messages = trace.messages
    posted_ns = np.where(messages.post_visit == NONE, messages.receive_ns, trace.visits.enter_ns[messages.post_visit])
    sending = messages.sender, messages.send_ns, messages.send_ns
    receiving = messages.receiver, posted_ns, messages.receive_ns
    rows: list[list[int]] = np.column_stack([*sending, *receiving, messages.nbytes, messages.tag]).tolist()
    return rows


def labels_text(trace: Trace) -> str:
    sections = [
        "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\nFLAG_ICONS ENABLED\n"
        "NUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37",
        "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is",
        "STATES\n" + "\n".join(f"{number} {name}" for number, name in enumerate(STATES)),
    ]
    definitions = trace.definitions
    values: dict[int, dict[int, str]] = {Type.DEFINITIONS: dict(enumerate(_definitions(trace), 1))}
    for ref, region in enumerate(definitions.regions):
        event_type, value = event_of(region, ref)
        values.setdefault(event_type, {0: "End" if event_type is Type.USER_FUNCTION else "Outside MPI"})
        values[event_type][value] = _one_line(region.name)
    for number, name in _TYPE_NAMES.items():
        lines = "".join(f"\n{value} {label}" for value, label in sorted(values.get(number, {}).items()))
        sections.append(f"EVENT_TYPE\n0 {number:d} {name}" + (f"\nVALUES{lines}" if lines else ""))
    for ref, counter in enumerate(definitions.counters):
        sections.append(f"EVENT_TYPE\n7 {counter_type(counter, ref)} {_one_line(counter.name)}")
    return "\n\n\n".join(sections) + "\n"


def _definitions(trace: Trace) -> Iterator[str]:
    """What the labels cannot say, such as a region's role and a team's members."""
    definitions = trace.definitions
    rows = (
        *(("region", *event_of(each, ref), *astuple(each)) for ref, each in enumerate(definitions.regions)),
        *(("communicator", *astuple(each)) for each in definitions.communicators),
        *(("counter", counter_type(each, ref), *astuple(each)) for ref, each in enumerate(definitions.counters)),
        *(("parameter", *each) for each in definitions.parameters),
    )
    return (json.dumps(row, default=int) for row in rows)


def rows_text(trace: Trace) -> str:
    nodes = _nodes_of(trace)
    names = [_one_line(place[-1]) if place else "node" for place in nodes]
    levels = {
        "CPU": [
            f"{cpu}.{name}" for name, own in zip(names, nodes.values(), strict=True) for cpu in range(1, len(own) + 1)
        ],
        "NODE": names,
        "THREAD": [f"rank {each.rank} thread {each.thread}" for each in trace.definitions.locations],
    }
    return "\n".join(f"LEVEL {level} SIZE {len(rows)}\n" + "\n".join(rows) + "\n" for level, rows in levels.items())


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "?"
