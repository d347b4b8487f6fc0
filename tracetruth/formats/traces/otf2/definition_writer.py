"""Writing an archive's global definitions, laid out as Score-P does and as Scalasca needs them."""

import ctypes
import re
from collections.abc import Sequence

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Definitions, Location, Paradigm, Role
from tracetruth.formats.traces.otf2 import enums
from tracetruth.formats.traces.otf2.enums import MODEL_OF, NUMBER_OF_ROLE, GroupType, LocationType, Model
from tracetruth.formats.traces.otf2.event_writer import ALL_COUNTERS, Ids
from tracetruth.formats.traces.otf2.finalize import is_finalize
from tracetruth.formats.traces.otf2.library import (
    DEPENDS,
    HELD_DESCRIPTION,
    MOST_ATTRIBUTES,
    NS_PER_S,
    PROGRAM_DESCRIPTION,
    UNDEFINED,
    call,
)

MOST_COUNTERS_IN_A_RECORD = 255
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
PROCESS_GROUP = 1
MACHINE_DOMAIN, SHARED_MEMORY_DOMAIN = 0, 1
PROCESS_CLASS, FORK_JOIN_CLASS = 0, 1
STRICTLY_SYNCHRONOUS, SYNCHRONOUS = 0, 1
OTHER_METRIC, CPU_RECORDER = 0, 2
STRING_PARAMETER, INT_PARAMETER, UNSIGNED_PARAMETER = 0, 1, 2


def location_id(location: Location) -> int:
    return location.thread << 32 | location.rank


class DefinitionWriter:
    """Each string is written where it is first needed, because readers want it before the record that uses it."""

    def __init__(self, writer: int, definitions: Definitions, finalize_is_held: bool) -> None:
        self._finalize_is_held = finalize_is_held
        self._writer = writer
        self._definitions = definitions
        self._strings: dict[str, int] = {}

    def write_before_events(self, last_ns: int, most_predecessors: int) -> Ids:
        self._write("ClockProperties", "qqqq", NS_PER_S, 0, last_ns, UNDEFINED)
        self._string("")
        used = {each.paradigm for each in self._definitions.regions}
        used |= {each.paradigm for each in self._definitions.communicators}
        if Paradigm.MPI in used:
            self._write("Paradigm", "bib", Model.MPI, self._string("MPI"), PROCESS_CLASS)
        if Paradigm.OPENMP in used:
            self._write("Paradigm", "bib", Model.OPENMP, self._string("OpenMP"), FORK_JOIN_CLASS)
        for number in range(min(most_predecessors, MOST_ATTRIBUTES)):
            about = self._string("A task that must finish first, as creating thread << 32 | generation number")
            self._write("Attribute", "iiib", number, self._string(f"{DEPENDS} {number}"), about, enums.UINT64)
        programs = self._regions()
        counters = min(self._counters(), MOST_COUNTERS_IN_A_RECORD)
        parameters, values, is_number = self._parameters()
        spare = max(parameters, default=NONE) + 1
        if most_predecessors > MOST_ATTRIBUTES:
            self._write("Parameter", "iib", spare, self._string(DEPENDS), UNSIGNED_PARAMETER)
        return Ids(
            np.array(programs, np.int64),
            np.array(parameters, np.int64),
            np.array(values, np.int64),
            np.array(is_number, np.bool_),
            spare,
            np.full(counters, enums.DOUBLE, np.int8),
            np.zeros(counters, np.int64),
        )

    def write_after_events(self, record_counts: Sequence[int]) -> None:
        has_mpi = any(each.paradigm == Paradigm.MPI for each in self._definitions.communicators)
        masters = [location for location in self._definitions.locations if location.thread == 0]
        nodes = self._system_tree(masters)
        for master in masters:
            name = self._string(f"MPI Rank {master.rank}" if has_mpi else "Process")
            self._write("LocationGroup", "iibii", master.rank, name, PROCESS_GROUP, nodes[master.place], UNDEFINED)
        for location, count in zip(self._definitions.locations, record_counts, strict=True):
            sort = LocationType.ACCELERATOR_STREAM if location.is_stream else LocationType.CPU_THREAD
            self._write(
                "Location", "qibqi", location_id(location), self._string(location.name), sort, count, location.rank
            )
        self._communicators({Paradigm.MPI: masters, Paradigm.OPENMP: self._definitions.locations})

    def _write(self, record: str, arguments: str, *values: object) -> None:
        call(f"GlobalDefWriter_Write{record}", f"p{arguments}", self._writer, *values)

    def _string(self, text: str) -> int:
        if text not in self._strings:
            self._write("String", "is", len(self._strings), text.encode(errors="replace"))
            self._strings[text] = len(self._strings)
        return self._strings[text]

    def _regions(self) -> list[int]:
        programs = []
        for number, region in enumerate(self._definitions.regions):
            is_program = region.role == Role.PROGRAM
            is_held = self._finalize_is_held and is_finalize(region)
            name = self._string(region.name)
            about = self._string(PROGRAM_DESCRIPTION if is_program else HELD_DESCRIPTION if is_held else "")
            # Scalasca knows an MPI call by its source file.
            file = region.file or ("MPI" if region.paradigm == Paradigm.MPI else "")
            # It looks for the program's region among the tracer's own.
            role, paradigm = NUMBER_OF_ROLE[region.role], MODEL_OF[Paradigm.OTHER if is_program else region.paradigm]
            source = self._string(file) if file else UNDEFINED, region.line, 0
            self._write("Region", "iiiibbiiii", number, name, name, about, role, paradigm, 0, *source)
            programs.append(name if is_program else NONE)
        return programs

    def _counters(self) -> int:
        count = len(self._definitions.counters)
        for number, counter in enumerate(self._definitions.counters):
            name, unit = self._string(counter.name), self._string(counter.unit)
            mode = enums.ACCUMULATED_START if counter.accumulated else enums.ABSOLUTE_POINT
            scale = enums.DOUBLE, enums.DECIMAL, 0
            self._write("MetricMember", "iiibbbbqi", number, name, name, OTHER_METRIC, mode, *scale, unit)
        classes = [range(min(count, MOST_COUNTERS_IN_A_RECORD)), *(range(each, each + 1) for each in range(count))]
        for number, members in enumerate(classes if count else ()):
            occurrence = STRICTLY_SYNCHRONOUS if number == ALL_COUNTERS else SYNCHRONOUS
            array = (ctypes.c_int32 * len(members))(*members)
            self._write("MetricClass", "ibpbb", number, len(members), array, occurrence, CPU_RECORDER)
        return count

    def _parameters(self) -> tuple[list[int], list[int], list[bool]]:
        defined: dict[tuple[str, bool], int] = {}
        parameters, values, is_numbers = [], [], []
        for name, value in self._definitions.parameters:
            is_number = bool(WHOLE_NUMBER.fullmatch(value))
            if (name, is_number) not in defined:
                sort = INT_PARAMETER if is_number else STRING_PARAMETER
                self._write("Parameter", "iib", len(defined), self._string(name), sort)
            parameters.append(defined.setdefault((name, is_number), len(defined)))
            values.append(int(value) if is_number else self._string(value))
            is_numbers.append(is_number)
        return parameters, values, is_numbers

    def _system_tree(self, masters: Sequence[Location]) -> dict[tuple[str, ...], int]:
        places = dict.fromkeys(master.place for master in masters)
        paths = dict.fromkeys(place[:depth] for place in places for depth in range(len(place) + 1))
        nodes = {path: number for number, path in enumerate(paths)}
        for path, number in nodes.items():
            sort = "machine" if not path else "node" if path in places else "group"
            name, parent = (path[-1], nodes[path[:-1]]) if path else ("machine", UNDEFINED)
            self._write("SystemTreeNode", "iiii", number, self._string(name), self._string(sort), parent)
            if sort != "group":
                self._write("SystemTreeNodeDomain", "ib", number, SHARED_MEMORY_DOMAIN if path else MACHINE_DOMAIN)
        return nodes

    def _communicators(self, participants: dict[Paradigm, Sequence[Location]]) -> None:
        communicators = self._definitions.communicators
        groups: dict[tuple[GroupType, Paradigm, tuple[int, ...]], int] = {}

        def group(sort: GroupType, paradigm: Paradigm, members: tuple[int, ...]) -> int:
            if (sort, paradigm, members) not in groups:
                array = (ctypes.c_int64 * len(members))(*members)
                self._write("Group", "iibbiip", len(groups), 0, sort, MODEL_OF[paradigm], 0, len(members), array)
            return groups.setdefault((sort, paradigm, members), len(groups))

        for paradigm, locations in participants.items():
            if any(each.paradigm == paradigm for each in communicators):
                group(GroupType.COMM_LOCATIONS, paradigm, tuple(map(location_id, locations)))
        own = [
            group(GroupType.COMM_GROUP if each.members else GroupType.COMM_SELF, each.paradigm, each.members)
            for each in communicators
        ]
        for number, each in enumerate(communicators):
            self._write("Comm", "iiiii", number, self._string(each.name), own[number], UNDEFINED, 0)
