"""Extra time that is no extra work: it was spent off the core, or in file calls.

The other stages go by time alone. Where the trace also tells what the time was spent on, that decides the kind.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tracetruth.analyzers.diagnosis.claims import Claim, Unexplained
from tracetruth.analyzers.diagnosis.parts import Part
from tracetruth.analyzers.signals.stalls import LONGEST_STALL
from tracetruth.analyzers.signals.wording import during, members, place
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.finding import Finding
from tracetruth.data.grouping import pick
from tracetruth.data.trace import Trace
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run
from tracetruth.support.runs import best_runs

_MOSTLY = 2 / 3
_LEAST_ON_CORE = 0.1
"""A thread that shares its core still gets some of it. One that gets less is asleep, or blocked."""
_FILE_WORDS = ("read", "write", "sync", "flush")
_SHARED_ADVICE = "Look for another process on these cores, or for more threads than cores."


def shared_cores(left: Unexplained) -> Iterator[Claim]:
    """Spells in which a thread is off its core again and again, by its CPU time."""
    run = left.run
    if _cpu_counter(run.trace) == NONE:
        return
    for part in left.loops:
        whole = np.flatnonzero(part.iterations.of_event != NONE)
        own = whole[left.cost_ns[whole] > 0]
        share = _off_core_share(run.trace, own)
        off_ns = share * left.cost_ns[own] * ~_sleeps(run.trace, own, share)
        off, length = part.summed(own, off_ns), part.summed(whole, run.trace.events.until_next_ns()[whole])
        first, last, _ = best_runs(off - left.thresholds.least_rise * length)
        numbers = np.arange(part.iterations.count)
        in_spell = (first[:, None] <= numbers) & (numbers <= last[:, None])
        hits = (in_spell & (off > left.thresholds.least_rise * length)).sum(axis=1)
        off_in_spell, whole_spell = (off * in_spell).sum(axis=1), (length * in_spell).sum(axis=1)
        # One long absence is a stall, and so are a few that fill their iterations.
        is_shared = (hits > LONGEST_STALL) | (off_in_spell < _MOSTLY * whole_spell)
        in_spell &= (is_shared & (2 * off.max(axis=1) < off_in_spell))[:, None]
        for spell in _at_once(in_spell):
            taken = spell.ravel()[part.cells(own)]
            fix = Change(own[taken], off_ns[taken])
            yield Claim(_shared_core(left, part, spell, off[spell].sum() / length[spell].sum()), fix)


def _sleeps(trace: Trace, stretches: Ints, off_share: Floats) -> Flags:
    """For each, whether its region gives up the core by itself: it usually does, or it is a file call."""
    region = pick(trace.visits.region, trace.running[stretches])
    usual_share = pd.Series(off_share).groupby(region).transform("median").to_numpy()
    return np.asarray(_in_files(trace, stretches) | (usual_share > 1 - _LEAST_ON_CORE))


def _at_once(in_spell: Flags) -> Iterator[Flags]:
    """The spells, joined where they have more than half of their iterations in common."""
    left = in_spell.copy()
    while left.any():
        longest = left[left.sum(axis=1).argmax()]
        is_same = 2 * (left & longest).sum(axis=1, keepdims=True) > (left | longest).sum(axis=1, keepdims=True)
        yield left & is_same
        left &= ~is_same


def _shared_core(left: Unexplained, part: Part, spell: Flags, off_share: float) -> Finding:
    rows, (first, last) = np.flatnonzero(spell.any(axis=1)), np.flatnonzero(spell.any(axis=0))[[0, -1]].tolist()
    ranks, threads = members(rows.tolist(), left.run.trace.definitions.locations)
    finding = Finding(
        kind="contention",
        resource="cpu",
        ranks=ranks,
        threads=threads,
        iterations=(first, last),
        confidence=left.tables[part].confidence(np.inf),
        explanation=f"On {place(ranks, threads)}, {off_share:.0%} of {during(first, last)} is spent off the core.",
        advice=_SHARED_ADVICE,
        evidence={"off_core_share": round(off_share, 3)},
    )
    return left.placed(part, finding, rows)


def with_resource(run: Run, claim: Claim) -> Claim:
    finding, removed = claim.finding, claim.fix.removed_ns > 0
    if finding.kind not in ("delay", "variability", "degradation", "imbalance") or claim.explains or not removed.any():
        return claim
    stretches, removed_ns = claim.fix.stretches[removed], claim.fix.removed_ns[removed]
    shape, changes = finding.evidence.get("shape"), dict[str, object]()
    off_ns = _off_core_share(run.trace, stretches) * run.dependences.cost_ns[stretches]
    if removed_ns @ _in_files(run.trace, stretches) > _MOSTLY * removed_ns.sum():
        said = "The extra time is in calls that read or write files."
        # Output that is slow once, always or ever more is the program's own doing.
        first, last = finding.iterations or (0, 0)
        if (
            finding.kind != "imbalance"
            and shape not in ("ramp", "accelerating")
            and 0 < last - first < 0.8 * run.iterations.count
        ):
            advice = "Look for other jobs on the file system; write less often, or in the background."
            changes = {"kind": "contention", "resource": "io", "advice": advice}
    elif np.minimum(off_ns, removed_ns).sum() > _MOSTLY * removed_ns.sum() and shape != "ramp":
        said = "For most of the extra time the thread was off its core: descheduled, asleep or blocked."
    else:
        return claim
    return replace(claim, finding=finding.model_copy(update=changes | {"explanation": f"{finding.explanation} {said}"}))


def _in_files(trace: Trace, stretches: Ints) -> Flags:
    by_region = np.array([*map(_is_file_call, trace.definitions.regions), False])
    return np.asarray(by_region[pick(trace.visits.region, trace.running[stretches])])


def _is_file_call(region: Region) -> bool:
    is_library = region.paradigm is Paradigm.OTHER and region.role is Role.WRAPPER
    return region.role is Role.FILE_IO or (is_library and any(word in region.name for word in _FILE_WORDS))


def _cpu_counter(trace: Trace) -> int:
    return next((ref for ref, each in enumerate(trace.definitions.counters) if each.name == "cpu_time"), NONE)


def _off_core_share(trace: Trace, stretches: Ints) -> Floats:
    """For each of these stretches, by the thread's CPU time; 0 in a trace without it."""
    readings = trace.counters.take(trace.counters.counter == _cpu_counter(trace))
    if len(readings) < 2:
        return np.zeros(len(stretches))
    # A reading comes just before its LEAVE, and a call's cost lies in the stretch between the two.
    after = np.searchsorted(readings.event, stretches).clip(1, len(readings) - 1)
    time_ns = trace.events.time_ns
    wall_ns = np.maximum(time_ns[readings.event[after]] - time_ns[readings.event[after - 1]], 1)
    off_share = np.clip(1 - (readings.value[after] - readings.value[after - 1]) / wall_ns, 0, 1)
    is_known = readings.location[after] == readings.location[after - 1]
    return np.asarray(off_share * is_known)
