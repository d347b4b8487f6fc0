"""Ranks that have more work in a region than the other ranks of their role: steadily, or in turns.

A rank's threads count together. The fix spreads the same total evenly.
"""

from collections.abc import Iterator

import numpy as np

from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.roles import peer_groups
from tracetruth.analyzers.signals.levels import FEWEST_FOR_NOISE, Levels, uneven_levels
from tracetruth.analyzers.signals.pace import MOST_WITNESSES, pace
from tracetruth.analyzers.signals.wording import members
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import numbered

_ABOVE_NOISE = 3.0
"""A load that moves differs between the ranks by this many times more than their other work does."""
_SIGMAS_ONCE = 4.5
"""Of the noise, by which the slowest of a few ranks may exceed the others in a single visit."""
_UNCLEAR = 0.6
"""The confidence where the noise cannot be measured."""


def codes_by_role(table: Table) -> Iterator[tuple[int, Ints, list[Floats]]]:
    """Each code with each group of peers, and all codes' work by rank."""
    by_rank = [table.by_rank(each) for each in table.work_s]
    roles = [ranks for ranks in peer_groups(np.array([each.sum(axis=1) for each in by_rank])) if len(ranks) > 1]
    yield from ((code, ranks, by_rank) for code in table.codes for ranks in roles if by_rank[code][ranks].any())


def steady_imbalances(table: Table) -> Iterator[Suspect]:
    for code, ranks, by_rank in codes_by_role(table):
        found = uneven_levels(by_rank[code][ranks], table.bars, table.by_rank(_at_even_pace(table, code))[ranks])
        if found is None:
            continue
        others = np.array([_level_s(each[ranks]) for index, each in enumerate(by_rank) if index != code])
        others = others.reshape(-1, len(ranks))
        elsewhere = _usual_factor(others[np.argsort(-others.sum(axis=1))[:MOST_WITNESSES]], found)
        least = (1 + table.bars.least_rise / 2) * max(elsewhere, 1)
        # What is seen too seldom to show its noise must be well beyond what a core's speed varies by.
        once = max(1 + 2 * table.thresholds.machine_drift, np.exp(_SIGMAS_ONCE * table.noise))
        if found.factor >= (least if found.shows_noise else once):
            is_one_off = len(found.active) == 1 and by_rank[code].shape[1] >= FEWEST_FOR_NOISE
            yield (_one_off if is_one_off else _steady)(table, code, ranks, found)


def _at_even_pace(table: Table, code: int) -> Floats:
    work_s = table.work_s[code]
    has_gaps = not work_s.all() or work_s.shape[1] < FEWEST_FOR_NOISE
    return work_s if has_gaps else work_s / pace(work_s, table.witnesses(but=code))


def _level_s(work_s: Floats) -> Floats:
    return np.asarray(np.median(work_s, axis=1) if work_s.all() else work_s.mean(axis=1))


def _usual_factor(totals_s: Floats, found: Levels) -> float:
    """The median, over the large regions, of how much longer the heavy ranks take than the others."""
    heavy_s, light_s = totals_s[:, found.heavy].mean(axis=1), totals_s[:, ~found.heavy].mean(axis=1)
    shared = (heavy_s > 0) & (light_s > 0)
    # One other region may have an imbalance of its own, so it excuses little.
    ratios = np.append(heavy_s[shared] / light_s[shared], 1.1 if shared.sum() == 1 else 1.0)
    return float(np.quantile(ratios, 0.5, method="lower"))


def _by_location(table: Table, code: int, ranks: Ints, excess_s: Floats) -> tuple[Ints, Floats]:
    """The excess of each of these ranks, shared among its threads as their work is."""
    rows = np.flatnonzero(np.isin(table.rank_of, ranks))
    work_s, mean_s = table.work_s[code][rows], table.by_rank(table.work_s[code])[table.rank_of[rows]]
    share = np.divide(work_s, mean_s, out=np.ones_like(work_s), where=mean_s > 0)
    return rows, excess_s[np.searchsorted(ranks, table.rank_of[rows])] * share


def _finding(table: Table, code: int, ranks: Ints, found: Levels) -> Finding:
    name, count = short_name(table.names[code]), table.total_s.shape[1]
    heavy_rows = np.flatnonzero(np.isin(table.rank_of, ranks[found.heavy])).tolist()
    culprits = sorted({table.locations[row].rank for row in heavy_rows})
    heavy_s, light_s = (float(found.level_s[which].mean()) for which in (found.heavy, ~found.heavy))
    comparison = f"{found.factor:.3g} times as long in {name} as the others"
    if not light_s:
        comparison = f"time in {name}, which the others do not run"
    return Finding(
        kind="imbalance",
        region=table.names[code],
        ranks=tuple(culprits),
        iterations=(table.numbers[0], table.numbers[-1]) if count > 1 else None,
        confidence=table.confidence(found.evidence) if found.shows_noise else _UNCLEAR,
        explanation=f"{numbered('rank', culprits).capitalize()} spend{'s' * (len(culprits) == 1)} {comparison}.",
        advice=f"Spread the work of {name} evenly over the ranks.",
        evidence={"work_per_iteration_s": round(heavy_s, 9), "others_work_per_iteration_s": round(light_s, 9)}
        | ({"factor": round(found.factor, 3)} if light_s else {}),
    )


def _steady(table: Table, code: int, ranks: Ints, found: Levels) -> Suspect:
    work_s = table.by_rank(table.work_s[code])[ranks]
    # The heavy ranks keep their noise, and what they shed in each iteration goes to those below the mean.
    lacking_s = np.maximum(found.level_s.mean() - found.level_s, 0)
    shed_s = work_s * np.maximum(1 - found.level_s.mean() / np.maximum(found.level_s, 1e-18), 0)[:, None]
    excess_s = shed_s - np.outer(lacking_s / lacking_s.sum(), shed_s.sum(axis=0))
    return Suspect(_finding(table, code, ranks, found), code, *_by_location(table, code, ranks, excess_s))


def _one_off(table: Table, code: int, ranks: Ints, found: Levels) -> Suspect:
    """Extra work in a region that runs in one iteration of many, such as a restart file, is a stall."""
    iteration = int(found.active[0])
    usual_s, peak_s = (float(found.level_s[which].mean()) for which in (~found.heavy, found.heavy))
    excess_s = np.zeros((len(ranks), table.total_s.shape[1]))
    excess_s[found.heavy, iteration] = found.level_s[found.heavy] - usual_s
    changes = {
        "kind": "delay",
        "iterations": (table.numbers[iteration],) * 2,
        "advice": f"Overlap {short_name(table.names[code])} with other work, or share it among the ranks.",
        "evidence": {"shape": "stall", "usual_s": round(usual_s, 9), "peak_s": round(peak_s, 9)},
    }
    finding = _finding(table, code, ranks, found).model_copy(update=changes)
    return Suspect(finding, code, *_by_location(table, code, ranks, excess_s))


def moving_imbalances(table: Table) -> Iterator[Suspect]:
    """Work that is even over the run but not in any iteration, beyond what the ranks' other work shows as noise."""
    for code, ranks, by_rank in codes_by_role(table):
        work_s = by_rank[code][ranks]
        rest_s = table.by_rank(table.total_s)[ranks] - work_s
        noise = _scatter(rest_s) if rest_s.sum() > 0.01 * work_s.sum() else 0.0
        least = max(_ABOVE_NOISE * noise, table.thresholds.machine_drift / 2)
        is_active = work_s.any(axis=0)
        scatter = np.median(work_s[:, is_active].std(axis=0, ddof=1) / work_s[:, is_active].mean(axis=0))
        if is_active.sum() < 2 * FEWEST_FOR_NOISE or min(scatter, _scatter(work_s)) < least:
            continue
        excess_s, name = work_s - work_s.mean(axis=0), short_name(table.names[code])
        rows, shared_s = _by_location(table, code, ranks, excess_s)
        factor = work_s.max(axis=0).sum() / work_s.mean(axis=0).sum()
        finding = Finding(
            kind="imbalance",
            region=table.names[code],
            ranks=members(rows.tolist(), table.locations)[0],
            iterations=(table.numbers[0], table.numbers[-1]),
            confidence=_UNCLEAR + 0.2 * (noise > 0),
            explanation=f"The slowest rank in {name} changes from one iteration to the next, and takes {factor:.3g} "
            "times the mean.",
            advice="No fixed partition suits a load that moves; rebalance during the run, or synchronise less often.",
            evidence={"shape": "moving", "factor": round(float(factor), 3)},
        )
        yield Suspect(finding, code, rows, shared_s)


def _scatter(work_s: Floats) -> float:
    """Between the ranks in one iteration, apart from their steady levels, as a share of the mean."""
    offsets_s = work_s - work_s.mean(axis=0)
    return float((offsets_s - offsets_s.mean(axis=1, keepdims=True)).std(axis=0, ddof=1).mean() / work_s.mean())
