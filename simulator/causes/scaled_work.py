"""The plainest change to a region's work, which several causes, twins and fixes make."""

from dataclasses import dataclass

from tracetruth.simulator.cause import InRegion
from tracetruth.simulator.engine.work import Site, Work


@dataclass(frozen=True)
class ScaledWork:
    """`factor` times the work, where a cause applies or else everywhere."""

    region: str
    factor: float
    where: InRegion | None = None

    def apply(self, work: Work, site: Site) -> Work:
        return work.scaled(self.factor) if self.where is None or self.where.covers(site) else work
