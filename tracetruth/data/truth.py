"""The known answer for one case."""

from pydantic import ConfigDict

from tracetruth.data.finding import Finding
from tracetruth.support.text import Settings


class TrueCause(Finding):
    """A cause that is known to be there. A field that was never set is not checked, while None means all."""

    model_config = ConfigDict(extra="allow")

    impact_alone_s: float | None = None
    """Its cost when it is the only cause."""
    impact_spread_s: float | None = None
    """The standard deviation of `impact_s` under other noise, where the twin changes scheduling or matching."""


class Truth(Settings):
    """What `truth.json` holds. Further keys, such as the scenario that reproduces it, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int = 1
    causes: tuple[TrueCause, ...]
    runtime_s: float | None = None
    ranks: int | None = None
    threads: int | None = None
    iterations: int | None = None
    complete: bool = True
    """False when the run may have problems of its own that are not listed, as a replayed real trace may."""
