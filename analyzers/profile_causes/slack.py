"""Slack: waiting that neither transfers nor differences in work explain.

It means that the ranks wait for each other in turn, as in a pipeline. Extra work on some ranks may then fall into
time in which they would have waited anyway, and a profile cannot tell whether it does.
"""

import numpy as np

from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.uses import Use


def slack_of(run: Breakdown, ranks: tuple[int, ...]) -> float:
    """The least slack that one of these ranks has."""
    masters = [team[0] for team in run.teams]
    is_chosen = np.isin(run.ranks, ranks)
    if is_chosen.all() or not is_chosen.any():
        return 0.0
    waits, work = (run.time[rows][:, masters] for rows in (run.rows(Use.OTHER_WAIT), run.is_work))
    # What even the quickest rank spends in a call is the call's own cost.
    beyond_transfers = (waits - waits.min(axis=1, keepdims=True)).sum(axis=0)
    # If every region ended in a barrier, a rank would wait this long for those with more work in it.
    for_others_work = (work.max(axis=1, keepdims=True) - work).sum(axis=0)
    return float((beyond_transfers - for_others_work)[is_chosen].min())
