"""A machine during one run: the routes between ranks, and the links and memory buses that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracetruth.simulator.engine.clock import Clock, to_ns
from tracetruth.simulator.machine.description import UNLIMITED, LogGP, Machine
from tracetruth.simulator.machine.placement import Placement
from tracetruth.simulator.machine.sharing import Flow, Resource, Sharing


@dataclass(frozen=True, slots=True)
class Route:
    latency_ns: int
    overhead_ns: int
    gap_ns: int
    ns_per_byte: float
    answer_ns: int
    """From the match of a rendezvous until its data can leave."""
    links: tuple[Resource, ...] = ()
    """The shared ones. With none, the end of a transfer is known when it starts."""


class Bottleneck(NamedTuple):
    """One sort of resource, of some ranks, with another bandwidth than the machine's."""

    sort: str
    ranks: tuple[int, ...]
    bandwidth: float


class Hardware:
    def __init__(self, machine: Machine, placement: Placement, clock: Clock, bottlenecks: Sequence[Bottleneck]) -> None:
        self.machine = machine
        self.placement = placement
        self.sharing = Sharing(clock)
        self._bandwidths = {
            "memory": machine.socket_bandwidth,
            **dict.fromkeys(("node in", "node out"), machine.link_bandwidth),
            **dict.fromkeys(("switch in", "switch out"), machine.uplink_bandwidth),
        }
        self._exceptions = {
            (sort, placement.number_of(sort, rank)): bandwidth
            for sort, ranks, bandwidth in bottlenecks
            for rank in ranks
        }
        limits = [*self._bandwidths.items(), *((sort, bandwidth) for sort, _, bandwidth in bottlenecks)]
        self.shares_links = any(sort != "memory" and bandwidth < UNLIMITED for sort, bandwidth in limits)
        self.shares_memory = any(sort == "memory" and bandwidth < UNLIMITED for sort, bandwidth in limits)
        self.within_node = _route(machine.within_node)
        self.within_switch = _route(machine.between_nodes)
        self.between_switches = _route(machine.between_nodes, machine.switch_latency_s)
        self._resources: dict[tuple[str, int], Resource] = {}

    def route(self, sender: int, receiver: int) -> Route:
        node, switch = self.placement.node, self.placement.switch
        if node[sender] == node[receiver]:
            return self.within_node
        crosses_switches = switch[sender] != switch[receiver]
        route = self.between_switches if crosses_switches else self.within_switch
        if not self.shares_links:
            return route
        links = self.resource("node out", node[sender]) + self.resource("node in", node[receiver])
        if crosses_switches:
            links += self.resource("switch out", switch[sender]) + self.resource("switch in", switch[receiver])
        return replace(route, links=links)

    def resource(self, sort: str, number: int) -> tuple[Resource, ...]:
        """A socket's "memory", or "node in", "node out", "switch in" or "switch out"; nothing if it is unlimited."""
        bandwidth = self._exceptions.get((sort, number), self._bandwidths[sort])
        if bandwidth == UNLIMITED:
            return ()
        return (self._resources.setdefault((sort, number), Resource(bandwidth / 1e9)),)

    def transfer(self, route: Route, nbytes: int, start_ns: int, on_end: Callable[[int], object]) -> None:
        """Call `on_end` with the time at which the last byte leaves: at once, or when shared links have decided it."""
        if route.links and nbytes:
            top_rate = 1 / route.ns_per_byte if route.ns_per_byte else UNLIMITED
            self.sharing.start(Flow(route.links, nbytes, top_rate, on_end), start_ns)
        else:
            on_end(start_ns + round(nbytes * route.ns_per_byte))


def _route(costs: LogGP, extra_latency_s: float = 0.0) -> Route:
    latency_ns = to_ns(costs.latency_s + extra_latency_s)
    return Route(
        latency_ns,
        to_ns(costs.overhead_s),
        to_ns(costs.gap_s),
        1e9 / costs.bandwidth,
        latency_ns + to_ns(costs.handshake_s),
    )
