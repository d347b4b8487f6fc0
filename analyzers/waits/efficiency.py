"""The efficiencies of the POP Centre of Excellence, over the iterations: start-up and shutdown are left out."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.model.run import Run


@dataclass(frozen=True)
class Efficiencies:
    load_balance: float
    """The mean over the maximum of the locations' useful time."""
    communication: float
    """That maximum over the elapsed time."""

    @property
    def parallel(self) -> float:
        return self.load_balance * self.communication


def efficiencies(run: Run) -> Efficiencies | None:
    """None for a run with no useful time. Locations that never run the application's code are not counted."""
    useful = np.flatnonzero((run.work.of_stretch != NONE) & (run.iterations.of_event != NONE))
    events = run.trace.events
    location, span_ns = events.location[useful], run.iterations.end_ns - run.iterations.start_ns
    useful_ns = np.bincount(location, events.until_next_ns()[useful])[np.unique(location)]
    if not useful_ns.any() or not span_ns:
        return None
    return Efficiencies(float(useful_ns.mean() / useful_ns.max()), min(1.0, float(useful_ns.max() / span_ns)))
