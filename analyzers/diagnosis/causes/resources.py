"""Extra time that is no extra work: it was spent in file calls, or off the core.

The stages go by time alone. Where the trace also tells what the extra time was spent on, that decides the kind.
"""

from dataclasses import replace

import numpy as np

from tracetruth.analyzers.diagnosis.claims import Claim
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.grouping import pick
from tracetruth.data.trace import Trace
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run

_MOSTLY = 2 / 3
_LEAST_ON_CORE = 0.1
"""A thread that shares its core still gets some of it. One that gets less is asleep, or blocked."""
_FILE_WORDS = ("read", "write", "sync", "flush")


def with_resource(run: Run, claim: Claim) -> Claim:
    claim = _renamed(run, claim)
    finding, events = claim.finding, run.trace.events
    if finding.resource != "cpu" or finding.interval_s is None or not len(run.trace.counters):
        return claim
    # The core is also taken away during MPI calls, where the stages do not look.
    own = np.flatnonzero(np.isin(events.location, events.location[claim.fix.stretches]) & (run.dependences.cost_ns > 0))
    seconds = (events.time_ns[own] - events.time_ns.min()) / 1e9
    own = own[(finding.interval_s[0] <= seconds) & (seconds < finding.interval_s[1])]
    whole = Change(own, np.minimum(_off_core_ns(run.trace, own), run.dependences.cost_ns[own]))
    return replace(claim, fix=whole) if whole.most_saved_s > claim.fix.most_saved_s else claim


def _renamed(run: Run, claim: Claim) -> Claim:
    finding, removed = claim.finding, claim.fix.removed_ns > 0
    if finding.kind not in ("delay", "variability", "degradation", "imbalance") or claim.explains or not removed.any():
        return claim
    stretches, removed_ns = claim.fix.stretches[removed], claim.fix.removed_ns[removed]
    shape, changes = finding.evidence.get("shape"), dict[str, object]()
    in_files = np.array([*map(_is_file_call, run.trace.definitions.regions), False])
    in_files = in_files[pick(run.trace.visits.region, run.trace.running[stretches])]
    length_ns, off_ns = run.dependences.cost_ns[stretches], _off_core_ns(run.trace, stretches)
    if removed_ns @ in_files > _MOSTLY * removed_ns.sum():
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
        if finding.kind != "delay" and off_ns.sum() < (1 - _LEAST_ON_CORE) * length_ns.sum():
            advice = "Look for another process on these cores, or for more threads than cores."
            changes = {"kind": "contention", "resource": "cpu", "region": None, "advice": advice}
    else:
        return claim
    return replace(claim, finding=finding.model_copy(update=changes | {"explanation": f"{finding.explanation} {said}"}))


def _is_file_call(region: Region) -> bool:
    is_library = region.paradigm is Paradigm.OTHER and region.role is Role.WRAPPER
    return region.role is Role.FILE_IO or (is_library and any(word in region.name for word in _FILE_WORDS))


def _off_core_ns(trace: Trace, stretches: Ints) -> Floats:
    """For each of these stretches, by the thread's CPU time; 0 in a trace without it."""
    counter = next((ref for ref, each in enumerate(trace.definitions.counters) if each.name == "cpu_time"), NONE)
    readings = trace.counters.take(trace.counters.counter == counter)
    if len(readings) < 2:
        return np.zeros(len(stretches))
    after = np.searchsorted(readings.event, stretches, side="right").clip(1, len(readings) - 1)
    time_ns = trace.events.time_ns
    wall_ns = np.maximum(time_ns[readings.event[after]] - time_ns[readings.event[after - 1]], 1)
    off_share = np.clip(1 - (readings.value[after] - readings.value[after - 1]) / wall_ns, 0, 1)
    is_known = readings.location[after] == readings.location[after - 1]
    return np.asarray(off_share * is_known * (time_ns[stretches + 1] - time_ns[stretches]))
