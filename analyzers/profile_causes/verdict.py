"""The findings for a profile. The most specific cause comes first, and takes its time away from the later ones."""

import warnings

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.operations.summaries import clock_of
from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.imbalance import between_ranks, between_threads
from tracetruth.analyzers.profile_causes.remote import remote_costs
from tracetruth.analyzers.profile_causes.teams import lock_queues, serial_code
from tracetruth.analyzers.profile_causes.uses import Use
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.wording import numbered

# Slack that is left beside an excess has absorbed it, or could have. Less than this part of the excess is noise.
_SLACK_THAT_ABSORBS = 0.25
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
    findings = sorted((each for each in findings if _share(each) >= Thresholds.least_impact), key=_share, reverse=True)
    doubtful = [finding for finding in findings if _may_be_absorbed(run, finding)]
    findings = [finding for finding in findings if finding not in doubtful]
    _warn_of_what_is_open(run, findings, doubtful)
    return findings


def _may_be_absorbed(run: Breakdown, finding: Finding) -> bool:
    least_share = max(Thresholds.least_impact, _SLACK_THAT_ABSORBS * _share(finding))
    return slack_of(run, finding.ranks or ()) > least_share * run.runtime


def _share(finding: Finding) -> float:
    return float(finding.evidence["share_of_runtime"])


def _warn_of_what_is_open(run: Breakdown, findings: list[Finding], doubtful: list[Finding]) -> None:
    for finding in doubtful:
        message = (
            f"Possibly {finding.kind} in {finding.region} on {numbered('rank', finding.ranks)}, worth up to "
            f"{_share(finding):.0%} of the run. But slack may absorb it, and only a trace can tell."
        )
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    waiting = run.time[run.rows(Use.TEAM_WAIT, Use.OTHER_WAIT, Use.LOCK_WAIT)].sum(axis=0).mean() / run.runtime
    if not doubtful and waiting - sum(map(_share, findings)) > _UNEXPLAINED_WAITING:
        message = (
            f"The threads spend {waiting:.0%} of the run communicating or waiting, which is more than the profile can "
            "explain. A trace would show what they wait for."
        )
        warnings.warn(message, TracetruthWarning, stacklevel=2)


def slack_of(run: Breakdown, ranks: tuple[int, ...]) -> float:
    """The least slack that one of these ranks has."""
    masters = [team[0] for team in run.teams]
    is_chosen = np.isin(run.ranks, ranks)
    if is_chosen.all() or not is_chosen.any():
        return 0.0
    waits, work = (run.time[rows][:, masters] for rows in (run.rows(Use.OTHER_WAIT), run.is_work))
    # What even the quickest rank spends in a call is the call's own cost.
    beyond_transfers = (waits - waits.min(axis=1, keepdims=True)).sum(axis=0)
    # If every region ended in a barrier, a rank would wait this long for those with more work in it.
    for_others_work = (work.max(axis=1, keepdims=True) - work).sum(axis=0)
    return float((beyond_transfers - for_others_work)[is_chosen].min())
