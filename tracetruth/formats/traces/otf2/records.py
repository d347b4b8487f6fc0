"""The definition records of an archive, with the ids and numbers that the file uses."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracetruth.formats.traces.otf2.library import CREATOR, HELD_DESCRIPTION, c_signature, call, function, handle


class NodeRecord(NamedTuple):
    name: int
    sort: int
    parent: int


class ProcessRecord(NamedTuple):
    name: int
    sort: int
    node: int
    creator: int
    """For a GPU's context, the process that made it."""


class LocationRecord(NamedTuple):
    name: int
    sort: int
    events: int
    process: int


class RegionRecord(NamedTuple):
    name: int
    canonical_name: int
    description: int
    role: int
    paradigm: int
    flags: int
    file: int
    line: int


class GroupRecord(NamedTuple):
    sort: int
    paradigm: int
    flags: int
    members: tuple[int, ...]


class CommunicatorRecord(NamedTuple):
    name: int
    group: int
    other_group: int | None = None
    """Of an inter-communicator."""


class MetricRecord(NamedTuple):
    name: int
    description: int
    sort: int
    mode: int
    value_type: int
    base: int
    exponent: int
    unit: int


@dataclass
class Records:
    creator: str = ""
    ticks_per_s: int = 0
    strings: dict[int, str] = field(default_factory=dict)
    nodes: dict[int, NodeRecord] = field(default_factory=dict)
    processes: dict[int, ProcessRecord] = field(default_factory=dict)
    locations: dict[int, LocationRecord] = field(default_factory=dict)
    regions: dict[int, RegionRecord] = field(default_factory=dict)
    groups: list[tuple[int, GroupRecord]] = field(default_factory=list)
    """Not by id, because EZTrace gives two groups the id 0."""
    communicators: dict[int, CommunicatorRecord] = field(default_factory=dict)
    metrics: dict[int, MetricRecord] = field(default_factory=dict)
    metric_classes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    metric_instances: dict[int, int] = field(default_factory=dict)
    parameter_names: dict[int, int] = field(default_factory=dict)
    attribute_names: dict[int, int] = field(default_factory=dict)
    contexts: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    """Region, source line and parent."""
    window_communicators: dict[int, int] = field(default_factory=dict)
    file_communicators: dict[int, int] = field(default_factory=dict)
    """By I/O handle."""

    @property
    def finalize_is_held(self) -> bool:
        return self.creator == CREATOR and HELD_DESCRIPTION in self.strings.values()

    def text(self, string: int) -> str:
        return self.strings.get(string, "")


def read_records(reader: int) -> Records:
    records = Records()
    creator = ctypes.c_char_p()
    call("Reader_GetCreator", "pp", reader, ctypes.byref(creator))
    records.creator = _decode(creator.value)
    table = handle("GlobalDefReaderCallbacks_New", "")
    callbacks = {name: _callback(*entry) for name, entry in _handlers(records).items()}
    for name, callback in callbacks.items():
        call(f"GlobalDefReaderCallbacks_Set{name}Callback", "pp", table, callback)
    definitions = handle("Reader_GetGlobalDefReader", "p", reader)
    call("Reader_RegisterGlobalDefCallbacks", "pppp", reader, definitions, table, None)
    function("OTF2_GlobalDefReaderCallbacks_Delete", "p")(table)
    call("Reader_ReadAllGlobalDefinitions", "ppp", reader, definitions, ctypes.byref(ctypes.c_uint64()))
    call("Reader_CloseGlobalDefReader", "pp", reader, definitions)
    return records


def _callback(arguments: str, handler: Callable[..., object]) -> Any:
    def callback(_: int, *values: object) -> int:
        handler(*values)
        return 0

    return c_signature(f"p{arguments}")(callback)


def _handlers(records: Records) -> dict[str, tuple[str, Callable[..., object]]]:
    """For each record, the types of its first fields, and what to do with them."""

    def into(table: dict[int, Any], make: Callable[..., object] = int) -> Callable[..., None]:
        return lambda number, *values: table.__setitem__(number, make(*values))

    def group(number: int, name: int, sort: int, paradigm: int, flags: int, count: int, members: int) -> None:
        records.groups.append((number, GroupRecord(sort, paradigm, flags, _array(ctypes.c_int64, count, members))))

    return {
        "ClockProperties": ("q", lambda ticks: setattr(records, "ticks_per_s", ticks)),
        "String": ("is", into(records.strings, _decode)),
        "SystemTreeNode": ("iiii", into(records.nodes, NodeRecord)),
        "LocationGroup": ("iibii", into(records.processes, ProcessRecord)),
        "Location": ("qibqi", into(records.locations, LocationRecord)),
        "Region": ("iiiibbiii", into(records.regions, RegionRecord)),
        "Group": ("iibbiip", group),
        "Comm": ("iii", into(records.communicators, CommunicatorRecord)),
        "InterComm": ("iiii", into(records.communicators, CommunicatorRecord)),
        "MetricMember": ("iiibbbbqi", into(records.metrics, MetricRecord)),
        "MetricClass": ("ibp", into(records.metric_classes, lambda *members: _array(ctypes.c_int32, *members))),
        "MetricInstance": ("ii", into(records.metric_instances)),
        "Parameter": ("ii", into(records.parameter_names)),
        "Attribute": ("ii", into(records.attribute_names)),
        "CallingContext": ("iiii", into(records.contexts, lambda *values: values)),
        "RmaWin": ("iii", into(records.window_communicators, lambda *values: values[-1])),
        "IoHandle": ("iiibii", into(records.file_communicators, lambda *values: values[-1])),
    }


def _decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def _array(element: Any, count: int, address: int) -> tuple[int, ...]:
    return tuple((element * count).from_address(address)) if count > 0 else ()
