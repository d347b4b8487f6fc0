"""One table that says, for each phase, thread and code, what it had to do with the critical path."""

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.grouping import largest, pick


def ledger(paths: Paths) -> pd.DataFrame:
    """The columns `phase`, `location` and `code`, then these, in nanoseconds but for the last:

    `execution`; `path` and `chain`, its parts on the critical path and on the longest chain; `suspension`;
    `delayed`, the critical path's execution weighed by how late it was; `delaying`; `holding` a lock that another
    thread waits for; the `management` of tasks; and the number of `tasks`.
    """
    pieces, strands = paths.pieces, paths.strands
    codes = len(paths.codes.all)
    # Hashing rather than sorting, since a run may have millions of pieces.
    seat_of_strand, seats = pd.factorize(paths.phase.astype(np.int64) * len(paths.trace.teams) + strands.member)
    cell, cells = pd.factorize(seat_of_strand[pieces.strand] * codes + pieces.code)
    phase, member = np.divmod(seats[cells // codes], len(paths.trace.teams))

    def total(values: Ints | Floats, rows: Ints | slice = slice(None)) -> Floats:
        return np.bincount(cell[rows], values, len(cells)).astype(np.float64)

    execution_ns = pieces.length_ns * ~paths.creates
    main = main_piece(paths)
    has_main = np.flatnonzero(main != NONE)
    first = paths.graph.ends[0]
    started = np.flatnonzero((first != NONE) & (main[first] != NONE))
    columns = {
        "execution": total(execution_ns),
        "path": total(execution_ns * paths.on_path[pieces.strand]),
        "chain": total(execution_ns * paths.on_chain[pieces.strand]),
        "suspension": total(paths.suspension_ns[has_main], main[has_main]),
        "delayed": total(execution_ns * _lateness(paths)[pieces.strand]),
        "delaying": total(_delaying_ns(paths)),
        "holding": total(execution_ns * holds_wanted_lock(paths)),
        "management": total(_management_of_tasks(paths)[started], main[first[started]]),
        "tasks": total(np.ones(len(started)), main[first[started]]),
    }
    keys = {"phase": phase, "location": paths.trace.teams.location[member], "code": cells % codes}
    return pd.DataFrame({**keys, **columns})


def main_piece(paths: Paths) -> Ints:
    """The piece that stands for each strand: its longest in a user region, or its task's if it has none there."""
    pieces, owner = paths.pieces, paths.strands.owner
    execution_ns = pieces.length_ns * ~paths.creates
    is_users = np.array([code.is_users for code in paths.codes.all])[pieces.code]
    weight = execution_ns + is_users * execution_ns.max(initial=0)
    own = largest(pieces.strand, weight, len(owner))
    tasks = largest(owner[pieces.strand], weight, owner.max(initial=NONE) + 1)[owner]
    keeps_own = np.append(is_users, False)[own] | (owner >= len(paths.trace.tasks))
    return np.where(keeps_own, own, tasks)


def _lateness(paths: Paths) -> Floats:
    """For each strand of the critical path, the share of its phase's suspension that came before it."""
    path = np.flatnonzero(paths.on_path)
    path = path[np.argsort(paths.strands.start_ns[path], kind="stable")]
    suspension = pd.Series(paths.suspension_ns[path]).groupby(paths.phase[path])
    lateness = np.zeros(len(paths.strands))
    lateness[path] = suspension.cumsum() / suspension.transform("sum").clip(lower=1)
    return lateness


def _delaying_ns(paths: Paths) -> Floats:
    """By piece: its blame for running while the critical path was ready.

    The threads share the blame, since any of them could have run the path. A task that goes on where it stopped may
    be tied there, so that thread alone is blamed.
    """
    pieces, strands = paths.pieces, paths.strands
    delaying_ns = np.zeros(len(pieces))
    suspended = np.flatnonzero(paths.suspension_ns)
    suspended = suspended[np.argsort(strands.start_ns[suspended])]
    if not len(suspended):
        return delaying_ns
    earlier = np.full(len(strands), NONE, dtype=np.int32)
    earlier[paths.graph.by_owner[1:]] = paths.graph.by_owner[:-1]
    earlier = earlier[suspended]
    stays = (pick(strands.owner, earlier) == strands.owner[suspended]) & (
        strands.member[earlier] == strands.member[suspended]
    )
    member = strands.member[pieces.strand]
    start_ns = paths.threads.team_time_ns(pieces.event, member)
    window = np.searchsorted(strands.start_ns[suspended], start_ns, side="right").clip(max=len(suspended) - 1)
    shares = (
        (suspended[~stays], 1 / paths.phases.threads[paths.phase[pieces.strand]]),
        (suspended[stays], member == strands.member[suspended][window]),
    )
    for chosen, share in shares:
        windows_ns = paths.ready_ns[chosen], strands.start_ns[chosen]
        delaying_ns += overlap_ns(start_ns, start_ns + pieces.length_ns, *windows_ns) * share
    return delaying_ns


def overlap_ns(start_ns: Ints, end_ns: Ints, opens_ns: Ints, closes_ns: Ints) -> Floats:
    """How much of each interval lies in the windows, which are in order and do not overlap."""
    if not len(opens_ns):
        return np.zeros(len(start_ns))
    corners_ns = np.column_stack([opens_ns, closes_ns]).ravel()
    so_far_ns = np.concatenate([[0], np.repeat(np.cumsum(closes_ns - opens_ns), 2)[:-1]])
    covered_ns: Floats = np.interp(end_ns, corners_ns, so_far_ns) - np.interp(start_ns, corners_ns, so_far_ns)
    return covered_ns


def holds_wanted_lock(paths: Paths) -> Flags:
    """By piece: whether its thread holds a lock that the next holder has to wait for."""
    locks, holders, event = paths.trace.locks, paths.threads.contended - 1, paths.pieces.event
    acquired = np.searchsorted(np.sort(locks.acquire_event[holders]), event, side="right")
    holds: Flags = acquired > np.searchsorted(np.sort(locks.release_event[holders]), event, side="right")
    return holds


def _management_of_tasks(paths: Paths) -> Floats:
    """By task: what it cost to start and resume it, and an equal part of what its phase spent on creating tasks."""
    strands, tasks, first = paths.strands, len(paths.trace.tasks), paths.graph.ends[0]
    pieces = paths.pieces.take(paths.creates)
    creation_ns = np.bincount(pieces.strand, pieces.length_ns, len(strands))
    dispatch_ns = np.bincount(strands.owner, paths.management_ns - creation_ns, tasks)[:tasks]
    phase = paths.phase[first]
    each_ns = np.bincount(paths.phase, creation_ns) / np.bincount(phase, minlength=len(paths.phases)).clip(min=1)
    management_ns: Floats = dispatch_ns + each_ns[phase]
    return management_ns
