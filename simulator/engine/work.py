"""Pieces of work, which the machine prices, and the changes that causes make to them."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

OUTSIDE_LOOP = -1
"""The iteration of work that is done before or after the program's main loop."""


class Work(NamedTuple):
    """A piece of work, which the machine turns into a time."""

    seconds: float = 0.0
    """Time on a core of speed 1, for work that is not given as instructions."""
    instructions: float = 0.0
    nbytes: float = 0.0
    """Traffic to main memory, which overlaps with the instructions."""
    flops: float = 0.0
    """How many of the instructions are floating-point operations. Only counters show it."""
    remote: float = 0.0
    """The share of `nbytes` that lies in another socket's memory."""
    stall_s: float = 0.0
    """Time in which nothing is executed, the same on any machine and under any noise."""

    def scaled(self, factor: float) -> "Work":
        """`factor` times as much of the same work."""
        seconds, instructions, nbytes, flops, remote, stall_s = self
        return Work(seconds * factor, instructions * factor, nbytes * factor, flops * factor, remote, stall_s)


class Site(NamedTuple):
    """Where and when a piece of work is done."""

    rank: int
    thread: int
    iteration: int
    first: bool
    """Whether it is this location's first work in its region in this iteration."""


class WorkChange(Protocol):
    """A pure change to the work of one region. Make it a frozen dataclass, so that equal twins are run once."""

    @property
    def region(self) -> str: ...

    def apply(self, work: Work, site: Site) -> Work: ...


class SiteChange:
    """A `WorkChange` that depends on the site alone, not on the work: a factor on it, and a stall after it.

    The compiled engine makes a table of these, with one row for all ranks that are alike. Any other change costs it
    a call of `apply` for each piece of work.
    """

    def __init_subclass__(cls) -> None:
        # A misspelt method would otherwise give a cause that does nothing.
        if all(getattr(cls, name) is getattr(SiteChange, name) for name in ("factor_at", "stall_s_at", "apply")):
            raise TypeError(f"{cls.__name__} changes nothing: define factor_at(self, site) or stall_s_at(self, site).")

    @property
    def ranks_apart(self) -> Collection[int] | None:
        """All ranks but these are alike. None if any may differ."""
        return None

    def factor_at(self, site: Site) -> float:
        return 1.0

    def stall_s_at(self, site: Site) -> float:
        return 0.0

    def apply(self, work: Work, site: Site) -> Work:
        factor, stall_s = self.factor_at(site), self.stall_s_at(site)
        work = work if factor == 1 else work.scaled(factor)
        return work._replace(stall_s=work.stall_s + stall_s) if stall_s else work
