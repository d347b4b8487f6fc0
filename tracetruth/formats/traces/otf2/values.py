"""Reading the records that carry values: counters, parameters, and the dependences of tasks."""

import numpy as np

from tracetruth.assembly.draft import Draft, look_up
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Counter
from tracetruth.data.events import Kind
from tracetruth.data.grouping import combined, pick
from tracetruth.formats.traces.otf2.callbacks import RawKind
from tracetruth.formats.traces.otf2.enums import ACCUMULATED_START, BINARY, DOUBLE, UINT64
from tracetruth.formats.traces.otf2.library import CREATOR, DEPENDS
from tracetruth.formats.traces.otf2.records import MetricRecord, Records

MOST_MEMBERS = 256
LARGEST_EXPONENT = 100
LOW_HALF = 0xFFFFFFFF


def read_counters(draft: Draft, records: Records) -> tuple[Counter, ...]:
    event, rows = draft.rows(Kind.COUNTER)
    bits, position, value_type = (draft.details[rows, column] for column in range(3))
    instances = {number: records.metric_classes.get(of, ()) for number, of in records.metric_instances.items()}
    members = {
        number * MOST_MEMBERS + index: member
        for number, each in (records.metric_classes | instances).items()
        for index, member in enumerate(each)
        if member in records.metrics
    }
    member = look_up(members, draft.ref[event].astype(np.int64) * MOST_MEMBERS + position)
    draft.drop(event[member == NONE], "readings of undefined counters")
    used = sorted(records.metrics) if records.creator == CREATOR else np.unique(member[member != NONE]).tolist()
    counters: dict[Counter, int] = {}
    number_of = {each: counters.setdefault(_counter(records, records.metrics[each]), len(counters)) for each in used}

    value = np.select([value_type == DOUBLE, value_type == UINT64], [bits.view(np.float64), bits.view(np.uint64)], bits)
    for each in used:
        if exponent := max(-LARGEST_EXPONENT, min(records.metrics[each].exponent, LARGEST_EXPONENT)):
            with np.errstate(all="ignore"):
                value[member == each] *= (2.0 if records.metrics[each].base == BINARY else 10.0) ** exponent
    draft.ref[event] = look_up(number_of, member)
    draft.details[rows] = 0
    draft.details[rows, 0] = value.view(np.int64)
    return tuple(counters)


def _counter(records: Records, metric: MetricRecord) -> Counter:
    return Counter(records.text(metric.name), records.text(metric.unit), metric.mode == ACCUMULATED_START)


def read_parameters(draft: Draft, records: Records) -> tuple[tuple[str, str], ...]:
    event, rows = draft.rows(RawKind.PARAMETER_STRING, RawKind.PARAMETER_INT, RawKind.PARAMETER_UNSIGNED)
    is_parameter = draft.kind[event] != Kind.TASK_DEPENDS
    event, value = event[is_parameter], draft.details[rows[is_parameter], 0]
    kind, ref = draft.kind[event], draft.ref[event]
    _, first, draft.ref[event] = np.unique(combined(ref, kind, value), return_index=True, return_inverse=True)
    draft.kind[event] = Kind.PARAMETER

    def text(kind: int, value: int) -> str:
        if kind == RawKind.PARAMETER_STRING:
            return records.text(value)
        return str(value % 2**64 if kind == RawKind.PARAMETER_UNSIGNED else value)

    names = (records.text(records.parameter_names.get(each, NONE)) for each in ref[first].tolist())
    return tuple(zip(names, map(text, kind[first].tolist(), value[first].tolist()), strict=True))


def read_dependences(draft: Draft, records: Records) -> None:
    """They are attributes of a task's creation record, and parameters behind it when that can hold no more."""

    def is_ours(names: dict[int, int], ids: Ints) -> Flags:
        return np.isin(ids, [number for number, name in names.items() if records.text(name).startswith(DEPENDS)])

    event, rows = draft.rows(Kind.TASK_DEPENDS)
    draft.drop(event[~is_ours(records.attribute_names, draft.details[rows, 1])])
    more, more_rows = draft.rows(RawKind.PARAMETER_UNSIGNED)
    wanted = is_ours(records.parameter_names, draft.ref[more])
    more, rows = more[wanted], np.concatenate([rows, more_rows[wanted]])
    creates, _ = draft.rows(Kind.TASK_CREATE)
    draft.kind[more] = Kind.TASK_DEPENDS
    draft.drop(more[np.searchsorted(creates, more) == 0], "records of undefined thread teams")
    draft.ref[more] = pick(draft.ref, pick(creates, np.searchsorted(creates, more) - 1))
    packed = draft.details[rows, 0]
    draft.details[rows, 0], draft.details[rows, 1] = packed >> 32, packed & LOW_HALF
