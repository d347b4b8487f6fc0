"""The call tree of a trace, across its threads and tasks."""

import numpy as np

from tracetruth.assembly.nesting import Nesting
from tracetruth.assembly.teams import team_rows
from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.definitions import Definitions, Role
from tracetruth.data.events import Events
from tracetruth.data.grouping import pick
from tracetruth.data.tables import CallPaths, Teams
from tracetruth.support.compiled import compiled

UNKNOWN, PENDING = -2, -3
HASH_FACTOR = 2654435761


def find_callpaths(
    definitions: Definitions, events: Events, nesting: Nesting, teams: Teams, task: Ints
) -> tuple[CallPaths, Ints]:
    """The call tree, and the call path of each visit. `task` is that of each visit."""
    region = events.ref[nesting.enter_event]
    above = nesting.parent
    if len(teams):
        is_parallel = np.array([each.role == Role.PARALLEL for each in definitions.regions], np.bool_)[region]
        above = _visits_above(events, nesting, teams, task, is_parallel)
    first_named: dict[str, int] = {}
    by_name = [first_named.setdefault(each.name, number) for number, each in enumerate(definitions.regions)]
    callpath = np.full(len(region), UNKNOWN, Row)
    # Sized for the worst case, but only the pages that are touched take memory.
    parents, regions, chain = (np.empty(len(region), np.int64) for _ in range(3))
    slots = np.zeros(2 << len(region).bit_length(), np.int32)
    count = _number_paths(above, np.array(by_name, np.int64), region, callpath, parents, regions, chain, slots)
    return CallPaths(parents[:count].copy(), regions[:count].copy()), callpath


def _visits_above(events: Events, nesting: Nesting, teams: Teams, task: Ints, is_parallel: Flags) -> Ints:
    """The visit whose call path each visit continues."""
    forked_in, begun_in = pick(nesting.running, teams.fork_event), nesting.running[teams.begin_event]
    is_worker = (teams.fork_event != NONE) & (pick(events.location, teams.fork_event) != teams.location)
    row = team_rows(events, teams, nesting.enter_event)
    is_outermost = (row != NONE) & (nesting.parent == begun_in[row])
    above = np.where(is_outermost & is_worker[row] & (task == NONE), forked_in.astype(Row)[row], nesting.parent)

    parallel = np.where(begun_in == NONE, forked_in, begun_in)
    found = np.flatnonzero(is_outermost & is_parallel)
    parallel[row[found]] = found
    roots = np.flatnonzero((task != NONE) & (nesting.parent == NONE))
    above[roots] = pick(parallel, row[roots])
    return above


@compiled
def _number_paths(
    above: Ints, by_name: Ints, region: Ints, callpath: Ints, parents: Ints, regions: Ints, chain: Ints, slots: Ints
) -> int:
    """`slots` is a hash table from a parent and a region to their path plus one; a typed dict compiles slowly."""
    count, mask = 0, len(slots) - 1
    for start in range(len(above)):
        visit, length = start, 0
        while visit != NONE and callpath[visit] == UNKNOWN:
            callpath[visit], chain[length] = PENDING, visit
            visit, length = above[visit], length + 1
        path = NONE if visit == NONE else max(callpath[visit], NONE)
        for link in range(length - 1, -1, -1):
            own = by_name[region[chain[link]]]
            slot = (path * HASH_FACTOR + own) & mask
            while slots[slot] and (parents[slots[slot] - 1] != path or regions[slots[slot] - 1] != own):
                slot = (slot + HASH_FACTOR) & mask
            if not slots[slot]:
                parents[count], regions[count] = path, own
                count += 1
                slots[slot] = count
            callpath[chain[link]] = path = slots[slot] - 1
    return count
