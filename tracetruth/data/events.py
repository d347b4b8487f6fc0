"""A tracer's records as columns. The simulator and the file readers both produce these."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from tracetruth.data.columns import Flags, Ints


class Kind(IntEnum):
    """Each comment gives the event's `ref`, then its four `details`, if any. Peers and roots are world ranks."""

    ENTER = 0  # region
    LEAVE = 1  # region
    COLLECTIVE_BEGIN = 2
    FORK = 3  # number of threads asked for
    JOIN = 4
    TEAM_BEGIN = 5  # team, which is a communicator
    TEAM_END = 6  # team
    PARAMETER = 7  # parameter, of the region that is open
    MEASUREMENT = 8  # 1 when it is switched on, 0 when off

    SEND = 16  # communicator; receiver, tag, bytes, 0
    ISEND = 17  # communicator; receiver, tag, bytes, request
    ISEND_COMPLETE = 18  # 0; 0, 0, 0, request
    IRECV_REQUEST = 19  # 0; 0, 0, 0, request
    RECV = 20  # communicator; sender, tag, bytes, 0
    IRECV = 21  # communicator; sender, tag, bytes, request
    REQUEST_CANCELLED = 22  # 0; 0, 0, 0, request
    COLLECTIVE_END = 23  # communicator; operation, root or -1, bytes sent, bytes received
    ACQUIRE_LOCK = 24  # lock; acquisition order, 0 for OpenMP's locks or else OTF2's number for the paradigm, 0, 0
    RELEASE_LOCK = 25  # as ACQUIRE_LOCK
    TASK_CREATE = 26  # team; creating thread, generation number, 0, 0
    TASK_DEPENDS = 27  # as TASK_CREATE, which it follows, but naming a task that must finish first
    TASK_SWITCH = 28  # as TASK_CREATE; generation 0 is the thread's implicit task
    TASK_COMPLETE = 29  # as TASK_CREATE
    COUNTER = 30  # counter; the bits of its float64 reading, 0, 0, 0. It precedes the ENTER or LEAVE that it is for.
    ICOLLECTIVE_REQUEST = 31  # 0; 0, 0, 0, request
    ICOLLECTIVE_COMPLETE = 32  # as ICOLLECTIVE_REQUEST. The COLLECTIVE_END of that request follows it.


FIRST_WITH_DETAILS = int(Kind.SEND)
DETAILS_PER_EVENT = 4
# The columns of `details`, for a message and for a collective operation.
PEER, TAG, BYTES, REQUEST = range(DETAILS_PER_EVENT)
OPERATION, ROOT, SENT, RECEIVED = range(DETAILS_PER_EVENT)


@dataclass(frozen=True, eq=False)
class Events:
    """All events, location after location, each location's in the order of time."""

    starts: Ints
    """int64: location `i` has the events from `starts[i]` up to `starts[i + 1]`."""
    time_ns: Ints
    """int64"""
    kind: Ints
    """int8"""
    ref: Ints
    """int32"""
    details: Ints
    """int64: one row of four for each event whose kind has details, in the events' order."""

    def __post_init__(self) -> None:
        for column in self._arrays():
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.time_ns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Events) and all(map(np.array_equal, self._arrays(), other._arrays()))

    @cached_property
    def location(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def with_details(self) -> Ints:
        """The event that each row of `details` belongs to."""
        return np.flatnonzero(self.kind >= FIRST_WITH_DETAILS)

    @cached_property
    def detailed_kind(self) -> Ints:
        """The kind for each row of `details`."""
        return self.kind[self.with_details]

    def rows_of(self, *kinds: int) -> Ints:
        """The rows of `details` that belong to events of these kinds."""
        return np.flatnonzero(_among(self.detailed_kind, kinds))

    def of_kind(self, *kinds: Kind) -> Ints:
        """The events of these kinds."""
        return np.flatnonzero(_among(self.kind, kinds))

    def detailed(self, *kinds: Kind) -> tuple[Ints, Ints]:
        """The events of these kinds, which must have details, and their rows of details."""
        rows = self.rows_of(*kinds)
        return self.with_details[rows], self.details.take(rows, axis=0)

    def until_next_ns(self) -> Ints:
        """The time from each event to the next one on its location; 0 for the last."""
        gaps = np.empty(len(self), np.int64)
        np.subtract(self.time_ns[1:], self.time_ns[:-1], out=gaps[:-1])
        gaps[self.starts[self.starts > 0] - 1] = 0
        return gaps

    def _arrays(self) -> tuple[Ints, ...]:
        return self.starts, self.time_ns, self.kind, self.ref, self.details


def _among(kind: Ints, kinds: tuple[int, ...]) -> Flags:
    found = np.zeros(len(kind), np.bool_)
    for each in kinds:
        found |= kind == int(each)
    return found
