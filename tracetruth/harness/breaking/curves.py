"""Curves: how often a cause is found as its strength, the noise or the scale varies, or a detector's own parameter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product, takewhile
from math import isfinite, prod
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from pydantic import Field

from tracetruth.formats.tables import table_text
from tracetruth.ground_truth.scoring.rules import impacts_of
from tracetruth.harness import defaults
from tracetruth.harness.benchmark import Finish, Means, Progress, conducted, identified, run_record, write_outputs
from tracetruth.harness.cases import plan, shuffled
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.specs import (
    DetectorSpec,
    is_parameter,
    load_detectors,
    split_settings,
    with_parameters,
)
from tracetruth.harness.results.records import Graded, Record, read_record
from tracetruth.harness.results.statistics import share_interval, total
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, out_of, share
from tracetruth.scenarios.suite import CASES, Generated, Recorded, Suite, SuiteSource, load_suite
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, write_text

CURVE_FORMAT = 1
CURVE_FILE = "curve.json"
RELIABLE_RATE = 0.9
# Fewer causes cannot tell 90% from 100%, let alone from less.
FEWEST_CAUSES = 10
Number = int | float


class CurvePoint(Record):
    value: Number
    causes: int
    located: int
    rate: float | None
    """The recall."""
    rate_interval: tuple[float, float] | None
    impact_share: float | None
    """The causes' median impact, as a share of the runtime."""
    cases: int
    false_positives: int
    precision: float | None = None
    f1: float | None = None
    controls: int = 0
    false_alarms: int = 0


class DetectorCurve(Record):
    points: tuple[CurvePoint, ...]
    limit: CurvePoint | None
    """The hardest point at which, as at every easier one, 90% of ten or more causes were located."""
    limit_interval: tuple[Number | None, Number | None] = (None, None)
    """The limit lies between the easiest value whose 95% interval is below 90%, and the hardest one at which, as at
    every easier one, the interval is above. None where the data show no such value."""
    best: CurvePoint | None = None
    """Along a detector's own parameter, the point with the best F1; of equal ones, the middle one."""
    detector: str = ""
    at: dict[str, Number] = Field(default_factory=dict)
    """The values of the other keys that were varied."""


class Curves(Record):
    """Rates of located causes at each value of `key`: a curve per detector and combination of any other keys."""

    format: int = CURVE_FORMAT
    suite: str
    key: str
    detectors: dict[str, DetectorCurve]

    @property
    def is_tuning(self) -> bool:
        return is_parameter(self.key)


def detection_curve(
    suite: SuiteSource,
    key: str,
    values: Iterable[float],
    *,
    across: Mapping[str, Iterable[float]] | None = None,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    out: str | Path | None = None,
    seeds: int = defaults.CURVE_SEEDS,
    first_seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = defaults.TIMEOUT_S,
    cache: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
    finish: Finish | None = None,
) -> Curves:
    """Run the same seeds at each of the `values` of a dotted `key`, and of each key in `across`.

    A key is a scenario's, such as `cause.factor`, or `detector.NAME` for a parameter of the first detector. That is
    tuning, so its seeds start at 5001, apart from those of `bench`; others start at 1. The rest is as in `bench`.

    >>> options = {"detectors": "max-minus-mean", "seeds": 1, "workers": 1}
    >>> curves = detection_curve("any-slight-imbalance", "cause.factor", [1.01, 3], **options)
    >>> [point.rate for point in curves.detectors["max-minus-mean"].points]
    [0.0, 1.0]
    """
    grid = _grid([(key, values), *(across or {}).items()])
    CASES.check(prod(map(len, grid.values())) * seeds, "This curve")
    cells = [dict(zip(grid, combination, strict=True)) for combination in product(*grid.values())]
    changes, parameters = split_settings(settings)
    exam, given = load_suite(suite).changed(changes), load_detectors(detectors, parameters)
    CASES.check(len(cells) * len(exam.entries) * seeds, "This curve")
    entries = {entry.name: entry for cell in cells for entry in _entries_at(exam, cell)}
    varied = {one.name: one for cell in cells for one in _detectors_at(given, cell)}
    weak_count = exam.weak_causes_count or not all(map(is_parameter, grid))
    everything = replace(exam, entries=tuple(entries.values()), weak_causes_count=weak_count)
    usual_seed = defaults.FIRST_TUNING_SEED if any(map(is_parameter, grid)) else 1
    planned, chosen = plan(everything, seeds, usual_seed if first_seed is None else first_seed), list(varied.values())
    run = identified(run_record(everything, planned, chosen), planned, chosen, timeout_s)
    means = Means(workers, scheduler, cache, progress)
    with conducted(run, shuffled(planned), chosen, means, out, force=force) as results:
        results.require_cases()
        curves = Curves(suite=exam.name, key=key, detectors=_curves(results, exam, given, key, cells))
        if out is not None:
            _save(curves, Path(out))
        write_outputs(results, out, finish, curve_tables(curves))
    return curves


def _grid(axes: Sequence[tuple[str, Iterable[Any]]]) -> dict[str, list[Number]]:
    grid: dict[str, list[Number]] = {}
    for key, values in axes:
        if key.lower() in map(str.lower, grid):
            raise InputError(f"{key} is varied twice. Give all its values at once.")
        grid[key] = sorted({value.item() if hasattr(value, "item") else value for value in values})
        if len(grid[key]) < 2 or not all(map(isfinite, grid[key])):
            raise InputError(f"A curve needs two or more different numbers for {key}, not {grid[key]}.")
    return grid


def _named(name: str, settings: Mapping[str, Any]) -> str:
    return name + "".join(f",{key}={value}" for key, value in settings.items())


def _entries_at(suite: Suite, cell: Mapping[str, Number]) -> Sequence[Generated | Recorded]:
    if not (changes := split_settings(cell)[0]):
        return suite.entries
    generated = (entry for entry in suite.changed(changes).entries if isinstance(entry, Generated))
    return [replace(entry, name=_named(entry.name, changes)) for entry in generated]


def _detectors_at(detectors: Sequence[Detector], cell: Mapping[str, Number]) -> list[Detector]:
    (first, *others), parameters = detectors, split_settings(cell)[1]
    return [replace(with_parameters(first, parameters), name=_named(first.name, parameters)), *others]


def _curves(
    results: Results, suite: Suite, given: Sequence[Detector], key: str, cells: Sequence[Mapping[str, Number]]
) -> dict[str, DetectorCurve]:
    curves = {}
    for number, detector in enumerate(given):
        lines: dict[tuple[tuple[str, Number], ...], dict[Number, CurvePoint]] = {}
        for cell in cells:
            scenarios = {entry.name for entry in _entries_at(suite, cell)}
            graded = results.graded(_detectors_at(given, cell)[number].name)
            others = tuple(pair for pair in cell.items() if pair[0] != key and not (number and is_parameter(pair[0])))
            point = _point(cell[key], [one for one in graded if one.case.scenario in scenarios])
            lines.setdefault(others, {})[point.value] = point
        for at, by_value in lines.items():
            points = tuple(by_value.values())
            found = {"limit": None, "best": None if number else _best(points)} if is_parameter(key) else _limit(points)
            curves[_named(detector.name, dict(at))] = DetectorCurve.model_validate(
                {"points": points, "detector": detector.name, "at": dict(at), **found}
            )
    return curves


def _point(value: Number, graded: Sequence[Graded]) -> CurvePoint:
    counts = total([one.score.counts() for one in graded])
    shares = [
        max(impacts_of(outcome.cause)) / (one.case.truth.runtime_s or 0)
        for one in graded
        for outcome in one.score.required
        if one.case.truth.runtime_s and impacts_of(outcome.cause)
    ]
    interval = share_interval(counts.found, counts.required)
    return CurvePoint(
        value=value,
        causes=counts.required,
        located=counts.found,
        rate=counts.recall if counts.required else None,
        rate_interval=(interval[0], interval[1]) if interval else None,
        impact_share=median(shares) if shares else None,
        cases=len(graded),
        false_positives=counts.false_positives,
        precision=counts.precision if counts.true_positives + counts.false_positives else None,
        f1=counts.f1 if counts.required else None,
        controls=sum(one.score.control for one in graded),
        false_alarms=sum(one.score.false_alarm for one in graded),
    )


def _best(points: Sequence[CurvePoint]) -> CurvePoint:
    highest = max(point.f1 or 0 for point in points)
    tied = [point for point in points if (point.f1 or 0) == highest]
    return tied[len(tied) // 2]


def _limit(points: Sequence[CurvePoint]) -> dict[str, Any]:
    """Walk from the easy end, which is the one with the better rate or else the costlier causes."""
    measured = [(point, point.rate_interval) for point in points if point.rate_interval]
    ends = [(point.rate, point.impact_share or 0.0) for point, _ in measured]
    walk = measured if not ends or ends[0] > ends[-1] else measured[::-1]
    found = [point for point, _ in takewhile(lambda step: _is_reliable(step[0]), walk)]
    sure = [point.value for point, _ in takewhile(lambda step: step[1][0] >= RELIABLE_RATE, walk)]
    ruled_out = next((point.value for point, (_, high) in walk if high < RELIABLE_RATE), None)
    return {"limit": found[-1] if found else None, "limit_interval": (ruled_out, sure[-1] if sure else None)}


def _is_reliable(point: CurvePoint) -> bool:
    return point.causes >= FEWEST_CAUSES and (point.rate or 0) >= RELIABLE_RATE


def conclusion(key: str, curve: DetectorCurve) -> str:
    """What a curve shows, in a sentence or two."""
    rate, causes = f"{RELIABLE_RATE:.0%}", [point.causes for point in curve.points if point.causes]
    if not causes:
        return "These cases have no cause that it covers"
    if is_parameter(key):
        return f"The best F1 is at {curve.best.value}" if curve.best else "It has no such parameter"
    if curve.limit is None and min(causes) < FEWEST_CAUSES:
        return f"No limit is given: that takes {FEWEST_CAUSES} causes at each value, and one has {min(causes)}"
    if curve.limit is None:
        return f"Neither end of this range is found {rate} of the time"
    ruled_out, sure = curve.limit_interval
    below = f"the rate is below {rate} at {ruled_out}" if ruled_out is not None else "no value is ruled out"
    above = (
        f"the rate is above {rate} as far as {sure}" if sure is not None else f"no value is shown to be above {rate}"
    )
    return f"The limit for {rate} located is {curve.limit.value}. With 95% confidence, {below}, and {above}"


def curve_tables(curves: Curves) -> dict[str, TextTable]:
    """A table for each curve, by the last part of its LaTeX label. Its title says what the curve shows."""
    tables = {}
    for number, (name, curve) in enumerate(curves.detectors.items(), 1):
        points = curve.points[:1] if curves.is_tuning and not curve.best else curve.points
        if curves.is_tuning:
            headings = (curves.key, "Prec.", "Recall (95%)", "F1", "Alarms")
            rows = [
                (
                    *(
                        str(one.value) if curve.best else "any",
                        share(one.precision),
                        share(one.rate, one.rate_interval),
                    ),
                    *(share(one.f1), out_of(one.false_alarms, one.controls)),
                )
                for one in points
            ]
        else:
            headings = (curves.key, "Cost", "Located", "Rate (95%)", "False")
            rows = [
                (
                    *(str(one.value), "-" if one.impact_share is None else f"{one.impact_share:.1%}"),
                    *(out_of(one.located, one.causes), share(one.rate, one.rate_interval), str(one.false_positives)),
                )
                for one in points
            ]
        tables[f"curve-{number}"] = TextTable(
            f"{name} along {curves.key}. {conclusion(curves.key, curve)}", headings, rows
        )
    return tables


def _save(curves: Curves, folder: Path) -> None:
    rows = [
        {
            **{"detector": curve.detector, **curve.at, "key": curves.key},
            **point.model_dump(exclude={"rate_interval"}),
            **dict(zip(("rate_low", "rate_high"), point.rate_interval or (None, None), strict=True)),
        }
        for curve in curves.detectors.values()
        for point in curve.points
    ]
    write_text(folder / "curve.csv", table_text(pd.DataFrame(rows)), force=True)
    write_text(folder / CURVE_FILE, json_text(curves.model_dump(mode="json")), force=True)


def load_curves(folder: str | Path) -> Curves:
    """The curves that `detection_curve` saved in a `folder`.

    >>> _ = detection_curve("any-slight-delay", "noise.level", [1, 2], detectors="silent", seeds=1, workers=1, out="c")
    >>> load_curves("c").key
    'noise.level'
    """
    return read_record(Curves, Path(folder) / CURVE_FILE, CURVE_FORMAT, holds="detectors", otherwise="holds no curves.")
