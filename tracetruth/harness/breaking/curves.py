"""Detection curves: how often a cause is found as its strength, the noise or the scale varies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from tracetruth.data.truth import TrueCause, Truth
from tracetruth.formats.tables import table_text
from tracetruth.ground_truth.scoring import Coverage, Level, score
from tracetruth.ground_truth.scoring.rules import impacts_of
from tracetruth.harness import defaults
from tracetruth.harness.benchmark import Progress, bench
from tracetruth.harness.detectors.specs import DetectorSpec
from tracetruth.harness.results.records import CaseRecord, Record, read_record
from tracetruth.harness.results.statistics import share_interval
from tracetruth.harness.results.summary import Results
from tracetruth.scenarios.suite import Generated, Suite, SuiteSource, load_suite
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, write_text

CURVE_FORMAT = 1
CURVE_FILE = "curve.json"
RELIABLE_RATE = 0.9


class CurvePoint(Record):
    value: int | float
    causes: int
    located: int
    rate: float | None
    rate_interval: tuple[float, float] | None
    impact_share: float | None
    """The causes' median impact, as a share of the runtime."""
    cases: int
    false_positives: int


class DetectorCurve(Record):
    points: tuple[CurvePoint, ...]
    limit: CurvePoint | None
    """The hardest point at which, as at every easier one, 90% of the causes were located."""


class Curves(Record):
    """Each detector's rate of located causes at each value of `key`."""

    format: int = CURVE_FORMAT
    suite: str
    key: str
    detectors: dict[str, DetectorCurve]


def detection_curve(
    suite: SuiteSource,
    key: str,
    values: Iterable[float],
    *,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    out: str | Path | None = None,
    seeds: int = defaults.CURVE_SEEDS,
    first_seed: int = 1,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = defaults.TIMEOUT_S,
    cache: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Curves:
    """Run the same seeds at each value of the dotted `key`, such as `cause.factor`. The rest is as in `bench`."""
    steps = sorted({value.item() if hasattr(value, "item") else value for value in values})
    if len(steps) < 2 or not all(map(isfinite, steps)):
        raise InputError(f"A curve needs two or more different numbers for {key}, not {steps}.")
    exam = load_suite(suite).changed(settings or {})
    varied = {value: _at(exam, key, value) for value in steps}
    everything = replace(exam, entries=tuple(entry for entries in varied.values() for entry in entries))
    results = bench(
        everything,
        detectors=detectors,
        out=out,
        seeds=seeds,
        first_seed=first_seed,
        workers=workers,
        scheduler=scheduler,
        timeout_s=timeout_s,
        cache=cache,
        force=force,
        progress=progress,
    )
    by_detector = {}
    for name in results.detectors:
        points = [_point(value, {entry.name for entry in varied[value]}, results, name) for value in steps]
        by_detector[name] = DetectorCurve(points=tuple(points), limit=_limit(points))
    curves = Curves(suite=exam.name, key=key, detectors=by_detector)
    if out is not None:
        _save(curves, Path(out))
    return curves


def _at(suite: Suite, key: str, value: float) -> list[Generated]:
    entries = suite.changed({key: value}).entries
    return [replace(entry, name=f"{entry.name},{key}={value}") for entry in entries if isinstance(entry, Generated)]


def _point(value: float, scenarios: set[str], results: Results, detector: str) -> CurvePoint:
    coverage = results.run.detectors[detector].coverage
    graded = [one for one in results.graded(detector) if one.case.scenario in scenarios]
    levels, shares, wrong = [], [], 0
    for one in graded:
        planted, truth = _all_required(one.case, coverage)
        result = score(one.attempt.findings, truth, coverage=coverage, uninjected=one.attempt.uninjected)
        levels += [outcome.level for outcome in result.causes if outcome.cause in planted]
        wrong += len(result.false_positives)
        runtime_s = one.case.truth.runtime_s
        shares += [max(impacts_of(cause)) / runtime_s for cause in planted if runtime_s and impacts_of(cause)]
    located = sum(level >= Level.LOCATED for level in levels)
    interval = share_interval(located, len(levels))
    return CurvePoint(
        value=value,
        causes=len(levels),
        located=located,
        rate=located / len(levels) if levels else None,
        rate_interval=(interval[0], interval[1]) if interval else None,
        impact_share=median(shares) if shares else None,
        cases=len(graded),
        false_positives=wrong,
    )


def _all_required(case: CaseRecord, coverage: Coverage) -> tuple[list[TrueCause], Truth]:
    """The planted causes, and a truth in which none is too weak to count: the weak ones are what a curve is about."""
    unweighed = {"target_runtime_s": None, "size_in_noise": None, "required": True}
    causes = [cause.model_copy(update=unweighed) for cause in case.truth.causes]
    tables = (case.truth.model_extra or {}).get("scenario", {}).get("cause") or []
    kinds = {table.get("kind") for table in tables} & {cause.kind for cause in causes}
    planted = [cause for cause in causes if coverage.has_kind(cause.kind) and (cause.kind in kinds or not kinds)]
    return planted, case.truth.model_copy(update={"runtime_s": None, "causes": tuple(causes)})


def _limit(points: Sequence[CurvePoint]) -> CurvePoint | None:
    """Walk from the easy end, which is the one with the better rate or else the costlier causes."""
    measured = [point for point in points if point.rate is not None]
    if not measured:
        return None
    low, high = ((point.rate, point.impact_share or 0.0) for point in (measured[0], measured[-1]))
    limit = None
    for point in measured if low > high else reversed(measured):
        if point.located < RELIABLE_RATE * point.causes:
            break
        limit = point
    return limit


def _save(curves: Curves, folder: Path) -> None:
    rows = [
        {
            **{"detector": name, "key": curves.key, **point.model_dump(exclude={"rate_interval"})},
            **dict(zip(("rate_low", "rate_high"), point.rate_interval or (None, None), strict=True)),
        }
        for name, curve in curves.detectors.items()
        for point in curve.points
    ]
    write_text(folder / "curve.csv", table_text(pd.DataFrame(rows)), force=True)
    write_text(folder / CURVE_FILE, json_text(curves.model_dump(mode="json")), force=True)


def load_curves(folder: str | Path) -> Curves:
    """The curves that `detection_curve` saved in a folder."""
    return read_record(Curves, Path(folder) / CURVE_FILE, CURVE_FORMAT, holds="detectors", otherwise="holds no curves.")
