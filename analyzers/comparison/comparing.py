"""`compare`, and what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracetruth.analyzers.analysis import most_costly_first
from tracetruth.analyzers.comparison.alignment import align
from tracetruth.analyzers.comparison.costs import Costs, profile_costs, trace_costs
from tracetruth.analyzers.comparison.differences import FASTER, SLOWER, Differences
from tracetruth.analyzers.comparison.example import Example
from tracetruth.analyzers.comparison.table import Table, table_of
from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.formats.findings import findings_document
from tracetruth.formats.pairs import read_run, repetitions_at
from tracetruth.model.run import Run
from tracetruth.model.time_profile import time_profile
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered

Source = str | Path | Trace | Profile

_NOTABLE_DRIFT, _SLOW_LOCATION = 0.03, 1.12


class RegionTimes(NamedTuple):
    """A region's own work as measured, with the machine's speed left in."""

    region: str
    before_s: tuple[float, ...]
    """In each run, on the location where it takes longest."""
    after_s: tuple[float, ...]
    by_location_s: tuple[Floats, Floats]
    """The median of each version's runs."""
    by_iteration_s: tuple[Floats, Floats] | None
    """In the typical runs, on each iteration's slowest location. Only for a trace's region that is a finding."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """What changed between two versions. Each finding's `impact_s` is the wall time that it costs or saves."""

    before_runs_s: tuple[float, ...]
    after_runs_s: tuple[float, ...]
    findings: tuple[Finding, ...]
    """The code that got slower, most costly first."""
    improvements: tuple[Finding, ...]
    machine_slowdown: float
    """The factor by which all regions alike took longer; below 1 on a faster machine."""
    machine_s: float
    """The part of the difference that is put down to the machine: its speed, and its network."""
    resolution: float
    """The share of the run up to which a slower region may be missed, given the noise of these runs."""
    notes: tuple[str, ...]
    """What the machine did, and what these runs cannot show."""
    renamed: Mapping[str, str]
    locations: tuple[Location, ...] = field(repr=False)
    regions: tuple[RegionTimes, ...] = field(repr=False)
    """Longest first."""
    typical_runs: tuple[Trace | Profile, Trace | Profile] = field(repr=False)
    """Each version's run of median length."""

    @property
    def before_s(self) -> float:
        """The median length of the earlier version's runs."""
        return float(np.median(self.before_runs_s))

    @property
    def after_s(self) -> float:
        return float(np.median(self.after_runs_s))

    @property
    def code_s(self) -> float:
        """What the findings cost, less what the improvements save."""
        return _total_s(self.findings) - _total_s(self.improvements)

    @property
    def slowdown(self) -> float:
        """`code_s` as a share of the earlier version's length on the later one's machine. A gate tests this."""
        return self.code_s / (self.before_s * self.machine_slowdown)

    @property
    def unexplained_s(self) -> float:
        """The rest of the difference: noise, and changes that are too small to tell from it."""
        return self.after_s - self.before_s - self.code_s - self.machine_s

    def fails(self, above: float) -> bool:
        """Whether the code got slower by more than this share of the run, such as 0.05."""
        return self.slowdown > above

    def to_json(self) -> dict[str, Any]:
        """What `compare --json` prints."""
        names = ("before_s", "after_s", "slowdown", "resolution", "machine_slowdown")
        names_of_parts = ("code_s", "machine_s", "unexplained_s")
        return {
            **findings_document(self.findings),
            "improvements": findings_document(self.improvements)["findings"],
            **{name: round(getattr(self, name), 9) for name in (*names, *names_of_parts)},
            "before_runs_s": list(self.before_runs_s),
            "after_runs_s": list(self.after_runs_s),
            "renamed": dict(self.renamed),
            "notes": list(self.notes),
        }


def compare(
    before: Source | Sequence[Source],
    after: Source | Sequence[Source],
    *,
    same_machine: bool = False,
    iteration_region: str | None = None,
) -> Comparison:
    """Name the work that got slower or faster between two versions of a program, and what it costs.

    Args:
        before: A trace or profile, its path, a folder of repetitions, or a list of those. Repetitions give the noise.
        after: The same for the later version.
        same_machine: The versions ran in turns on one machine, so a slowdown of all regions alike is the code's too.
        iteration_region: The region that begins each iteration. By default the loop is found from the traces.

    >>> before = simulate("halo-healthy", seed=1).data
    >>> slower = {"kind": "delay", "region": "solve", "ranks": [2], "iterations": [9, 9], "seconds": 0.2}
    >>> after = simulate("halo-healthy", seed=2, settings={"cause": [slower]}).data
    >>> first = compare(before, after).findings[0]
    >>> first.region, first.ranks, first.iterations, round(first.impact_s, 1)
    ('solve', (2,), (9, 9), 0.2)
    """
    sides = _sources(before), _sources(after)
    earlier, later = _costs(sides, iteration_region)
    alignment = align(earlier, later)
    table = table_of(earlier, later, alignment, same_machine=same_machine)
    numbers = _typical(earlier), _typical(later)
    typical = _read(sides[0][numbers[0]]), _read(sides[1][numbers[1]])
    can_price = table.runs[0].is_trace and table.has_same_locations
    runs = [Run(each, iteration_region) if can_price and isinstance(each, Trace) else None for each in typical]
    examples = Example(table, numbers[0], runs[0]), Example(table, len(earlier) + numbers[1], runs[1])
    differences = Differences(table, alignment, *examples)

    found = {sign: differences.of_work(sign) + differences.of_loop(sign) for sign in (SLOWER, FASTER)}
    rest_s = differences.growth_s - _total_s(found[SLOWER]) + _total_s(found[FASTER])
    sign = SLOWER if rest_s > 0 else FASTER
    rest = differences.of_the_rest(sign, abs(rest_s))
    # Slower calls may be larger messages, unless the runs show their traffic, or were run at another scale.
    is_network = all(run.sent_bytes is not None for run in table.runs) or not table.has_same_locations
    network = [each for each in rest if each.resource == "network" and is_network and not same_machine]
    found[sign] += [each for each in rest if each not in network]

    slowdown = float(np.divide(*table.sides(table.run_slowness)[::-1]))
    usual_s = float(np.median([run.runtime_s - run.start_up_s for run in earlier]))
    start_up_s = np.subtract(*table.sides(np.array([run.start_up_s for run in table.runs]))[::-1])
    machine_s = (slowdown - 1) * usual_s + sign * _total_s(network) + float(start_up_s)
    notes = [*_machine_notes(table), *(each.explanation for each in network), *_limits(table)]
    slower, faster = (tuple(most_costly_first(found[each])) for each in (SLOWER, FASTER))
    return Comparison(
        tuple(run.runtime_s for run in earlier),
        tuple(run.runtime_s for run in later),
        slower,
        faster,
        machine_slowdown=slowdown,
        machine_s=machine_s,
        resolution=differences.hidden_share,
        notes=tuple(notes),
        renamed=alignment.renamed,
        locations=tuple(table.locations),
        regions=_region_times(table, examples, {each.region for side in found.values() for each in side}),
        typical_runs=typical,
    )


def _sources(side: Source | Sequence[Source]) -> list[Source]:
    given = list(side) if isinstance(side, list | tuple) else [side]
    if not given:
        raise InputError("Each version needs at least one run.")
    sources: list[Source] = []
    for each in given:
        if not isinstance(each, str | Path | Trace | Profile):
            raise InputError(f"Only traces and profiles can be compared, and this is a {type(each).__name__}.")
        sources += repetitions_at(Path(each)) if isinstance(each, str | Path) else [each]
    return sources


def _read(source: Source) -> Trace | Profile:
    return read_run(Path(source)) if isinstance(source, str | Path) else source


def _costs(sides: Sequence[Sequence[Source]], iteration_region: str | None) -> list[list[Costs]]:
    """Runs are read one at a time, and only their sums are kept. Beside a profile, a trace counts as one too."""

    def costs(source: Source, *, as_profile: bool) -> Costs:
        data, name = _read(source), str(source) if isinstance(source, str | Path) else "A run"
        if isinstance(data, Trace) and as_profile:
            data = time_profile(data)
        if isinstance(data, Profile) and "time" not in data.values:
            raise InputError(f"{name} has no metric `time` to compare, only {', '.join(data.values)}.")
        if not (data.runtime_s if isinstance(data, Trace) else data.values["time"].any()):
            raise InputError(f"{name} took no time, so there is nothing to compare.")
        return trace_costs(Run(data, iteration_region)) if isinstance(data, Trace) else profile_costs(data)

    found = [[costs(source, as_profile=False) for source in side] for side in sides]
    if len({run.is_trace for side in found for run in side}) > 1:
        return [[costs(source, as_profile=True) for source in side] for side in sides]
    return found


def _typical(runs: Sequence[Costs]) -> int:
    return int(np.argsort([run.runtime_s for run in runs])[(len(runs) - 1) // 2])


def _total_s(findings: Sequence[Finding]) -> float:
    return sum(finding.impact_s or 0.0 for finding in findings)


def _machine_notes(table: Table) -> Iterator[str]:
    before, after = table.sides(table.slowness)
    is_busy = table.usual_s.sum(axis=0) > 0
    ratios = (after / before)[is_busy]
    if not len(ratios):
        return
    others = float(np.quantile(ratios, 0.5, method="lower"))
    slow = np.flatnonzero(is_busy)[ratios > _SLOW_LOCATION * max(others, 1)]
    if abs(others - 1) >= _NOTABLE_DRIFT and (not len(slow) or others > 1):
        speed = f"{others - 1:.0%} longer" if others > 1 else f"{1 - others:.0%} less time"
        cause = "the machine" if table.has_same_locations else "the number of ranks and threads"
        yield (
            f"All regions alike took {speed}. That is put down to {cause}, and blames no code, "
            "though other compiler options or another input could do the same. The findings' times leave it out."
        )
    if len(slow):
        where = numbered("rank", {table.locations[column].rank for column in slow})
        yield (
            f"On {where}, all regions alike took up to {ratios.max() - 1:.0%} longer. That is put down to the machine "
            "(a slow or shared core), though a larger share of all work could do the same."
        )


def _limits(table: Table) -> Iterator[str]:
    counts = int((~table.is_after).sum()), int(table.is_after.sum())
    if counts == (1, 1):
        yield (
            "With one run of each version, the noise between runs is not known: a finding may be chance, and a small "
            "change may be missed. Give each version as a folder of three or more runs."
        )
    elif 1 in counts:
        which = "earlier" if counts[0] == 1 else "later"
        yield f"With one run of the {which} version, an interruption in that run cannot be told from a change."
    if len(ranks := sorted({run.ranks for run in table.runs})) > 1:
        sizes = " and ".join(f"{count:,}" for count in ranks)
        yield f"The runs have {sizes} ranks, so their mean ranks are compared. `tracetruth model` is made for that."
    elif not table.has_same_locations:
        yield "The runs have different threads, so each region is compared on its slowest thread."
    elif not table.runs[0].is_trace:
        yield "Profiles do not show who waited for whom, so the costs assume that all ranks wait after each region."
    before_s, after_s = table.sides(table.seconds.sum(axis=2) * table.is_work)
    shared = (before_s > 0) & (after_s > 0)
    if 2 * before_s[shared].sum() < before_s.sum() and 2 * after_s[shared].sum() < after_s.sum():
        yield "The versions have less than half of their work in common regions. Are they the same program?"
    elif np.count_nonzero(shared) == 1 and not table.same_machine:
        yield "All work is in one region, so a slower machine cannot be told from slower code."


def _region_times(table: Table, examples: Sequence[Example], named: set[str | None]) -> tuple[RegionTimes, ...]:
    def by_iteration_s(unit: int) -> tuple[Floats, Floats] | None:
        if table.units[unit].region not in named or min(each.iterations for each in examples) < 2:
            return None
        return examples[0].by_iteration(unit)[:-1].max(axis=1), examples[1].by_iteration(unit)[:-1].max(axis=1)

    longest_s, (before_s, after_s) = table.seconds.max(axis=2).T, table.sides(table.seconds)
    working = np.flatnonzero(table.is_work & longest_s.any(axis=1)).tolist()
    units = sorted(working, key=lambda unit: -longest_s[unit].max())
    return tuple(
        RegionTimes(
            table.units[unit].region,
            tuple(longest_s[unit, ~table.is_after].tolist()),
            tuple(longest_s[unit, table.is_after].tolist()),
            (before_s[unit], after_s[unit]),
            by_iteration_s(unit),
        )
        for unit in units
    )
