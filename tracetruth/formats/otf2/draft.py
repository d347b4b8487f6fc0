"""Events on their way from the file's terms to a trace's."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.structure.editing import kept
from tracetruth.structure.grouping import pick

LARGEST_DENSE_ID = 1 << 20
EVENTS_AT_ONCE = 1 << 18
"""Small enough for temporary arrays to reuse memory; fresh memory costs more than the work done in it."""


class Draft:
    """Columns that can be changed in place. An event keeps its number, and its row of details, until `finished`.

    It works in the memory of the file's columns, so in `raw` only the kinds and times stay as they were.
    """

    def __init__(self, columns: Sequence[Ints], skipped: Mapping[str, int]) -> None:
        self.raw = raw = Events(*(column.view() for column in columns))
        self.kind, self.ref, self.details = raw.kind.copy(), columns[-2], columns[-1]
        self.skipped = Counter(skipped)
        self._keep = np.ones(len(raw), np.bool_)

    def rows(self, *kinds: int) -> tuple[Ints, Ints]:
        """The events that the file gives these kinds, and their rows of details."""
        rows = self.raw.rows_of(*kinds)
        return self.raw.with_details[rows], rows

    def drop(self, events: Ints, reason: str | None = None) -> None:
        if reason:
            self.skipped[reason] += int(self._keep[events].sum())
        self._keep[events] = False

    def renumber_regions(self, numbers: Mapping[int, int]) -> set[int]:
        """Give each ENTER and LEAVE its region's new number, or -1, and return the numbers given."""
        given: set[int] = set()
        for start in range(0, len(self.kind), EVENTS_AT_ONCE):
            part = slice(start, start + EVENTS_AT_ONCE)
            visits = np.flatnonzero(self.kind[part] <= int(Kind.LEAVE))
            self.ref[part][visits] = new = look_up(numbers, self.ref[part][visits])
            given.update((np.flatnonzero(np.bincount(new - NONE)) + NONE).tolist())
        return given

    def finished(self, time_ns: Ints) -> Events:
        still_detailed = self.kind[self.raw.with_details] >= FIRST_WITH_DETAILS
        details = self.details if still_detailed.all() else self.details.compress(still_detailed, axis=0)
        events = Events(self.raw.starts, time_ns, self.kind, self.ref, details)
        return events if self._keep.all() else kept(events, self._keep)


def look_up(numbers: Mapping[int, int], ids: Ints) -> Ints:
    """`numbers[id]` for each id, and -1 for those that it lacks."""
    if not numbers or not len(ids):
        return np.full(len(ids), NONE)
    keys, values = np.array(sorted(numbers.items()), np.int64).T
    if keys[0] >= 0 and keys[-1] <= LARGEST_DENSE_ID and ids.min() >= 0:
        table = np.full(keys[-1] + 2, NONE, np.int32)
        table[keys] = values
        return table.take(ids, mode="clip")
    place = np.minimum(np.searchsorted(keys, ids), len(keys) - 1)
    return pick(values, np.where(keys[place] == ids, place, NONE))
