"""Stalls, bursts, rises and drifting hot spots in the work of each region.

After Oleynik, "Automatic Characterization of Performance Dynamics with Periscope".
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.diagnosis.causes.machine import machine_suspect, spreads_to_others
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
        exposure = _without_growth(table, table.exposure(code))
        for found in find_patterns(table.work_s[code] / exposure, table.bars, table.witnesses(but=code)):
            pattern = replace(found.renumbered(table.numbers), excess=found.excess * exposure)
            is_the_core = spreads_to_others(table, code, found)
            yield machine_suspect(table, pattern, code) if is_the_core else _suspect(table, code, pattern)


def _without_growth(table: Table, exposure: Floats) -> Floats:
    """A solver may need more rounds now and then, but one that needs ever more is degrading."""
    rises = find_trends(exposure[None], table.bars) if np.ptp(exposure) else []
    return np.asarray(exposure - sum(each.excess[0] for each in rises if each.evidence > 2 * table.bars.evidence))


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
