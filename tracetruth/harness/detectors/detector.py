"""What a detector is, and the registry of named ones."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from tracetruth.ground_truth.scoring.coverage import EVERYTHING, Coverage
from tracetruth.support.registry import Registry
from tracetruth.support.text import validate


def _nothing_missing() -> str | None:
    return None


def missing_peer(module: str) -> str | None:
    return None if find_spec(module) else "it needs: pip install 'tracetruth[peers]'"


@dataclass(frozen=True)
class Detector:
    """A function from a case's data to findings, with what it declares about itself."""

    function: Callable[..., Any]
    name: str = ""
    description: str = ""
    coverage: Coverage = EVERYTHING
    format: str | None = None
    """With a format, the function gets the path of a folder of such files in place of the data."""
    missing: Callable[[], str | None] = _nothing_missing
    """Says what must be installed first, if anything."""
    spec: str = ""
    """What `--detector` takes to name it."""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Keyword arguments for the function, or the values of `{NAME}` in a command."""
    module: str = ""
    """The module in which `spec` found it, if `spec` names one."""
    is_object: bool = False
    """Whether it was handed over as a Python object, which may hold values that no file shows."""

    def __call__(self, data: Any, **parameters: Any) -> Any:
        return self.function(data, **{**self.parameters, **parameters})


def detector(
    *,
    name: str = "",
    kinds: Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    fields: Iterable[str] | None = None,
    format: str | None = None,
) -> Callable[[Callable[..., Any]], Detector]:
    """A decorator that declares what a detector covers, so that it is judged on that alone.

    `kinds` are kinds of cause, `inputs` the sorts of data that it takes, and `fields` those of a finding that it fills
    in. What is left out is all covered. With a `format`, the function gets the path of a folder of such files.

    >>> @detector(name="cautious", kinds=["imbalance"], inputs=["series"])
    ... def detect(series, threshold=3.0):
    ...     return []
    >>> print(detect.coverage)
    kinds: imbalance; inputs: series
    """
    coverage = validate(Coverage, {"kinds": kinds, "inputs": inputs, "fields": fields}, "The detector's coverage")

    def declare(function: Callable[..., Any]) -> Detector:
        return Detector(function, name, summary_line(function), coverage, format)

    return declare


def summary_line(function: object) -> str:
    return (function.__doc__ or "").strip().partition("\n")[0]


DETECTORS: Registry[Detector | Callable[[Any], Any]] = Registry(
    "detector", "tracetruth.harness.detectors.shipped", group="tracetruth.detectors"
)


def list_detectors() -> dict[str, str]:
    """Each registered detector's name and description, with what it still needs installed."""
    listed = {}
    for name, entry in DETECTORS.items():
        known = entry if isinstance(entry, Detector) else Detector(entry, description=summary_line(entry))
        missing = known.missing()
        listed[name] = f"{known.description} ({missing})" if missing else known.description
    return listed
