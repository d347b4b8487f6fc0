"""What thread teams lose to task chains, scheduling, small tasks, locks, uneven loops and serial code."""

from collections.abc import Iterator

from tracetruth.analyzers.stage import STAGES, Claim, Stage
from tracetruth.analyzers.study import Study


def find_thread_losses(study: Study) -> Iterator[Claim]:
    if len(study.trace.teams):
        from tracetruth.analyzers.tasks.claims import thread_claims

        yield from thread_claims(study)


STAGES.add("threads", Stage(10, find_thread_losses))
