"""Dependences between the events of different locations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tracetruth.data.columns import Ints


@dataclass(frozen=True, eq=False)
class Edges:
    """Groups of source events that release target events: a target waits for every source of each of its groups.

    A barrier of n ranks is thus n sources and n targets, not n * n pairs. Groups are numbered from 0.
    A target is the event that *ends* a wait, so the waiting lies between the event before it and the target.
    """

    source_event: Ints
    source_group: Ints
    target_event: Ints
    target_group: Ints

    @classmethod
    def pairs(cls, sources: Ints, targets: Ints) -> Self:
        """Each of `targets` waits for the one of `sources` at the same position."""
        groups = np.arange(len(sources))
        return cls(sources, groups, targets, groups)

    @classmethod
    def joined(cls, parts: Iterable["Edges"]) -> Self:
        """All the edges of `parts`, with their groups numbered apart."""
        rows = [(np.empty(0, np.int64),) * 4]
        first = 0
        for part in parts:
            rows.append((part.source_event, part.source_group + first, part.target_event, part.target_group + first))
            first += part.groups
        return cls(*(np.concatenate(column, dtype=np.int64) for column in zip(*rows, strict=True)))

    @property
    def groups(self) -> int:
        return int(max(self.source_group.max(initial=-1), self.target_group.max(initial=-1))) + 1

    def release_ns(self, time_ns: Ints) -> Ints:
        """For each row of `target_event`, the time of its group's last source."""
        last_ns = np.full(self.groups, np.iinfo(np.int64).min)
        np.maximum.at(last_ns, self.source_group, time_ns[self.source_event])
        return last_ns[self.target_group]
