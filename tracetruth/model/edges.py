"""Dependences between the events of different locations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tracetruth.data.columns import Flags, Ints, Row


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
        groups = np.arange(len(sources), dtype=Row)
        return cls(sources, groups, targets, groups)

    @classmethod
    def joined(cls, parts: Iterable["Edges"]) -> Self:
        """All the edges of `parts`, with their groups numbered apart."""
        rows = [(np.empty(0, Row),) * 4]
        first = 0
        for part in parts:
            rows.append((part.source_event, part.source_group + first, part.target_event, part.target_group + first))
            first += part.groups
        return cls(*(np.concatenate(column, dtype=Row) for column in zip(*rows, strict=True)))

    @property
    def groups(self) -> int:
        return int(max(self.source_group.max(initial=-1), self.target_group.max(initial=-1))) + 1

    def release_ns(self, time_ns: Ints) -> Ints:
        """For each row of `target_event`, the time of its group's last source."""
        last_ns = np.full(self.groups, np.iinfo(np.int64).min)
        np.maximum.at(last_ns, self.source_group, time_ns[self.source_event])
        return last_ns[self.target_group]

    def with_targets(self, keep: Flags) -> Self:
        """Some of the targets, and the groups that they wait for."""
        is_used = np.zeros(self.groups, dtype=bool)
        is_used[self.target_group[keep]] = True
        number, feeds = np.cumsum(is_used, dtype=Row) - 1, is_used[self.source_group]
        sources = self.source_event[feeds], number[self.source_group[feeds]]
        return type(self)(*sources, self.target_event[keep], number[self.target_group[keep]])

    def by_event(self) -> Self:
        """The same, with the sources and the targets each sorted by event."""
        sources, targets = (np.argsort(events, kind="stable") for events in (self.source_event, self.target_event))
        columns = self.source_event[sources], self.source_group[sources]
        return self.joined([type(self)(*columns, self.target_event[targets], self.target_group[targets])])
