"""The causes of lost time in a table of per-iteration values."""

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import PhaseProfile


def diagnose_series(profile: PhaseProfile, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.dynamics.lockstep import diagnose_phases

    return diagnose_phases(profile)


ANALYZERS.add("series", Analyzer("the causes of lost time in per-iteration values", PhaseProfile, diagnose_series))
