"""Findings from a phase profile. It has no messages, so each iteration is taken to wait for its slowest location."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.analysis import most_costly_first
from tracetruth.analyzers.dynamics.suspects import find_suspects
from tracetruth.analyzers.imbalance import steady_imbalances
from tracetruth.analyzers.suspect import LEAST_IMPACT, Suspect
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.formats.tables import name_key
from tracetruth.support.errors import InputError

_TOTALS = frozenset({"total", "totaltime", "time", "walltime", "steptime", "sum", "all", "overall"})
_SUM_TOLERANCE = 0.02


@dataclass(frozen=True)
class _Fix:
    """A suspect, with only the rows that it changes: dense ones of a large run would fill the memory."""

    finding: Finding
    rows: Ints
    excess_s: Floats


def diagnose_phases(profile: PhaseProfile) -> list[Finding]:
    """Dynamics and steady imbalance, most costly first. Iterations have the profile's own numbers."""
    return weighed_findings(profile, runtime_of(profile), steady=True)


def runtime_of(profile: PhaseProfile) -> float:
    """The sum over the iterations of the slowest location's time; 0 for a profile without times."""
    if TIME not in profile.values:
        return 0.0
    parts = _parts(profile)
    return float(max(_total(parts).sum(axis=1).max(), _wall_s(_total(_work(profile, parts)))))


def times_of(profile: PhaseProfile) -> Floats:
    if TIME not in profile.values:
        raise InputError(
            f"The table has no times, only: {', '.join(profile.values)}. Name a column `time`, or give it a unit as in "
            "`solve_ms`. `tracetruth dynamics` describes any metric."
        )
    return profile.values[TIME]


def _work(profile: PhaseProfile, parts: dict[str, Floats]) -> dict[str, Floats]:
    return {region: time_s for region, time_s in parts.items() if region not in profile.runtime_regions} or parts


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


def _total(work_s: dict[str, Floats]) -> Floats:
    total: Floats = sum(work_s.values(), np.zeros(1))
    return total


def _wall_s(total_s: Floats) -> float:
    return float(total_s.max(axis=0).sum())


def weighed_findings(profile: PhaseProfile, runtime_s: float, *, steady: bool) -> list[Finding]:
    """A suspect counts if its fix saves time now, or would once all the others were fixed."""
    work_s = _work(profile, _parts(profile))
    fixes = []
    for suspect in _suspects(work_s, profile, runtime_s, steady):
        rows = np.flatnonzero(suspect.excess_s.any(axis=1))
        fixes.append(_Fix(suspect.finding, rows, suspect.excess_s[rows]))
    now_s = _total(work_s)
    fixed_s = now_s.copy()
    for fix in fixes:
        fixed_s[fix.rows] -= fix.excess_s
    findings = []
    for fix in fixes:
        impact_s, alone_s = -_added_s(now_s, fix, -1), _added_s(fixed_s, fix, 1)
        if max(impact_s, alone_s) >= LEAST_IMPACT * runtime_s:
            evidence = {**fix.finding.evidence, "impact_alone_s": round(alone_s, 9)}
            findings.append(
                fix.finding.model_copy(update={"impact_s": round(max(impact_s, 0), 9), "evidence": evidence})
            )
    return most_costly_first(findings)


def _added_s(total_s: Floats, fix: _Fix, sign: int) -> float:
    changed_s = total_s.copy()
    changed_s[fix.rows] += sign * fix.excess_s
    return _wall_s(changed_s) - _wall_s(total_s)


def _suspects(work_s: dict[str, Floats], profile: PhaseProfile, runtime_s: float, steady: bool) -> Iterator[Suspect]:
    locations, numbers = profile.locations, profile.iterations
    ranks, rank_of, threads = np.unique([each.rank for each in locations], return_inverse=True, return_counts=True)
    by_rank = {}
    for region, own_s in work_s.items():
        others = [other for name, other in work_s.items() if name != region]
        remaining_s = own_s.copy()
        for suspect in find_suspects(region, own_s, locations, others=others, runtime_s=runtime_s, numbers=numbers):
            remaining_s -= suspect.excess_s
            yield suspect
        if steady:
            by_rank[region] = np.add.reduceat(remaining_s, np.cumsum(threads) - threads) / threads[:, None]
    if steady and len(ranks) > 1:
        # A rank that the table lacks has no work, and so a role of its own.
        placed = {region: _at_ranks(rows, ranks) for region, rows in by_rank.items()}
        for suspect in steady_imbalances(placed):
            first, last = suspect.finding.iterations or (0, 0)
            finding = suspect.finding.model_copy(update={"iterations": (numbers[first], numbers[last])})
            yield Suspect(finding, suspect.excess_s[ranks[rank_of]])


def _at_ranks(rows: Floats, ranks: Ints) -> Floats:
    if ranks[-1] == len(ranks) - 1:
        return rows
    placed = np.zeros((ranks[-1] + 1, rows.shape[1]))
    placed[ranks] = rows
    return placed
