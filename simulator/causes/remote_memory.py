"""Code whose data lies in another socket's memory."""

from dataclasses import dataclass

from pydantic import Field

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause, InRegion
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site, Work
from tracetruth.simulator.machine.description import Machine
from tracetruth.support.errors import InputError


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
