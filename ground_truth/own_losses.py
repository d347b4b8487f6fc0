"""The losses that a program has by itself, found by evening its work out and measuring. No analyzer takes part.

A run without noise gives every piece of work. Each region whose work is uneven gets a twin in which all who could do
that work have the same amount of it, in each iteration. What the twin saves is the region's imbalance.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, median
from typing import Any

import numpy as np
from pydantic import SkipValidation

from tracetruth.data.truth import Background, TrueCause
from tracetruth.ground_truth.scoring.rules import DECOY_SHARE
from tracetruth.simulator.cause import Cause
from tracetruth.simulator.engine.running import Run, run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.noise import QUIET

Location = tuple[int, int]
"""A rank and a thread."""
Pieces = dict[int, dict[Location, list[float]]]
"""The seconds of each piece of one region's work, by iteration and location."""

_GROWTH = 1.2
# Threads that idle more than this after the twins have a problem that no twin here measures, such as a lock.
_MOST_IDLE_SHARE = 0.1
_WORK_TOLERANCE = 0.01


@dataclass(frozen=True)
class OwnLosses:
    causes: tuple["OwnImbalance", ...] = ()
    background: tuple[Background, ...] = ()
    complete: bool = True


def own_losses(setup: Setup, survey: Survey) -> OwnLosses:
    """The program's imbalances; and as background, its work that grows, which may well be by design."""
    pieces: dict[str, Pieces] = {region: defaultdict(dict) for region in survey.tallies}
    quiet = replace(setup, noise=QUIET)
    listeners = tuple(_Listener(region, setup.machine, own) for region, own in pieces.items())
    plain = run(replace(quiet, work_changes=listeners))
    least_s = DECOY_SHARE * plain.runtime_s
    loads = _Loads(pieces, setup.machine, survey.iterations)
    candidates = [cause for region in pieces if (cause := loads.imbalance(region, least_s))]

    def evened(causes: list[OwnImbalance]) -> Run:
        twin = quiet
        for cause in causes:
            twin = cause.fixed(twin, survey)
        return run(twin) if causes else plain

    # Work that is dealt out on demand flows to whoever the twin makes faster, and then the twin does less of it.
    alone = [(cause, evened([cause])) for cause in candidates]
    alone = [(cause, twin) for cause, twin in alone if abs(_work_s(twin) / _work_s(plain) - 1) <= _WORK_TOLERANCE]
    valid = [cause for cause, _ in alone]
    best = alone[0][1] if len(alone) == 1 else evened(valid)
    # Two imbalances can hide each other, so if evening all out pays, the final twins weigh each of them.
    pays = plain.runtime_s - best.runtime_s >= least_s
    causes = [cause for cause, twin in alone if pays or plain.runtime_s - twin.runtime_s >= least_s]
    busy_share = _work_s(best) / (setup.ranks * setup.threads) / ((best.runtime_s - setup.machine.startup_s) or 1)
    growing = [region for region in pieces if loads.growth_s(region) >= least_s]
    return OwnLosses(
        tuple(causes),
        tuple(Background(kind="degradation", region=region) for region in growing),
        complete=setup.threads == 1 or busy_share >= 1 - _MOST_IDLE_SHARE,
    )


def _work_s(done: Run) -> float:
    return sum(tally.work_ns for tallies in done.survey.tallies.values() for tally in tallies) / 1e9


@dataclass(frozen=True, eq=False)
class _Listener:
    """Notes each piece of work, and changes none."""

    region: str
    machine: Machine
    pieces: Pieces

    def apply(self, work: Work, site: Site) -> Work:
        own = self.pieces[site.iteration]
        if site.first:
            own[site.rank, site.thread] = []
        own[site.rank, site.thread].append(self.machine.seconds_for(work))
        return work


@dataclass(frozen=True, eq=False)
class _Levelled:
    """Each piece takes the given time, by iteration and location."""

    region: str
    machine: Machine
    seconds: dict[tuple[int, Location], float]

    def apply(self, work: Work, site: Site) -> Work:
        wanted_s = self.seconds.get((site.iteration, (site.rank, site.thread)))
        if wanted_s is None:
            return work
        own_s = self.machine.seconds_for(work)
        return work.scaled(wanted_s / own_s) if own_s else Work(wanted_s * self.machine.speed)


@dataclass(frozen=True, eq=False)
class _TakenOver:
    """A location that does not run the uneven region does its share of it in this one."""

    region: str
    seconds: dict[tuple[int, Location], float] = field(default_factory=dict)

    def apply(self, work: Work, site: Site) -> Work:
        more_s = self.seconds.get((site.iteration, (site.rank, site.thread))) if site.first else None
        return work if more_s is None else work._replace(stall_s=work.stall_s + more_s)


class OwnImbalance(Cause):
    """It is present as the program stands."""

    entry: TrueCause
    levelled: SkipValidation[Any]
    taken_over: SkipValidation[Any]

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        # First of all changes, so that noise and injected causes act on the even work as they did on the uneven.
        return replace(setup, work_changes=(self.levelled, *setup.work_changes, *self.taken_over))

    def describe(self, survey: Survey) -> TrueCause:
        return self.entry


class _Loads:
    """Who does how much of which region's work."""

    def __init__(self, pieces: dict[str, Pieces], machine: Machine, iterations: int) -> None:
        self._pieces, self._machine, self._iterations = pieces, machine, iterations

    @cached_property
    def _totals_s(self) -> dict[Location, dict[str, float]]:
        totals: dict[Location, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for region, steps in self._pieces.items():
            for step in steps.values():
                for location, own in step.items():
                    totals[location][region] += sum(own)
        return totals

    def _sharers(self, region: str) -> list[Location]:
        """Those who run the region, and ranks that mostly do the same work as they. A master is no idle worker."""
        runners = [location for location, own in self._totals_s.items() if region in own]
        theirs = {name for location in runners for name in self._totals_s[location]}
        threads = {thread for _, thread in runners}
        return [
            location
            for location, own in self._totals_s.items()
            if location[1] in threads and 2 * sum(own[name] for name in theirs & own.keys()) >= sum(own.values())
        ]

    def imbalance(self, region: str, least_s: float) -> OwnImbalance | None:
        """None if no twin could save `least_s`."""
        sharers = self._sharers(region)
        levelled: dict[tuple[int, Location], float] = {}
        taken_over: dict[str, _TakenOver] = {}
        excess_s: dict[int, float] = {}
        for step, done in self._pieces[region].items():
            hosts = {other: host for other in sharers if other not in done and (host := self._host(other, step))}
            even_s = sum(map(sum, done.values())) / (len(done) + len(hosts))
            lengths = {len(own) for own in done.values()}
            # Pieces that come in equal numbers are compared one by one, since a loop inside may wait for each.
            slowest_s = sum(map(max, zip(*done.values(), strict=True))) if len(lengths) == 1 else 0.0
            if (lost_s := max(slowest_s, *map(sum, done.values())) - even_s) > 1e-9:
                excess_s[step] = lost_s
                levelled |= {(step, location): even_s / len(own) for location, own in done.items()}
                for other, host in hosts.items():
                    taken_over.setdefault(host, _TakenOver(host)).seconds[step, other] = even_s
        if not excess_s or sum(excess_s.values()) < least_s:
            return None
        return OwnImbalance(
            kind="imbalance",
            entry=self._entry(region, sharers, excess_s),
            levelled=_Levelled(region, self._machine, levelled),
            taken_over=tuple(taken_over.values()),
        )

    def _host(self, location: Location, step: int) -> str | None:
        """The location's largest region in this iteration."""
        own = {
            name: sum(steps[step][location]) for name, steps in self._pieces.items() if location in steps.get(step, ())
        }
        return max(own, key=own.__getitem__, default=None)

    def _entry(self, region: str, sharers: list[Location], excess_s: dict[int, float]) -> TrueCause:
        """It names ranks only where they stand clearly apart; an imbalance that wanders has none."""
        entry: dict[str, Any] = {"kind": "imbalance", "region": region, "own": True}
        totals_s = np.array([self._totals_s[location].get(region, 0.0) for location in sharers])
        height = (totals_s - totals_s.min()) / (np.ptp(totals_s) or 1)
        is_steady = totals_s.max() - totals_s.mean() >= 2 / 3 * sum(excess_s.values())
        if is_steady and not np.any((height > 1 / 3) & (height < 2 / 3)):
            culprits = [location for location, own in zip(sharers, height, strict=True) if own > 1 / 2]
            entry["ranks"] = sorted({rank for rank, _ in culprits})
            if len({thread for _, thread in sharers}) > 1:
                entry["threads"] = sorted({thread for _, thread in culprits})
        by_step = np.array([excess_s.get(step, 0.0) for step in range(self._iterations)])
        if by_step.any() and np.median(by_step) < by_step.mean() / 2:
            entry["or_kinds"] = ["delay", "variability"]
        if _rise(by_step.tolist()):
            entry["or_kinds"] = [*entry.get("or_kinds", ()), "degradation"]
        return TrueCause.model_validate(entry)

    def growth_s(self, region: str) -> float:
        """What the average location's work beyond its early level comes to, if it rises clearly."""
        steps = self._pieces[region]
        by_step = [fmean(map(sum, steps[step].values())) for step in sorted(steps) if step != OUTSIDE_LOOP]
        return _rise(by_step) * len(by_step) / 3


def _rise(series: list[float]) -> float:
    """How far the higher of the later thirds lies above the first, going by medians; 0 unless by a fifth or more."""
    if len(series) < 3:
        return 0.0
    first, *later = (median(part.tolist()) for part in np.array_split(np.array(series), 3))
    return float(max(later) - first) if max(later) > _GROWTH * first else 0.0
