"""The stored baseline of the CI gate: each case's hash and result."""

import json
from pathlib import Path
from typing import Any, Literal

from tracetruth.ground_truth.scoring import Coverage, Level
from tracetruth.ground_truth.scoring.outcome import Counts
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

    @classmethod
    def of(cls, graded: Graded) -> "StoredResult":
        levels = [str(outcome.level) for outcome in graded.score.required]
        return cls.model_validate(
            {"levels": levels, "false_positives": len(graded.score.false_positives), "status": graded.attempt.status}
        )

    def counts(self, graded: Graded) -> Counts:
        found = sum(Level[name.upper()] >= Level.LOCATED for name in self.levels)
        failed_control = graded.score.control and self.status != "ok"
        return Counts(
            len(self.levels), found, found if graded.score.complete else 0, self.false_positives + failed_control
        )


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
    """Store each case's result, a line each so that a change reads well in a diff. It replaces only a baseline."""
    refuse_other_file(Path(path))
    require_cases(results)
    cases: dict[str, dict[str, Any]] = {case.id: {"hash": case.hash, "results": {}} for case in results.cases}
    for name in results.detectors:
        graded = results.graded(name)
        if all(one.score.failed for one in graded):
            raise InputError(
                f"{name} failed on every case, so its baseline would guard nothing. {faults(graded[0])[0]}"
            )
        for one in graded:
            cases[one.case.id]["results"][name] = StoredResult.of(one).model_dump(exclude_defaults=True)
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


def require_cases(results: Results) -> None:
    for name in results.detectors:
        if not results.graded(name):
            raise InputError(f"{name} covers none of these cases, and no cases prove nothing. Choose another suite.")
