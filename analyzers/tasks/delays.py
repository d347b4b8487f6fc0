"""Following an MPI wait into the team of the rank that was late."""

import numpy as np

from tracetruth.analyzers.tasks.ledger import holds_wanted_lock, overlap_ns
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.data.columns import NONE, Floats
from tracetruth.data.trace import Trace


def passed_into_teams(trace: Trace, *costs_s: Floats) -> list[Floats]:
    """Tables by call path and location, with what was charged to a master thread's idling moved to its cause.

    That is whatever ran on the team's critical path, or held a wanted lock, while the master idled in that call path.
    """
    tables = [table.copy() for table in costs_s]
    if not len(trace.teams) or not any(table.any() for table in tables):
        return tables
    paths = Paths(trace)
    threads, visits = paths.threads, trace.visits
    is_master = trace.thread_of == 0
    idles = np.union1d(np.flatnonzero(threads.blocked), threads.lock_waits)
    idles = idles[
        is_master[trace.events.location[idles]] & (trace.running[idles] != NONE) & (threads.member[idles] != NONE)
    ]
    idles = idles[np.argsort(threads.team_time_ns(idles, threads.member[idles]), kind="stable")]
    pieces = paths.pieces.take(paths.on_path[paths.pieces.strand] | holds_wanted_lock(paths))
    start_ns = threads.team_time_ns(pieces.event, paths.strands.member[pieces.strand])
    cell = visits.callpath[trace.running[pieces.event]], trace.events.location[pieces.event]
    rank = trace.rank_of[cell[1]]
    masters = np.searchsorted(trace.rank_of, rank)
    callpath = visits.callpath[trace.running[idles]]
    for path in np.unique(callpath):
        own = idles[callpath == path]
        member = threads.member[own]
        windows_ns = threads.team_time_ns(own, member), threads.team_time_ns(own + 1, member)
        weight = overlap_ns(start_ns, start_ns + pieces.length_ns, *windows_ns)
        total = np.bincount(masters, weight, len(is_master))
        for table in tables:
            charged_s = np.where(total > 0, table[path], 0.0)
            table[path] -= charged_s
            np.add.at(table, cell, charged_s[masters] * weight / np.maximum(total[masters], 1))
    return tables
