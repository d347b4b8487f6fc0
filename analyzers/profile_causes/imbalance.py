"""Ranks, or threads of a team, with more work in a region than their peers.

Evening the work out saves the largest time less the mean, but never more than the peers spend idle. The noise is
judged from how much the same peers differ in their other regions.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.uses import Use
from tracetruth.analyzers.roles import peer_groups
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.support.wording import duration, numbered

# Identical cores differ by a few per cent, and a region that ran only a few times shows its noise in full.
_LEAST_FACTOR, _LEAST_FACTOR_FEW_VISITS, _FEW_VISITS = 1.05, 1.25, 4
# The excess must be this many times that in the quietest other region, up to a point: they may all be imbalanced.
_TIMES_THE_NOISE, _MOST_NOISE = 3.0, 0.05
# Shares of all work: a smaller region says nothing about the noise, and a smaller excess could never be reported.
_SIZEABLE_SHARE, _NEGLIGIBLE_SHARE = 0.02, 0.005
# A rank whose excess lies this much in its longest visit had a stall.
_STALL_SHARE = 0.7
# A profile cannot tell steady excess from repeated stalls or a slowdown on the same ranks.
_CONFIDENCE = 0.7


@dataclass(frozen=True, eq=False)
class _Excess:
    heavy: Flags
    factor: float
    saving: float

    def sentence(self, who: str, region: str) -> str:
        verb = "spend" if who.startswith(("ranks", "threads", "some")) else "spends"
        how = (
            f"{self.factor:.3g} times as long in {region} as"
            if np.isfinite(self.factor)
            else f"time in {region}, unlike"
        )
        return f"{who.capitalize()} {verb} {how} the others, summed over the run."

    @property
    def evidence(self) -> dict[str, float]:
        return {"factor": round(self.factor, 3)} if np.isfinite(self.factor) else {}


def _excesses(times: Floats, visits: list[float], idle: float) -> Iterator[tuple[int, _Excess]]:
    """`times` has a row for each region and a column for each peer."""
    means = times.mean(axis=1)
    spreads = np.divide(times.max(axis=1) - means, means, out=np.zeros_like(means), where=means > 0)
    is_sizeable = means >= _SIZEABLE_SHARE * means.sum()
    for row in np.flatnonzero(spreads * means > _NEGLIGIBLE_SHARE * means.sum()).tolist():
        others = spreads[is_sizeable & (np.arange(len(means)) != row)]
        noise = min(others.min(), _MOST_NOISE) if len(others) else 0.0
        heavy = times[row] > _gap(times[row])
        light = times[row, ~heavy].mean()
        factor = float(times[row, heavy].mean() / light) if light > 0 else np.inf
        least = _LEAST_FACTOR if visits[row] >= _FEW_VISITS else _LEAST_FACTOR_FEW_VISITS
        if factor >= max(least, 1 + _TIMES_THE_NOISE * noise):
            yield row, _Excess(heavy, factor, min(float(times[row].max() - means[row]), idle))


def _gap(values: Floats) -> float:
    """The top of the lower of the two classes that leave the least variance within them."""
    ordered, lower = np.sort(values), np.arange(1, len(values))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (lower * (len(values) - lower))
    return float(ordered[np.argmax(np.where(np.diff(ordered) > 0, between, -1.0))])


def between_ranks(run: Breakdown, time: Floats) -> Iterator[Finding]:
    """`time` is the profile's, less what other findings explain."""
    regions = run.regions(run.is_work)
    if len(run.teams) < 2 or not regions:
        return
    sums = np.stack([time[:, team].sum(axis=1) for team in run.teams], axis=1)
    sizes = np.where((run.is_serial | run.rows(Use.LOCKED))[:, np.newaxis], 1, list(map(len, run.teams)))
    times = np.array([(sums[rows] / sizes[rows]).sum(axis=0) for rows in regions.values()])
    names, visits = list(regions), [run.visits(rows) for rows in regions.values()]
    for peers in peer_groups(times):
        idle = run.runtime - float((sums / sizes)[run.is_work][:, peers].sum(axis=0).mean())
        for row, excess in _excesses(times[:, peers], visits, idle):
            yield _rank_finding(run, names[row], regions[names[row]], peers, excess)


def _rank_finding(run: Breakdown, region: str, rows: Ints, peers: Ints, excess: _Excess) -> Finding:
    culprits = tuple(run.ranks[peers[excess.heavy]].tolist())
    who = numbered("rank", culprits)
    if stall_s := _stall_s(run, rows, peers, excess.heavy):
        # The others' work does not grow when a stall is removed, so all of it is saved.
        return run.finding(
            "delay",
            rows,
            stall_s,
            ranks=culprits,
            confidence=_CONFIDENCE,
            explanation=f"On {who}, one visit of {region} takes {duration(stall_s)} longer than any elsewhere.",
            advice="A trace would show when it stalls.",
        )
    return run.finding(
        "imbalance",
        rows,
        excess.saving,
        ranks=culprits,
        confidence=_CONFIDENCE,
        explanation=excess.sentence(who, region),
        advice=f"Spread the work of {region} evenly over the ranks. A trace would show if the excess is steady.",
        evidence=excess.evidence,
    )


def _stall_s(run: Breakdown, rows: Ints, peers: Ints, heavy: Flags) -> float:
    """The excess of the heavy ranks' longest visit, if that one visit is most of their whole excess; else 0."""
    if run.profile.longest_visit_s is None or run.clock != "time" or run.visits(rows) < _FEW_VISITS:
        return 0.0
    masters = [run.teams[peer][0] for peer in peers]
    longest, total = run.profile.longest_visit_s[rows][:, masters].max(axis=0), run.time[rows][:, masters].sum(axis=0)
    in_one_visit, in_all = longest[heavy].mean() - longest[~heavy].max(), total[heavy].mean() - total[~heavy].mean()
    is_stall = in_all > 0 and _STALL_SHARE <= in_one_visit / in_all <= 1 / _STALL_SHARE and total[~heavy].all()
    return float(in_one_visit) if is_stall else 0.0


def between_threads(run: Breakdown, time: Floats) -> Iterator[Finding]:
    """Tasks are left out: the runtime hands them to whichever thread is free."""
    shared = run.is_work & ~run.is_serial
    regions = run.regions(shared & ~run.rows(Use.TASK))
    visits = [run.visits(rows) for rows in regions.values()]
    found: dict[int, dict[int, _Excess]] = {}
    for number, team in enumerate(run.teams):
        if len(team) > 1 and regions:
            work = time[shared][:, team].sum(axis=0)
            busy = work + time[run.rows(Use.LOCK_WAIT)][:, team].sum(axis=0)
            waits = time[run.rows(Use.TEAM_WAIT)][:, team].sum(axis=0)
            times = np.array([time[rows][:, team].sum(axis=0) for rows in regions.values()])
            for row, excess in _excesses(times, visits, float((busy + waits).max() - busy.mean())):
                found.setdefault(row, {})[number] = excess
    for row, (name, rows) in enumerate(regions.items()):
        if row in found:
            yield _thread_finding(run, name, rows, found[row])


def _thread_finding(run: Breakdown, region: str, rows: Ints, by_team: Mapping[int, _Excess]) -> Finding:
    worst = max(by_team.values(), key=lambda excess: excess.saving)
    serious = {team: excess for team, excess in by_team.items() if 2 * excess.saving >= worst.saving}
    place = run.place(np.concatenate([run.teams[team][excess.heavy] for team, excess in serious.items()]))
    who = numbered("thread", place["threads"]) if place["threads"] else "some threads"
    return run.finding(
        "imbalance",
        rows,
        worst.saving,
        **place,
        confidence=_CONFIDENCE,
        explanation=worst.sentence(who, region),
        advice=f"Spread the work of {region} evenly over the threads, such as with a dynamic schedule.",
        evidence=worst.evidence,
    )
