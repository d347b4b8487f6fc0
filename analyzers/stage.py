"""The stages of a trace's diagnosis. Each sees only the work that those before it have not explained."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracetruth.data.finding import Finding
from tracetruth.model.pricing import Change as Change
from tracetruth.support.registry import Registry

if TYPE_CHECKING:
    from tracetruth.analyzers.study import Study
    from tracetruth.analyzers.suspect import Suspect


@dataclass(frozen=True, eq=False)
class Claim:
    """A possible cause and its fix. It is reported if the fix saves enough wall time.

    A finding that has an `impact_s` is reported as it is; its change, if any, is only hidden from later stages.
    """

    finding: Finding
    change: Change | None = None


@dataclass(frozen=True)
class Stage:
    order: int
    """Lower runs first. The more specific a cause, the earlier it should claim its work."""
    run: Callable[["Study"], Iterable["Claim | Suspect"]]
    """What a generator yields is taken out of the study's remaining work before it goes on."""


STAGES: Registry[Stage] = Registry("stage", "tracetruth.analyzers.stages")
