"""The result of scoring one case."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum, auto
from statistics import fmean
from typing import Any, NamedTuple

from tracetruth.data.finding import Finding
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.scoring.graphs import GraphScore

SCORE_FORMAT = 1
CALIBRATION_BINS = 5


class Level(IntEnum):
    """How well a cause was found. Each level includes those below it."""

    MISSED = 0
    DETECTED = 1
    LOCATED = 2
    QUANTIFIED = 3

    def __str__(self) -> str:
        return self.name.lower()


LEVELS = (Level.DETECTED, Level.LOCATED, Level.QUANTIFIED)


class Weight(StrEnum):
    REQUIRED = auto()
    """It must be found."""
    OPTIONAL = auto()
    """It counts neither way."""
    DECOY = auto()
    """Reporting it is a false positive."""


class Counts(NamedTuple):
    """What is summed over cases. Precision takes only the cases whose truth is complete."""

    required: int = 0
    found: int = 0
    true_positives: int = 0
    false_positives: int = 0

    @property
    def recall(self) -> float:
        return self.found / self.required if self.required else 1.0

    @property
    def precision(self) -> float | None:
        """None if nothing was claimed in a case whose false positives are judged."""
        claimed = self.true_positives + self.false_positives
        return self.true_positives / claimed if claimed else None

    @property
    def f1(self) -> float:
        """The recall, where only that counts."""
        precision, recall = self.precision, self.recall
        if precision is None:
            return recall
        return 2 * precision * recall / (precision + recall) if precision + recall else 0.0

    def rates(self) -> dict[str, Any]:
        return {"f1": self.f1, "precision": self.precision, "recall": self.recall, **self._asdict()}


@dataclass(frozen=True)
class CauseOutcome:
    cause: TrueCause
    weight: Weight
    level: Level
    finding: int | None
    """The position of the finding that matched it or, failing that, of one of another kind in the same place."""
    shortfall: str = ""
    """What kept that finding from the next level."""


@dataclass(frozen=True)
class Score:
    """How one detector did on one case. `f1`, `precision` and `recall` are at the level *located*."""

    causes: tuple[CauseOutcome, ...]
    findings: tuple[Finding, ...]
    unmatched: Mapping[Level, tuple[int, ...]]
    """For each level, the positions of the false positives. Empty where the truth is not complete."""
    control: bool
    complete: bool = True
    """Whether false positives are judged: the truth is complete, or healthy repetitions stand in for it."""
    failed: bool = False
    """Whether the detector crashed, hung or gave bad output."""
    first_hit: int | None = None
    """The place, from 1, of the first finding that locates a cause that must be found."""
    graph: GraphScore | None = None
    """For a table, the figures that are usual for graphs."""
    first_named: int | None = None
    """The place of the first finding with the region and ranks of such a cause, whatever its kind and time."""

    @property
    def required(self) -> tuple[CauseOutcome, ...]:
        return tuple(outcome for outcome in self.causes if outcome.weight is Weight.REQUIRED)

    @property
    def misses(self) -> tuple[CauseOutcome, ...]:
        return tuple(outcome for outcome in self.required if outcome.level < Level.LOCATED)

    @property
    def false_positives(self) -> tuple[Finding, ...]:
        return tuple(self.findings[index] for index in self.unmatched[Level.LOCATED])

    @property
    def false_alarm(self) -> bool:
        return self.control and (self.failed or bool(self.false_positives))

    @property
    def correct(self) -> bool:
        """Whether every cause is located, and nothing else is claimed."""
        return not (self.failed or self.misses or self.false_positives)

    def counts(self, level: Level = Level.LOCATED, kind: str | None = None) -> Counts:
        required = [outcome for outcome in self.required if kind in (None, outcome.cause.kind)]
        found = sum(outcome.level >= level for outcome in required)
        wrong = sum(kind in (None, self.findings[index].kind) for index in self.unmatched[level])
        return Counts(len(required), found, found if self.complete else 0, wrong)

    @property
    def f1(self) -> float:
        return self.counts().f1

    @property
    def precision(self) -> float | None:
        return self.counts().precision if self.complete else None

    @property
    def recall(self) -> float:
        return self.counts().recall

    def to_document(self) -> dict[str, Any]:
        """What `tracetruth score --json` prints."""
        causes = [
            {
                **outcome.cause.model_dump(mode="json", exclude_unset=True),
                **{"weight": str(outcome.weight), "level": str(outcome.level)},
                **{"finding": outcome.finding, "shortfall": outcome.shortfall},
            }
            for outcome in self.causes
        ]
        unjudged = {} if self.complete else {"precision": None}
        return {
            "format": SCORE_FORMAT,
            **self.counts().rates() | unjudged,
            "levels": {str(level): self.counts(level).rates() | unjudged for level in LEVELS},
            "control": self.control,
            "complete": self.complete,
            "false_alarm": self.false_alarm,
            "first_hit": self.first_hit,
            "first_named": self.first_named,
            "calibration": calibration([self]),
            "causes": causes,
            "unmatched_findings": list(self.unmatched[Level.LOCATED]),
            **({} if self.graph is None else asdict(self.graph)),
        }


def calibration(scores: Iterable[Score]) -> dict[str, Any] | None:
    """How well `confidence` gives the probability that a finding is located; None if no judged finding has one.

    `brier` is the mean squared error. `error` is the expected calibration error: the mean distance between the
    confidence and the share located, in five bins. Cases whose false positives are not judged take no part.
    """
    forecasts = [
        (min(max(finding.confidence, 0.0), 1.0), is_located)
        for score in scores
        if score.complete
        for finding, is_located in _verdicts(score)
        if finding.confidence is not None
    ]
    if not forecasts:
        return None
    binned: dict[int, list[tuple[float, bool]]] = {}
    for forecast in sorted(forecasts):
        binned.setdefault(min(int(forecast[0] * CALIBRATION_BINS), CALIBRATION_BINS - 1), []).append(forecast)
    bins = [
        {"confidence": fmean(p for p, _ in own), "located": fmean(hit for _, hit in own), "findings": len(own)}
        for own in binned.values()
    ]
    return {
        "findings": len(forecasts),
        "brier": fmean((p - hit) ** 2 for p, hit in forecasts),
        "error": sum(one["findings"] * abs(one["confidence"] - one["located"]) for one in bins) / len(forecasts),
        "bins": bins,
    }


def _verdicts(score: Score) -> list[tuple[Finding, bool]]:
    located = [one.finding for one in score.causes if one.level >= Level.LOCATED and one.finding is not None]
    return [(score.findings[index], True) for index in located] + [(one, False) for one in score.false_positives]
