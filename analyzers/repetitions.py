"""Iterations that are long because an inner loop went round more often, as a solver's does."""

import numpy as np

from tracetruth.analyzers.study import Study
from tracetruth.analyzers.suspect import Suspect

_LEAST_SHARE_EXPLAINED = 0.75


def is_only_more_visits(study: Study, suspect: Suspect) -> bool:
    """Whether a stall or burst is only more visits of the usual length, which all ranks make alike."""
    region = suspect.finding.region or ""
    if suspect.finding.kind not in ("delay", "variability") or region in study.pooled:
        return False
    work_s, visits = study.work_s(region), study.visit_counts(region)
    runs = visits.any(axis=1)
    if not runs.any() or np.ptp(visits[runs], axis=0).any():
        return False
    work_s, visits, excess_s = work_s[runs], visits[runs], suspect.excess_s[runs]
    ran = visits[0] > 0
    visit_s = np.median(work_s[:, ran] / visits[:, ran], axis=1, keepdims=True)
    unexplained_s = (work_s - visits * visit_s)[excess_s > 0].sum()
    return bool(np.ptp(visits[0, ran]) and unexplained_s < (1 - _LEAST_SHARE_EXPLAINED) * excess_s[excess_s > 0].sum())
