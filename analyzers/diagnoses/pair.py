"""What got slower between the two versions of a pair."""

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.finding import Finding
from tracetruth.data.pair import Pair


def diagnose_pair(pair: Pair, options: AnalysisOptions) -> tuple[Finding, ...]:
    from tracetruth.analyzers.comparison.comparing import compare

    return compare(pair.before, pair.after, iteration_region=options.iteration_region).findings


ANALYZERS.add("pair", Analyzer("the code that got slower between two versions", Pair, diagnose_pair))
