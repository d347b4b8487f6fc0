"""Delay costs and the critical path."""

from tracetruth.analyzers.profiling import METRICS
from tracetruth.analyzers.tasks.delays import passed_into_teams
from tracetruth.analyzers.waits.critical_path import critical_path_profile
from tracetruth.analyzers.waits.delay_costs import delay_costs
from tracetruth.data.columns import Floats
from tracetruth.model.run import Run


@METRICS.register("causes of waiting")
def causes_of_waiting(run: Run) -> dict[str, Floats]:
    costs = delay_costs(run)
    direct_s, propagated_s = passed_into_teams(run.trace, costs.direct_s, costs.propagated_s)
    return {"delay_direct": direct_s, "delay_propagated": propagated_s, "critical_path": critical_path_profile(run)}
