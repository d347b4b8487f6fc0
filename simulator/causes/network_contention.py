"""Messages that queue for a shared link. Its twin is the same program with that link unshared."""

from collections import Counter
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from tracetruth.data.columns import Ints
from tracetruth.data.finding import Members, Span
from tracetruth.data.truth import TrueCause
from tracetruth.model.work import find_work
from tracetruth.simulator.cause import CAUSES, Cause
from tracetruth.simulator.causes.victims import check_place, dominant_region
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.background import MOST_FLOWS, ROOM_TO_SPARE, BackgroundLoad
from tracetruth.simulator.machine.description import UNLIMITED
from tracetruth.simulator.machine.hardware import Bottleneck
from tracetruth.support.errors import InputError

_SORTS = {"incast": ("node in",), "uplink": ("switch in", "switch out"), "traffic": ("node in", "node out")}


class _Use(NamedTuple):
    """A rank's use of a congested link."""

    region: str
    rank: int
    peer: int
    nbytes: int


@CAUSES.register("contention/network")
class NetworkContention(Cause):
    """Queueing on a link: an `incast` on these ranks' nodes, an oversubscribed `uplink`, or another job's `traffic`."""

    resource: Literal["network"] = "network"
    pattern: Literal["incast", "uplink", "traffic"] = "incast"
    ranks: Members | None = None
    """The links are those of these ranks' nodes or switches."""
    region: str | None = None
    """For the truth, which otherwise names the region that uses the links most."""
    iterations: Span | None = None
    flows: int = Field(default=3, gt=0, le=MOST_FLOWS)
    """Of the other job, on each link."""
    oversubscription: PositiveFloat = 4.0

    def check(self, survey: Survey) -> None:
        if self.iterations and self.pattern != "traffic":
            raise InputError(
                f"An {self.pattern} lasts the whole run. Leave `iterations` out, or use pattern = 'traffic'."
            )
        check_place(self.ranks, self.iterations, survey)
        uses = self._uses(survey)
        if not uses:
            needs = "nodes_per_switch and several switches" if self.pattern == "uplink" else "several nodes"
            users = "Fewer than two senders" if self.pattern == "incast" else "No messages"
            raise InputError(
                f"{users} use these ranks' links. "
                f"It needs a [machine] with {needs}, such as one with ranks_per_node = 1."
            )
        dominant_region(_bytes_by_region(uses), self.region)

    def present(self, setup: Setup, survey: Survey) -> Setup:
        machine = setup.machine
        bandwidth = min(machine.link_bandwidth, machine.between_nodes.bandwidth)
        if bandwidth == UNLIMITED or not setup.parameters.get("new_network", True):
            raise InputError('Network contention needs a machine with a finite bandwidth, such as preset = "cluster".')
        if self.pattern == "uplink":
            bandwidth *= (machine.nodes_per_switch or 1) / self.oversubscription
        if self.pattern == "traffic":
            span = self.iterations or (0, survey.iterations)
            load = BackgroundLoad(_SORTS[self.pattern], self._ranks(survey), span, self.flows, bandwidth)
            setup = replace(setup, background=(*setup.background, load))
            bandwidth = min(machine.link_bandwidth, ROOM_TO_SPARE)
        return self._with_links(setup, survey, bandwidth)

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        shares_links = min(setup.machine.link_bandwidth, setup.machine.uplink_bandwidth) < UNLIMITED
        return self._with_links(setup, survey, UNLIMITED) if shares_links else setup

    def describe(self, survey: Survey) -> TrueCause:
        uses = self._uses(survey)
        region = dominant_region(_bytes_by_region(uses), self.region)
        return TrueCause.model_validate(
            {
                "kind": "contention",
                "resource": "network",
                **({"region": region} if region else {}),
                "ranks": sorted({use.rank for use in uses if region in (None, use.region)}),
                "iterations": self.iterations or ((0, survey.iterations - 1) if survey.iterations else None),
            }
        )

    def _ranks(self, survey: Survey) -> tuple[int, ...]:
        return self.ranks or tuple(range(survey.ranks))

    def _with_links(self, setup: Setup, survey: Survey, bandwidth: float) -> Setup:
        links = (Bottleneck(sort, self._ranks(survey), bandwidth) for sort in _SORTS[self.pattern])
        return replace(setup, bottlenecks=(*setup.bottlenecks, *links))

    def _uses(self, survey: Survey) -> list[_Use]:
        owner = survey.placement.switch if self.pattern == "uplink" else survey.placement.node
        congested = {owner[rank] for rank in self._ranks(survey)}
        uses = [
            use
            for use in _all_uses(survey, inbound_only=self.pattern == "incast")
            if owner[use.rank] in congested and owner[use.peer] != owner[use.rank]
        ]
        if self.pattern != "incast":
            return uses
        flows = {(use.region, owner[use.rank], use.peer) for use in uses}
        senders = Counter((region, node) for region, node, _ in flows)
        return [use for use in uses if senders[use.region, owner[use.rank]] > 1]


def _all_uses(survey: Survey, inbound_only: bool) -> list[_Use]:
    trace = survey.trace()
    work, messages, collectives = find_work(trace), trace.messages, trace.collectives
    totals: Counter[tuple[int, int, int]] = Counter()

    def add(calls: Ints, ranks: Ints, peers: Ints, nbytes: Ints) -> None:
        regions = work.of_stretch[trace.visits.leave_event[calls]]
        for region, rank, peer, size in np.column_stack([regions, ranks, peers, nbytes]).tolist():
            totals[region, rank, peer] += size

    senders, receivers = trace.rank_of[messages.sender], trace.rank_of[messages.receiver]
    add(messages.receive_visit, receivers, senders, messages.nbytes)
    if not inbound_only:
        add(messages.send_visit, senders, receivers, messages.nbytes)
    for number, communicator in enumerate(trace.definitions.communicators):
        rows = collectives.take(collectives.communicator == number)
        nbytes = rows.received_bytes + (0 if inbound_only else rows.sent_bytes)
        for peer in communicator.members:
            add(rows.visit, trace.rank_of[rows.location], np.full(len(rows), peer), nbytes // len(communicator.members))
    return [_Use(work.names[region], rank, peer, nbytes) for (region, rank, peer), nbytes in totals.items() if nbytes]


def _bytes_by_region(uses: list[_Use]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for use in uses:
        totals[use.region] += use.nbytes
    return totals
