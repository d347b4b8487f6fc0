"""What a benchmark records: each case's truth and each detector's answer. Scores follow from those."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from tracetruth.data.finding import Finding
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import Coverage, Score, score
from tracetruth.ground_truth.scoring.matching import covers
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.hashing import content_hash
from tracetruth.support.text import check_format, read_json, validate

RESULTS_FORMAT = 1
Status = Literal["ok", "crash", "timeout", "bad_output"]


class Record(BaseModel):
    """The base of what is stored. Keys from a later release are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore")


Stored = TypeVar("Stored", bound=Record)


def read_record(model: type[Stored], path: Path, newest_format: int, *, holds: str, otherwise: str) -> Stored:
    """A stored file. `otherwise` says what is wrong with one that lacks the list or table under the key `holds`."""
    document = read_json(path)
    if isinstance(document, dict):
        check_format(document, newest_format, str(path))
    if not isinstance(document, dict) or not isinstance(document.get(holds), dict | list):
        raise InputError(f"{path} {otherwise}")
    return validate(model, document, str(path))


class Attempt(Record):
    """One detector's answer to one case."""

    status: Status
    message: str = ""
    findings: tuple[Finding, ...] = ()
    uninjected: tuple[Finding, ...] = ()
    """What it found in the same real trace without the injection."""
    seconds: float | None = None
    peak_bytes: int | None = None
    timeouts: int = 0
    """How often it ran out of time, whether or not a later try succeeded."""


class CaseRecord(Record):
    id: str
    scenario: str
    seed: int | None = None
    hash: str
    input: str
    truth: Truth
    arguments: str = ""
    """What names the case to `tracetruth reproduce`."""
    attempts: dict[str, Attempt] = Field(default_factory=dict)
    """By detector. One that does not cover the case has no entry."""


class DetectorRecord(Record):
    spec: str
    coverage: Coverage


class RunRecord(Record):
    """What was asked for."""

    format: int = RESULTS_FORMAT
    tracetruth: str
    suite: str
    suite_version: int
    suite_hash: str
    cases: tuple[str, ...]
    """The ids of the planned cases, in the suite's order."""
    detectors: dict[str, DetectorRecord]


@dataclass(frozen=True)
class Graded:
    """One detector's score on one case."""

    case: CaseRecord
    attempt: Attempt
    score: Score
    command: str
    """The command that reproduces it."""


@dataclass(frozen=True)
class Results:
    """Everything that a benchmark found. `load_results` reads it back from the output folder."""

    run: RunRecord
    cases: tuple[CaseRecord, ...]

    @classmethod
    def in_order(cls, run: RunRecord, cases: Iterable[CaseRecord]) -> "Results":
        by_id = {case.id: case for case in cases}
        return cls(run, tuple(by_id[name] for name in run.cases if name in by_id))

    @property
    def detectors(self) -> list[str]:
        return list(self.run.detectors)

    @property
    def cases_hash(self) -> str:
        return content_hash({case.id: case.hash for case in self.cases})

    def graded(self, detector: str | None = None, coverage: Coverage | None = None) -> list[Graded]:
        """A detector's scores, by default the first's, on the cases that it covers or that `coverage` does."""
        name = self.detectors[0] if detector is None else detector
        if name not in self.run.detectors:
            raise unknown_name("detector in these results named", name, self.detectors)
        key = name, self.run.detectors[name].coverage if coverage is None else coverage
        if key not in self._graded:
            self._graded[key] = list(self._grade(*key))
        return self._graded[key]

    def misses(self, detector: str | None = None) -> list[Graded]:
        """The cases with a cause that was not located, a false positive or a failure."""
        return [graded for graded in self.graded(detector) if not graded.score.correct]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        from tracetruth.harness.results.summary import summarise

        return summarise(self)

    @cached_property
    def _graded(self) -> dict[tuple[str, Coverage], list[Graded]]:
        return {}

    def _grade(self, name: str, coverage: Coverage) -> Iterable[Graded]:
        spec = self.run.detectors[name].spec
        option = f" --detector {shlex.quote(spec)}" if spec else ""
        for case in self.cases:
            if (attempt := case.attempts.get(name)) and covers(coverage, case.input, case.truth):
                failed = attempt.status != "ok"
                result = score(
                    attempt.findings, case.truth, coverage=coverage, uninjected=attempt.uninjected, failed=failed
                )
                yield Graded(case, attempt, result, f"tracetruth reproduce {case.arguments}{option}")
