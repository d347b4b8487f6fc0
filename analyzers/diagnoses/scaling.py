"""Algorithm switches and scalability bugs in a scaling experiment."""

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Models


def _diagnose(data: Measurements | Models, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.scaling.findings import scaling_findings

    return scaling_findings(data, options.target)


ANALYZERS.add("scaling", Analyzer("algorithm switches and scalability bugs in a sweep", Measurements, _diagnose))
ANALYZERS.add("scaling-models", Analyzer("the same in saved models", Models, _diagnose))
