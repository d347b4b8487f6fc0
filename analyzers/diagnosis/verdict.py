"""From claims to findings: what each fix would save, where its code is, and how it shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.diagnosis.claims import Claim
from tracetruth.analyzers.diagnosis.table import LEAST_SHARE
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.data.wait_states import WaitState
from tracetruth.model.pricing import Change, retimed, saving_s
from tracetruth.model.run import Run
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.support.wording import duration, listed, numbered

_MOST_WEIGHED = 40
"""Each claim takes several passes over the trace, and nobody acts on more findings than this."""
_FEWEST_JOINED = 4
"""Slight claims that are one cause if they agree on the kind and the place. Fewer may agree by chance."""


def weighed(run: Run, claims: Sequence[Claim], thresholds: Thresholds) -> list[Claim]:
    """The claims that cost enough, with their findings complete, the most costly first."""
    loops_s = sum(each.span_s for each in (run.iterations, *run.loops.others))
    least_s = max(thresholds.least_impact * loops_s, LEAST_SHARE * run.trace.runtime_s)
    claims = _merged([_redealt(run, claim) for claim in claims if claim.part == "finding"])
    costly = dict(_costly(run, claims, least_s))
    # A cause that is spread over many regions takes more to fix, so it must cost more.
    for claim in _diffuse([claim for claim in claims if claim not in costly]):
        costly |= _costly(run, [claim], 2 * least_s)
    found = [replace(claim, finding=finding) for claim, finding in costly.items()]
    return sorted(found, key=lambda claim: -(claim.finding.impact_s or 0))


def _redealt(run: Run, claim: Claim) -> Claim:
    stand_in = run.queue.after_dealing_again(claim.fix.stretches, claim.fix.removed_ns) if run.queue else None
    return claim if stand_in is None else replace(claim, fix=Change(*stand_in), explains=claim.fix)


def _merged(claims: list[Claim]) -> list[Claim]:
    """One cause may be claimed in several call paths of its region, or by two stages."""
    merged: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: -claim.fix.most_saved_s):
        same = next((at for at, other in enumerate(merged) if _is_same(claim.finding, other.finding)), None)
        if same is None or claim.explains or merged[same].explains:
            merged.append(claim)
        else:
            first, both = merged[same].finding, (merged[same].finding.ranks, claim.finding.ranks)
            ranks = both[0] and both[1] and tuple(sorted({*both[0], *both[1]}))
            merged[same] = Claim(
                first.model_copy(update={"ranks": ranks}), Change.joined([merged[same].fix, claim.fix])
            )
    return merged


def _is_same(one: Finding, other: Finding) -> bool:
    place = () if one.resource == "io" else ("region", "ranks", "threads")
    if any(getattr(one, name) != getattr(other, name) for name in ("kind", "resource", *place)):
        return False
    # An imbalance in the time steps is also one in the warm-up step, or in another loop.
    is_elsewhere = one.kind == "imbalance" and None in (one.iterations, other.iterations)
    if one.interval_s is None or other.interval_s is None or is_elsewhere:
        return True
    starts, ends = zip(one.interval_s, other.interval_s, strict=True)
    if one.resource in ("cpu", "io"):
        return min(ends) >= max(starts)
    return min(ends) - max(starts) >= 0.8 * (max(ends) - min(starts))


def _diffuse(slight: list[Claim]) -> Iterator[Claim]:
    """As when a rank's larger domain is spread over all the kernels of a solver. The largest claim speaks for all."""
    groups: dict[object, list[Claim]] = defaultdict(list)
    for claim in (claim for claim in slight if claim.finding.kind in ("imbalance", "degradation")):
        groups[claim.finding.kind, claim.finding.ranks, claim.finding.threads].append(claim)
    for first, *rest in groups.values():
        others = list(dict.fromkeys(claim.finding.region or "" for claim in rest))
        if len(others) + 1 >= _FEWEST_JOINED:
            also = f"The same shows in {listed(list(map(short_name, others)), 3)}; the cost given is that of all."
            known = {"explanation": f"{first.finding.explanation} {also}"}
            finding = first.finding.model_copy(
                update=known | {"evidence": first.finding.evidence | {"also_in": others}}
            )
            yield Claim(finding, Change.joined([claim.fix for claim in (first, *rest)]))


def _costly(run: Run, claims: list[Claim], least_s: float) -> Iterator[tuple[Claim, Finding]]:
    """A claim counts if its fix saves time now, or would once all the others that count were fixed."""
    claims = [claim for claim in claims if claim.fix.most_saved_s >= least_s][:_MOST_WEIGHED]
    now_s = {claim: saving_s(run, claim.fix) for claim in claims}
    alone_s: dict[Claim, float] = {}
    while len(alone_s) != len(claims):
        alone_s = _alone_s(run, claims) if len(claims) > 1 else {claim: now_s[claim] for claim in claims}
        claims = [claim for claim in claims if max(now_s[claim], alone_s[claim]) >= least_s]
    for claim in claims:
        symptom, evidence = _symptom(run, claim, retimed(run, claim.fix), now_s[claim])
        masked = f"Other causes hide most of it now; once they are fixed, it will cost {duration(alone_s[claim])}."
        sentences = claim.finding.explanation, symptom, masked * (2 * now_s[claim] < alone_s[claim])
        known = {
            "impact_s": round(max(now_s[claim], 0.0), 9),
            "explanation": " ".join(filter(None, sentences)),
            "evidence": {**claim.finding.evidence, "impact_alone_s": round(alone_s[claim], 9), **evidence},
        }
        yield claim, claim.finding.model_copy(update=known | _place(run, claim))


def _alone_s(run: Run, claims: list[Claim]) -> dict[Claim, float]:
    """What each fix saves once all the others are made."""
    all_s = saving_s(run, *(claim.fix for claim in claims))
    return {claim: all_s - saving_s(run, *(each.fix for each in claims if each is not claim)) for claim in claims}


def _place(run: Run, claim: Claim) -> dict[str, Any]:
    """The region's source line, the call path on which the fix removes most, and when it acts."""
    trace, finding, change = run.trace, claim.finding, claim.fix
    known: dict[str, Any] = {"region": None} if finding.region == UNINSTRUMENTED else {}
    if finding.interval_s is None:
        times_ns = trace.events.time_ns[np.append(change.stretches, change.stretches + 1)]
        known["interval_s"] = run.seconds(times_ns.min()), run.seconds(times_ns.max())
    region = next((region for region in trace.definitions.regions if region.name == finding.region), None)
    if region is not None and finding.file is None and region.file:
        known |= {"file": region.file, "line": region.line or None}
    if region is not None and finding.callpath is None:
        change = claim.explains or change
        visits = trace.running[change.stretches]
        removed_ns = np.where(visits == NONE, 0, change.removed_ns)
        by_path = np.bincount(trace.visits.callpath[visits], removed_ns, len(trace.callpaths))
        paths = (trace.callpath_names[path] for path in np.argsort(-by_path, kind="stable"))
        names = next((names for names in paths if region.name in names), (region.name,))
        known["callpath"] = "/".join(names[: len(names) - names[::-1].index(region.name)])
    return known


def _symptom(run: Run, claim: Claim, fixed_ns: Ints, saving_s: float) -> tuple[str, dict[str, Any]]:
    """The waiting that the fix would end, which is what a profile shows of the cause: a sentence and its evidence."""
    trace = run.trace
    calls, ended_s = _ended_waiting(run, claim, fixed_ns)
    by_region = np.bincount(trace.visits.region[calls], ended_s, 1)
    # Of waiting in the team and waiting on other ranks, the second is the one that misleads.
    is_mpi = np.array([each.paradigm is Paradigm.MPI for each in trace.definitions.regions])[: len(by_region)]
    region = int(np.argmax(by_region * (1 + is_mpi)))
    # With much less waiting than saving, the cause slows all ranks alike and has no symptom of its own.
    if by_region[region] <= max(saving_s / 5, 0):
        return "", {}
    there = trace.visits.region[calls] == region
    calls, ended_s, waiting_s = calls[there], ended_s[there], float(by_region[region])
    by_rank = np.bincount(trace.rank_of[trace.visits.location[calls]], ended_s)
    ranks = np.flatnonzero(by_rank >= by_rank.max() / 4).tolist()
    name, who = trace.definitions.regions[region].name, numbered("rank", ranks)
    who = who if len(who) < 60 else f"{len(ranks)} ranks"
    where = f"summed over {who}" if len(ranks) > 1 else f"on {who}"
    evidence: dict[str, Any] = {"waits_in": name, "waiting_ranks": len(ranks)}
    if trace.definitions.regions[region].paradigm is Paradigm.OPENMP:
        where = "summed over the threads" + f" of {who}" * (trace.ranks > 1)
        del evidence["waiting_ranks"]
    label, waits = "", run.waits.take(np.isin(run.waits.visit, calls[ended_s > 0]))
    if len(waits):
        # Only the largest wait state is given, and no more of it than the profile has.
        ended_ns = np.bincount(calls, ended_s)[waits.visit] * 1e9
        by_state_s = np.bincount(waits.state, np.minimum(waits.duration_ns, ended_ns)) / 1e9
        state, waiting_s = WaitState(int(by_state_s.argmax())), min(waiting_s, float(by_state_s.max()))
        label, evidence["shows_as"] = f" ({state.label})", state.metric
    evidence["waiting_s"] = round(waiting_s, 9)
    return f"It shows as {duration(waiting_s)} of waiting in {name}{label}, {where}.", evidence


def _ended_waiting(run: Run, claim: Claim, fixed_ns: Ints) -> tuple[Ints, Floats]:
    """The calls that waited, and how much less each would."""
    graph, running = run.dependences, run.trace.running
    before = np.flatnonzero((graph.released_by != NONE) & ~graph.is_first) - 1
    before = before[running[before] != NONE]
    took_ns = graph.time_ns[before + 1] - graph.time_ns[before]
    waited_ns = took_ns - np.maximum(graph.cost_ns[before], 0)
    ended_ns = np.minimum(took_ns - fixed_ns[before + 1] + fixed_ns[before], waited_ns)
    if claim.explains is not None:
        # A stand-in only shortens the waiting that the real fix would end.
        ended_ns = np.where(np.isin(before, claim.fix.stretches), waited_ns, ended_ns)
    return running[before], ended_ns / 1e9
