"""Events on their way from the file's terms to a trace's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tracetruth.assembly.editing import kept
from tracetruth.data.columns import NONE, ROWS_AT_ONCE, Ints
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.data.grouping import pick

LARGEST_DENSE_ID = 1 << 20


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
        new_number = looking_up(numbers)
        for start in range(0, len(self.kind), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            visits = np.flatnonzero(self.kind[part] <= int(Kind.LEAVE))
            self.ref[part][visits] = new = new_number(self.ref[part][visits])
            given.update((np.flatnonzero(np.bincount(new - NONE)) + NONE).tolist())
        return given

    def finished(self, time_ns: Ints) -> Events:
        still_detailed = self.kind[self.raw.with_details] >= FIRST_WITH_DETAILS
        details = self.details if still_detailed.all() else self.details.compress(still_detailed, axis=0)
        events = Events(self.raw.starts, time_ns, self.kind, self.ref, details)
        return events if self._keep.all() else kept(events, self._keep)


def look_up(numbers: Mapping[int, int], ids: Ints) -> Ints:
    return looking_up(numbers)(ids)


def looking_up(numbers: Mapping[int, int]) -> Callable[[Ints], Ints]:
    """A function that gives `numbers[id]` for each id, and -1 for those that `numbers` lacks."""
    keys, values = np.array(sorted(numbers.items()), np.int64).reshape(-1, 2).T
    if keys.min(initial=0) >= 0 and keys.max(initial=0) <= LARGEST_DENSE_ID:
        table = np.full(keys.max(initial=0) + 3, NONE)
        table[keys + 1] = values
        return lambda ids: table.take(ids + 1, mode="clip")

    def search(ids: Ints) -> Ints:
        place = np.minimum(np.searchsorted(keys, ids), len(keys) - 1)
        return pick(values, np.where(keys[place] == ids, place, NONE))

    return search
