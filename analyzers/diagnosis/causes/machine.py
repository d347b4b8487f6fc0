"""What slows all the code of a location alike: a slow or shared core, a slower machine, or a larger problem.

Each region has been judged against its location's pace, and that pace is judged here: one slow core is one finding.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.signals.levels import uneven_levels
from tracetruth.analyzers.signals.pace import courses, shared_course, smoothed
from tracetruth.analyzers.signals.pattern import TRENDS, Bars, Pattern, Shape
from tracetruth.analyzers.signals.search import find_patterns
from tracetruth.analyzers.signals.stalls import LONGEST_STALL
from tracetruth.analyzers.signals.wording import during, members, place
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name

_AGREEING = 0.75
"""The share of the large regions that must be slowed, by half as much as the typical one or more."""
_FEWEST_HIT = 3
"""Other regions that must lose time to interruptions along with one, for it to be the core's doing."""
_SLOWEST_MACHINE = 2.2
"""Lower clocks and a neighbour on each core make all code take about twice as long, at worst."""
CORE_ADVICE = "Look for another process on these cores, for missing pinning, or for a lower clock rate."
_WORK_ADVICE = "Rebalance the domain, so that these ranks get less of it."


def slow_spells(table: Table) -> Iterator[Suspect]:
    """Iterations in which each large region of some locations takes longer than it usually does."""
    if len(regions := table.witnesses()) < 2:
        return
    course = shared_course(regions)
    values = np.exp(course - _of_machine(regions, course))
    values *= np.median(table.total_s / np.exp(course), axis=1, keepdims=True)
    # This is one search, and what it finds must show in each region too.
    bars = replace(table.bars, least_rise=table.bars.least_rise / 2, evidence=table.bars.evidence / 2)
    for pattern in [*find_patterns(values, bars), *_slow_at_first(values, bars)]:
        share = pattern.excess / values[pattern.rows]
        if pattern.shape not in (Shape.PERIODIC_STALL, Shape.SAWTOOTH) and _all_follow(regions, pattern.rows, share):
            pattern = replace(pattern.renumbered(table.numbers), excess=share * table.total_s[pattern.rows])
            yield machine_suspect(table, pattern)


def slow_machine(table: Table) -> Iterator[Suspect]:
    """A rise in each large region of all locations."""
    if len(regions := table.witnesses()) < 2:
        return
    course, rows = np.exp(np.median(shared_course(regions), axis=0, keepdims=True)), np.arange(len(table.locations))
    values = course * np.median(table.total_s / course)
    for pattern in find_patterns(values, replace(table.bars, least_rise=table.bars.least_rise / 2)):
        share = np.repeat(pattern.excess / values, len(rows), axis=0)
        has_a_before = pattern.shape is not Shape.STEP or pattern.first > values.shape[1] / 8
        if (
            pattern.shape in (Shape.STEP, Shape.RAMP, Shape.ACCELERATING)
            and has_a_before
            and _all_follow(regions, rows, share)
        ):
            pattern = replace(pattern.renumbered(table.numbers), rows=rows, excess=share * table.total_s)
            yield machine_suspect(table, pattern)


def _of_machine(regions: list[Floats], shared: Floats) -> Floats:
    """The slow course of the faster locations. One that is slower than those at all times keeps that difference."""
    usual_s = np.median(regions, axis=2)
    levels = np.log(np.maximum(usual_s, 1e-12) / np.maximum(usual_s.max(axis=1, keepdims=True), 1e-12))
    course = (smoothed(shared) + np.median(levels, axis=0)[:, None])[np.any(regions, axis=(0, 2))]
    course -= np.quantile(course - np.quantile(course, 0.25, axis=0, method="lower"), 0.1, axis=1, keepdims=True)
    fast = np.quantile(course, 0.25, axis=0, method="lower")
    return np.asarray(fast - np.median(fast))


def _slow_at_first(values: Floats, bars: Bars) -> Iterator[Pattern]:
    """What falls to the level of the other locations is a rise when seen from the end of the run."""
    end = values.shape[1] - 1
    for rise in find_patterns(values[:, ::-1], bars):
        if rise.shape in TRENDS and rise.last == end and len(rise.rows) <= len(values) / 2:
            yield replace(rise, first=0, last=end - rise.first, excess=rise.excess[:, ::-1])


def _all_follow(regions: list[Floats], rows: Ints, share: Floats) -> bool:
    is_high = share > share.max(axis=1, keepdims=True) / 2
    if is_high.all() or not is_high.any():
        return False
    own = np.nan_to_num(courses([each[rows] for each in regions]))
    lifts = own[:, is_high].mean(axis=1) - own[:, ~is_high].mean(axis=1)
    return bool(np.mean(lifts > max(np.median(lifts), lifts.max() / 2) / 2) >= _AGREEING)


def shows_in_witnesses(table: Table, code: int, pattern: Pattern, *, beside_peers: bool) -> bool:
    """Whether the other large regions are slowed nearly as much as this one; if asked, beyond the other locations."""
    is_high, others = pattern.excess.mean(axis=0) > pattern.excess.mean(axis=0).max() / 2, table.witnesses(but=code)
    if len(others) < 2 or is_high.all() or not is_high.any() or pattern.shape not in (Shape.BURST, *TRENDS):
        return False
    own = np.nan_to_num(courses([table.work_s[code], *others]))
    lifts = own[:, :, is_high].mean(axis=2) - own[:, :, ~is_high].mean(axis=2)
    peers = np.delete(lifts, pattern.rows, axis=1)
    lifts = lifts[:, pattern.rows].mean(axis=1) - (np.median(peers, axis=1) if peers.size and beside_peers else 0)
    return bool(
        lifts[0] > np.log(pattern.peak / pattern.usual) / 4 and np.mean(lifts[1:] > 0.6 * lifts[0]) >= _AGREEING
    )


def spreads_to_others(table: Table, code: int, pattern: Pattern) -> bool:
    """Whether the other regions, however small, lose as large a share of their time while a pattern lasts.

    A process that shares the core takes it for whole time slices, so a short region is hit seldom but hard.
    """
    is_during = np.zeros(pattern.excess.shape[1], dtype=bool)
    is_during[pattern.first : pattern.last + 1] = True
    lasts = pattern.shape in (Shape.BURST, Shape.STEP, Shape.STALL) and pattern.excess.any(axis=0).sum() > LONGEST_STALL
    if not lasts or is_during.all() or len(pattern.rows) == len(table.locations):
        return False
    others = [each[pattern.rows] for index, each in enumerate(table.work_s) if index != code]
    others += [each[pattern.rows] for each in table.small_s]
    if len(others) < _FEWEST_HIT:
        return False
    inside, outside = (np.array([each[:, when].mean() for each in others]) for when in (is_during, ~is_during))
    least = 1 + pattern.excess[:, is_during].mean() / pattern.usual / 2
    return bool(inside.sum() > least * outside.sum() and np.count_nonzero(inside > least * outside) >= _FEWEST_HIT)


def machine_suspect(table: Table, pattern: Pattern, code: int | None = None) -> Suspect:
    """For a pattern in all the work of some locations. With `code`, its excess is that which was seen in one."""
    ranks, threads = members(pattern.rows.tolist(), table.locations)
    share = pattern.excess / np.maximum(table.total_s[pattern.rows], 1e-18)
    is_high = share > share.max(axis=1, keepdims=True) / 2
    factor, when = pattern.peak / pattern.usual, during(pattern.first, pattern.last)
    is_shared, has_grown = ranks is None and threads is None, _has_grown(table, pattern.rows, is_high, factor)
    said = f"On {place(ranks, threads)}, all code takes about {factor:.2g} times as long as usual in {when}"
    fields: dict[str, Any] = {"kind": "contention", "resource": "cpu", "advice": CORE_ADVICE}
    reason, part = "most likely the core is slow or shared", "finding"
    if is_shared and pattern.shape in TRENDS:
        fields["advice"] = "Run it again. If it repeats, look for what grows in every region."
        reason = "the machine may be the cause"
        if factor > _SLOWEST_MACHINE:
            fields, reason = {"kind": "degradation", "advice": fields["advice"]}, "most likely the problem grows"
        part = "growth" if has_grown else "finding" if factor > 1 + table.thresholds.machine_drift else "slowdown"
    elif pattern.shape is Shape.HOT_SPOT or has_grown:
        largest = table.names[int(np.argmax([each[pattern.rows].sum() for each in table.work_s]))]
        kind = "degradation" if pattern.shape in TRENDS and pattern.first else "imbalance"
        fields = {"kind": kind, "region": largest, "advice": _WORK_ADVICE}
        reason = f"they have more of the problem, and {short_name(largest)} is their largest region"
    elif factor < 1 + table.thresholds.machine_drift:
        part = "slowdown"
    finding = Finding(
        **fields,
        ranks=ranks,
        threads=threads,
        iterations=(pattern.first, pattern.last),
        confidence=table.confidence(pattern.evidence),
        explanation=f"{said}: {reason}.",
        evidence={"shape": pattern.shape.value, "usual_s": round(pattern.usual, 9), "peak_s": round(pattern.peak, 9)},
    )
    return Suspect(finding, code, pattern.rows, pattern.excess, part)


def _has_grown(table: Table, rows: Ints, is_high: Flags, factor: float) -> bool:
    """Whether these locations also exchange more. A domain's surface grows more slowly than its volume."""
    if table.volume is None or is_high.all() or not table.volume[rows].any():
        return False
    volume, is_after = table.volume[rows], np.cumsum(is_high, axis=1) > 0
    sides = [volume[~is_high & side].mean() for side in (is_after, ~is_after) if (~is_high & side).mean() > 0.1]
    return bool(volume[is_high].mean() > factor**0.1 * max(sides, default=volume[~is_high].mean()))


def slow_ranks(table: Table) -> Iterator[Suspect]:
    """Ranks that take longer than the others in each large region."""
    regions = np.array([table.by_rank(each) for each in table.witnesses()])
    if len(regions) < 2 or len(peers := np.flatnonzero(regions.any(axis=2).all(axis=0))) < 2:
        return
    relative = regions[:, peers] / np.maximum(np.median(regions[:, peers], axis=1, keepdims=True), 1e-18)
    found = uneven_levels(np.median(relative, axis=0), table.bars)
    if found is None:
        return
    levels = np.median(relative, axis=2)
    lifts = np.log(np.maximum(levels[:, found.heavy].mean(axis=1), 1e-9) / levels[:, ~found.heavy].mean(axis=1))
    factor = float(np.exp(np.quantile(lifts, 0.5, method="lower")))
    if factor < 1 + table.bars.least_rise or np.mean(lifts > max(np.median(lifts), lifts.max() / 2) / 2) < _AGREEING:
        return
    # A slow core slows the small regions too.
    small = [level for each in table.small_s if (level := np.median(table.by_rank(each)[peers], axis=1)).all()]
    ratios = [level[found.heavy].mean() / level[~found.heavy].mean() for level in small]
    if len(ratios) >= _FEWEST_HIT and np.median(ratios) < factor ** (1 / 3):
        return
    rows = np.flatnonzero(np.isin(table.rank_of, peers[found.heavy]))
    ranks, count = members(rows.tolist(), table.locations)[0], table.total_s.shape[1]
    finding = Finding(
        kind="contention",
        resource="cpu",
        ranks=ranks,
        iterations=(table.numbers[0], table.numbers[-1]) if count > 1 else None,
        confidence=table.confidence(found.evidence),
        explanation=f"On {place(ranks, None)}, all code takes {factor:.3g} times as long as on the others: most likely "
        "the core is slow or shared, or else the share of the domain is larger.",
        advice=f"{CORE_ADVICE} If there is none: {_WORK_ADVICE.lower()}",
        evidence={"shape": "steady", "factor": round(factor, 3)},
    )
    yield Suspect(finding, None, rows, table.total_s[rows] * (1 - 1 / factor))
