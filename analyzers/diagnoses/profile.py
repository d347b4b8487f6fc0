"""The causes of lost time in a profile."""

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile


def diagnose_profile(profile: Profile, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.profile_causes.verdict import diagnose

    return diagnose(profile)


ANALYZERS.add("profile", Analyzer("imbalance, serial code and remote memory in a profile", Profile, diagnose_profile))
