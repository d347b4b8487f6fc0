"""Stalls, bursts, rises and drifting hot spots in the work of each region."""

from collections.abc import Iterator

from tracetruth.analyzers.dynamics.suspects import MOST_WITNESSES, find_suspects
from tracetruth.analyzers.stage import STAGES, Stage
from tracetruth.analyzers.study import Study
from tracetruth.analyzers.suspect import Suspect


def find_dynamics(study: Study) -> Iterator[Suspect]:
    largest = {region: study.work_s(region) for region in study.regions[: MOST_WITNESSES + 1]}
    for region in study.regions:
        others = [work_s for name, work_s in largest.items() if name != region]
        work_s = largest[region] if region in largest else study.work_s(region)
        locations = study.trace.definitions.locations
        yield from find_suspects(region, work_s, locations, others=others, runtime_s=study.iterations.span_s)


STAGES.add("dynamics", Stage(40, find_dynamics))
