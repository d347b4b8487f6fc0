"""A change to a run, and the wall time that it saves. `analyze`, `replay` and `compare` all price changes here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import Floats, Ints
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
