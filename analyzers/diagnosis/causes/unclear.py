"""Large losses whose shape is unclear: one rank holds the others up in one region, far more than any other rank does.

This is what a delay cost says. It is reported with the shape that fits best, and with a low confidence.
"""

from collections.abc import Iterator

import numpy as np

from tracetruth.analyzers.diagnosis.causes.imbalance import codes_by_role
from tracetruth.analyzers.diagnosis.causes.machine import CORE_ADVICE
from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.signals.curves import SHORTEST_CURVE, fit_curve
from tracetruth.analyzers.signals.pattern import Shape
from tracetruth.analyzers.signals.trends import FEWEST_ITERATIONS
from tracetruth.analyzers.signals.wording import during
from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.support.runs import best_run
from tracetruth.support.wording import duration

_LARGE = 4
"""Times the least impact."""
_OUTSTANDING = 2.5
"""Times what the next rank holds the others up by."""
_CONFIDENCE = 0.4


def unclear_losses(table: Table) -> Iterator[Suspect]:
    for code, ranks, by_rank in codes_by_role(table):
        work_s = by_rank[code][ranks]
        lead_s = np.maximum(work_s - np.sort(work_s, axis=0)[-2], 0)
        next_s, most_s = np.sort(lead_s.sum(axis=1))[-2:]
        is_large = most_s - next_s >= _LARGE * table.thresholds.least_impact * table.span_s
        if is_large and most_s >= _OUTSTANDING * next_s and work_s.all() and work_s.shape[1] >= FEWEST_ITERATIONS:
            row = int(lead_s.sum(axis=1).argmax())
            others_s = np.median(np.delete(work_s, row, axis=0), axis=0)
            yield _suspect(table, code, int(ranks[row]), work_s[row], others_s)


def _suspect(table: Table, code: int, rank: int, own_s: Floats, others_s: Floats) -> Suspect:
    rows, name = np.flatnonzero(table.rank_of == rank), short_name(table.names[code])
    kind, first, last = _likeliest(own_s - others_s, float(own_s.mean()))
    when = np.s_[first : last + 1]
    share = np.zeros(len(own_s))
    share[when] = 1 - others_s[when] / own_s[when]
    number, iterations = table.locations[rows[0]].rank, (table.numbers[first], table.numbers[last])
    usual_s, peak_s = float(others_s[when].mean()), float(own_s[when].mean())
    finding = Finding(
        kind=kind,
        region=table.names[code],
        ranks=(number,),
        iterations=iterations,
        confidence=_CONFIDENCE,
        explanation=f"On rank {number}, {name} takes {duration(peak_s)} on average in {during(*iterations)}, and "
        f"{duration(usual_s)} on the others. The noise is too loud to be sure of its shape or its cause.",
        advice="Run it again. If it repeats on this rank, look at what the code does more there.",
        evidence={"shape": "unclear", "usual_s": round(usual_s, 9), "peak_s": round(peak_s, 9)},
    )
    # The core is at fault if the rank's other work is slowed too.
    rest_s = table.by_rank(table.total_s - table.work_s[code])[:, when]
    if np.median(rest_s[rank]) > np.median(np.delete(rest_s, rank, axis=0)) * np.sqrt(peak_s / usual_s) > 0:
        said = f"On rank {number}, all code takes about {peak_s / usual_s:.2g} times as long as on the others in "
        changes = {"kind": "contention", "resource": "cpu", "region": None, "advice": CORE_ADVICE}
        finding = finding.model_copy(update=changes | {"explanation": f"{said}{during(*iterations)}."})
    return Suspect(finding, code, rows, table.work_s[code][rows] * share)


def _likeliest(excess_s: Floats, level_s: float) -> tuple[str, int, int]:
    """The kind, and the first and last iteration."""
    end = len(excess_s) - 1
    if excess_s.max() > excess_s.sum() / 2:
        return "delay", int(excess_s.argmax()), int(excess_s.argmax())
    first, last = 0, end
    for _ in range(3):
        first, last, _total = best_run(excess_s - excess_s[first : last + 1].mean() / 2)
    if last - first + 1 > 0.8 * len(excess_s):
        return "imbalance", 0, end
    if last < end - SHORTEST_CURVE:
        return "variability" if last - first + 1 >= SHORTEST_CURVE else "delay", first, last
    curve = fit_curve(excess_s / level_s / 4, 0.2, float(excess_s[first:].mean() / level_s / 4)).curve
    return "degradation", first if curve.shape is Shape.SAWTOOTH else curve.first, end
