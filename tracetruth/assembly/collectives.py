"""Matching the calls of one collective operation."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import OPERATION, RECEIVED, ROOT, SENT, Events, Kind
from tracetruth.data.grouping import combined, numbered, numbered_by, occurrence
from tracetruth.data.tables import Collectives

INCOMPLETE = "collective calls that lack a member"


def match_collectives(
    definitions: Definitions, events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]
) -> Collectives:
    """The n-th call of each member on a communicator is one operation, if all made it and agree on what it is."""
    event, details = events.detailed(Kind.COLLECTIVE_END)
    if not len(event):
        return Collectives.empty()
    order = np.argsort(events.time_ns[event], kind="stable")
    event, details = event[order], details.take(order, axis=0)
    location, communicator = events.location[event].astype(np.int64), events.ref[event].astype(np.int64)
    size = np.array([len(each.members) for each in definitions.communicators])[communicator]
    rank = rank_of[location]
    turn = occurrence(combined(communicator, rank))
    instance = numbered(combined(communicator, np.where(size == 0, rank, NONE), turn, details[:, OPERATION]))
    whole = np.flatnonzero(np.bincount(instance)[instance] >= size)
    skipped[INCOMPLETE] = len(event) - len(whole)

    instance = numbered_by(instance[whole], whole)
    by_instance = np.argsort(combined(instance, location[whole]), kind="stable")
    rows = whole[by_instance]
    operation, root, sent, received = (details[rows, column] for column in (OPERATION, ROOT, SENT, RECEIVED))
    return Collectives(
        instance[by_instance], location[rows], running[event[rows]], communicator[rows],
        operation, root, sent, received, event[rows],
    )  # fmt: skip
