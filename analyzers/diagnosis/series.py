"""Findings from per-iteration times. They have no messages, so each iteration is taken to wait for its slowest row."""

from collections.abc import Sequence

import numpy as np

from tracetruth.analyzers.analysis import Thresholds, most_costly_first
from tracetruth.analyzers.diagnosis.causes.dynamics import changes_over_time
from tracetruth.analyzers.diagnosis.causes.imbalance import moving_imbalances, steady_imbalances
from tracetruth.analyzers.diagnosis.causes.machine import slow_machine, slow_ranks, slow_spells
from tracetruth.analyzers.diagnosis.causes.unclear import unclear_losses
from tracetruth.analyzers.diagnosis.table import Search, Suspect, Table
from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.formats.tables import name_key
from tracetruth.support.errors import InputError

SEARCHES = (
    changes_over_time,
    slow_spells,
    slow_ranks,
    steady_imbalances,
    unclear_losses,
    moving_imbalances,
    slow_machine,
)
_TOTALS = frozenset({"total", "totaltime", "time", "walltime", "steptime", "sum", "all", "overall"})
_SUM_TOLERANCE = 0.02


def diagnose_series(
    profile: PhaseProfile, thresholds: Thresholds, runtime_s: float | None = None, searches: Sequence[Search] = SEARCHES
) -> list[Finding]:
    """A suspect counts if its fix saves time now, or would once all the others were fixed.

    Iterations have the profile's own numbers.
    """
    work_s, runtime_s = work_of(profile), runtime_s or runtime_of(profile)
    table = Table(list(work_s), list(work_s.values()), profile.locations, profile.iterations, runtime_s, thresholds)
    now_s, suspects = table.total_s, list[Suspect]()
    for search in searches:
        suspects += (found := list(search(table)))
        table = table.without(found)
    findings = []
    for suspect in (each for each in suspects if each.part == "finding"):
        impact_s, alone_s = -_added_s(now_s, suspect, -1), _added_s(table.total_s, suspect, 1)
        if max(impact_s, alone_s) >= thresholds.least_impact * runtime_s:
            evidence = {**suspect.finding.evidence, "impact_alone_s": round(alone_s, 9)}
            known = {"impact_s": round(max(impact_s, 0), 9), "evidence": evidence}
            findings.append(suspect.finding.model_copy(update=known))
    return most_costly_first(findings)


def _added_s(total_s: Floats, suspect: Suspect, sign: int) -> float:
    changed_s = total_s.copy()
    changed_s[suspect.rows] += sign * suspect.excess_s
    return _wall_s(changed_s) - _wall_s(total_s)


def runtime_of(profile: PhaseProfile) -> float:
    """The sum over the iterations of the slowest location's time; 0 for a profile without times."""
    if TIME not in profile.values:
        return 0.0
    whole_s, work_s = (np.sum(list(each.values()), axis=0) for each in (_parts(profile), work_of(profile)))
    return float(max(whole_s.sum(axis=1).max(), _wall_s(work_s)))


def times_of(profile: PhaseProfile) -> Floats:
    if TIME not in profile.values:
        raise InputError(
            f"The table has no times, only: {', '.join(profile.values)}. Name a column `time`, or give it a unit as in "
            "`solve_ms`. `tracetruth dynamics` describes any metric."
        )
    return profile.values[TIME]


def work_of(profile: PhaseProfile) -> dict[str, Floats]:
    """The time of each region that is not waiting."""
    parts = _parts(profile)
    return {region: time_s for region, time_s in parts.items() if region not in profile.runtime_regions} or parts


def _wall_s(total_s: Floats) -> float:
    return float(total_s.max(axis=0).sum())


def _parts(profile: PhaseProfile) -> dict[str, Floats]:
    """Each region's time, but for a timer around all the others, which would repeat their findings."""
    times_s = times_of(profile)
    parts = dict(zip(profile.regions, times_s, strict=True))
    if len(parts) > 1:
        largest = profile.regions[int(times_s.sum(axis=(1, 2)).argmax())]
        rest_s = times_s.sum(axis=0) - parts[largest]
        is_sum = len(parts) > 2 and np.quantile(abs(parts[largest] - rest_s), 0.9) <= _SUM_TOLERANCE * rest_s.mean()
        # Two regions may happen to add up to a third, but they do not follow its noise.
        if is_sum and np.std(parts[largest] - rest_s) < np.std(rest_s) / 2:
            del parts[largest]
        elif name_key(largest) in _TOTALS:
            # What the named parts do not explain, within the rounding of the table.
            parts[largest] = np.where(parts[largest] > rest_s * (1 + _SUM_TOLERANCE), parts[largest] - rest_s, 0)
    return parts
