"""The hypothesis tree: from "is there dynamics?" down to a trend, step, burst or period, for each property."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tracetruth.analyzers.dynamics.change_points import change_points
from tracetruth.analyzers.dynamics.pattern import TRENDS, Pattern, Shape
from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.analyzers.dynamics.properties import IMBALANCE, Property, properties
from tracetruth.analyzers.dynamics.scale_space import ScaleSpace
from tracetruth.analyzers.dynamics.search import FEWEST_ITERATIONS, find_patterns
from tracetruth.analyzers.dynamics.suspects import LEAST_SHARE
from tracetruth.analyzers.dynamics.wavelets import Variability, variability
from tracetruth.analyzers.dynamics.wording import amount_in, course, during, members
from tracetruth.data.columns import Floats
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.trace import Trace
from tracetruth.support.errors import InputError, known_name

REFINEMENTS = {
    "dynamics": ("short-term variability", "long-term change", "moving load"),
    "short-term variability": ("stall", "burst", "repetition"),
    "repetition": ("periodic_stall", "oscillation"),
    "long-term change": ("degradation", "improvement"),
    "degradation": ("ramp", "accelerating", "step", "sawtooth"),
    "moving load": ("hot_spot",),
}
"""The tree. Its leaves are the shapes of behaviours."""
LEAST_SEVERITY = 0.01
"""Below this a behaviour is real but not worth a reader's time."""


@dataclass(frozen=True)
class Behaviour:
    """A leaf of the tree that holds, for a group of locations that behave alike. None means all."""

    shape: str
    ranks: tuple[int, ...] | None
    threads: tuple[int, ...] | None
    iterations: tuple[int, int]
    severity: float
    """What it adds on the worst location, as a share of the runtime or of a count's total."""
    period: int | None
    description: str


@dataclass(frozen=True)
class Hypothesis:
    """A node of the tree. It is refined only if it holds."""

    name: str
    holds: bool
    refinements: tuple["Hypothesis", ...] = ()
    behaviours: tuple[Behaviour, ...] = ()


@dataclass(frozen=True, eq=False)
class Dynamics:
    """How one property changes over the iterations. All that is derived from `series` counts positions in it."""

    metric: str
    region: str
    unit: str
    behaviours: tuple[Behaviour, ...]
    """The most severe first; none if the property is steady."""
    series: Floats
    """Its values on the locations of its most severe behaviour."""
    iterations: tuple[int, ...]
    pedestal: float = 0.0

    @cached_property
    def tree(self) -> Hypothesis:
        return _hypothesis("dynamics", self.behaviours)

    @cached_property
    def variability(self) -> Variability:
        return variability(self.series, self.pedestal)

    @cached_property
    def scale_space(self) -> ScaleSpace:
        return ScaleSpace(self.series)

    @cached_property
    def change_points(self) -> list[int]:
        return change_points(self.series)


def describe_dynamics(
    source: str | Path | Trace | PhaseProfile,
    *,
    regions: Collection[str] = (),
    metrics: Collection[str] = (),
    iteration_region: str | None = None,
) -> list[Dynamics]:
    """The dynamics of each property of a trace or a per-iteration table, or of those of some regions or metrics."""
    profile = phase_profile(source, iteration_region=iteration_region)
    if (count := len(profile.iterations)) < FEWEST_ITERATIONS:
        hint = " If the run has a loop, name the region that it enters once in each iteration."
        raise InputError(f"Dynamics need {FEWEST_ITERATIONS} or more iterations, and there are {count}.{hint}")
    regions = _chosen("region", regions, profile.regions)
    metrics = _chosen("metric", metrics, [*profile.values, IMBALANCE])
    wanted = (each for each in properties(profile) if each.region in regions and each.metric in metrics)
    return [_dynamics(each, profile) for each in wanted]


def _chosen(what: str, wanted: Collection[str], known: Sequence[str]) -> set[str]:
    wanted = [wanted] if isinstance(wanted, str) else wanted
    return {known_name(what, name, known) for name in wanted} or set(known)


def _hypothesis(name: str, behaviours: tuple[Behaviour, ...]) -> Hypothesis:
    if name not in REFINEMENTS:
        own = tuple(behaviour for behaviour in behaviours if behaviour.shape == name)
        return Hypothesis(name, bool(own), behaviours=own)
    refinements = tuple(_hypothesis(finer, behaviours) for finer in REFINEMENTS[name])
    holds = any(finer.holds for finer in refinements)
    return Hypothesis(name, holds, refinements if holds else ())


def _dynamics(subject: Property, profile: PhaseProfile) -> Dynamics:
    values = subject.values + subject.pedestal if subject.pedestal else subject.values
    patterns = find_patterns(values, LEAST_SHARE * subject.whole, subject.others)
    patterns.sort(key=lambda pattern: -pattern.most_cost)
    # What is left with the patterns taken off may still fall or swing, which is no problem but is dynamics.
    active = subject.values.any(axis=1)
    rest = values[active].sum(axis=0) - sum((pattern.excess.sum(axis=0) for pattern in patterns), np.zeros(1))
    found = [_behaviour(pattern, subject, profile) for pattern in patterns]
    found += _harmless(rest / active.sum(), subject, profile.iterations)
    behaviours = sorted((each for each in found if each.severity >= LEAST_SEVERITY), key=lambda each: -each.severity)
    shown = _shown_rows(patterns[0]) if patterns and found[0] in behaviours else np.flatnonzero(active).tolist()
    series = subject.values[shown].mean(axis=0)
    names = subject.metric, subject.region, subject.unit
    return Dynamics(*names, tuple(behaviours), series, profile.iterations, subject.pedestal)


def _shown_rows(pattern: Pattern) -> list[int]:
    """The mean of many rows shows a trend best, but would even out a burst or a hot spot."""
    rows: list[int] = pattern.rows.tolist()
    return rows if pattern.shape in TRENDS else [rows[int(pattern.excess.sum(axis=1).argmax())]]


def _behaviour(pattern: Pattern, subject: Property, profile: PhaseProfile) -> Behaviour:
    ranks, threads = (None, None) if subject.metric == IMBALANCE else members(pattern.rows.tolist(), profile.locations)
    usual, peak = (max(level - subject.pedestal, subject.values.min()) for level in (pattern.usual, pattern.peak))
    pattern = replace(pattern.renumbered(profile.iterations), usual=usual, peak=peak)
    severity, text = pattern.most_cost / subject.whole, course(pattern, amount_in(subject.unit))
    return Behaviour(pattern.shape.value, ranks, threads, (pattern.first, pattern.last), severity, pattern.period, text)


def _harmless(series: Floats, subject: Property, numbers: tuple[int, ...]) -> Iterator[Behaviour]:
    amount, end = amount_in(subject.unit), len(series) - 1
    # An improvement is a degradation seen from the end of the run, which lasts to its start.
    for fall in find_patterns(series[None, ::-1]):
        if fall.shape in TRENDS and fall.shape is not Shape.SAWTOOTH and fall.excess[0, -1] > 0:
            first, last = numbers[end - fall.last], numbers[end - fall.first]
            high, low = (amount(level - subject.pedestal) for level in (fall.peak, fall.usual))
            text = f"falls from {high} to {low} over {during(first, last)}"
            yield Behaviour("improvement", None, None, (first, last), fall.most_cost / subject.whole, None, text)
    if period := variability(series).period:
        swing = np.abs(series - np.polyval(np.polyfit(range(end + 1), series, 1), np.arange(end + 1)))
        period = round(period * float(np.median(np.diff(numbers))))
        text = f"swings by {amount(float(swing.mean()))} about its trend, repeating every {period} iterations"
        yield Behaviour("oscillation", None, None, (numbers[0], numbers[-1]), swing.sum() / subject.whole, period, text)
