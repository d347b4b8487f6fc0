"""Chains through a task graph, and how long a good scheduler would take over it."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.support.compiled import compiled


@dataclass(frozen=True, eq=False)
class Successors:
    """A graph in compressed rows: node `n` leads to `targets[starts[n]:starts[n + 1]]`."""

    starts: Ints
    targets: Ints
    predecessors: Ints
    """How many each node has."""
    order: Ints
    """Topological. Nodes on or behind a cycle, which only a damaged trace has, are left out."""

    @classmethod
    def of(cls, nodes: int, before: Ints, after: Ints) -> Self:
        starts = np.concatenate([[0], np.cumsum(np.bincount(before, minlength=nodes))])
        targets = after[np.argsort(before, kind="stable")].astype(np.int64)
        predecessors = np.bincount(after, minlength=nodes).astype(np.int32)
        return cls(starts, targets, predecessors, _topological(starts, targets, predecessors.copy()))

    def longest_chains(self, length_ns: Ints) -> tuple[Ints, Ints]:
        """For each node, the length of the longest chain that starts with it, and the next node of that chain."""
        return _longest_chains(self.starts, self.targets, self.order, length_ns)

    def critical_path_first(self, length_ns: Ints, chain_ns: Ints, phase: Ints, threads: Ints) -> Ints:
        """How long each phase takes on its `threads` if a free thread takes the ready node with the longest chain."""
        sources = np.flatnonzero(self.predecessors == 0)
        sources = sources[np.argsort(phase[sources], kind="stable")]
        firsts = np.searchsorted(phase[sources], np.arange(len(threads) + 1))
        waiting = self.predecessors.copy()
        return _list_schedule(self.starts, self.targets, waiting, length_ns, chain_ns, sources, firsts, threads)


@compiled
def visited(heads: Ints, following: Ints) -> Flags:
    """The nodes that are reached from `heads` by going to the `following` one until that is NONE."""
    reached = np.zeros(len(following), np.bool_)
    for node in heads:
        while node != NONE and not reached[node]:
            reached[node] = True
            node = following[node]
    return reached


@compiled
def _topological(starts: Ints, targets: Ints, waiting: Ints) -> Ints:
    order = np.empty(len(waiting), np.int32)
    found = 0
    for node in range(len(waiting)):
        if waiting[node] == 0:
            order[found] = node
            found += 1
    done = 0
    while done < found:
        for edge in range(starts[order[done]], starts[order[done] + 1]):
            waiting[targets[edge]] -= 1
            if waiting[targets[edge]] == 0:
                order[found] = targets[edge]
                found += 1
        done += 1
    return order[:found]


@compiled
def _longest_chains(starts: Ints, targets: Ints, order: Ints, length_ns: Ints) -> tuple[Ints, Ints]:
    chain_ns = np.zeros(len(length_ns), np.int64)
    following = np.full(len(length_ns), NONE, np.int64)
    for place in range(len(order) - 1, -1, -1):
        node = order[place]
        rest_ns = -1
        for edge in range(starts[node], starts[node + 1]):
            if chain_ns[targets[edge]] > rest_ns:
                rest_ns = chain_ns[targets[edge]]
                following[node] = targets[edge]
        chain_ns[node] = length_ns[node] + max(rest_ns, 0)
    return chain_ns, following


@compiled
def _list_schedule(
    starts: Ints,
    targets: Ints,
    waiting: Ints,
    length_ns: Ints,
    chain_ns: Ints,
    sources: Ints,
    firsts: Ints,
    threads: Ints,
) -> Ints:
    took_ns = np.zeros(len(threads), np.int64)
    # Numba learns a list's type from its first item.
    ready = [(0, 0) for _ in range(0)]
    running = [(0, 0) for _ in range(0)]
    for phase in range(len(threads)):
        for place in range(firsts[phase], firsts[phase + 1]):
            heapq.heappush(ready, (-chain_ns[sources[place]], sources[place]))
        now_ns = 0
        while ready or running:
            # Whatever ends now comes first, so that the choice is among all that is ready.
            if ready and len(running) < threads[phase] and not (running and running[0][0] == now_ns):
                node = heapq.heappop(ready)[1]
                heapq.heappush(running, (now_ns + length_ns[node], node))
                continue
            now_ns, node = heapq.heappop(running)
            for edge in range(starts[node], starts[node + 1]):
                waiting[targets[edge]] -= 1
                if waiting[targets[edge]] == 0:
                    heapq.heappush(ready, (-chain_ns[targets[edge]], targets[edge]))
        took_ns[phase] = now_ns
    return took_ns
