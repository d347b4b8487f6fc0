"""What a benchmark records: each case's truth and each detector's answer. Scores follow from those."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator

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

    @field_validator("message", mode="before")
    @classmethod
    def _storable(cls, message: object) -> str:
        """A file name that is not UTF-8 reaches Python as lone surrogates, which JSON cannot hold."""
        return str(message).encode(errors="backslashreplace").decode()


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
    """By detector. One that does not take such data has no entry."""


class DetectorRecord(Record):
    spec: str
    coverage: Coverage
    parameters: dict[str, Any] = Field(default_factory=dict)
    identity: str | None = None
    """A hash of its code. None where that was not recorded."""
    libraries: dict[str, str] = Field(default_factory=dict)
    """The versions of those that it imports."""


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
    weak_causes_count: bool = False
    timeout_s: float | None = None
    makers_hash: str | None = None
    """Of the code and files that made the cases."""
    environment: dict[str, Any] = Field(default_factory=dict)
    """The machine, and the versions of Python and of our libraries."""

    def request(self) -> dict[str, Any]:
        """What the user's command says, which stays the same when code or files are edited."""
        detectors = {name: (one.spec, one.parameters) for name, one in self.detectors.items()}
        return {"suite": self.suite, "cases": self.cases, "detectors": detectors}


@dataclass(frozen=True)
class Graded:
    """One detector's score on one case."""

    case: CaseRecord
    attempt: Attempt
    score: Score
    command: str
    """The command that reproduces it."""
    covered: bool = True
    """False if all the case's causes are of kinds that the detector does not declare."""
