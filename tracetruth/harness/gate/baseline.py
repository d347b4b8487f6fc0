"""The stored baseline of the CI gate: each case's hash and result."""

from pathlib import Path
from typing import Literal

from tracetruth.ground_truth.scoring import Coverage, Level
from tracetruth.ground_truth.scoring.outcome import Counts
from tracetruth.harness.results.records import Graded, Record, Status
from tracetruth.support.errors import InputError
from tracetruth.support.text import check_format, read_json, validate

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
    document = read_json(path)
    if not isinstance(document, dict) or not isinstance(document.get("cases"), dict):
        raise InputError(f"{path} is not a baseline. Name a new file, and make it with --update-baseline.")
    check_format(document, BASELINE_FORMAT, str(path))
    return validate(Baseline, document, str(path))


def refuse_other_file(path: Path) -> None:
    """Fail unless `path` is free, empty or a baseline."""
    if path.exists() and (path.is_dir() or path.stat().st_size):
        read_baseline(path)
