"""What thread teams lose to task chains, scheduling, small tasks, locks, uneven loops and serial code.

Each loss becomes a change to the whole run, which says what it costs once MPI's slack is counted.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tracetruth.analyzers.diagnosis.claims import Claim, Unexplained
from tracetruth.analyzers.tasks.findings import describe, describe_serial
from tracetruth.analyzers.tasks.losses import find_losses
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.serial import find_serial_code
from tracetruth.analyzers.tasks.series import Account, Loss
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.model.pricing import Change


def thread_losses(left: Unexplained) -> Iterator[Claim]:
    run = left.run
    if not len(run.trace.teams):
        return
    paths, ranks, cost_ns = Paths(run.trace), run.trace.ranks, run.dependences.cost_ns
    groups: dict[tuple[str, str], list[Loss]] = defaultdict(list)
    for loss in find_losses(Account(paths)):
        groups[loss.kind, loss.code.region.name].append(loss)
    described = {key: describe(losses, ranks) for key, losses in groups.items()}
    for (kind, region), losses in groups.items():
        if _is_noise(finding := described[kind, region], list(described.values())):
            continue
        if kind == "imbalance":
            stretches, share = _levelled(paths, region, losses)
            levelled = Change(stretches, cost_ns[stretches] * share)
            # Slow threads are no imbalance if an earlier stage, such as remote memory, explains most of their excess.
            if (cost_ns[stretches] - left.cost_ns[stretches]).sum() / 1e9 <= levelled.most_saved_s / 2:
                hidden = _on_some_ranks(left, finding)
                yield Claim(finding, levelled, hidden if len(hidden.stretches) else None)
        else:
            stretches, share = _shortened(paths, losses)
            yield Claim(finding, Change(stretches, cost_ns[stretches] * share), _on_some_ranks(left, finding))
    in_loops = np.logical_or.reduce([each.of_event != NONE for each in (run.iterations, *run.loops.others)])
    for serial in find_serial_code(paths, in_loops, left.cost_ns):
        finding = describe_serial(serial, ranks)
        yield Claim(finding, Change(serial.stretches, serial.saved_ns), _on_some_ranks(left, finding))


def _is_noise(finding: Finding, findings: list[Finding]) -> bool:
    """Where another thread is the slowest each time, in several regions alike, the noise is uneven, not the work."""
    scatter = {
        each.region: each.evidence["slowest_over_mean"] - 1
        for each in findings
        if each.kind == "imbalance" and each.threads is None
    }
    if finding.kind != "imbalance" or finding.region not in scatter:
        return False
    own = scatter.pop(finding.region)
    return len(scatter) > 1 and bool(own < 2 * np.median(list(scatter.values())))


def _on_some_ranks(left: Unexplained, finding: Finding) -> Change:
    """The region's work, if only some ranks lose time in it: it would be reported again, as an imbalance of ranks."""
    work = left.run.work
    is_hidden = finding.ranks is not None and finding.region in work.names
    own = np.flatnonzero(work.of_stretch == work.names.index(finding.region)) if is_hidden else np.empty(0, np.int64)
    return Change(own, left.cost_ns[own])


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
