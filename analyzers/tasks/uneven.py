"""Which threads of a team have more of a loop's work, and whether that is more than noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tracetruth.analyzers.tasks.code import Code
from tracetruth.analyzers.tasks.series import Account, Loss, Series
from tracetruth.data.columns import Floats

SLIGHT = 0.02
"""Enough where the same threads are slow every time, which noise cannot mimic."""
UNMISTAKABLE = 0.2
"""Threads that differ by this much are not merely noisy, even if it is a different one each time."""
STEADY_SIGMAS = 5.0
"""How far, in standard errors, a thread's excess must stand out. High, because every thread gets a try."""
SLOW_SHARE = 0.2
"""A thread counts as slow if its excess is this share of the slowest one's."""


def uneven_threads(
    account: Account, code: Code, series: Series, savings: Floats, share: float, facts: dict[str, Any]
) -> Iterator[Loss]:
    """`share` is the part of the typical phase that the `savings` make up."""
    paths, teams = account.paths, account.paths.trace.teams
    locations = np.unique(teams.location[np.isin(teams.instance, paths.phases.instance[series.phases])])
    own = series.rows[series.rows["region"] == code.region.name]
    table = own.pivot_table("execution", "phase", "location", "sum", fill_value=0)
    work_ns = table.reindex(columns=locations, fill_value=0).to_numpy(dtype=np.float64)
    excess_ns = work_ns - work_ns.mean(axis=1, keepdims=True)
    typical_ns = np.median(excess_ns, axis=0)
    slowest_ns = excess_ns[:, typical_ns.argmax()]
    if _drifts(excess_ns.max(axis=1) / work_ns.mean(axis=1).clip(min=1)):
        return
    error_ns = slowest_ns.std(ddof=1) / np.sqrt(len(slowest_ns)) if len(slowest_ns) > 2 else np.inf
    stands_out = typical_ns.max() > max(
        STEADY_SIGMAS * error_ns, SLIGHT * np.median(paths.phases.wall_ns[series.phases])
    )
    if not stands_out and share < UNMISTAKABLE:
        return
    wanders = typical_ns.max() < np.median(excess_ns.max(axis=1)) / 2
    slow = locations[typical_ns >= SLOW_SHARE * typical_ns.max()]
    threads = None if wanders else tuple(paths.trace.definitions.locations[each].thread for each in slow)
    facts["slowest_over_mean"] = float(work_ns.max(axis=1).sum() / work_ns.mean(axis=1).sum())
    yield Loss("imbalance", code, series, savings, facts, threads=threads)


def _drifts(excess: Floats) -> bool:
    """Whether the excess at one end of the run is under half that at the other: a degradation, not an imbalance."""
    third = len(excess) // 3
    if not third:
        return False
    early, late = np.median(excess[:third]), np.median(excess[-third:])
    return bool(min(early, late) < max(early, late) / 2)
