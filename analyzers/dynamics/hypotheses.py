"""The hypothesis tree: from "is there dynamics?" down to a trend, step, burst or period, for each property."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.analyzers.diagnosis.series import runtime_of, work_of
from tracetruth.analyzers.diagnosis.table import LEAST_SHARE
from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.analyzers.signals.change_points import change_points
from tracetruth.analyzers.signals.pace import witnesses
from tracetruth.analyzers.signals.pattern import TRENDS, Bars, Pattern, Shape
from tracetruth.analyzers.signals.scale_space import Feature, ScaleSpace
from tracetruth.analyzers.signals.search import FEWEST_ITERATIONS, find_patterns
from tracetruth.analyzers.signals.wavelets import Variability, variability
from tracetruth.analyzers.signals.wording import amount_in, course, during, members
from tracetruth.data.columns import Floats
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.data.region_names import known_region
from tracetruth.data.trace import Trace
from tracetruth.support.errors import InputError, known_name

IMBALANCE = "imbalance"
ALL_REGIONS = "(all regions)"
WAITING_PEDESTAL = 0.5
"""Of an iteration's time. Waiting is a difference of times: it may be zero, and its noise is that of the whole
iteration. Stood on this pedestal it is judged like work, and a rise of a tenth is 5% of an iteration."""


@dataclass(frozen=True, eq=False)
class Property:
    """One metric of one region, by location and iteration. An imbalance has one row, for all locations."""

    metric: str
    region: str
    unit: str
    values: Floats
    whole: float
    """What severities are shares of: the runtime, or for a count its own total on the busiest location."""
    pedestal: float = 0.0
    """What is added to the values so that changes in them can be judged as ratios."""
    others: Sequence[Floats] = ()
    """For work, that of the other regions."""


def properties(profile: PhaseProfile) -> Iterator[Property]:
    """Time, imbalance, each wait state and each counter, for every region where it is large enough to matter."""
    runtime_s = runtime_of(profile)
    # A region is judged against the others, so what they all do shows only in their sum.
    if runtime_s and len(work_s := list(work_of(profile).values())) > 1:
        yield Property(TIME, ALL_REGIONS, "s", np.sum(work_s, axis=0), runtime_s)
    for metric, by_region in profile.values.items():
        is_time = metric == TIME or profile.units.get(metric) == "s"
        for region, values in zip(profile.regions, by_region, strict=True):
            size = float(np.abs(values).max(axis=0).sum())
            if not size or (is_time and size < LEAST_SHARE * runtime_s):
                continue
            if is_time and runtime_s:
                yield from _timed(profile, metric, region, values, runtime_s)
            else:
                yield Property(metric, region, profile.units.get(metric, ""), values, size, _pedestal(profile, values))


def _timed(profile: PhaseProfile, metric: str, region: str, values: Floats, runtime_s: float) -> Iterator[Property]:
    pedestal = WAITING_PEDESTAL * runtime_s / values.shape[1]
    if metric != TIME or region in profile.runtime_regions:
        yield Property(metric, region, "s", values, runtime_s, pedestal - min(values.min(), 0))
        return
    work = zip(profile.regions, profile.values[TIME], strict=True)
    others = [time_s for name, time_s in work if name != region and name not in profile.runtime_regions]
    yield Property(metric, region, "s", values, runtime_s, others=witnesses(others, np.sum([values, *others])))
    workers = values[values.any(axis=1)]
    imbalance_s = workers.max(axis=0, keepdims=True) - workers.mean(axis=0)
    if imbalance_s.sum() >= LEAST_SHARE * runtime_s:
        yield Property(IMBALANCE, region, "s", imbalance_s, runtime_s, pedestal)


def _pedestal(profile: PhaseProfile, values: Floats) -> float:
    """A count of 0 is a count like any other, unless nothing at all was measured there."""
    if values.min() < 0:
        return float(np.ptp(values) - values.min()) or 1.0
    is_often_zero = np.mean(values[values.any(axis=1)] == 0) > 0
    return float(values[values > 0].mean()) if is_often_zero and not _is_absence(profile, values) else 0.0


def _is_absence(profile: PhaseProfile, values: Floats) -> bool:
    return TIME in profile.values and any(np.array_equal(time_s > 0, values > 0) for time_s in profile.values[TIME])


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
    regions = _chosen(known_region, regions, [*profile.regions, ALL_REGIONS])
    metrics = _chosen(partial(known_name, "metric"), metrics, [*profile.values, IMBALANCE])
    wanted = (each for each in properties(profile) if each.region in regions and each.metric in metrics)
    return [_dynamics(each, profile) for each in wanted]


def _chosen(meant: Callable[[str, Sequence[str]], str], wanted: Collection[str], known: Sequence[str]) -> set[str]:
    wanted = [wanted] if isinstance(wanted, str) else wanted
    return {meant(name, known) for name in wanted} or set(known)


def _hypothesis(name: str, behaviours: tuple[Behaviour, ...]) -> Hypothesis:
    if name not in REFINEMENTS:
        own = tuple(behaviour for behaviour in behaviours if behaviour.shape == name)
        return Hypothesis(name, bool(own), behaviours=own)
    refinements = tuple(_hypothesis(finer, behaviours) for finer in REFINEMENTS[name])
    holds = any(finer.holds for finer in refinements)
    return Hypothesis(name, holds, refinements if holds else ())


def _dynamics(subject: Property, profile: PhaseProfile) -> Dynamics:
    values = subject.values + subject.pedestal if subject.pedestal else subject.values
    patterns = find_patterns(values, Bars(LEAST_SHARE * subject.whole), subject.others)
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
    for fall in find_patterns(series[None, ::-1], Bars()):
        if fall.shape in TRENDS and fall.shape is not Shape.SAWTOOTH and fall.excess[0, -1] > 0:
            first, last = numbers[end - fall.last], numbers[end - fall.first]
            high, low = (amount(level - subject.pedestal) for level in (fall.peak, fall.usual))
            text = f"falls from {high} to {low} over {during(first, last)}"
            yield Behaviour("improvement", None, None, (first, last), fall.most_cost / subject.whole, None, text)
    if period := variability(series).period:
        at = np.arange(end + 1)
        trend = np.mean(series[period:] - series[:-period]) / period * at
        cycle = np.bincount(at % period, series - trend) / np.bincount(at % period)
        severity = float((cycle - cycle.min())[at % period].sum()) / subject.whole
        period = round(period * float(np.median(np.diff(numbers))))
        text = f"swings by {amount(float(np.ptp(cycle)))} from low to high, repeating every {period} iterations"
        yield Behaviour("oscillation", None, None, (numbers[0], numbers[-1]), severity, period, text)


DYNAMICS_FORMAT = 1
MOST_MATCHES = 10


def dynamics_document(described: Sequence[Dynamics], search: str | None = None) -> dict[str, Any]:
    """`search` adds the most outstanding matches of a shape: peak, valley, rise, fall, or letters such as DABC."""
    return {"format": DYNAMICS_FORMAT, "properties": [_property(dynamics, search) for dynamics in described]}


def _property(dynamics: Dynamics, search: str | None) -> dict[str, Any]:
    numbers, wavelets, space = dynamics.iterations, dynamics.variability, dynamics.scale_space
    entry = {
        "metric": dynamics.metric,
        "region": dynamics.region,
        "unit": dynamics.unit,
        "behaviours": [asdict(behaviour) for behaviour in dynamics.behaviours],
        "tree": _node(dynamics.tree),
        "wavelets": {
            "relative": wavelets.relative,
            "energy_by_scale": {str(scale): share for scale, share in wavelets.energy_by_scale.items()},
            "scale": wavelets.scale,
            "intervals": [[numbers[first], numbers[last]] for first, last in wavelets.intervals],
            "period": wavelets.period and numbers[wavelets.period] - numbers[0],
        },
        "letters": space.letters,
        "peaks": [_feature(peak, numbers) for peak in space.peaks()],
        "outstanding_valley": _feature(space.outstanding_valley(), numbers),
        "largest_rise": _feature(space.largest_rise(), numbers),
        "change_points": [numbers[point] for point in dynamics.change_points],
    }
    if search is not None:
        entry["matches"] = [_feature(match, numbers) for match in space.search(search)[:MOST_MATCHES]]
    return entry


def _node(hypothesis: Hypothesis) -> dict[str, Any]:
    return {
        "name": hypothesis.name,
        "holds": hypothesis.holds,
        "refinements": [_node(finer) for finer in hypothesis.refinements],
    }


def _feature(feature: Feature | None, numbers: Sequence[int]) -> dict[str, Any] | None:
    if feature is None:
        return None
    return {
        "letters": feature.letters,
        "iterations": [numbers[feature.first], numbers[feature.last]],
        "extreme": numbers[feature.extreme],
        "size": feature.size,
        "stability": feature.stability,
    }
