"""The result of scoring one case."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum, auto
from typing import Any, NamedTuple

from tracetruth.data.finding import Finding
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.scoring.graphs import GraphScore

SCORE_FORMAT = 1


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
        """1 if nothing was claimed; None if all that was found is in cases whose truth is not complete."""
        claimed = self.true_positives + self.false_positives
        return self.true_positives / claimed if claimed else None if self.found else 1.0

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
    failed: bool = False
    """Whether the detector crashed, hung or gave bad output."""
    first_hit: int | None = None
    """The place, from 1, of the first finding that locates a cause that must be found."""
    graph: GraphScore | None = None
    """For a table, the figures that are usual for graphs."""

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
            "causes": causes,
            "unmatched_findings": list(self.unmatched[Level.LOCATED]),
            **({} if self.graph is None else asdict(self.graph)),
        }
