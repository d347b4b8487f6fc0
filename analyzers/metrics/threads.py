"""The critical path through OpenMP tasks, and what threads wait for."""

from tracetruth.analyzers.profiling import METRICS
from tracetruth.data.columns import Floats
from tracetruth.model.run import Run


@METRICS.register("threads")
def threads(run: Run) -> dict[str, Floats]:
    if not len(run.trace.teams):
        return {}
    from tracetruth.analyzers.tasks.metrics import thread_metrics

    return thread_metrics(run.trace)
