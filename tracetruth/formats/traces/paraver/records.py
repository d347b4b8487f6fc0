"""The `.prv` file: a header, and state, event and communication records in the order of time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.trace import Trace
from tracetruth.formats.traces.paraver.labels import STATES, EventType, counter_type, event_of, nodes_of, state_of

_STATE, _EVENT, _COMMUNICATION = 1, 2, 3
# A fixed date, so that the same trace gives the same file.
_DATE = "01/01/2000 at 00:00"


def record_lines(trace: Trace) -> Iterator[str]:
    yield from _header(trace)
    ids = _object_ids(trace)
    tables = {_STATE: _states(trace), _EVENT: _events(trace), _COMMUNICATION: _communications(trace)}
    lines = []
    for record, table in tables.items():
        for location, *fields in table.tolist():
            if record == _COMMUNICATION:
                fields[2] = ids[fields[2]]
            lines.append(":".join(map(str, (record, ids[location], *fields))))
    times_ns = np.concatenate([table[:, 1] for table in tables.values()])
    yield from (lines[row] for row in np.argsort(times_ns, kind="stable").tolist())


def _header(trace: Trace) -> Iterator[str]:
    nodes = nodes_of(trace)
    node_number = {place: number for number, place in enumerate(nodes, 1)}
    node_of = {location.rank: node_number[location.place] for location in trace.definitions.locations}
    threads = Counter(location.rank for location in trace.definitions.locations)
    cpus = ",".join(str(len(own)) for own in nodes.values())
    tasks = ",".join(f"{threads[rank] or 1}:{node_of.get(rank, 1)}" for rank in range(trace.ranks))
    groups = [
        each.members for each in trace.definitions.communicators if each.paradigm is Paradigm.MPI and each.members
    ]
    end_ns = trace.events.time_ns.max(initial=0)
    yield f"#Paraver ({_DATE}):{end_ns}_ns:{len(nodes)}({cpus}):1:{trace.ranks}({tasks}),{len(groups)}"
    for number, members in enumerate(groups, 1):
        yield f"c:1:{number}:{len(members)}:" + ":".join(str(rank + 1) for rank in members)


def _object_ids(trace: Trace) -> list[str]:
    """Each location's CPU, application, task and thread, all from 1."""
    cpu = {index: number for number, index in enumerate((each for own in nodes_of(trace).values() for each in own), 1)}
    return [
        f"{cpu[index]}:1:{each.rank + 1}:{each.thread + 1}" for index, each in enumerate(trace.definitions.locations)
    ]


def _by_stretch(trace: Trace, of_region: list[int], outside: int) -> Ints:
    of_visit = np.append(np.array(of_region, dtype=np.int64)[trace.visits.region], outside)
    values: Ints = of_visit[trace.running]
    return values


def _changes(trace: Trace, values: Ints) -> Ints:
    changed = np.diff(values, prepend=0) != 0
    firsts = trace.events.starts[:-1][np.diff(trace.events.starts) > 0]
    changed[firsts] = values[firsts] != 0
    return np.flatnonzero(changed)


def _states(trace: Trace) -> Ints:
    """Location, begin, end and state."""
    events, idle = trace.events, STATES.index("Idle")
    state = _by_stretch(trace, [*map(state_of, trace.definitions.regions)], idle)
    changes = _changes(trace, state)
    begin, end = changes[:-1], changes[1:]
    table = np.column_stack([events.location[begin], events.time_ns[begin], events.time_ns[end], state[begin]])
    lasting: Ints = table[(events.location[begin] == events.location[end]) & (table[:, 2] > table[:, 1])]
    return lasting


def _events(trace: Trace) -> Ints:
    """Location, time, type and value. A region's value holds until the next of its type, and 0 ends it."""
    events, parts = trace.events, []
    labels = [event_of(region, ref) for ref, region in enumerate(trace.definitions.regions)]
    for event_type in EventType:
        of_region = [value if own_type is event_type else 0 for own_type, value in labels]
        values = _by_stretch(trace, of_region, 0)
        if event_type is EventType.USER_FUNCTION:
            # During an MPI call the thread is still in its caller.
            caller = np.append(trace.visits.parent, NONE)[trace.running]
            of_visit = np.append(np.array(of_region, dtype=np.int64)[trace.visits.region], 0)
            values = np.where(values == 0, of_visit[caller], values)
        at = _changes(trace, values)
        parts.append(
            np.column_stack([events.location[at], events.time_ns[at], np.full(len(at), event_type), values[at]])
        )
    for ref, counter in enumerate(trace.definitions.counters):
        own = trace.counters.take(trace.counters.counter == ref)
        values = np.rint(np.nan_to_num(own.value)).astype(np.int64)
        if counter.accumulated:
            values = np.where(np.diff(own.location, prepend=NONE) == 0, np.diff(values, prepend=0), 0)
        parts.append(
            np.column_stack([own.location, own.time_ns, np.full(len(own), counter_type(counter, ref)), values])
        )
    return np.concatenate(parts)


def _communications(trace: Trace) -> Ints:
    """Sender, logical and physical send, receiver, logical and physical receive, size and tag."""
    messages = trace.messages
    posted_ns = np.where(messages.post_visit == NONE, messages.receive_ns, trace.visits.enter_ns[messages.post_visit])
    sending = messages.sender, messages.send_ns, messages.send_ns
    return np.column_stack([*sending, messages.receiver, posted_ns, messages.receive_ns, messages.nbytes, messages.tag])
