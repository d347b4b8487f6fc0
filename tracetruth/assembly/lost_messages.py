"""Matching messages where records were lost, after which the n-th send no longer meets the n-th receive.

Each channel's sends and receives are aligned as two texts are by their edit distance. Leaving a record without a
partner is cheap where the other rank has a *hole*: a call without its record, or a request that never completes.
A pair costs more if its sizes differ, or if it took a different time from the pair before. Clock skew changes neither.
"""

from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.grouping import combined, numbered
from tracetruth.data.tables import Visits
from tracetruth.support.compiled import compiled

# The costs of a record without a partner, and of a pair of two sizes. A change in the time taken costs at most 1.
AT_A_HOLE, AFTER_THE_LAST, ELSEWHERE, OTHER_SIZE = 0.3, 0.4, 2.5, 2.0
MOST_CELLS = 100_000_000
"""A channel that needs more has lost too much for its alignment to be evident."""
PAIR, LONE_SEND, LONE_RECEIVE = range(3)
USUALLY = 0.75
"""Less than all, since other records may be lost too. A region with fewer need not have one."""


def calls_without_record(visits: Visits, with_record: Ints) -> Ints:
    """The other visits to regions that, on their location, are usually among `with_record`.

    A location's last visit is left out: a recording that stops inside a call has lost nothing before that.
    """
    with_record = with_record[with_record != NONE]
    has_record = np.zeros(len(visits), np.bool_)
    has_record[with_record] = True
    calls = np.flatnonzero(np.isin(visits.region, np.unique(visits.region[with_record])))
    sort = numbered(combined(visits.location[calls], visits.region[calls]))
    is_usual = np.bincount(sort, has_record[calls]) >= USUALLY * np.bincount(sort)
    calls = calls[is_usual[sort] & ~has_record[calls]]
    is_followed: Flags = np.append(visits.location, NONE)[calls + 1] == visits.location[calls]
    return calls[is_followed]


class Side(NamedTuple):
    """The sends of one channel, or its receives, in their order."""

    time_ns: Ints
    nbytes: Ints
    begun_ns: Ints
    """When each was sent or posted."""
    holes_ns: Ints
    """When their rank has a hole on any channel, in rising order."""

    def cost_of_a_loss(self, elsewhere: float) -> Floats:
        """Before each record, and after the last, where the recording may simply have stopped."""
        holes = np.diff(np.searchsorted(self.holes_ns, self.begun_ns), prepend=0, append=len(self.holes_ns))
        # A loss before the first pair shows no jump in time, and must not win for that.
        costs = np.concatenate([[2 * elsewhere], np.full(len(self.time_ns) - 1, elsewhere), [AFTER_THE_LAST]])
        return np.where(holes > 0, AT_A_HOLE, costs)


def aligned(sends: Side, receives: Side, elsewhere: float | None = None) -> Ints | None:
    """The position of the receive that each send meets, or -1. None where that is not evident.

    `elsewhere` is the cost of a loss where there is no hole.
    """
    surplus = len(receives.time_ns) - len(sends.time_ns)
    # Losses on the two sides cancel, and on the way stray from their sum as a random walk does.
    margin = 2 + int(2 * np.sqrt(min(len(sends.holes_ns), len(receives.holes_ns), len(sends.time_ns))))
    lowest, shape = min(surplus, 0) - margin, (len(sends.time_ns) + 1, abs(surplus) + 2 * margin + 1)
    if shape[0] * shape[1] > MOST_CELLS:
        return None
    if elsewhere is None:
        # A message's times alone are no evidence of a loss: by chance they may fit better after a shift.
        pairs = min(len(sends.nbytes), len(receives.nbytes))
        elsewhere = np.inf if np.array_equal(sends.nbytes[:pairs], receives.nbytes[:pairs]) else ELSEWHERE
    period_ns = max(np.ptp(sends.time_ns) / len(sends.time_ns), np.ptp(receives.time_ns) / len(receives.time_ns), 1)
    steps, met = np.empty(shape, np.int8), np.full(len(sends.time_ns), NONE)
    _cheapest_steps(
        sends.time_ns / period_ns, sends.nbytes, sends.cost_of_a_loss(elsewhere),
        receives.time_ns / period_ns, receives.nbytes, receives.cost_of_a_loss(elsewhere),
        lowest, steps,
    )  # fmt: skip
    _trace_back(steps, lowest, len(receives.time_ns), met)
    return met


@compiled
def _cheapest_steps(
    sent_at: Floats, sent_bytes: Ints, lost_send: Floats,
    received_at: Floats, received_bytes: Ints, lost_receive: Floats,
    lowest: int, steps: Ints,
) -> None:  # fmt: skip
    """Cell `[s, c]` stands for the first `s` sends and the first `s + c + lowest` receives. Times are in periods."""
    width = steps.shape[1]
    # The row before, overwritten from the left. The last cell stays infinite, and is the neighbour at both edges.
    cost, took = np.full(width + 1, np.inf), np.full(width + 1, np.nan)
    for send in range(len(steps)):
        for cell in range(width):
            receive = send + cell + lowest
            if not 0 <= receive <= len(received_at) or send == receive == 0:
                cost[cell] = 0 if receive == 0 else np.inf
                continue
            best, step, latest = np.inf, PAIR, np.nan
            if send and receive:
                latest = received_at[receive - 1] - sent_at[send - 1]
                change = 0 if np.isnan(took[cell]) else min(abs(latest - took[cell]), 1)
                best = cost[cell] + change + OTHER_SIZE * (sent_bytes[send - 1] != received_bytes[receive - 1])
            if cost[cell + 1] + lost_receive[receive] < best:
                best, step, latest = cost[cell + 1] + lost_receive[receive], LONE_SEND, took[cell + 1]
            if cost[cell - 1] + lost_send[send] < best:
                best, step, latest = cost[cell - 1] + lost_send[send], LONE_RECEIVE, took[cell - 1]
            cost[cell], took[cell], steps[send, cell] = best, latest, step


@compiled
def _trace_back(steps: Ints, lowest: int, receives: int, met: Ints) -> None:
    send, receive = len(met), receives
    while send and receive:
        step = steps[send, receive - send - lowest]
        send, receive = send - (step != LONE_RECEIVE), receive - (step != LONE_SEND)
        if step == PAIR:
            met[send] = receive
