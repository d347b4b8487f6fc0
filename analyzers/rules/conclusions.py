"""What rules conclude, and why."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tracetruth.analyzers.rules.messages import shown

CONCLUSIONS_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Conclusion:
    """One rule, found true of one combination of regions."""

    rule: str
    place: str
    regions: Mapping[str, str]
    """By variable."""
    conditions: tuple[str, ...]
    values: Mapping[str, float]
    """The numbers in the conditions, by the formula that gave each."""
    facts: tuple[str, ...]
    """What it asserts."""
    message: str
    advice: str
    reports: tuple[tuple[str, str], ...]
    """The kind and region of each finding that it stands for."""
    premises: tuple["Conclusion", ...]
    """The conclusions whose facts it used."""

    def chain(self) -> list["Conclusion"]:
        """This conclusion, then all that led to it, nearest first."""
        steps, seen = [self], {self}
        for step in steps:
            steps += [premise for premise in step.premises if premise not in seen]
            seen.update(step.premises)
        return steps

    def reasoning(self) -> Iterator[str]:
        """A line for each step of the chain."""
        for step in self.chain():
            known = [*step.regions.items(), *((name, shown(value)) for name, value in step.values.items())]
            values = ", ".join(f"{name} = {value}" for name, value in known)
            yield f"{step.rule}: {' and '.join(step.conditions)}" + (f", with {values}" if values else "")


@dataclass(frozen=True)
class NotApplicable:
    rule: str
    place: str
    missing: tuple[str, ...]
    """The metrics and metadata that it needs, itself or through the rules before it."""


@dataclass(frozen=True)
class Inference:
    """What a set of rules makes of one profile."""

    conclusions: tuple[Conclusion, ...]
    silent: tuple[str, ...]
    """The rules that were tried and held for no region."""
    not_applicable: tuple[NotApplicable, ...]

    def of_rule(self, name: str) -> list[Conclusion]:
        return [conclusion for conclusion in self.conclusions if conclusion.rule.lower() == name.lower()]

    def document(self) -> dict[str, Any]:
        """As JSON. A conclusion's `premises` are positions in `conclusions`."""
        position = {conclusion: number for number, conclusion in enumerate(self.conclusions)}
        entries = [
            {
                **vars(conclusion),
                "values": {name: None if math.isnan(value) else value for name, value in conclusion.values.items()},
                "reports": [{"kind": kind, "region": region} for kind, region in conclusion.reports],
                "premises": [position[premise] for premise in conclusion.premises],
            }
            for conclusion in self.conclusions
        ]
        others = {"silent": self.silent, "not_applicable": [vars(entry) for entry in self.not_applicable]}
        return {"format": CONCLUSIONS_FORMAT, "conclusions": entries, **others}
