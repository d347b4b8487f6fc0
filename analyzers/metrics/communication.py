"""The time in point-to-point calls, split by what it went to."""

from tracetruth.analyzers.contention.attribution import attribute
from tracetruth.analyzers.profiling import METRICS
from tracetruth.analyzers.study import Study
from tracetruth.data.columns import Floats
from tracetruth.structure.time_profile import sum_by_callpath

_PARTS = ("partner_wait", "overhead", "flight", "transfer", "queueing")


@METRICS.register("communication")
def communication(study: Study) -> dict[str, Floats]:
    calls = attribute(study).calls
    if not len(calls):
        return {}
    return {
        f"p2p_{part}": sum_by_callpath(study.trace, calls.visit, calls.columns()[f"{part}_ns"]) / 1e9 for part in _PARTS
    }
