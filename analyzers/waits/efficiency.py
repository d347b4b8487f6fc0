"""The efficiencies of the POP Centre of Excellence, over the iterations: start-up and shutdown are left out."""

from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.study import Study
from tracetruth.data.columns import NONE


@dataclass(frozen=True)
class Efficiencies:
    load_balance: float
    """The mean over the maximum of the locations' useful time."""
    communication: float
    """That maximum over the elapsed time."""

    @property
    def parallel(self) -> float:
        return self.load_balance * self.communication


def efficiencies(study: Study) -> Efficiencies | None:
    """None for a run with no useful time. Locations that never run the application's code are not counted."""
    useful = np.flatnonzero((study.work.of_stretch != NONE) & (study.iterations.of_event != NONE))
    events = study.trace.events
    useful_s = np.bincount(events.location[useful], events.until_next_ns()[useful])[np.unique(events.location[useful])]
    if not useful_s.any() or not study.iterations.span_s:
        return None
    useful_s /= 1e9
    return Efficiencies(float(useful_s.mean() / useful_s.max()), min(1.0, useful_s.max() / study.iterations.span_s))
