"""What each thread is doing between two events: which team it is in, and whether it works or waits."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Paradigm, Role
from tracetruth.data.grouping import changes
from tracetruth.data.tables import Locks
from tracetruth.data.trace import Trace

BARRIERS = (Role.BARRIER, Role.IMPLICIT_BARRIER)
WAITS = (*BARRIERS, Role.TASK_WAIT)


def constructs(trace: Trace, roles: Collection[Role]) -> Flags:
    """For each region, whether it is an OpenMP construct with one of these roles."""
    regions = trace.definitions.regions
    return np.array([region.paradigm == Paradigm.OPENMP and region.role in roles for region in regions], dtype=bool)


def handed_over(locks: Locks) -> Ints:
    """The rows that take a lock after another thread, the row before."""
    return np.flatnonzero((locks.lock[1:] == locks.lock[:-1]) & (locks.location[1:] != locks.location[:-1])) + 1


@dataclass(frozen=True, eq=False)
class Threads:
    """Arrays over events describe the *stretch* from each event to its location's next one."""

    trace: Trace

    @cached_property
    def last_event(self) -> Ints:
        """Where each row of `trace.teams` ends, also in a trace that was cut short."""
        teams = self.trace.teams
        return np.where(teams.end_event == NONE, self.trace.events.starts[teams.location + 1] - 1, teams.end_event)

    @cached_property
    def enclosing(self) -> Ints:
        """For each row of `trace.teams`, the row from inside which the same thread forked it."""
        begin, end = self.trace.teams.begin_event, self.last_event
        order = np.argsort(begin)
        enclosing = np.full(len(order), NONE, dtype=np.int32)
        if np.any(begin[order[1:]] < end[order[:-1]]):
            stack: list[int] = []
            for row in order.tolist():
                while stack and end[stack[-1]] <= begin[row]:
                    stack.pop()
                enclosing[row] = stack[-1] if stack else NONE
                stack.append(row)
        return enclosing

    @cached_property
    def member(self) -> Ints:
        """For each stretch, the thread's row in `trace.teams`, for its innermost team."""
        rows = np.arange(len(self.trace.teams), dtype=np.int32)
        moves = np.concatenate([[0], self.trace.teams.begin_event, self.last_event])
        becomes = np.concatenate([[NONE], rows, self.enclosing]).astype(np.int32)
        order = np.argsort(moves, kind="stable")
        return np.repeat(becomes[order], np.diff(moves[order], append=len(self.trace.events)))

    @cached_property
    def team_size(self) -> Ints:
        """The number of threads in each team instance."""
        return np.bincount(self.trace.teams.instance)

    @cached_property
    def blocked(self) -> Flags:
        """For each stretch, whether a thread of a team runs no task: it is in a barrier or taskwait, or between two."""
        waits = np.append(constructs(self.trace, WAITS)[self.trace.visits.region], True)
        blocked: Flags = waits[self.trace.running] & (self.member != NONE)
        return blocked

    def waits(self, roles: Collection[Role]) -> Ints:
        """The visits to these constructs inside teams. Where a tracer nests two for one wait, the outer one."""
        visits = self.trace.visits
        chosen = constructs(self.trace, roles)[visits.region]
        rows = np.flatnonzero(chosen)
        is_outer = ~np.append(chosen, False)[visits.parent[rows]]
        found: Ints = rows[is_outer & (self.member[visits.enter_event[rows]] != NONE)]
        return found

    @cached_property
    def barriers(self) -> tuple[Ints, Ints]:
        """Each visit to a team's barrier, and the number of that barrier, which all the team's threads share."""
        visit = self.waits(BARRIERS)
        member = self.member[self.trace.visits.enter_event[visit]]
        order = np.argsort(member, kind="stable")
        visit, member = visit[order], member[order]
        ordinal = np.arange(len(visit)) - np.searchsorted(member, member)
        key = self.trace.teams.instance[member].astype(np.int64) * (ordinal.max(initial=0) + 1) + ordinal
        return visit, np.unique(key, return_inverse=True)[1]

    @cached_property
    def contended(self) -> Ints:
        """The rows of `trace.locks` that asked for the lock while another thread, the row before, held it."""
        locks, taken = self.trace.locks, handed_over(self.trace.locks)
        asked_ns = self.trace.events.time_ns[locks.acquire_event[taken] - 1]
        return taken[locks.release_ns[taken - 1] > asked_ns]

    @cached_property
    def lock_waits(self) -> Ints:
        """The stretches in which a thread waits for a lock."""
        return self.trace.locks.acquire_event[self.contended] - 1

    def team_time_ns(self, events: Ints, member: Ints) -> Ints:
        """The events' times on a clock along which all team instances lie one after another.

        One search or running sum along that clock serves every team of every rank.
        """
        shifted: Ints = self.trace.events.time_ns[events] + self._shift_ns[member]
        return shifted

    @cached_property
    def _shift_ns(self) -> Ints:
        teams, time_ns = self.trace.teams, self.trace.events.time_ns
        firsts = np.flatnonzero(changes(teams.instance))
        begin_ns = np.minimum.reduceat(time_ns[teams.begin_event], firsts)
        length_ns = np.maximum.reduceat(time_ns[self.last_event], firsts) - begin_ns + 1
        return np.repeat(np.cumsum(length_ns) - length_ns - begin_ns, np.diff(firsts, append=len(teams)))
