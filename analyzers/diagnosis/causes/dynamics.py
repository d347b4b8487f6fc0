"""Stalls, bursts, rises and drifting hot spots in the work of each region.

After Oleynik, "Automatic Characterization of Performance Dynamics with Periscope".
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.diagnosis.causes.machine import machine_suspect, shows_in_witnesses, spreads_to_others
from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.signals.pattern import KIND_OF, Pattern, Shape
from tracetruth.analyzers.signals.search import find_patterns
from tracetruth.analyzers.signals.trends import find_trends
from tracetruth.analyzers.signals.wording import ADVICE, course, members, place
from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name


def changes_over_time(table: Table) -> Iterator[Suspect]:
    for code in table.codes:
        work_s, exposure = table.work_s[code], _without_growth(table, table.exposure(code))
        # Extra work on one location need not come with each visit.
        whole, each = (np.abs(np.diff(series)).sum(axis=1, keepdims=True) for series in (work_s, work_s / exposure))
        exposure = np.where(each <= whole, exposure, 1.0)
        for found in find_patterns(work_s / exposure, table.bars, table.witnesses(but=code)):
            pattern = _as_recorded(replace(found, excess=found.excess * exposure[found.rows]), work_s)
            pattern, is_local = pattern.renumbered(table.numbers), len(pattern.rows) < len(work_s)
            is_the_core = is_local and shows_in_witnesses(table, code, found, beside_peers=True)
            if is_the_core or spreads_to_others(table, code, found):
                yield machine_suspect(table, pattern, code)
            elif not shows_in_witnesses(table, code, found, beside_peers=False):
                yield _suspect(table, code, pattern)


def _without_growth(table: Table, exposure: Floats) -> Floats:
    """A solver may need more rounds now and then, but one that needs ever more is degrading."""
    rises = find_trends(exposure[None], table.bars) if np.ptp(exposure) else []
    return np.asarray(exposure - sum(each.excess[0] for each in rises if each.evidence > 2 * table.bars.evidence))


def _as_recorded(pattern: Pattern, work_s: Floats) -> Pattern:
    """With the levels that a chart of the work shows. The search had taken the machine's pace out of them."""
    own_s, is_high = work_s[pattern.rows], pattern.excess > pattern.excess.max() / 2
    if pattern.shape is Shape.BURST:
        return replace(pattern, peak=float(own_s[:, pattern.first : pattern.last + 1].max()))
    if pattern.shape in (Shape.STALL, Shape.PERIODIC_STALL) and is_high.any():
        usual, peak = (float(np.median(each[is_high])) for each in (own_s - pattern.excess, own_s))
        return replace(pattern, usual=usual, peak=peak)
    return pattern


def _suspect(table: Table, code: int, pattern: Pattern) -> Suspect:
    rows, excess_s, name = pattern.rows, pattern.excess, table.names[code]
    if pattern.shape is Shape.HOT_SPOT:
        working = table.work_s[code] > 0
        rows, excess_s = np.arange(len(working)), working * -excess_s.sum(axis=0) / np.maximum(working.sum(axis=0), 1)
        excess_s[pattern.rows] += pattern.excess
    ranks, threads = members(pattern.rows.tolist(), table.locations)
    evidence = {"shape": pattern.shape.value, "usual_s": round(pattern.usual, 9), "peak_s": round(pattern.peak, 9)}
    finding = Finding(
        kind=KIND_OF[pattern.shape],
        region=name,
        ranks=ranks,
        threads=threads,
        iterations=(pattern.first, pattern.last),
        confidence=table.confidence(pattern.evidence, pattern.onset_chance),
        explanation=f"On {place(ranks, threads)}, {short_name(name)} {course(pattern)}.",
        advice=ADVICE[pattern.shape],
        evidence=evidence | ({"period": pattern.period} if pattern.period else {}),
    )
    return Suspect(finding, code, rows, excess_s)
