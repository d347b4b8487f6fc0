"""Our own analyzers, which sit the exam like anyone else's."""

from typing import Any

from tracetruth.data.experiment import Experiment
from tracetruth.harness import defaults
from tracetruth.harness.detectors.detector import DETECTORS, Detector


def diagnose(data: Any) -> Any:
    from tracetruth.analyzers.analysis import analyze

    if isinstance(data, Experiment):
        from tracetruth.analyzers.causal.graph.discovery import discover

        return discover(data)
    return analyze(data)


DETECTORS.add(defaults.DETECTOR, Detector(diagnose, description="the built-in diagnosis, as in `tracetruth analyze`"))
