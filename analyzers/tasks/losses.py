"""Why a phase takes longer than its ideal time. Each step of `Bounds` removes one cause, so none is counted twice."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.code import Setting
from tracetruth.analyzers.tasks.series import Account, Loss, Series, imbalance_impact_ns
from tracetruth.analyzers.tasks.uneven import SLIGHT, uneven_threads
from tracetruth.data.columns import NONE
from tracetruth.model.strands import Why

SIGNIFICANT = 0.05
"""Of a phase's time. Below it, the last tasks of a healthy phase simply do not end together."""
BETTER_SCHEDULE = 0.03
"""With noisy tasks, any other order may gain this much by luck."""
MEASURED = 0.015
"""Lock waits and management are read off the trace, so all that might be worth a finding is passed on."""
ALONE = 0.95
"""One thread works alone if it has this share of a phase's execution time."""


def find_losses(account: Account) -> Iterator[Loss]:
    yield from _suspensions(account)
    yield from _contended_locks(account)
    yield from _small_tasks(account)
    yield from _long_chains(account)


def _by_code(series: Series, column: str) -> "pd.Series[float]":
    return series.rows.groupby("code")[column].sum()


def _facts(account: Account, series: Series) -> dict[str, Any]:
    paths, phases = account.paths, series.phases
    return {
        "team_size": int(paths.phases.threads[phases[0]]),
        "wall_s": paths.phases.wall_ns[phases].sum() / 1e9,
        "ideal_s": paths.bounds.ideal_ns[phases].sum() / 1e9,
        "longest_chain_s": paths.bounds.chain_ns[phases].sum() / 1e9,
    }


def _suspensions(account: Account) -> Iterator[Loss]:
    """Any task that starts late is suspended; it is a loss only if running the critical path first would be faster."""
    paths = account.paths
    delaying_ns = np.bincount(account.rows["phase"], account.rows["delaying"], len(paths.phases))
    saving_ns = np.minimum(paths.phases.wall_ns - paths.bounds.rescheduled_ns, delaying_ns)
    # Another order would change the waits for a lock as well, so beside those a smaller gain is not to be trusted.
    saving_ns[saving_ns < paths.bounds.rescheduled_ns - paths.bounds.unlocked_ns] = 0
    # By Graham's bound, a bad order loses at most the longest chain. A far larger gain has another cause.
    saving_ns[saving_ns > 2 * paths.bounds.chain_ns] = 0
    for series, savings in account.losing(saving_ns, BETTER_SCHEDULE):
        delayed, delaying = _by_code(series, "delayed"), _by_code(series, "delaying")
        code, blamed = account.chief(delayed), account.chief(delaying)
        if code and blamed:
            facts = _facts(account, series) | {
                "suspension_s": series.rows["suspension"].sum() / 1e9,
                "delayed": account.itemized(delayed),
                "delaying": account.itemized(delaying),
                "missing_edges_matter": _may_hide_a_dependence(account, series),
            }
            yield Loss("critical_path_suspension", code, series, savings, facts, blames=blamed.region.name)


def _may_hide_a_dependence(account: Account, series: Series) -> bool:
    """Whether the trace has no `depend` edges, and a suspended task has an elder sibling that it could depend on."""
    paths = account.paths
    if len(paths.trace.task_edges):
        return False
    first, creator = paths.graph.ends[0], paths.graph.creator
    tasks = np.flatnonzero((first != NONE) & (creator != NONE) & np.isin(paths.phase[first], series.phases))
    family = {"phase": paths.phase[first[tasks]], "parent": paths.strands.owner[creator[tasks]]}
    is_younger = pd.DataFrame(family).duplicated().to_numpy()
    return bool(paths.suspension_ns[first[tasks[is_younger]]].any())


def _contended_locks(account: Account) -> Iterator[Loss]:
    paths = account.paths
    waited_ns = np.bincount(paths.phase, paths.lock_wait_ns, len(paths.phases))
    for series, savings in account.losing(paths.bounds.rescheduled_ns - paths.bounds.unlocked_ns, MEASURED):
        holding = _by_code(series, "holding")
        if code := account.chief(holding):
            facts = {"lock_wait_s": waited_ns[series.phases].sum() / 1e9, "holding": account.itemized(holding)}
            yield Loss("contention", code, series, savings, _facts(account, series) | facts)


def _small_tasks(account: Account) -> Iterator[Loss]:
    bounds = account.paths.bounds
    # A changed schedule may also be luckier; management itself can save no more than all of it.
    managing_ns = np.bincount(account.paths.phase, account.paths.management_ns, len(bounds))
    for series, savings in account.losing(np.minimum(bounds.unlocked_ns - bounds.unmanaged_ns, managing_ns), MEASURED):
        management = _by_code(series, "management")
        # Tasks that only create others have no user region of their own to name.
        named = management[[account.codes[code].is_users for code in management.index]]
        if code := account.chief(named) or account.chief(management):
            own = series.rows[series.rows["region"] == code.region.name]
            if own["management"].sum() >= MEASURED * own["execution"].sum():
                facts = {
                    "tasks": int(own["tasks"].sum()),
                    "execution_s": own["execution"].sum() / 1e9,
                    "management_s": own["management"].sum() / 1e9,
                }
                yield Loss("task_overhead", code, series, savings, _facts(account, series) | facts)


def _long_chains(account: Account) -> Iterator[Loss]:
    """What the longest chain runs decides the kind: tasks, a single or master block, or one thread's share."""
    paths = account.paths
    for series, savings in account.losing(paths.bounds.chain_ns - paths.bounds.ideal_ns, SLIGHT):
        impact = imbalance_impact_ns(paths, series.rows).groupby(series.rows["code"]).sum()
        code = account.chief(impact)
        if code is None or code.setting == Setting.FOREIGN:
            continue
        if code.setting == Setting.TASK:
            # Threads also idle where the chain leaves too little to do beside it.
            savings = (paths.bounds.unmanaged_ns - paths.bounds.ideal_ns)[series.phases]
        share = float(np.median(savings / paths.phases.wall_ns[series.phases].clip(min=1)))
        facts = _facts(account, series) | {"imbalance_impact": account.itemized(impact)}
        if code.setting == Setting.TASK:
            inferred = (paths.edges.why == Why.INFERRED) & paths.on_chain[paths.edges.after]
            facts["inferred_edges"] = int(np.isin(paths.phase[paths.edges.after[inferred]], series.phases).sum())
            if share >= SIGNIFICANT:
                yield Loss("critical_path_imbalance", code, series, savings, facts)
        elif code.setting == Setting.SERIAL or _works_alone(series):
            yield Loss("serialization", code, series, savings, facts)
        elif series.rows["holding"].sum() <= savings.sum():
            # Behind a contended lock, a thread's share of a dynamic loop is the lock's doing.
            yield from uneven_threads(account, code, series, savings, share, facts)


def _works_alone(series: Series) -> bool:
    by_thread = series.rows.groupby(["phase", "location"])["execution"].sum()
    return bool(by_thread.groupby("phase").max().sum() >= ALONE * by_thread.sum())
