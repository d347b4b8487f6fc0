"""The change that would fix any detector's finding, from its kind, region, ranks and iterations alone."""

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.diagnosis.causes.network import link_evidence
from tracetruth.analyzers.diagnosis.parts import Part, find_parts
from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.roles import peer_groups
from tracetruth.analyzers.tasks.code import Codes, Setting
from tracetruth.data.columns import NONE, Flags, Floats
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import known_region, short_name
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.support.errors import InputError

_FEWEST_USUAL = 3
"""Iterations that show what a region usually takes."""


def fix_for(run: Run, finding: Finding) -> Change:
    if finding.resource == "network":
        return _without_queueing(run, finding)
    is_whole_location = finding.region is None and finding.resource == "cpu"
    if finding.kind == "serialization":
        return _shared_by_team(run, finding)
    region = None if is_whole_location else known_region(finding.region or UNINSTRUMENTED, run.work.names)
    if finding.kind not in ("imbalance", "delay", "degradation", "variability", "contention"):
        raise InputError(
            f"A replay cannot tell what the program would be without its {finding.kind or 'suspect'} in "
            f"{short_name(region or '')}. Try a change of your own, such as --speed-up {short_name(region or '')}=2."
        )
    changes, cost_ns = [Change(np.empty(0, np.int64), np.empty(0))], run.dependences.cost_ns
    for part in (part for part in find_parts(run) if not part.by_path and region in (None, *part.names)):
        table, code = part.table(cost_ns, Thresholds()), None if region is None else part.names.index(region)
        if (when := _when(part, finding)).any():
            excess_s = (_unevenness_s if finding.kind == "imbalance" else _slowness_s)(table, code, finding, when)
            suspect = Suspect(finding, code, np.arange(len(excess_s)), excess_s * when)
            changes.append(part.change_for(suspect, table, cost_ns))
    return Change.joined(changes)


def _when(part: Part, finding: Finding) -> Flags:
    numbers = np.arange(part.iterations.count)
    if finding.iterations is not None:
        first, last = finding.iterations
        return np.asarray((first <= numbers) & (numbers <= last) & (part.iterations is part.run.iterations))
    if finding.interval_s is None:
        return np.ones(len(numbers), dtype=bool)
    rows = np.array(list(part.iterations.cuts)[:1])
    middles_s = np.array([np.mean(part.interval_s(rows, number, number)) for number in numbers.tolist()])
    return np.asarray((finding.interval_s[0] <= middles_s) & (middles_s <= finding.interval_s[1]))


def _blamed(table: Table, finding: Finding) -> Flags:
    return np.array(
        [
            each.rank in (finding.ranks or [each.rank]) and each.thread in (finding.threads or [each.thread])
            for each in table.locations
        ]
    )


def _unevenness_s(table: Table, code: int | None, finding: Finding, when: Flags) -> Floats:
    """Each location gets the mean of its peers: in level if the blamed ones stand out, or else in each iteration.

    A level is a median, so that a stall is not taken for a load.
    """
    work_s = table.total_s if code is None else table.work_s[code]
    level_s, excess_s = np.median(work_s[:, when & work_s.any(axis=0)], axis=1), np.zeros_like(work_s)
    threads = np.array([each.thread for each in table.locations])
    takes_part = np.isin(threads, threads[work_s.any(axis=1)])
    is_blamed = _blamed(table, finding)
    for ranks in peer_groups(np.array([table.by_rank(each).sum(axis=1) for each in table.work_s])):
        rows = np.flatnonzero(np.isin(table.rank_of, ranks) & takes_part)
        blamed = is_blamed[rows]
        if len(rows) and not (blamed.any() and level_s[rows][blamed].min() > level_s[rows].mean()):
            excess_s[rows] = work_s[rows] - work_s[rows].mean(axis=0)
        elif len(rows) and (lacking_s := np.maximum(level_s[rows].mean() - level_s[rows], 0)).any():
            shed_s = work_s[rows] * np.maximum(1 - level_s[rows].mean() / np.maximum(level_s[rows], 1e-18), 0)[:, None]
            excess_s[rows] = shed_s - np.outer(lacking_s / lacking_s.sum(), shed_s.sum(axis=0))
    return excess_s


def _slowness_s(table: Table, code: int | None, finding: Finding, when: Flags) -> Floats:
    """Over what is usual: the lower of the levels before and after, or else the start's or the other locations'."""
    work_s, blamed = table.total_s if code is None else table.work_s[code], _blamed(table, finding)
    if slowdown := finding.evidence.get("slowdown_per_instruction"):
        return np.asarray(work_s * blamed[:, None] * (1 - 1 / slowdown))
    first, last = np.flatnonzero(when)[[0, -1]]
    excess_s, others_s = np.zeros_like(work_s), work_s[~blamed][work_s[~blamed] > 0]
    for row in np.flatnonzero(blamed & work_s.any(axis=1)).tolist():
        sides = [side[side > 0] for side in (work_s[row, :first], work_s[row, last + 1 :])]
        sides = [side for side in sides if len(side) >= _FEWEST_USUAL]
        if not sides:
            is_steady = finding.kind == "contention" and len(others_s)
            sides = [others_s if is_steady else work_s[row][work_s[row] > 0][:_FEWEST_USUAL]]
        excess_s[row] = (work_s[row] - min(np.median(side) for side in sides)) * (work_s[row] > 0)
    return excess_s


def _shared_by_team(run: Run, finding: Finding) -> Change:
    """The region's serial work takes a thread's share of its time. What the team already shares stays as it is."""
    codes, running = Codes.of(run.trace), run.trace.running
    names = [code.region.name for code in codes.all]
    region = known_region(finding.region or UNINSTRUMENTED, names)
    stretches = np.flatnonzero((running != NONE) & (run.work.of_stretch != NONE))
    stretches = stretches[(np.array(names) == region)[codes.of_visit[running[stretches]]]]
    is_serial = np.array([code.setting == Setting.SERIAL for code in codes.all])[codes.of_visit[running[stretches]]]
    # Where none is serial by its construct, one thread had the loop or the sections to itself.
    stretches = stretches[is_serial] if is_serial.any() else stretches
    return Change(stretches, run.dependences.cost_ns[stretches] * (1 - 1 / (run.trace.thread_of.max() + 1)))


def _without_queueing(run: Run, finding: Finding) -> Change:
    evidence = link_evidence(run)
    passages = evidence.passages
    if finding.ranks is not None:
        passages = passages.take(np.isin(passages.rank, finding.ranks))
    calls = evidence.calls
    calls = calls.take(evidence.is_slow[calls.observation] & np.isin(calls.observation, passages.observation))
    stretches = run.trace.visits.leave_event[calls.visit] - 1
    first, last = finding.iterations or (0, run.iterations.count)
    within = (first <= run.iterations.of_event[stretches]) & (run.iterations.of_event[stretches] <= last)
    return Change(stretches[within], calls.queueing_ns[within])
