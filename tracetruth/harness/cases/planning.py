"""Which cases a suite has, and how each is named."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import tomli_w

from tracetruth.scenarios.scenario import Scenario, parse_setting
from tracetruth.scenarios.suite import Generated, Recorded, Suite
from tracetruth.support.errors import InputError
from tracetruth.support.hashing import content_hash


@dataclass(frozen=True)
class PlannedCase:
    entry: Generated | Recorded
    number: int | None = None
    """The seed that the user asked for."""

    @property
    def seed(self) -> int | None:
        """The seed that the scenario gets."""
        return self.entry.seed_offset + (self.number or 0) if isinstance(self.entry, Generated) else None

    @property
    def id(self) -> str:
        return self.entry.name if self.number is None else f"{self.entry.name}@{self.number}"

    def scenario(self) -> Scenario:
        """Of a generated case: with its settings and its seed."""
        assert isinstance(self.entry, Generated)
        return self.entry.scenario.changed({**self.entry.settings, "seed": self.seed})

    def arguments(self) -> str:
        """What names this case to `tracetruth reproduce`."""
        if isinstance(self.entry, Recorded):
            return shlex.quote(os.path.normpath(self.entry.folder))
        settings = [word for pair in self.entry.settings.items() for word in ("--set", _setting_text(*pair))]
        return shlex.join([self.entry.scenario.name, "--seed", str(self.seed), *settings])


def _setting_text(key: str, value: Any) -> str:
    is_word = isinstance(value, str) and value.strip() and parse_setting(f"{key}={value}")[1] == value
    return f"{key}={value if is_word else _inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key if key.isidentifier() else _inline(key)}={_inline(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()


def plan(suite: Suite, seeds: int | None = None, first_seed: int = 1) -> list[PlannedCase]:
    """`seeds` cases of each scenario, and each recorded run once."""
    count = suite.seeds if seeds is None else seeds
    if count < 1:
        raise InputError(f"With {count} seeds there are no cases, and no cases prove nothing. Give 1 or more.")
    numbers = range(first_seed, first_seed + count)
    return [
        PlannedCase(entry, seed)
        for entry in suite.entries
        for seed in (numbers if isinstance(entry, Generated) else [None])
    ]


def shuffled(planned: Iterable[PlannedCase]) -> list[PlannedCase]:
    """In a fixed order that says nothing of their scenarios."""
    return sorted(planned, key=lambda case: content_hash(case.id))
