"""The stored baseline of the CI gate: each case's hash and result."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from tracetruth.ground_truth.scoring import Coverage, Level
from tracetruth.ground_truth.scoring.outcome import CauseOutcome, Counts
from tracetruth.ground_truth.scoring.rules import impact_error
from tracetruth.harness.results.records import Graded, Record, Status, read_record
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import faults
from tracetruth.support.errors import InputError
from tracetruth.support.output import write_text

BASELINE_FORMAT = 1


class StoredResult(Record):
    levels: tuple[Literal["missed", "detected", "located", "quantified"], ...] = ()
    """Of each cause that must be found."""
    false_positives: int = 0
    status: Status = "ok"
    errors: tuple[dict[str, int | float], ...] | None = None
    """How far off each located cause's finding is, as by `_errors`. Older baselines do not say."""

    @classmethod
    def of(cls, graded: Graded, coverage: Coverage) -> "StoredResult":
        score = graded.score
        return cls.model_validate(
            {
                "levels": [str(outcome.level) for outcome in score.required],
                "false_positives": len(score.false_positives),
                "status": graded.attempt.status,
                "errors": [_errors(outcome, graded, coverage) for outcome in score.required] or None,
            }
        )

    def counts(self, graded: Graded) -> Counts:
        found = sum(Level[name.upper()] >= Level.LOCATED for name in self.levels)
        failed_control = graded.score.control and self.status != "ok"
        return Counts(
            len(self.levels), found, found if graded.score.complete else 0, self.false_positives + failed_control
        )


def _errors(outcome: CauseOutcome, graded: Graded, coverage: Coverage) -> dict[str, float]:
    """What a level does not show, each the lower the better.

    `rank` is the finding's place, not counting costlier causes before it; `impact_s` the relative error of its cost;
    `ranks` and `threads` how many are missing or extra; `iterations` and `interval_s` how far off its ends are;
    `confidence` how far it is from 1.
    """
    if outcome.finding is None or outcome.level < Level.LOCATED or graded.score.graph:
        return {}
    finding, cause, truth = graded.score.findings[outcome.finding], outcome.cause, graded.case.truth
    rightly_before = [
        other
        for other in graded.score.causes
        if other.level >= Level.LOCATED and (other.finding or 0) < outcome.finding
        if other.cause.impact_s is None or other.cause.impact_s >= (cause.impact_s or 0)
    ]
    errors = {"impact_s": impact_error(finding, cause)}
    for field, count in (("ranks", truth.ranks), ("threads", truth.threads)):
        if field in cause.model_fields_set and count:
            reported, true = (set(getattr(one, field) or range(count)) for one in (finding, cause))
            errors[field] = len(reported ^ true)
    if "iterations" in cause.model_fields_set and truth.iterations and (finding.iterations or not finding.interval_s):
        errors["iterations"] = _apart(*(one.iterations or (0, truth.iterations - 1) for one in (finding, cause)))
    if finding.interval_s and cause.interval_s and truth.runtime_s and coverage.has_field("iterations"):
        errors["interval_s"] = _apart(finding.interval_s, cause.interval_s) / truth.runtime_s
    judged = {key: error for key, error in errors.items() if key == "interval_s" or coverage.has_field(key)}
    judged["confidence"] = None if finding.confidence is None else abs(1 - finding.confidence)
    rounded = {key: round(error, 3) for key, error in judged.items() if error is not None}
    return {"rank": outcome.finding + 1 - len(rightly_before), **rounded}


def _apart(first: Sequence[float], second: Sequence[float]) -> float:
    return abs(first[0] - second[0]) + abs(first[1] - second[1])


class _Case(Record):
    hash: str
    results: dict[str, StoredResult]


class Baseline(Record):
    format: int = BASELINE_FORMAT
    tracetruth: str = ""
    suite: str = ""
    suite_version: int = 1
    suite_hash: str = ""
    detectors: dict[str, Coverage]
    cases: dict[str, _Case]


def read_baseline(path: str | Path) -> Baseline:
    path = Path(path)
    if not path.exists():
        raise InputError(f"The baseline {path} does not exist. Make it with --update-baseline.")
    otherwise = "is not a baseline. Name a new file, and make it with --update-baseline."
    return read_record(Baseline, path, BASELINE_FORMAT, holds="cases", otherwise=otherwise)


def refuse_other_file(path: Path) -> None:
    """Fail unless `path` is free, empty or a baseline."""
    if path.exists() and (path.is_dir() or path.stat().st_size):
        read_baseline(path)


def write_baseline(results: Results, path: str | Path) -> None:
    """Store each case's result, a line each so that a change reads well in a diff. It replaces only a baseline.

    >>> results = bench("any-imbalance", detectors="max-minus-mean", seeds=1)
    >>> write_baseline(results, "baseline.json")
    >>> check_baseline(results, "baseline.json").passed
    True
    """
    refuse_other_file(Path(path))
    results.require_cases()
    cases: dict[str, dict[str, Any]] = {case.id: {"hash": case.hash, "results": {}} for case in results.cases}
    for name in results.detectors:
        graded = results.graded(name)
        if all(one.score.failed for one in graded):
            raise InputError(
                f"{name} failed on every case, so its baseline would guard nothing. {faults(graded[0])[0]}"
            )
        for one in results.shown(name):
            stored = StoredResult.of(one, results.run.detectors[name].coverage)
            cases[one.case.id]["results"][name] = stored.model_dump(exclude_defaults=True)
    head = {
        "format": BASELINE_FORMAT,
        **results.run.model_dump(include={"tracetruth", "suite", "suite_version", "suite_hash"}),
        "detectors": {
            name: entry.coverage.model_dump(exclude_none=True) for name, entry in results.run.detectors.items()
        },
    }
    top = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
    write_text(Path(path), f'{{\n{top}  "cases": {{\n{lines}\n  }}\n}}\n', force=True)
