"""What a benchmark records: each case's truth and each detector's answer. Scores follow from those."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from tracetruth.data.finding import Finding
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import Coverage, Score
from tracetruth.support.errors import InputError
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
