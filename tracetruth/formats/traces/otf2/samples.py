"""Calling contexts, which Score-P writes when it unwinds the stack, as plain ENTER and LEAVE events.

Each such record names a whole call path. The frames that differ from the path before are left and entered, so a
function that is only sampled gets visits too. Their times are as exact as the sampling is dense.
"""

from functools import cache

import numpy as np

from tracetruth.assembly.editing import inserted, kept
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Events, Kind
from tracetruth.formats.traces.otf2.callbacks import RawKind
from tracetruth.formats.traces.otf2.enums import Model
from tracetruth.formats.traces.otf2.records import Records
from tracetruth.support.limits import NESTING

CONTEXT_KINDS = (RawKind.CONTEXT_ENTER, RawKind.CONTEXT_LEAVE, RawKind.CONTEXT_SAMPLE)
Path = tuple[int, ...]


def with_contexts_as_visits(events: Events, records: Records) -> tuple[Events, int]:
    """The events without calling contexts, and the number of samples that add nothing to the instrumented regions."""
    is_context = np.isin(events.kind, CONTEXT_KINDS)
    has_plain = np.isin(events.location, np.unique(events.location[events.kind == Kind.ENTER]))
    is_spare = has_plain & (events.kind == RawKind.CONTEXT_SAMPLE)
    used = np.flatnonzero(is_context & ~is_spare)
    stacks = _Stacks(events, records)
    for own in np.split(used, np.searchsorted(used, events.starts[1:-1])):
        if len(own):
            stacks.follow(own)
    after, time, kind, ref = np.array(stacks.brackets, np.int64).reshape(-1, 4).T
    keep = np.insert(~is_context, np.sort(after) + 1, True)
    return kept(inserted(events, after, time, kind, ref), keep), int(is_spare.sum())


class _Stacks:
    def __init__(self, events: Events, records: Records) -> None:
        self._events, self._records = events, records
        self._path_of = cache(self._path)
        self._open: Path = ()
        self.brackets: list[tuple[int, int, int, int]] = []
        """Rows of the event to follow, time, kind and the file's region."""

    def follow(self, contexts: Ints) -> None:
        """Go through the calling-context records of one location."""
        events = self._events
        first, end = events.starts[events.location[contexts[0]] :][:2].tolist()
        columns = (column[contexts].tolist() for column in (events.kind, events.ref, events.time_ns))
        for event, kind, context, time in zip(contexts.tolist(), *columns, strict=True):
            path = self._path_of(context)
            if kind == RawKind.CONTEXT_SAMPLE:
                # A sample stands for the time back to the last exact event, or half way to the sample before.
                before = int(events.time_ns[max(event - 1, first)])
                since = (before + time) // 2 if events.kind[event - 1] == RawKind.CONTEXT_SAMPLE else before
                self._move(path, event, since)
            elif kind == RawKind.CONTEXT_ENTER:
                self._move(path[:-1], event, time)
                self._move(path, event, time)
            else:
                self._move(path[:-1], event, time)
        last = end - 1 - int(events.kind[end - 1] == RawKind.PROGRAM_END)
        self._move((), last, int(events.time_ns[end - 1]))

    def _move(self, path: Path, after: int, time: int) -> None:
        if path == self._open:
            return
        shared = 0
        while shared < min(len(path), len(self._open)) and path[shared] == self._open[shared]:
            shared += 1
        self.brackets += [(after, time, Kind.LEAVE, region) for region in reversed(self._open[shared:])]
        self.brackets += [(after, time, Kind.ENTER, region) for region in path[shared:]]
        self._open = path

    def _path(self, context: int) -> Path:
        """Its regions, outermost first. Frames inside an MPI call are the library's, and are cut off."""
        contexts, regions = self._records.contexts, self._records.regions
        frames = [] if context in contexts else [NONE]
        while context in contexts:
            region, _, context = contexts[context]
            is_call = region in regions and regions[region].paradigm == Model.MPI
            frames = [region] if is_call else [*frames, region]
            NESTING.check(len(frames), "A calling context")
        return tuple(reversed(frames))
