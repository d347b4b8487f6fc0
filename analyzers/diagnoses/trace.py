"""The causes of lost time in a trace."""

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace


def diagnose_trace(trace: Trace, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.study import Study
    from tracetruth.analyzers.verdict import diagnose

    return diagnose(Study(trace, options.iteration_region))


ANALYZERS.add("trace", Analyzer("the causes of lost time in a trace", Trace, diagnose_trace))
