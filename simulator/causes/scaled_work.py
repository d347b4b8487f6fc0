"""The plainest change to a region's work, which several causes, twins and fixes make."""

from dataclasses import dataclass

from tracetruth.simulator.cause import InRegion
from tracetruth.simulator.engine.work import Site, SiteChange


@dataclass(frozen=True)
class ScaledWork(SiteChange):
    """`factor` times the work, where a cause applies or else everywhere."""

    region: str
    factor: float
    where: InRegion | None = None

    @property
    def ranks_apart(self) -> tuple[int, ...]:
        return (self.where.ranks if self.where else None) or ()

    def factor_at(self, site: Site) -> float:
        return self.factor if self.where is None or self.where.covers(site) else 1.0
