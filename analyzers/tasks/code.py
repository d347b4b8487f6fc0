"""The code that a thread runs: its call path and, to tell instances of one construct apart, its parameter."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, Self

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace


class Setting(StrEnum):
    """What the innermost construct around some code makes of it."""

    SHARED = auto()
    SERIAL = auto()
    TASK = auto()
    CREATION = auto()
    FOREIGN = auto()
    """Not the application's work: an MPI call, or the tracer."""


_SETTINGS = {
    Role.PARALLEL: Setting.SHARED,
    Role.SINGLE_SBLOCK: Setting.SERIAL,
    Role.MASTER: Setting.SERIAL,
    Role.TASK: Setting.TASK,
    Role.TASK_UNTIED: Setting.TASK,
    Role.TASK_CREATE: Setting.CREATION,
}


@dataclass(frozen=True)
class Code:
    callpath: int
    names: tuple[str, ...]
    parameter: str
    """Such as `size=large`, or empty."""
    region: Region
    """The innermost user region, or the innermost region if none is the user's."""
    source: Region
    """The innermost region whose source line is known."""
    construct: str
    """The innermost OpenMP construct."""
    setting: Setting
    is_users: bool
    """Whether the call path ends in a user region, rather than in a construct."""

    def as_fields(self) -> dict[str, Any]:
        """The fields of a finding about this code."""
        file, line = (self.source.file, self.source.line) if self.source.line else (None, None)
        return {"region": self.region.name, "callpath": "/".join(self.names), "file": file, "line": line}


@dataclass(frozen=True, eq=False)
class Codes:
    all: tuple[Code, ...]
    of_visit: Ints

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """The first codes are the trace's call paths, in order, without a parameter."""
        paths = len(trace.callpaths)
        parameter = _parameter_of_visits(trace)
        of_visit = trace.visits.callpath.astype(np.int32)
        given = np.flatnonzero(parameter != NONE)
        pairs, number = np.unique(parameter[given].astype(np.int64) * paths + of_visit[given], return_inverse=True)
        of_visit[given] = paths + number
        plain = _plain_codes(trace)
        texts = ["=".join(pair) for pair in trace.definitions.parameters]
        told_apart = [replace(plain[pair % paths], parameter=texts[pair // paths]) for pair in pairs]
        return cls((*plain, *told_apart), of_visit)


def _plain_codes(trace: Trace) -> list[Code]:
    codes: list[Code] = []
    for path, (parent, number) in enumerate(zip(trace.callpaths.parent, trace.callpaths.region, strict=True)):
        region = trace.definitions.regions[number]
        outer = None if parent == NONE else codes[parent]
        is_users = _is_users(region)
        setting = outer.setting if outer else Setting.SERIAL
        if region.paradigm == Paradigm.OPENMP:
            setting = _SETTINGS.get(region.role, setting)
        elif not is_users and region.role != Role.PROGRAM:
            setting = Setting.FOREIGN
        named = outer.region if outer and not is_users and _is_users(outer.region) else region
        source = outer.source if outer and not region.line else region
        construct = region.name if region.paradigm == Paradigm.OPENMP else outer.construct if outer else ""
        codes.append(Code(path, trace.callpath_names[path], "", named, source, construct, setting, is_users))
    return codes


def _is_users(region: Region) -> bool:
    return region.paradigm == Paradigm.USER and region.role not in (Role.PROGRAM, Role.ARTIFICIAL)


def _parameter_of_visits(trace: Trace) -> Ints:
    """The last parameter that was given in each visit, or else in the nearest visit around it."""
    parameter = np.full(len(trace.visits), NONE, dtype=np.int32)
    events = np.flatnonzero(trace.events.kind == Kind.PARAMETER)
    events = events[trace.running[events] != NONE]
    parameter[trace.running[events]] = trace.events.ref[events]
    visits = np.flatnonzero(parameter == NONE) if len(events) else events
    above = trace.visits.parent[visits]
    while len(visits):
        visits, above = visits[above != NONE], above[above != NONE]
        parameter[visits] = parameter[above]
        still_open = parameter[visits] == NONE
        visits, above = visits[still_open], trace.visits.parent[above[still_open]]
    return parameter
