"""Steady imbalance between ranks. A rank's threads count together."""

from collections.abc import Iterator

import numpy as np

from tracetruth.analyzers.imbalance import steady_imbalances
from tracetruth.analyzers.stage import STAGES, Stage
from tracetruth.analyzers.study import Study
from tracetruth.analyzers.suspect import Suspect


def find_imbalances(study: Study) -> Iterator[Suspect]:
    by_rank = {region: study.mean_by_rank(study.work_s(region)) for region in study.regions}
    for suspect in steady_imbalances(by_rank):
        region = suspect.finding.region or ""
        share = np.divide(
            suspect.excess_s, by_rank[region], out=np.zeros_like(suspect.excess_s), where=by_rank[region] > 0
        )
        yield Suspect(suspect.finding, study.work_s(region) * share[study.trace.rank_of])


STAGES.add("imbalance", Stage(50, find_imbalances))
