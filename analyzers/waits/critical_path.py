"""The critical path: the chain of work, from the start of the run to its end, that never waits."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Columns, Ints
from tracetruth.model.run import Run


@dataclass(frozen=True, eq=False)
class CriticalPath(Columns):
    """The intervals that the path spends on one location, in order. Each begins when the one before it ends."""

    location: Ints
    begin_ns: Ints
    end_ns: Ints


def critical_path(run: Run) -> CriticalPath:
    graph = run.dependences
    firsts, lasts = graph.critical_path()
    begins = np.where(graph.released_by[firsts] == NONE, firsts, graph.released_by[firsts])
    return CriticalPath(run.trace.events.location[lasts], graph.time_ns[begins], graph.time_ns[lasts])
