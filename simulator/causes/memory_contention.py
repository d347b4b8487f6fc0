"""Work that waits for memory: in the queue for its socket's bus, or because its data lies in another socket."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field, PositiveFloat

from tracetruth.data.finding import Members, Span
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.causes.victims import check_place, dominant_region
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.simulator.machine.background import MOST_FLOWS, ROOM_TO_SPARE, BackgroundLoad
from tracetruth.simulator.machine.description import UNLIMITED, Machine
from tracetruth.simulator.machine.hardware import Bottleneck
from tracetruth.support.errors import InputError


@CAUSES.register("contention/memory")
class MemoryContention(Cause):
    """Queueing on these ranks' sockets: their own `streams` at once, or a noisy `neighbour` on each."""

    resource: Literal["memory"] = "memory"
    pattern: Literal["streams", "neighbour"] = "streams"
    ranks: Members | None = None
    region: str | None = None
    """For the truth, which otherwise names the region with the most memory traffic."""
    iterations: Span | None = None
    saturating_cores: PositiveFloat | None = None
    """How many streaming cores fill the bus. By default half of those in use, and beside a neighbour all of them."""
    flows: int = Field(default=2, gt=0, le=MOST_FLOWS)
    """Of the neighbour."""

    def check(self, survey: Survey) -> None:
        if self.iterations and self.pattern == "streams":
            raise InputError("Streams contend for the whole run. Leave `iterations` out, or use pattern = 'neighbour'.")
        check_place(self.ranks, self.iterations, survey)
        if not self._bytes_by_region(survey):
            raise InputError(
                "These ranks' work has no memory traffic to slow down. It needs a program that gives its work as "
                "instructions and bytes, such as `particles`."
            )
        dominant_region(self._bytes_by_region(survey), self.region)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        ranks = self._ranks(survey)
        in_use = len(ranks) * min(setup.threads, setup.machine.cores_per_socket) / len(self._sockets(survey))
        cores = self.saturating_cores or (in_use if self.pattern == "neighbour" else max(1.0, in_use / 2))
        bandwidth = cores * setup.machine.core_bandwidth
        if self.pattern == "neighbour":
            load = BackgroundLoad(("memory",), ranks, self.iterations or (0, survey.iterations), self.flows, bandwidth)
            setup = replace(setup, background=(*setup.background, load))
            bandwidth = min(setup.machine.socket_bandwidth, ROOM_TO_SPARE)
        return _with_bus(setup, ranks, bandwidth)

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        is_shared = setup.machine.socket_bandwidth < UNLIMITED
        return _with_bus(setup, self._ranks(survey), UNLIMITED) if is_shared else setup

    def describe(self, survey: Survey) -> TrueCause:
        region = dominant_region(self._bytes_by_region(survey), self.region)
        return TrueCause.model_validate(
            {
                "kind": "contention",
                "resource": "memory",
                **({"region": region} if region else {}),
                "ranks": [rank for rank in self._ranks(survey) if not region or rank in survey.ranks_in(region)],
                "iterations": self.iterations or ((0, survey.iterations - 1) if survey.iterations else None),
            }
        )

    def _sockets(self, survey: Survey) -> set[int]:
        return {survey.placement.socket(rank) for rank in self.ranks or range(survey.ranks)}

    def _ranks(self, survey: Survey) -> tuple[int, ...]:
        sockets = self._sockets(survey)
        return tuple(rank for rank in range(survey.ranks) if survey.placement.socket(rank) in sockets)

    def _bytes_by_region(self, survey: Survey) -> dict[str, float]:
        ranks = set(self._ranks(survey))
        totals = {name: sum(each.nbytes for each in own if each.rank in ranks) for name, own in survey.tallies.items()}
        return {name: nbytes for name, nbytes in totals.items() if nbytes}


def _with_bus(setup: Setup, ranks: tuple[int, ...], bandwidth: float) -> Setup:
    return replace(setup, bottlenecks=(*setup.bottlenecks, Bottleneck("memory", ranks, bandwidth)))


@CAUSES.register("remote_memory")
class RemoteMemory(InRegion, Cause):
    """On these ranks and threads, `share` of the region's memory traffic goes to another NUMA domain."""

    share: float = Field(default=1.0, gt=0, le=1)
    streaming: float = Field(default=1.0, gt=0, le=1)
    """For work that states no traffic: the share of its time that local traffic takes. At 1, memory is its limit."""

    def present(self, setup: Setup, survey: Survey) -> Setup:
        if setup.machine.core_bandwidth == float("inf"):
            raise InputError("Remote memory costs nothing on this machine. Set core_bandwidth under [machine].")
        return setup.with_work_change(_Placed(self.region, self, setup.machine, self.share))

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return setup.with_work_change(_Placed(self.region, self, setup.machine, 0.0))

    def describe(self, survey: Survey) -> TrueCause:
        return self.located(survey)


@dataclass(frozen=True)
class _Placed:
    region: str
    cause: RemoteMemory
    machine: Machine
    remote: float

    def apply(self, work: Work, site: Site) -> Work:
        # Every thread gets the traffic, so that only its placement sets the culprits apart.
        machine = self.machine
        nbytes = work.nbytes or machine.seconds_for(work) * self.cause.streaming * machine.core_bandwidth
        return work._replace(nbytes=nbytes, remote=max(work.remote, self.remote * self.cause.covers(site)))
