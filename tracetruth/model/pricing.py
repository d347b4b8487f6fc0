"""A change to a run, and the wall time that it saves. `analyze`, `replay` and `compare` all price changes here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.model.dependences import Dependences
from tracetruth.model.run import Run


@dataclass(frozen=True, eq=False)
class Change:
    """What a fix would do to the costs of a run's stretches. A stretch may be listed more than once."""

    stretches: Ints
    removed_ns: Ints | Floats
    """Negative where work would move to."""

    @staticmethod
    def joined(changes: Sequence["Change"]) -> "Change":
        stretches = np.concatenate([change.stretches for change in changes])
        return Change(stretches, np.concatenate([change.removed_ns for change in changes], dtype=np.float64))

    @property
    def most_saved_s(self) -> float:
        """All the time that it removes, which bounds the wall time that it saves."""
        return float(np.maximum(self.removed_ns, 0).sum()) / 1e9

    def apply(self, cost_ns: Ints) -> None:
        """Change these costs in place. None falls below zero, unless clock error had put it there."""
        least_ns = np.minimum(cost_ns[self.stretches], 0)
        np.subtract.at(cost_ns, self.stretches, np.rint(self.removed_ns).astype(np.int64))
        cost_ns[self.stretches] = np.maximum(cost_ns[self.stretches], least_ns)


def costs_after(run: Run, changes: Iterable[Change]) -> Ints:
    """The cost of each stretch."""
    cost_ns = run.dependences.cost_ns.copy()
    for change in changes:
        change.apply(cost_ns)
    return cost_ns


def retimed(run: Run, *changes: Change) -> Ints:
    """When each event would happen after these changes."""
    return run.dependences.retimed(costs_after(run, changes))


def saving_s(run: Run, *changes: Change) -> float:
    """The wall time that these changes would save together."""
    graph = run.dependences
    return (graph.end_ns(graph.time_ns) - graph.end_ns(retimed(run, *changes))) / 1e9


def changed_graph(run: Run, changes: Sequence[Change]) -> Dependences:
    """The run's dependences after these changes, in which other events may be the last that a call waits for."""
    graph = run.dependences
    if not changes:
        return graph
    cost_ns, edges = costs_after(run, changes), graph.edges
    time_ns, last_source = graph.retimed(cost_ns), np.full(edges.groups, NONE)
    order = np.argsort(time_ns[edges.source_event], kind="stable")
    last_source[edges.source_group[order]] = edges.source_event[order]
    source, target = last_source[edges.target_group], edges.target_event
    # An edge that closes a cycle, as bad clocks can make one, was not waited for.
    position = np.empty(len(time_ns), np.int32)
    position[graph.order] = np.arange(len(time_ns), dtype=np.int32)
    waited = (source != NONE) & (position[source] < position[target])
    waited &= np.where(graph.is_first[target], graph.released_by[target] != NONE, time_ns[source] > time_ns[target - 1])
    order = np.flatnonzero(waited)[np.argsort(time_ns[source[waited]], kind="stable")]
    released_by = np.full_like(graph.released_by, NONE)
    released_by[target[order]] = source[order]
    return replace(graph, time_ns=time_ns, released_by=released_by, cost_ns=cost_ns)
