"""The efficiencies of the POP Centre of Excellence, over the iterations: start-up and shutdown are left out."""

from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.data.region_kinds import works_for_caller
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
    trace, events, is_useful = run.trace, run.trace.events, run.work.of_stretch != NONE
    if trace.is_stream.any():
        # A host and its GPU take turns, so the host's waiting stands for the kernels.
        offloads = np.array([works_for_caller(region) for region in trace.definitions.regions])[trace.visits.region]
        is_useful = (is_useful | np.append(offloads, False)[trace.running]) & ~trace.is_stream[events.location]
    useful = np.flatnonzero(is_useful & (run.iterations.of_event != NONE))
    location, span_ns = events.location[useful], run.iterations.end_ns - run.iterations.start_ns
    useful_ns = np.bincount(location, events.until_next_ns()[useful])[np.unique(location)]
    if not useful_ns.any() or not span_ns:
        return None
    return Efficiencies(float(useful_ns.mean() / useful_ns.max()), min(1.0, float(useful_ns.max() / span_ns)))
