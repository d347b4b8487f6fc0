"""What a detector reports. Ground truth describes its causes with the same fields."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator

from tracetruth.support.text import Settings, as_word, plain_keys

KINDS = {
    "imbalance": "some ranks or threads steadily have more work",
    "delay": "a one-off or periodic stall",
    "contention": "queueing for the network, memory, a lock, a core or the file system",
    "degradation": "cost rises over iterations, as a ramp or a step",
    "variability": "a span of iterations with erratic cost",
    "critical_path_imbalance": "a task chain outlasts the ideal time",
    "critical_path_suspension": "the critical path is ready but not running",
    "task_overhead": "tasks too small to pay for their management",
    "serialization": "one thread works while its team idles",
    "remote_memory": "NUMA-remote accesses stall the code",
    "algorithm_switch": "scaling changes regime at some parameter value",
    "scalability_bug": "a small cost that will dominate at scale",
}
ARROW, UNDECIDED = "arrow", "undecided_edge"
"""The kinds under which the edges of a causal graph are scored."""

# The fields that place a finding, by the words that people write for them.
_FIELD_FOR_WORD = {
    **{"kind": "kind", "region": "region", "resource": "resource", "impact": "impact_s", "interval": "interval_s"},
    **{"rank": "ranks", "process": "ranks", "thread": "threads"},
    **{"iteration": "iterations", "iter": "iterations", "step": "iterations", "timestep": "iterations"},
}
_TYPO_SIMILARITY = 0.8


@lru_cache(maxsize=1024)
def _field_resembling(key: str) -> str | None:
    for word in (word.removesuffix("s") for word in re.findall("[a-z]+", key)):
        for known, field in _FIELD_FOR_WORD.items():
            if word[:1] == known[0] and SequenceMatcher(None, word, known).ratio() >= _TYPO_SIMILARITY:
                return field
    return None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int) else value


def _as_pair(value: Any) -> Any:
    value = _listed(value)
    return [*value, *value] if isinstance(value, list | tuple) and len(value) == 1 else value


def _in_order(span: tuple[int, int]) -> tuple[int, int]:
    if span[0] > span[1]:
        raise ValueError(f"the first iteration, {span[0]}, is after the last, {span[1]}")
    return span


Word = Annotated[str, AfterValidator(as_word)]
Members = Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_listed)]
Span = Annotated[tuple[NonNegativeInt, NonNegativeInt], BeforeValidator(_as_pair), AfterValidator(_in_order)]


class Finding(Settings):
    """One cause of lost time. None in `ranks`, `threads` or `iterations` means all of them."""

    model_config = ConfigDict(extra="ignore")

    kind: Word | None = None
    """One of `KINDS`; None from a detector that only ranks suspects."""
    region: str | None = None
    """The innermost user region."""
    callpath: str | None = None
    file: str | None = None
    line: int | None = None
    ranks: Members | None = None
    threads: Members | None = None
    iterations: Span | None = None
    """First and last, inclusive, from 0."""
    interval_s: tuple[float, float] | None = None
    """Start and end, in seconds from the trace's first event."""
    resource: Word | None = None
    """For contention: network, memory, lock, cpu (a slow or shared core) or io."""
    blames: str | None = None
    """For a suspended critical path: the region that ran instead."""
    parameter: str | None = None
    between: tuple[float, float] | None = None
    """For a switch: the two measured values of `parameter` that it lies between."""
    impact_s: float | None = None
    """The wall-clock time that fixing it would save."""
    confidence: float | None = None
    """The probability that the finding is located: that its kind, region, ranks and time are right."""
    explanation: str = ""
    advice: str = ""
    evidence: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misnamed_fields(cls, table: Any) -> Any:
        """Unknown keys are ignored and an absent field means all, so `rank = 5` would silently blame every rank."""
        keys = plain_keys(table).keys() if isinstance(table, Mapping) else set()
        for key in sorted(keys - cls.model_fields.keys()):
            if (field := cls._field_meant_by(key)) and field not in keys:
                raise ValueError(
                    f"there is no field {key!r}. Write {field!r} in its place, "
                    f"or give {field!r} as well if {key!r} means something else"
                )
        return table

    @classmethod
    def _field_meant_by(cls, key: str) -> str | None:
        return _field_resembling(key)
