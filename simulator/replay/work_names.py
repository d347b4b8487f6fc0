"""The region by whose name a cause or a fix reaches each stretch of recorded work."""

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Paradigm, Role
from tracetruth.data.grouping import pick
from tracetruth.data.trace import Trace
from tracetruth.model.work import UNINSTRUMENTED, Work, find_work


def named_work(trace: Trace) -> Work:
    """As a finding names it: the innermost user region, or where there is none, the OpenMP construct."""
    work, regions = find_work(trace), trace.definitions.regions
    if not len(trace.teams):
        return work
    roots = {UNINSTRUMENTED, *(region.name for region in regions if region.role is Role.PROGRAM)}
    in_root = np.flatnonzero(np.isin(work.of_stretch, [n for n, name in enumerate(work.names) if name in roots]))
    innermost = pick(trace.visits.region, trace.running[in_root])
    is_construct = (innermost != NONE) & np.array([each.paradigm is Paradigm.OPENMP for each in regions])[innermost]
    used, number = np.unique(innermost[is_construct], return_inverse=True)
    of_stretch = work.of_stretch.copy()
    of_stretch[in_root[is_construct]] = len(work.names) + number
    return Work((*work.names, *(regions[each].name for each in used)), of_stretch)
