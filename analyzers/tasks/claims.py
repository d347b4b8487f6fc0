"""Each loss as a change to the whole run's dependences, which says what it costs once MPI's slack is counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.finding import Finding

EXPLAINED = 0.5
"""Slow threads are no imbalance if an earlier stage, such as remote memory, explains this share of their excess."""


@dataclass(frozen=True, eq=False)
class _Fix:
    finding: Finding
    stretches: Ints
    share: Floats
    """Of each stretch's cost, to be removed."""
    is_stand_in: bool = True
    """Whether it serves only to weigh the finding, and is not what the fix would do to each region's work."""


def thread_claims(study: Study) -> Iterator[Claim]:
    # A list, so that the task graph's memory is free again before the whole run's dependences are built.
    for fix in list(_fixes(study)):
        cost_ns, before_ns = study.dependences.cost_ns[fix.stretches], study.remaining_ns[fix.stretches]
        removed_ns = cost_ns * fix.share
        if not fix.is_stand_in and (cost_ns - before_ns).sum() > EXPLAINED * removed_ns.clip(min=0).sum():
            continue
        yield Claim(fix.finding, Change(fix.stretches, removed_ns))
        if fix.is_stand_in:
            study.remaining_ns[fix.stretches] = before_ns
            if fix.finding.ranks is not None:
                # Otherwise these ranks' longer chain or lock would be reported again, as an imbalance among ranks.
                study.remaining_ns[study.stretches(fix.finding.region or "")] = 0


def _fixes(study: Study) -> Iterator[_Fix]:
    paths, ranks = Paths(study.trace), study.trace.ranks
    account = Account(paths)
    in_teams = (account.codes[code] for code in account.rows["code"].unique())
    study.pooled |= {code.region.name for code in in_teams if code.is_users and code.setting != Setting.SHARED}
    groups: dict[tuple[str, str], list[Loss]] = defaultdict(list)
    for loss in find_losses(account):
        groups[loss.kind, loss.code.region.name].append(loss)
    for (kind, region), losses in groups.items():
        finding = describe(losses, ranks)
        if kind == "imbalance" and finding.threads is not None:
            yield _Fix(finding, *_levelled(paths, region, losses), is_stand_in=False)
        else:
            if kind == "imbalance":
                study.pooled.add(region)
            yield _Fix(finding, *_shortened(paths, losses))
    for serial in find_serial_code(paths, study.iterations.of_event):
        yield _Fix(describe_serial(serial, ranks), serial.stretches, serial.saved_share)


def _shortened(paths: Paths, losses: Sequence[Loss]) -> tuple[Ints, Floats]:
    """A fix moves tasks between threads, which a change cannot. So all that happens in a phase shrinks alike."""
    share = np.zeros(len(paths.phases))
    for loss in losses:
        share[loss.series.phases] += loss.saving_ns / paths.phases.wall_ns[loss.series.phases].clip(min=1)
    time_ns, firsts = paths.trace.events.time_ns, paths.strands.first_event
    affected = np.zeros(len(time_ns), dtype=bool)
    affected[firsts[0] :] = np.repeat(share[paths.phase] > 0, np.diff(firsts, append=len(time_ns)))
    stretches = np.flatnonzero((affected & (paths.threads.member != NONE))[:-1] & (time_ns[1:] > time_ns[:-1]))
    strand = np.searchsorted(firsts, stretches, side="right") - 1
    return stretches.astype(np.int32), share[paths.phase[strand]].clip(max=1)


def _levelled(paths: Paths, region: str, losses: Sequence[Loss]) -> tuple[Ints, Floats]:
    """Each thread gets the team's mean of the region's work."""
    in_region = np.array([code.region.name == region for code in paths.codes.all])[paths.pieces.code]
    phases = np.concatenate([loss.series.phases for loss in losses])
    pieces = paths.pieces.take(in_region & np.isin(paths.phase[paths.pieces.strand], phases))
    phase, length_ns = paths.phase[pieces.strand], pd.Series(pieces.length_ns)
    own_ns = length_ns.groupby([phase, paths.strands.member[pieces.strand]]).transform("sum")
    mean_ns = length_ns.groupby(phase).transform("sum") / paths.phases.threads[phase]
    return pieces.event, (1 - mean_ns / own_ns).to_numpy()
