"""Code that stalls on loads from another NUMA domain.

A region's memory stalls are taken to grow in step with its share of remote loads. Where some threads load locally,
they show what the same instructions cost without; otherwise a usual NUMA factor is assumed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.operations.formula import first_metric
from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.finding import Finding

# For each quantity, the counters that give it, best first.
_COUNTERS = {
    "local": ("MEM_LOAD_L3_MISS_RETIRED:LOCAL_DRAM", "MEM_LOAD_UOPS_L3_MISS_RETIRED:LOCAL_DRAM"),
    "remote": ("MEM_LOAD_L3_MISS_RETIRED:REMOTE_DRAM", "MEM_LOAD_UOPS_L3_MISS_RETIRED:REMOTE_DRAM"),
    "stalls": ("PAPI_MEM_SCY", "CYCLE_ACTIVITY:STALLS_MEM_ANY", "CYCLE_ACTIVITY:STALLS_L3_MISS", "PAPI_RES_STL"),
    "cycles": ("PAPI_TOT_CYC",),
}
# Halos and shared tables make a few remote loads in any code.
_LEAST_REMOTE_SHARE = 0.15
# Two-socket servers take 1.5 to 2 times as long for a remote load.
_USUAL_NUMA_FACTOR = 1.75
_CONFIDENCE_COMPARED, _CONFIDENCE_ASSUMED = 0.9, 0.7


@dataclass(frozen=True, eq=False)
class RemoteCost:
    finding: Finding
    rows: Ints
    lost_share: Floats
    """For each thread, the share of its time in these call paths that local memory would save."""


def numa_counters(names: list[str]) -> dict[str, str] | None:
    """The metric for each quantity, if there is one for all."""
    found = {what: metric for what, choices in _COUNTERS.items() if (metric := first_metric(choices, names))}
    return found if len(found) == len(_COUNTERS) else None


def remote_costs(run: Breakdown) -> Iterator[RemoteCost]:
    counters = numa_counters(list(run.profile.values))
    if counters is None:
        return
    for name, rows in run.regions(run.is_work).items():
        local, remote, stalls, cycles = (run.profile.values[metric][rows].sum(axis=0) for metric in counters.values())
        share, time = _ratio(remote, local + remote), run.time[rows].sum(axis=0)
        is_far, is_near = share >= _LEAST_REMOTE_SHARE, (share < _LEAST_REMOTE_SHARE) & (local > 0)
        if not is_far.any():
            continue
        if is_near.any():
            lost = cycles - (local + remote) * cycles[is_near].sum() / (local + remote)[is_near].sum()
        else:
            lost = cycles * (1 - 1 / (1 + share * (_USUAL_NUMA_FACTOR - 1)))
        lost_share = _ratio(np.clip(lost, 0.0, np.maximum(stalls, 0.0)), cycles) * is_far
        far_share = remote[is_far].sum() / (local + remote)[is_far].sum()
        stalled = _ratio(stalls, cycles)[is_far].mean()
        finding = run.finding(
            "remote_memory",
            rows,
            float(time.max() - (time * (1 - lost_share)).max()),
            **run.place(np.flatnonzero(is_far)),
            confidence=_CONFIDENCE_COMPARED if is_near.any() else _CONFIDENCE_ASSUMED,
            explanation=f"On the slowed threads, {far_share:.0%} of the memory loads of {name} go to another "
            f"NUMA domain, and it stalls in {stalled:.0%} of its cycles.",
            advice=f"Let each thread be the first to touch the data that it uses in {name}, and pin the threads.",
            evidence={"remote_share": round(float(far_share), 4), "stalled_share": round(float(stalled), 4)},
        )
        yield RemoteCost(finding, rows, lost_share)


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratios: Floats = np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
    return ratios
