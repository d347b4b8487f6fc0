"""The known answer for one case."""

from pydantic import ConfigDict, PositiveInt

from tracetruth.data.finding import Finding, Word
from tracetruth.support.text import Settings


class TrueCause(Finding):
    """A cause that is known to be there. A field that was never set is not checked, while None means all."""

    model_config = ConfigDict(extra="allow")

    impact_alone_s: float | None = None
    """Its cost when it is the only cause."""
    impact_spread_s: float | None = None
    """The standard deviation of `impact_s` under other noise, where the twin changes scheduling or matching."""
    or_kinds: tuple[Word, ...] = ()
    """Other kinds that describe it as well. Output by one rank on every tenth step is an imbalance, and a delay."""

    @classmethod
    def _field_meant_by(cls, key: str) -> str | None:
        # A truth may describe a cause in keys of its own, such as `impact_removed_s`.
        return f"{key}s" if key in ("rank", "thread", "iteration") else None


class Background(TrueCause):
    """What is there by design, or through the machine. A detector may report it, and need not."""

    findings: PositiveInt = 1
    """How many findings it accounts for."""


def unsteady_machine(cores: int) -> list[Background]:
    """On a real machine any core may slow down, and so may all of them."""
    return [
        Background(kind="contention", resource="cpu", findings=cores + 1),
        Background(kind="degradation", region=None),
    ]


class Truth(Settings):
    """What `truth.json` holds. Further keys, such as the scenario that reproduces it, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int = 1
    causes: tuple[TrueCause, ...]
    background: tuple[Background, ...] = ()
    runtime_s: float | None = None
    ranks: int | None = None
    threads: int | None = None
    iterations: int | None = None
    complete: bool = True
    """False when the run may have problems of its own that are not listed, as a replayed real trace may."""
