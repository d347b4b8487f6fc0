"""The executions of parallel regions, and the times that locks were held."""

from collections import Counter

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints, Row
from tracetruth.data.definitions import Definitions
from tracetruth.data.events import Events, Kind
from tracetruth.data.grouping import combined, count_below, least, numbered, numbered_by, occurrence, pick
from tracetruth.data.tables import Locks, Teams
from tracetruth.support.compiled import compiled


def find_teams(definitions: Definitions, events: Events) -> Teams:
    marks = events.of_kind(Kind.FORK, Kind.JOIN, Kind.TEAM_BEGIN, Kind.TEAM_END)
    begins = np.flatnonzero(events.kind[marks] == Kind.TEAM_BEGIN)
    if not len(begins):
        return Teams.empty()
    begin = marks[begins]
    location, team = events.location[begin].astype(np.int64), events.ref[begin].astype(np.int64)
    # A team without members stands for any thread alone, as MPI_COMM_SELF does for a rank.
    alone = np.array([not each.members for each in definitions.communicators])[team]
    turn = occurrence(combined(team, location))
    instance = numbered_by(combined(team, np.where(alone, location, NONE), turn), events.time_ns[begin])

    before = marks[np.maximum(begins - 1, 0)]
    is_master = (events.kind[before] == Kind.FORK) & (events.location[before] == location)
    fork, join = np.full((2, instance.max() + 1), NONE)
    fork[instance[is_master]] = before[is_master]
    join[instance[is_master]] = _closing(events, before[is_master], Kind.FORK, Kind.JOIN)
    end = _closing(events, begin, Kind.TEAM_BEGIN, Kind.TEAM_END)
    teams = Teams(instance, location, team, fork[instance], begin, end, join[instance])
    return teams.take(np.argsort(instance, kind="stable"))


def team_rows(events: Events, teams: Teams, inside: Ints) -> Ints:
    """For each of the sorted events `inside`, the row of the innermost team that its thread is in."""
    if not len(teams):
        return np.full(len(inside), NONE, Row)
    rows = np.append(np.argsort(teams.begin_event), NONE).astype(Row)
    return rows[_enclosing(events, inside, Kind.TEAM_BEGIN, Kind.TEAM_END)]


def _closing(events: Events, openings: Ints, opens: Kind, closes: Kind) -> Ints:
    """The event that closes each of the sorted `openings`."""
    closings = events.of_kind(closes)
    opened = pick(events.of_kind(opens), _enclosing(events, closings, opens, closes))
    wanted = np.isin(opened, openings)
    partner = np.full(len(openings), NONE)
    partner[np.searchsorted(openings, opened[wanted])] = closings[wanted]
    return partner


def _enclosing(events: Events, inside: Ints, opens: Kind, closes: Kind) -> Ints:
    """For each of the sorted events `inside`, which of the events of kind `opens` is the innermost one still open."""
    marks = events.of_kind(opens, closes)
    is_opening = events.kind[marks] == opens
    location, open_after = events.location[marks], np.empty(len(marks), np.int64)
    _follow_brackets(is_opening, location, open_after, np.empty(len(marks), np.int64))
    previous = count_below(marks, inside) - 1
    previous[pick(location, previous) != events.location[inside]] = NONE
    return pick(pick(np.cumsum(is_opening) - 1, open_after), previous)


@compiled
def _follow_brackets(opens: Flags, location: Ints, open_after: Ints, outer: Ints) -> None:
    top = NONE
    for mark in range(len(opens)):
        if mark and location[mark] != location[mark - 1]:
            top = NONE
        if opens[mark]:
            outer[mark], top = top, mark
        elif top != NONE:
            top = outer[top]
        open_after[mark] = top


def match_locks(events: Events, running: Ints, rank_of: Ints, skipped: Counter[str]) -> Locks:
    """A nested lock is held from its first acquisition to its last release, which all carry one order number."""
    event, details = events.detailed(Kind.ACQUIRE_LOCK, Kind.RELEASE_LOCK)
    if not len(event):
        return Locks.empty()
    lock = numbered(combined(rank_of[events.location[event]], details[:, 1], events.ref[event]))
    hold = numbered(combined(lock, details[:, 0]))
    holds, rows, acquires = int(hold.max()) + 1, np.arange(len(event)), events.kind[event] == Kind.ACQUIRE_LOCK
    first, last = least(hold[acquires], rows[acquires], holds), np.full(holds, NONE)
    np.maximum.at(last, hold[~acquires], rows[~acquires])
    whole = (first != NONE) & (last != NONE)
    skipped["lock records without a partner"] = int(np.sum(~whole[hold]))
    acquire, release = event[first[whole]], event[last[whole]]
    return Locks(
        lock[first[whole]], events.location[acquire].astype(np.int64), running[acquire],
        events.time_ns[acquire], events.time_ns[release], acquire, release,
    )  # fmt: skip
