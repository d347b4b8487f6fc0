"""Code that stalls on another NUMA domain's memory, in a trace with counters of local and remote loads.

It goes before the other stages, which would see the slowed threads as an imbalance.
"""

from collections.abc import Iterator

from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.remote import numa_counters, remote_costs
from tracetruth.analyzers.stage import STAGES, Change, Claim, Stage
from tracetruth.analyzers.study import Study
from tracetruth.model.time_profile import time_profile


def find_remote_memory(study: Study) -> Iterator[Claim]:
    trace = study.trace
    if not numa_counters([counter.name for counter in trace.definitions.counters]):
        return
    for cost in remote_costs(Breakdown(time_profile(trace))):
        if cost.finding.region in study.regions:
            stretches = study.stretches(cost.finding.region)
            removed_ns = study.remaining_ns[stretches] * cost.lost_share[trace.events.location[stretches]]
            yield Claim(cost.finding.model_copy(update={"impact_s": None}), Change(stretches, removed_ns))


STAGES.add("remote memory", Stage(5, find_remote_memory))
