"""Which of a run's repeated calls make up its main loop, and how many times it goes round."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tracetruth.assembly.mpi_calls import INITS, mpi_calls
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.trace import Trace

COUNT_TOLERANCE = 0.05
"""How far a rank's count may be from the usual one, when records are lost, and still be the same loop."""
_FEWEST_REPEATS = 3
"""Twice is usually once before the loop and once after it."""
_AGREEING_RANKS = 0.7
"""The share of a call path's ranks that must have the same count. A few may be cut short or have extra duties."""
_LEAST_OVERLAP = 0.5
"""The share of the busiest repeated call's span that another must cover to be in the same loop."""
_LEAST_SHARE_OF_RUN = 0.02
"""A loop shorter than this is a detail of a run that has no main loop."""

_LONGEST_GAP_IN_BURST_NS = 50_000
"""Sends or receives that follow each other this closely are one exchange with several neighbours."""

_REGION_VOTE, _COLLECTIVE_VOTE = 1_000_000, 1000
"""The application's own regions decide on the level. Without any, collectives do; without those, the outermost wins."""

_WORK_SHARING = (Role.LOOP, Role.SECTIONS, Role.TASK, Role.TASK_UNTIED)
_COLLECTIVE = (Role.BARRIER, Role.COLL_ONE2ALL, Role.COLL_ALL2ONE, Role.COLL_ALL2ALL, Role.COLL_OTHER)


@dataclass(frozen=True, eq=False)
class Level:
    count: int
    is_marker: Flags
    """For each call path, whether it is visited once per iteration."""
    visits: Ints
    """The first threads' outermost repeated visits, and those beside them that are not repeated."""


def main_loop(trace: Trace) -> Level | None:
    visits = trace.visits
    is_main = trace.thread_of == 0
    own = np.flatnonzero(is_main[visits.location] & (visits.task == NONE) & ~_continues_a_burst(trace))
    if not len(own):
        return None
    paths = _summary(trace, own)
    is_repeated = np.zeros(len(trace.callpaths), dtype=bool)
    is_repeated[paths.index[paths["most"] >= _FEWEST_REPEATS]] = True
    is_outer, holds_loop, votes = _walk_call_tree(trace, is_repeated)
    paths = paths[(is_outer & is_repeated & (votes > 0))[paths.index]]
    looping = np.unique(visits.location[own[np.isin(visits.callpath[own], paths.index)]])
    if not len(looping) or 2 * len(looping) < is_main.sum():
        return None
    busiest = paths.iloc[int(paths["inclusive_ns"].argmax())]
    overlap_ns = paths["last_ns"].clip(upper=busiest["last_ns"]) - paths["first_ns"].clip(lower=busiest["first_ns"])
    paths = paths[overlap_ns >= _LEAST_OVERLAP * (busiest["last_ns"] - busiest["first_ns"])]
    paths = paths[(paths["agreement"] >= _AGREEING_RANKS) & (paths["usual"] >= _FEWEST_REPEATS)]
    if paths.empty or paths["last_ns"].max() - paths["first_ns"].min() < _LEAST_SHARE_OF_RUN * _working_ns(trace):
        return None
    count = _outermost_real_level(paths.assign(votes=votes[paths.index]))
    is_marker = np.zeros_like(is_repeated)
    is_marker[paths.index[paths["usual"] == count]] = True
    return Level(count, is_marker, own[(is_outer & ~holds_loop)[visits.callpath[own]]])


def _continues_a_burst(trace: Trace) -> Flags:
    visits = trace.visits
    is_message = np.array([region.role is Role.POINT2POINT for region in trace.definitions.regions], dtype=bool)
    follows = np.zeros(len(visits), dtype=bool)
    follows[1:] = (visits.callpath[1:] == visits.callpath[:-1]) & (visits.location[1:] == visits.location[:-1])
    follows[1:] &= visits.enter_ns[1:] - visits.leave_ns[:-1] < _LONGEST_GAP_IN_BURST_NS
    follows &= is_message[visits.region]
    return follows


def _summary(trace: Trace, own: Ints) -> pd.DataFrame:
    """By call path: its usual and largest count on a rank, how many ranks agree, its time and its span."""
    visits = trace.visits
    path, enter_ns, leave_ns = visits.callpath[own], visits.enter_ns[own], visits.leave_ns[own]
    locations = len(trace.definitions.locations)
    cells, counts = np.unique(path.astype(np.int64) * locations + visits.location[own], return_counts=True)
    tally = pd.DataFrame({"path": cells // locations, "count": counts}).value_counts().rename("ranks").reset_index()
    by_path = tally.sort_values(["ranks", "count"]).groupby("path")
    times = pd.DataFrame({"first_ns": enter_ns, "last_ns": leave_ns, "inclusive_ns": leave_ns - enter_ns})
    paths = times.groupby(path).agg({"first_ns": "min", "last_ns": "max", "inclusive_ns": "sum"})
    usual = by_path["count"].last()
    agrees = (tally["count"] / tally["path"].map(usual) - 1).abs() <= COUNT_TOLERANCE
    agreement = (tally["ranks"] * agrees).groupby(tally["path"]).sum() / by_path["ranks"].sum()
    return paths.assign(usual=usual, most=by_path["count"].max(), agreement=agreement)


def _walk_call_tree(trace: Trace, is_repeated: Flags) -> tuple[Flags, Flags, Ints]:
    """For each call path: whether nothing around it repeats, whether something in it does, and its subtree's votes."""
    parents = trace.callpaths.parent.tolist()
    regions = [trace.definitions.regions[region] for region in trace.callpaths.region.tolist()]
    is_outer = np.ones(len(parents), dtype=bool)
    for path, parent in enumerate(parents):
        if parent != NONE:
            # What repeats inside a work-sharing construct is its chunks, not the program's steps.
            is_outer[path] = is_outer[parent] and not is_repeated[parent] and regions[parent].role not in _WORK_SHARING
    holds_loop = np.zeros_like(is_outer)
    votes = np.array([_vote(region) for region in regions])
    for path in reversed(range(len(parents))):
        if parents[path] != NONE:
            votes[parents[path]] += votes[path]
            holds_loop[parents[path]] |= is_outer[path] and (is_repeated[path] or holds_loop[path])
    return is_outer, holds_loop, votes


def _vote(region: Region) -> int:
    if region.paradigm is Paradigm.USER or region.role in (Role.PARALLEL, Role.LOOP):
        return _REGION_VOTE
    if region.role in _COLLECTIVE:
        return _COLLECTIVE_VOTE
    communicates = any(word in region.name.lower() for word in ("send", "recv", "wait", "start", "fence"))
    return 1 if region.paradigm is Paradigm.MPI and communicates else 0


def _outermost_real_level(paths: pd.DataFrame) -> int:
    votes = paths.groupby("usual")["votes"].sum()
    votes //= _REGION_VOTE if votes.max() >= _REGION_VOTE else _COLLECTIVE_VOTE
    count = int((votes > votes.max() / 2).idxmax())
    for outer in votes.index[(votes.index < count) & (votes > 0) & (count % votes.index == 0)]:
        if _encloses(paths[paths["usual"] == outer], paths[paths["usual"] == count]):
            return int(outer)
    return count


def _encloses(outer: pd.DataFrame, inner: pd.DataFrame) -> bool:
    """An outer loop has one call before its inner loop and another after it. Occasional output is on one side only."""
    opens, closes = outer["first_ns"] < inner["first_ns"].min(), outer["last_ns"] > inner["last_ns"].max()
    return bool((opens & ~closes).any() and (closes & ~opens).any())


def _working_ns(trace: Trace) -> float:
    """The length of the run after MPI_Init."""
    inits = mpi_calls(trace, *INITS)
    time_ns = trace.events.time_ns
    return float(time_ns.max() - (trace.visits.leave_ns[inits].min() if len(inits) else time_ns.min()))
