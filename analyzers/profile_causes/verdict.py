"""The findings for a profile. The most specific cause comes first, and takes its time away from the later ones."""

import warnings

from tracetruth.analyzers.operations.summaries import clock_of
from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.imbalance import between_ranks, between_threads
from tracetruth.analyzers.profile_causes.remote import remote_costs
from tracetruth.analyzers.profile_causes.teams import lock_queues, serial_code
from tracetruth.analyzers.profile_causes.uses import Use
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError, TracetruthWarning

# Causes of 2% of the runtime must be found, and the estimate may be a fifth too low.
_LEAST_IMPACT = 0.015
# Waiting beyond this share that no finding explains is worth a word, since silence would read as health.
_UNEXPLAINED_WAITING = 0.15


def diagnose(profile: Profile) -> list[Finding]:
    """Imbalance, serial code, lock queues and remote memory. What changes over time needs a trace."""
    clock = clock_of(profile)
    if clock is None:
        metrics = ", ".join(profile.values)
        raise InputError(f"A diagnosis needs the metric time or PAPI_TOT_CYC, and the profile has only {metrics}.")
    run = Breakdown(profile, clock)
    if run.runtime <= 0:
        return []
    findings, time = [], run.time.copy()
    for cost in remote_costs(run):
        findings.append(cost.finding)
        time[cost.rows] *= 1 - cost.lost_share
    for search in (serial_code, lock_queues, between_threads, between_ranks):
        findings += search(run, time)
    findings = sorted((each for each in findings if _share(each) >= _LEAST_IMPACT), key=_share, reverse=True)
    _warn_of_unexplained_waiting(run, findings)
    return findings


def _share(finding: Finding) -> float:
    return float(finding.evidence["share_of_runtime"])


def _warn_of_unexplained_waiting(run: Breakdown, findings: list[Finding]) -> None:
    waiting = run.time[run.rows(Use.TEAM_WAIT, Use.OTHER_WAIT, Use.LOCK_WAIT)].sum(axis=0).mean() / run.runtime
    if waiting - sum(map(_share, findings)) > _UNEXPLAINED_WAITING:
        message = (
            f"The threads spend {waiting:.0%} of the run communicating or waiting, which is more than the profile can "
            "explain. A trace would show what they wait for."
        )
        warnings.warn(message, TracetruthWarning, stacklevel=2)
