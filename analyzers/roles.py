"""Which ranks have the same job, so that their work can be compared."""

import numpy as np

from tracetruth.data.columns import Floats, Ints

_LEAST_COMMON_SHARE = 0.5
"""Two ranks have one role if each spends at least this share of its work in regions that the other runs too."""
_TRACE_SHARE = 0.01
"""A rank with less than this share of a region's largest time only passes through it."""
_COORDINATOR_SHARE = 0.25
"""One rank with less than this share of the others' whole work coordinates them; it is not their peer."""


def peer_groups(work_s: Floats) -> list[Ints]:
    """The ranks of each role, less a rank that only coordinates the others."""
    total_s = work_s.sum(axis=0)
    return [_without_coordinator(ranks, total_s) for ranks in _roles(work_s)]


def _roles(work_s: Floats) -> list[Ints]:
    """The ranks of each role, such as a master and its workers, from their work by region and rank."""
    runs = work_s > _TRACE_SHARE * work_s.max(axis=1, keepdims=True)
    left = np.flatnonzero(work_s.any(axis=0))
    roles = []
    while len(left):
        _, firsts, counts = np.unique(runs[:, left], axis=1, return_index=True, return_counts=True)
        commonest = left[firsts[counts == counts.max()]]
        typical = commonest[np.argmin(work_s[:, commonest].sum(axis=0))]
        least_s = _LEAST_COMMON_SHARE * work_s[:, typical].sum()
        own_s = work_s[runs[:, typical]][:, left].sum(axis=0)
        typical_s = work_s[:, typical] @ runs[:, left]
        same = own_s >= _LEAST_COMMON_SHARE * work_s[:, left].sum(axis=0)
        same &= typical_s >= least_s
        # A rank that does the typical rank's work too is its peer, however much it does on top.
        same |= np.minimum(work_s[:, left], work_s[:, [typical]]).sum(axis=0) >= least_s
        same |= left == typical
        roles.append(left[same])
        left = left[~same]
    return roles


def _without_coordinator(ranks: Ints, total_s: Floats) -> Ints:
    is_idle = total_s[ranks] < _COORDINATOR_SHARE * np.median(total_s[ranks])
    return ranks[~is_idle] if is_idle.sum() == 1 and len(ranks) > 2 else ranks
