"""Capacity that overlapping flows share: network links and memory buses.

Flows are fluid and max-min fair. Whenever one starts or ends, the rates of all that it can affect are worked out anew.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tracetruth.simulator.engine.clock import Clock

# Rounding must not turn a flow that ends on a whole nanosecond into one that ends a nanosecond later.
_ROUNDING_NS = 1e-3


@dataclass(eq=False)
class Resource:
    capacity: float
    """Bytes per nanosecond."""
    flows: dict["Flow", None] = field(default_factory=dict)
    """A dict for its order, which keeps runs repeatable."""
    carried_bytes: float = 0.0


@dataclass(eq=False, slots=True)
class Flow:
    resources: Sequence[Resource]
    remaining_bytes: float
    top_rate: float
    """Its rate when it is alone, in bytes per nanosecond."""
    on_end: Callable[[int], object] | None = None
    rate: float = 0.0
    updated_ns: int = 0
    end_ns: float = math.inf


class Sharing:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._flows: dict[Flow, None] = {}
        self._alarm_ns = math.inf

    def start(self, flow: Flow, time_ns: int) -> None:
        self._clock.call_at(time_ns, lambda: self._add(flow))

    def stop(self, flow: Flow, time_ns: int) -> None:
        """End a flow that has no end of its own, such as another job's traffic."""
        self._clock.call_at(time_ns, lambda: self._remove([flow]))

    def _add(self, flow: Flow) -> None:
        flow.updated_ns = int(self._clock.now)
        self._flows[flow] = None
        for resource in flow.resources:
            resource.flows[flow] = None
        self._share_again([flow])

    def _remove(self, ended: list[Flow]) -> None:
        now = int(self._clock.now)
        for flow in ended:
            _advance(flow, now)
            del self._flows[flow]
            for resource in flow.resources:
                del resource.flows[flow]
        self._share_again([other for flow in ended for resource in flow.resources for other in resource.flows])
        for flow in ended:
            if flow.on_end:
                flow.on_end(now)

    def _share_again(self, changed: list[Flow]) -> None:
        now = int(self._clock.now)
        flows = _connected(changed)
        for flow in flows:
            _advance(flow, now)
        _share_fairly(flows)
        for flow in flows:
            if flow.remaining_bytes < math.inf:
                flow.end_ns = now + math.ceil(flow.remaining_bytes / flow.rate - _ROUNDING_NS)
        next_end_ns = min((flow.end_ns for flow in self._flows), default=math.inf)
        if next_end_ns < self._alarm_ns:
            self._alarm_ns = next_end_ns
            self._clock.call_at(int(next_end_ns), self._end_due_flows)

    def _end_due_flows(self) -> None:
        now = self._clock.now
        if now == self._alarm_ns:
            self._alarm_ns = math.inf
            self._remove([flow for flow in self._flows if flow.end_ns <= now])


def _advance(flow: Flow, now: int) -> None:
    moved = min(flow.remaining_bytes, flow.rate * (now - flow.updated_ns))
    flow.remaining_bytes -= moved
    flow.updated_ns = now
    for resource in flow.resources:
        resource.carried_bytes += moved


def _connected(start: list[Flow]) -> list[Flow]:
    """The flows that share a resource with these, directly or through others."""
    found = dict.fromkeys(start)
    queue, seen = list(found), set()
    for flow in queue:
        for resource in flow.resources:
            if resource not in seen:
                seen.add(resource)
                queue += [other for other in resource.flows if other not in found]
                found.update(resource.flows)
    return queue


def _share_fairly(flows: list[Flow]) -> None:
    """Progressive filling: raise all rates together, and fix those that reach their top rate or fill a resource."""
    spare = {resource: resource.capacity for flow in flows for resource in flow.resources}
    users = {resource: len(resource.flows) for resource in spare}
    rising = dict.fromkeys(flows)
    while rising:
        tightest = min(users, key=lambda resource: spare[resource] / users[resource])
        level = spare[tightest] / users[tightest]
        limited = [flow for flow in rising if flow.top_rate <= level]
        for flow in limited or [flow for flow in tightest.flows if flow in rising]:
            flow.rate = min(level, flow.top_rate)
            del rising[flow]
            for resource in flow.resources:
                spare[resource] -= flow.rate
                users[resource] -= 1
                if not users[resource]:
                    del users[resource]
