"""The diagnosis of a trace: its stages in order, and their result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracetruth.analyzers.analysis import Thresholds, added_findings
from tracetruth.analyzers.diagnosis.causes.dynamics import changes_over_time
from tracetruth.analyzers.diagnosis.causes.imbalance import moving_imbalances, steady_imbalances
from tracetruth.analyzers.diagnosis.causes.machine import slow_machine, slow_ranks, slow_spells
from tracetruth.analyzers.diagnosis.causes.memory import instruction_counter, memory_contention, remote_memory
from tracetruth.analyzers.diagnosis.causes.network import network_contention
from tracetruth.analyzers.diagnosis.causes.resources import shared_cores, with_resource
from tracetruth.analyzers.diagnosis.causes.threads import thread_losses
from tracetruth.analyzers.diagnosis.causes.unclear import unclear_losses
from tracetruth.analyzers.diagnosis.claims import Claim, Stage, Unexplained, in_each_part
from tracetruth.analyzers.diagnosis.lost_time import LostTime, account
from tracetruth.analyzers.diagnosis.parts import find_parts
from tracetruth.analyzers.diagnosis.verdict import weighed
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.formats.findings import findings_document
from tracetruth.formats.registry import loaded
from tracetruth.model.iterations import Loop
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run
from tracetruth.support.errors import InputError

STAGES: tuple[Stage, ...] = (
    shared_cores,
    remote_memory,
    memory_contention,
    network_contention,
    in_each_part(changes_over_time),
    in_each_part(changes_over_time, by_path=True),
    in_each_part(slow_spells),
    in_each_part(slow_ranks),
    thread_losses,
    in_each_part(steady_imbalances),
    in_each_part(steady_imbalances, by_path=True),
    in_each_part(unclear_losses),
    in_each_part(moving_imbalances),
    in_each_part(slow_machine),
)
"""Each sees only the work that those before it have not explained, so the most specific causes come first."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` says about a trace."""

    findings: tuple[Finding, ...]
    """The most costly first."""
    loops: tuple[Loop, ...]
    """The outermost loops, each with those inside it."""
    lost_time: LostTime
    caveats: tuple[str, ...]
    """What this trace cannot tell."""
    run: Run = field(repr=False)
    fixes: tuple[Change | None, ...] = field(repr=False)
    """For each finding, the change that was priced and that `replay` makes; None for a plug-in's."""

    def document(self) -> dict[str, Any]:
        """What `analyze --json` prints."""
        shown = ("region", "iterations", "chosen", "interval_s")
        loops = [{key: getattr(loop, key) for key in shown} | {"depth": depth} for depth, loop in walk(self.loops)]
        more = {"loops": loops, "lost_time": self.lost_time.document(), "caveats": list(self.caveats)}
        return findings_document(self.findings) | more


def walk(loops: tuple[Loop, ...], depth: int = 0) -> Iterator[tuple[int, Loop]]:
    """Each loop with its depth, before those inside it."""
    for loop in loops:
        yield depth, loop
        yield from walk(loop.inner, depth + 1)


def diagnose(
    source: str | Path | Trace | Run, *, iteration_region: str | None = None, thresholds: Thresholds | None = None
) -> Diagnosis:
    """The findings of a trace, its loops, and an account of all its wall time.

    Args:
        source: A trace, or its file or folder.
        iteration_region: The region that begins each time step. Without it, the loop is found from the calls.
        thresholds: What is worth reporting.

    >>> diagnosis = diagnose(simulate("halo-imbalance").data)
    >>> [(each.kind, each.region, each.ranks) for each in diagnosis.findings]
    [('imbalance', 'solve', (3,))]
    >>> [part.what for part in diagnosis.lost_time.parts][:2]
    ['useful', 'finding']
    """
    data = loaded(source)
    if not isinstance(data, Trace | Run):
        raise InputError(f"A diagnosis needs a trace, and this is a {type(data).__name__}. `analyze` takes any data.")
    run, thresholds = data if isinstance(data, Run) else Run(data, iteration_region), thresholds or Thresholds()
    claims = find_claims(run, thresholds)
    found = weighed(run, claims, thresholds)
    lost_time = account(run, found, [claim for claim in claims if claim.part != "finding"])
    findings, added = [claim.finding for claim in found], added_findings(run.recorded, run.iteration_region, thresholds)
    fixes = (*(claim.fix for claim in found), *(None for _ in added))
    return Diagnosis((*findings, *added), run.loops.tree, lost_time, tuple(_caveats(run, findings)), run, fixes)


def find_claims(run: Run, thresholds: Thresholds) -> list[Claim]:
    left, claims = Unexplained(run, thresholds, find_parts(run), run.dependences.cost_ns), []
    for stage in STAGES:
        claims += (new := list(stage(left)))
        left = left.without(new)
    return [with_resource(run, claim) for claim in claims]


def _caveats(run: Run, findings: list[Finding]) -> Iterator[str]:
    kinds = {finding.kind for finding in findings}
    if kinds & {"imbalance", "degradation", "variability"} and instruction_counter(run.trace) is None:
        yield "Without an instruction counter, this trace cannot tell more work from memory contention."
    if any(each.evidence.get("missing_edges_matter") for each in findings):
        yield "The trace records no depend clauses: a task that one held back was not ready, although it seems so."
