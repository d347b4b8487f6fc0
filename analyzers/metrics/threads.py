"""The critical path through OpenMP tasks, and what threads wait for."""

from tracetruth.analyzers.profiling import METRICS
from tracetruth.analyzers.study import Study
from tracetruth.data.columns import Floats


@METRICS.register("threads")
def threads(study: Study) -> dict[str, Floats]:
    if not len(study.trace.teams):
        return {}
    from tracetruth.analyzers.tasks.metrics import thread_metrics

    return thread_metrics(study.trace)
