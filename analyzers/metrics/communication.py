"""The time in point-to-point calls, split by what it went to."""

from tracetruth.analyzers.contention.attribution import attribute
from tracetruth.analyzers.profiling import METRICS
from tracetruth.data.columns import Floats
from tracetruth.model.run import Run
from tracetruth.model.time_profile import sum_by_callpath


@METRICS.register("communication")
def communication(run: Run) -> dict[str, Floats]:
    calls = attribute(run).calls
    if not len(calls):
        return {}
    parts_ns = {
        "p2p_partner_wait": calls.partner_wait_ns,
        "p2p_overhead": calls.overhead_ns,
        "p2p_flight": calls.flight_ns,
        "p2p_transfer": calls.transfer_ns,
        "p2p_queueing": calls.queueing_ns,
    }
    return {metric: sum_by_callpath(run.trace, calls.visit, part_ns) / 1e9 for metric, part_ns in parts_ns.items()}
