"""Each loss as a change to the whole run's dependences, which says what it costs once MPI's slack is counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tracetruth.analyzers.stage import Change, Claim
from tracetruth.analyzers.study import Study
from tracetruth.analyzers.tasks.code import Setting
from tracetruth.analyzers.tasks.findings import describe, describe_serial
from tracetruth.analyzers.tasks.losses import find_losses
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.serial import find_serial_code
from tracetruth.analyzers.tasks.series import Account, Loss
from tracetruth.data.columns import NONE


def thread_claims(study: Study) -> Iterator[Claim]:
    account = Account(Paths(study.trace))
    in_teams = (account.codes[code] for code in account.rows["code"].unique())
    study.pooled |= {code.region.name for code in in_teams if code.is_users and code.setting != Setting.SHARED}
    claims = list(_claims(study, account))
    # The stages that follow need the memory.
    del account, in_teams
    for claim, is_real in claims:
        assert claim.change is not None
        before_ns = study.remaining_ns[claim.change.stretches]
        yield claim
        if not is_real:
            study.remaining_ns[claim.change.stretches] = before_ns
            if claim.finding.ranks is not None:
                # Otherwise these ranks' longer chain or lock would be reported again, as an imbalance among ranks.
                study.remaining_ns[study.stretches(claim.finding.region or "")] = 0


def _claims(study: Study, account: Account) -> Iterator[tuple[Claim, bool]]:
    """Each claim, and whether its change is what the fix does to the work, rather than a stand-in to weigh it by."""
    groups: dict[tuple[str, str], list[Loss]] = defaultdict(list)
    for loss in find_losses(account):
        groups[loss.kind, loss.code.region.name].append(loss)
    for (kind, region), losses in groups.items():
        finding = describe(losses, study.trace.ranks)
        if kind == "imbalance" and finding.threads is not None:
            yield Claim(finding, _levelled(account.paths, region, losses)), True
        else:
            study.pooled |= {region} if kind == "imbalance" else set()
            yield Claim(finding, _shortened(study, account.paths, losses)), False
    for serial in find_serial_code(account.paths, study.iterations.of_event):
        yield Claim(describe_serial(serial, study.trace.ranks), Change(serial.stretches, serial.saving_ns)), False


def _shortened(study: Study, paths: Paths, losses: Sequence[Loss]) -> Change:
    """A fix moves tasks between threads, which a change cannot. So all that happens in a phase shrinks alike."""
    share = np.zeros(len(paths.phases))
    for loss in losses:
        share[loss.series.phases] += loss.saving_ns / paths.phases.wall_ns[loss.series.phases].clip(min=1)
    cost_ns, firsts = study.dependences.cost_ns, paths.strands.first_event
    affected = np.zeros(len(cost_ns), dtype=bool)
    affected[firsts[0] :] = np.repeat(share[paths.phase] > 0, np.diff(firsts, append=len(cost_ns)))
    stretches = np.flatnonzero(affected & (paths.threads.member != NONE) & (cost_ns > 0))
    phase = paths.phase[np.searchsorted(firsts, stretches, side="right") - 1]
    return Change(stretches, cost_ns[stretches] * share[phase].clip(max=1))


def _levelled(paths: Paths, region: str, losses: Sequence[Loss]) -> Change:
    """Each thread gets the team's mean of the region's work."""
    in_region = np.array([code.region.name == region for code in paths.codes.all])[paths.pieces.code]
    phases = np.concatenate([loss.series.phases for loss in losses])
    pieces = paths.pieces.take(in_region & np.isin(paths.phase[paths.pieces.strand], phases))
    phase, length_ns = paths.phase[pieces.strand], pd.Series(pieces.length_ns)
    own_ns = length_ns.groupby([phase, paths.strands.member[pieces.strand]]).transform("sum")
    mean_ns = length_ns.groupby(phase).transform("sum") / paths.phases.threads[phase]
    return Change(pieces.event, (length_ns * (1 - mean_ns / own_ns)).to_numpy())
