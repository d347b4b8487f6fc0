"""The tables of a trace. A column named after a visit, event, task or definition holds its row number, or -1."""

from dataclasses import dataclass

from tracetruth.data.columns import Columns, Floats, Ints


@dataclass(frozen=True, eq=False)
class CallPaths(Columns):
    """The call tree; a parent comes before its children.

    A worker thread's paths continue from where its team was forked. A task's paths hang under its parallel region.
    """

    parent: Ints
    region: Ints


@dataclass(frozen=True, eq=False)
class Visits(Columns):
    """Each stay in a region, in the order of their ENTER events."""

    location: Ints
    region: Ints
    callpath: Ints
    parent: Ints
    """The enclosing visit within the same task and thread."""
    task: Ints
    """The explicit task that made the visit."""
    enter_ns: Ints
    leave_ns: Ints
    exclusive_ns: Ints
    """Without the time in inner regions, or in other tasks while this one was switched out."""
    enter_event: Ints
    leave_event: Ints


@dataclass(frozen=True, eq=False)
class Messages(Columns):
    """Each message whose send and receive were both recorded, in the order of their send events."""

    sender: Ints
    """A location, as is `receiver`."""
    receiver: Ints
    communicator: Ints
    tag: Ints
    nbytes: Ints
    send_ns: Ints
    receive_ns: Ints
    send_visit: Ints
    """The call that began the send."""
    send_done_visit: Ints
    """The call that completed it: the same one for a blocking send, else a wait or test; -1 if none was recorded."""
    post_visit: Ints
    """The call that posted the receive."""
    receive_visit: Ints
    """The call that completed it."""
    send_event: Ints
    receive_event: Ints


@dataclass(frozen=True, eq=False)
class Collectives(Columns):
    """One row for each rank in each collective operation, sorted by `instance`.

    Instances are numbered by when their first member left. One that lacks a member's record is left out.
    """

    instance: Ints
    location: Ints
    visit: Ints
    communicator: Ints
    operation: Ints
    root: Ints
    """A world rank."""
    sent_bytes: Ints
    received_bytes: Ints
    end_event: Ints
    start_visit: Ints
    """The call that began it. For a non-blocking collective that is not `visit`, which completed it."""


@dataclass(frozen=True, eq=False)
class Teams(Columns):
    """One row for each thread in each execution of a parallel region, sorted by `instance`."""

    instance: Ints
    location: Ints
    communicator: Ints
    fork_event: Ints
    """On the master thread, as is `join_event`."""
    begin_event: Ints
    end_event: Ints
    join_event: Ints


@dataclass(frozen=True, eq=False)
class Tasks(Columns):
    """Each explicit OpenMP task."""

    team_instance: Ints
    parent: Ints
    """The explicit task that created it."""
    visit: Ints
    """Its outermost visit."""
    create_event: Ints
    start_event: Ints
    complete_event: Ints


@dataclass(frozen=True, eq=False)
class TaskEdges(Columns):
    """The recorded `depend` edges between tasks. Score-P records none."""

    before: Ints
    after: Ints


@dataclass(frozen=True, eq=False)
class Locks(Columns):
    """Each time that a lock was held, sorted by lock and then by acquisition order."""

    lock: Ints
    """Numbered across the trace, so that no two ranks share a number."""
    location: Ints
    visit: Ints
    """The region in which the thread asked for the lock."""
    acquire_ns: Ints
    release_ns: Ints
    acquire_event: Ints
    release_event: Ints


@dataclass(frozen=True, eq=False)
class Readings(Columns):
    """Each reading of a counter."""

    counter: Ints
    location: Ints
    time_ns: Ints
    value: Floats
    event: Ints
