"""A run cut into parts: the iterations of each loop that follows another, and what lies between the loops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.assembly.mpi_calls import INITS, mpi_calls
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.events import Kind
from tracetruth.data.grouping import ordinals
from tracetruth.data.region_names import known_region
from tracetruth.data.trace import Trace
from tracetruth.model.loops import COUNT_TOLERANCE, Calls, Marker, Nest, RankCalls, find_nests

_BEFORE_A_PARALLEL_REGION = (Kind.FORK, Kind.TEAM_BEGIN, Kind.COUNTER)

Cuts = dict[int, Ints]
"""By location: the event that begins each iteration, and then the one that ends the last."""


@dataclass(frozen=True)
class Loop:
    """One loop of a run. `inner` makes a tree of them."""

    region: str
    """The longest call that comes once in each iteration."""
    iterations: int
    """Over the whole run, so that an inner loop counts those of all its rounds."""
    chosen: bool
    """Whether it is the application's time step, by whose iterations findings are numbered."""
    interval_s: tuple[float, float]
    inner: tuple["Loop", ...] = ()


@dataclass(frozen=True, eq=False)
class Iterations:
    """Those of one loop. A run with no loop has one, from the end of MPI_Init to the start of MPI_Finalize."""

    trace: Trace
    cuts: Cuts
    region: str = ""

    @property
    def count(self) -> int:
        return max(map(len, self.cuts.values()), default=2) - 1

    @cached_property
    def of_event(self) -> Ints:
        """The iteration of each event and of the stretch that it begins, from 0; -1 outside the loop."""
        of_event = np.full(len(self.trace.events), NONE, dtype=np.int32)
        for own in self.all_cuts.values():
            of_event[own[0] : own[-1]] = np.repeat(np.arange(len(own) - 1), np.diff(own))
        return of_event

    @cached_property
    def all_cuts(self) -> Cuts:
        """Locations with no cuts of their own follow their rank's first thread by time, or else the best-marked one."""
        trace, cuts = self.trace, dict(self.cuts)
        fullest = max(cuts, key=lambda location: len(cuts[location]), default=NONE)
        of_rank = {int(trace.rank_of[location]): location for location in sorted(cuts, reverse=True)}
        for location, rank in enumerate(trace.rank_of.tolist() if cuts else ()):
            if location not in cuts:
                cuts[location] = _at_times(trace, location, _forked_ns(trace, cuts[of_rank.get(rank, fullest)]))
        return cuts

    @cached_property
    def start_ns(self) -> int:
        """When the first location begins its first iteration."""
        return min((int(self.trace.events.time_ns[own[0]]) for own in self.cuts.values()), default=0)

    @cached_property
    def end_ns(self) -> int:
        """When the last location ends its last."""
        return max((int(self.trace.events.time_ns[own[-1]]) for own in self.cuts.values()), default=0)

    @property
    def span_s(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


@dataclass(frozen=True, eq=False)
class Loops:
    tree: tuple[Loop, ...]
    """The outermost loops, in the order in which they ran."""
    chosen: Iterations
    others: tuple[Iterations, ...]
    """The steps of the loops that ran before and after the chosen one."""


def find_loops(trace: Trace, region: str | None = None) -> Loops:
    """The loops that the calls show. With `region`, each entry to it begins an iteration of the chosen one."""
    calls = Calls(trace)
    found = [(nest, _iterations(calls, nest)) for nest in find_nests(calls)]
    found = [(nest, steps) for nest, steps in found if 2 * len(steps.cuts) >= np.count_nonzero(np.diff(calls.starts))]
    if region is not None:
        chosen = _at_region(trace, region)
        found = [
            (nest, each) for nest, each in found if each.end_ns <= chosen.start_ns or chosen.end_ns <= each.start_ns
        ]
    else:
        chosen = max((steps for _, steps in found), key=lambda steps: steps.span_s, default=_without_loop(trace))
    tree = [_tree(nest, steps, steps is chosen) for nest, steps in found]
    if region is not None:
        tree.append(Loop(chosen.region, chosen.count, True, _seconds(trace, chosen.start_ns, chosen.end_ns)))
    others = tuple(steps for _, steps in found if steps is not chosen)
    return Loops(tuple(sorted(tree, key=lambda loop: loop.interval_s)), chosen, others)


def _seconds(trace: Trace, begin_ns: int, end_ns: int) -> tuple[float, float]:
    zero_ns = int(trace.events.time_ns.min())
    return (begin_ns - zero_ns) / 1e9, (end_ns - zero_ns) / 1e9


def _name(trace: Trace, marker: Marker) -> str:
    return trace.callpath_names[marker.path][-1]


def _tree(nest: Nest, steps: Iterations, is_chosen: bool) -> Loop:
    trace = steps.trace
    inner: tuple[Loop, ...] = ()
    for level, span_ns in reversed(list(zip(nest.levels, nest.spans_ns, strict=True))):
        if level is nest.step:
            inner = (Loop(steps.region, steps.count, is_chosen, _seconds(trace, steps.start_ns, steps.end_ns), inner),)
        else:
            inner = (Loop(_name(trace, level), level.count, False, _seconds(trace, *span_ns), inner),)
    return inner[0]


def _iterations(calls: Calls, nest: Nest) -> Iterations:
    """Each rank's calls, cut at the step's marker or, on a rank with another role, at a call that comes as often."""
    trace, visits, cuts = calls.trace, calls.trace.visits, {}
    for rank in range(trace.ranks):
        own = RankCalls(calls, calls.of_rank(rank))
        if marker := _own_marker(own, nest):
            firsts, last = _first_calls(own, own.without_warm_up(marker))
            starts, end = own.visits[firsts], own.visits[last]
            location = trace.main_of.get(rank, int(visits.location[end]))
            if (visits.location[np.append(starts, end)] == location).all():
                cuts[location] = np.append(visits.enter_event[starts], visits.leave_event[end])
            else:
                times_ns = np.append(visits.enter_ns[starts], visits.leave_ns[end])
                cuts[location] = _at_times(trace, location, times_ns)
    usual = int(np.median([len(own) for own in cuts.values()] or 0))
    return Iterations(trace, {place: own[:usual] for place, own in cuts.items()}, _name(trace, nest.step))


def _own_marker(own: RankCalls, nest: Nest) -> Marker | None:
    step = nest.step

    def fits(marker: Marker | None) -> bool:
        return marker is not None and abs(marker.count / step.count - 1) <= COUNT_TOLERANCE

    if own.counts[step.path] > 1:
        same = own.bursts(own.marker(step.path)) if step.in_bursts else own.marker(step.path)
        if same and same.count == step.count:
            return same
    during = (own.leave_ns > nest.begin_ns) & (own.enter_ns < nest.end_ns)
    fitting = (each for each in own.markers() if fits(each) and during[each.at].mean() > 0.5)
    return min(fitting, key=lambda each: (abs(each.count - step.count), -each.weight_ns), default=None)


def _first_calls(own: RankCalls, marker: Marker) -> tuple[Ints, int]:
    """In one rank's calls, where each iteration begins and where the last ends.

    The calls between two marks are split as those before the first mark and after the last suggest.
    """
    parents, marks = own.calls.trace.callpaths.parent, marker.at
    around = [parents[marker.path]]
    while around[-1] != NONE:
        around.append(parents[around[-1]])
    # Only the calls beside the marker and beside its callers matter, and not the callers that hold many iterations.
    is_holder = np.isin(np.arange(len(parents)), around) & (own.counts < marker.count)
    beside = np.flatnonzero((np.isin(parents, around) & ~is_holder)[own.path])
    paths, marks = np.unique(own.path[beside], return_inverse=True)[1], np.searchsorted(beside, marks)
    gap = np.repeat(np.arange(len(marks) - 1), np.diff(marks))
    inside = paths[marks[0] : marks[-1]]
    cells, repeats = np.unique(gap * (paths.max() + 1) + inside, return_counts=True)
    most = np.zeros(paths.max() + 1, dtype=np.int64)
    np.maximum.at(most, cells % len(most), repeats)

    tail = _within_budget(paths[marks[-1] :], most)
    in_tail = np.bincount(tail, minlength=len(most))
    head = _within_budget(paths[: marks[0]][::-1], most - in_tail)
    opens = np.flatnonzero(np.isin(inside, head) & (ordinals(gap * len(most) + inside) >= in_tail[inside]))
    firsts = marks[1:].copy()
    np.minimum.at(firsts, gap[opens], marks[0] + opens)
    last = beside[marks[-1] : marks[-1] + len(tail)]
    return beside[np.append(marks[0] - len(head), firsts)], int(last[::-1][np.argmax(own.leave_ns[last][::-1])])


def _within_budget(paths: Ints, budget: Ints) -> Ints:
    """The first calls, up to one whose call path has come more often than its budget."""
    paths = paths[: budget.sum()]
    return paths[: np.argmin(np.append(ordinals(paths) < budget[paths], False))]


def _at_region(trace: Trace, typed: str) -> Iterations:
    visits = trace.visits
    names = np.array([region.name for region in trace.definitions.regions], dtype=object)
    name = known_region(typed, names[np.unique(visits.region)])
    marks = np.flatnonzero((names == name)[visits.region])
    marks = marks[visits.leave_event[marks] >= np.maximum.accumulate(visits.leave_event[marks])]
    locations, firsts = np.unique(visits.location[marks], return_index=True)
    by_location = zip(locations.tolist(), np.split(marks, firsts[1:]), strict=True)
    cuts = {place: np.append(visits.enter_event[own], visits.leave_event[own[-1]]) for place, own in by_location}
    return Iterations(trace, cuts, name)


def _without_loop(trace: Trace) -> Iterations:
    visits, starts = trace.visits, trace.events.starts
    begin, end = starts[:-1].copy(), starts[1:] - 1
    inits, finalizes = mpi_calls(trace, *INITS), mpi_calls(trace, "mpi_finalize")
    begin[visits.location[inits]] = visits.leave_event[inits]
    end[visits.location[finalizes]] = visits.enter_event[finalizes]
    is_plain = trace.is_plain_thread & (not len(inits))
    masters = np.flatnonzero((trace.is_main | is_plain) & (begin <= end)).tolist()
    return Iterations(trace, {location: np.array([begin[location], end[location]]) for location in masters})


def _at_times(trace: Trace, location: int, times_ns: Ints) -> Ints:
    first, end = trace.events.starts[location : location + 2]
    return np.asarray(first + np.searchsorted(trace.events.time_ns[first:end], times_ns))


def _forked_ns(trace: Trace, cuts: Ints) -> Ints:
    """The times of one location's cuts. A parallel region counts from its fork, since a worker may enter it first."""
    events = trace.events
    first = events.starts[events.location[cuts[0]]]
    while (goes_back := (cuts > first) & np.isin(events.kind[cuts - 1], _BEFORE_A_PARALLEL_REGION)).any():
        cuts = cuts - goes_back
    return events.time_ns[cuts]
