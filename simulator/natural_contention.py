"""The contention that a machine with shared links or memory has by itself, so that the truth stays complete."""

from typing import Literal

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.description import UNLIMITED


class SharedByNature(Cause):
    """It may be anywhere in the program, so the truth gives the resource and no place."""

    resource: Literal["network", "memory"]

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        if self.resource == "memory":
            return setup.with_machine(socket_bandwidth=UNLIMITED)
        return setup.with_machine(link_bandwidth=UNLIMITED, oversubscription=None)

    def describe(self, survey: Survey) -> TrueCause:
        return TrueCause(kind=self.kind, resource=self.resource)


def natural_contention(setup: Setup, survey: Survey) -> list[Cause]:
    machine = setup.machine
    has_traffic = any(tally.nbytes for tallies in survey.tallies.values() for tally in tallies)
    causes: list[Cause] = []
    if min(machine.link_bandwidth, machine.uplink_bandwidth) < UNLIMITED and any(survey.placement.node):
        causes.append(SharedByNature(kind="contention", resource="network"))
    if machine.socket_bandwidth < UNLIMITED and has_traffic:
        causes.append(SharedByNature(kind="contention", resource="memory"))
    return causes
