"""Adapters for the libraries ruptures and causal-learn. They call the real ones, where those are installed."""

from functools import partial
from importlib.util import find_spec
from math import log

import numpy as np

from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.columns import Floats
from tracetruth.data.experiment import Experiment
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detector import DETECTORS, Detector

# Without a least effect, correlated noise alone gives change points in most steady series.
LEAST_RISE = 0.05
SHORTEST_SEGMENT = 3


def _missing(module: str) -> str | None:
    return None if find_spec(module) else "it needs: pip install 'tracetruth[peers]'"


def ruptures_degradations(trace: Trace) -> list[Finding]:
    """PELT on each region's time per iteration and location. The series are cut out by our own code."""
    from tracetruth.analyzers.study import Study

    study, findings = Study(trace), []
    for region in study.regions:
        rises = {place: onset for place, row in enumerate(study.work_s(region)) if (onset := _lasting_rise(row))}
        if rises:
            ranks = tuple(sorted({int(trace.rank_of[place]) for place in rises}))
            span = int(np.median(list(rises.values()))), study.iterations.count - 1
            findings.append(Finding(kind="degradation", region=region, ranks=ranks, iterations=span))
    return findings


def _lasting_rise(series: Floats) -> int | None:
    """The change point after which every segment lies above the first."""
    import ruptures

    if len(series) < 2 * SHORTEST_SEGMENT or not series.std():
        return None
    search = ruptures.KernelCPD(kernel="linear", min_size=SHORTEST_SEGMENT).fit((series - series.mean()) / series.std())
    *changes, _ = search.predict(pen=2 * log(len(series)))
    levels = [np.median(segment) for segment in np.split(series, changes)]
    lasting = (int(at) for number, at in enumerate(changes, 1) if min(levels[number:]) > (1 + LEAST_RISE) * levels[0])
    return next(lasting, None)


def causal_learn(method: str, experiment: Experiment) -> CausalGraph:
    from tracetruth.harness.causal_learn import causal_learn_graph

    return causal_learn_graph(experiment, method)


DETECTORS.add(
    "ruptures",
    Detector(
        ruptures_degradations,
        description="peer: lasting rises, by ruptures' PELT",
        coverage=Coverage(kinds=("degradation",), inputs=("trace",), fields=("kind", "region", "ranks", "iterations")),
        missing=partial(_missing, "ruptures"),
    ),
)
for _method in ("pc", "ges", "boss"):
    DETECTORS.add(
        f"causal-learn-{_method}",
        Detector(
            partial(causal_learn, _method),
            description=f"peer: causal-learn's {_method.upper()}, on log data with the knobs known",
            coverage=Coverage(inputs=("table",)),
            missing=partial(_missing, "causallearn"),
        ),
    )
