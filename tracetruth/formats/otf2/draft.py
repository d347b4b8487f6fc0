"""Events on their way from the file's terms to a trace's."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import FIRST_WITH_DETAILS, Events
from tracetruth.structure.editing import kept
from tracetruth.structure.grouping import pick

LARGEST_DENSE_ID = 1 << 20


class Draft:
    """Columns that can be changed in place. An event keeps its number, and its row of details, until `finished`."""

    def __init__(self, raw: Events, skipped: Mapping[str, int]) -> None:
        self.raw = raw
        self.kind, self.ref, self.details = raw.kind.copy(), raw.ref.copy(), raw.details.copy()
        self.skipped = Counter(skipped)
        self._keep = np.ones(len(raw), np.bool_)
        self._detailed_kind = raw.kind[raw.with_details]

    def rows(self, *kinds: int) -> tuple[Ints, Ints]:
        """The events that the file gives these kinds, and their rows of details."""
        rows = np.flatnonzero(np.isin(self._detailed_kind, kinds, kind="table"))
        return self.raw.with_details[rows], rows

    def drop(self, events: Ints, reason: str | None = None) -> None:
        if reason:
            self.skipped[reason] += int(self._keep[events].sum())
        self._keep[events] = False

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
