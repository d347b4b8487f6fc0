"""What each location was doing at each moment."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.waits.critical_path import CriticalPath, critical_path
from tracetruth.data.columns import NONE, Columns, Flags, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.model.run import Run
from tracetruth.model.waits import WaitState
from tracetruth.report import colours
from tracetruth.report.views.sources import location_names

_WAITS = ("", *(state.label for state in WaitState), "waiting for another thread")


class State(NamedTuple):
    name: str
    """The region; empty while a location is idle or not yet there."""
    group: str
    """Its entry in the legend."""
    colour: str
    wait: str

    @property
    def label(self) -> str:
        """Without the source line that Score-P appends to OpenMP's regions, which seldom fits."""
        return self.name.partition(" @")[0]


@dataclass(frozen=True, eq=False)
class Segments(Columns):
    """By location, then by time. Each lasts until the next, and a location's last one is blank."""

    location: Ints
    begin_ns: Ints
    state: Ints

    def merged(self) -> "Segments":
        """Without those that take no time or repeat the state before them."""
        is_last = np.append(np.diff(self.location) != 0, True)
        lasting = self.take(is_last | np.append(np.diff(self.begin_ns) > 0, True))
        return lasting.take(np.insert((np.diff(lasting.location) != 0) | (np.diff(lasting.state) != 0), 0, True))

    def rounded(self, step_ns: int) -> "Segments":
        return replace(self, begin_ns=(self.begin_ns + step_ns // 2) // step_ns * step_ns).merged()


@dataclass(frozen=True, eq=False)
class Arrows(Columns):
    sender: Ints
    receiver: Ints
    send_ns: Ints
    receive_ns: Ints


@dataclass(frozen=True, eq=False)
class Timeline:
    """Times count from the trace's first event."""

    rows: tuple[str, ...]
    states: tuple[State, ...]
    segments: Segments
    path: CriticalPath
    messages: Arrows
    iteration_ns: Ints
    """When the first location begins each iteration."""
    span_ns: int

    @property
    def legend(self) -> dict[str, str]:
        used = {state.group: state.colour for state in self.states if state.name}
        order = [*colours.REGIONS, *colours.GROUPS.values()]
        return dict(sorted(used.items(), key=lambda entry: order.index(entry[1])))


def timeline_view(run: Run, first_regions: Iterable[str] = (), *, analysed: bool = True) -> Timeline:
    """`first_regions` get a colour of their own however small they are. Only `analysed` has waits and a path."""
    trace, zero_ns = run.trace, origin_ns(run)
    span_ns = max(int(trace.events.time_ns.max(initial=zero_ns)) - zero_ns, 1)
    states, state = _activities(run, work_colours(run, first_regions))
    plain = Segments(trace.events.location, trace.events.time_ns - zero_ns, state).merged()
    none = np.zeros(0, dtype=np.int64)
    marked = _with_waits(plain, _waits(run) if analysed else (none, none, none, none), zero_ns, span_ns)
    used, state = np.unique(marked.state, return_inverse=True)
    path, sent = critical_path(run) if analysed else CriticalPath(none, none, none), trace.messages
    return Timeline(
        location_names(trace.definitions.locations),
        tuple(states[code // len(_WAITS)]._replace(wait=_WAITS[code % len(_WAITS)]) for code in used.tolist()),
        replace(marked, state=state),
        CriticalPath(path.location, path.begin_ns - zero_ns, path.end_ns - zero_ns),
        Arrows(sent.sender, sent.receiver, sent.send_ns - zero_ns, sent.receive_ns - zero_ns),
        _iteration_starts_ns(run) - zero_ns,
        span_ns,
    )


def origin_ns(run: Run) -> int:
    return int(run.trace.events.time_ns.min())


def work_colours(run: Run, first_regions: Iterable[str] = ()) -> dict[str, str]:
    work = run.work
    totals_ns = np.bincount(work.of_stretch + 1, run.trace.events.until_next_ns(), len(work.names) + 1)[1:]
    ranked = [work.names[index] for index in np.argsort(-totals_ns, kind="stable") if totals_ns[index]]
    return colours.region_colours(ranked, first_regions)


def iteration_span_ns(run: Run, first: int, last: int, rows: Ints) -> tuple[int, int] | None:
    """From when the first of these locations begins iteration `first` until the last of them ends `last`."""
    events, iteration = run.trace.events, run.iterations.of_event
    inside: Flags = (iteration >= max(first, 0)) & (iteration <= last) & np.isin(events.location, rows)
    if not inside.any():
        return None
    begin_ns = events.time_ns[inside] - origin_ns(run)
    busy_ns = np.where(run.trace.running == NONE, 0, events.until_next_ns())[inside]
    return int(begin_ns.min()), max(int((begin_ns + busy_ns).max()), int(begin_ns.min()) + 1)


def _iteration_starts_ns(run: Run) -> Ints:
    iteration, time_ns = run.iterations.of_event, run.trace.events.time_ns
    begins = np.flatnonzero((np.diff(iteration, prepend=NONE) != 0) | run.dependences.is_first)
    begins = begins[iteration[begins] != NONE]
    starts_ns = np.full(run.iterations.count, time_ns.max())
    np.minimum.at(starts_ns, iteration[begins], time_ns[begins])
    return starts_ns


def _activities(run: Run, own_colours: dict[str, str]) -> tuple[list[State], Ints]:
    """Each stretch is its user region's work, or else a call into a runtime, or else blank."""
    trace, work = run.trace, run.work
    states = [State("", "", colours.BLANK, "")]
    for name in work.names:
        group = name if name in own_colours else colours.OTHER
        states.append(State(name, group, own_colours.get(name) or colours.GROUPS[group], ""))
    for region in trace.definitions.regions:
        group = colours.MPI if region.paradigm is Paradigm.MPI else colours.RUNTIME
        states.append(State(region.name, group, colours.GROUPS[group], ""))
    call = np.append(trace.visits.region + 1 + len(work.names), 0)[trace.running]
    state = np.where(work.of_stretch == NONE, call, work.of_stretch + 1)
    state[trace.events.starts[trace.events.starts > 0] - 1] = 0
    return states, state


def _waits(run: Run) -> tuple[Ints, Ints, Ints, Ints]:
    """Location, begin, end and position in `_WAITS`, of MPI's wait states and of the waits within thread teams."""
    trace, graph, waits = run.trace, run.dependences, run.waits
    stretch = np.flatnonzero((graph.released_by != NONE) & ~graph.is_first) - 1
    in_openmp = np.array([region.paradigm is Paradigm.OPENMP for region in trace.definitions.regions], dtype=bool)
    stretch = stretch[np.append(in_openmp[trace.visits.region], False)[trace.running[stretch]]]
    stretch = stretch[run.work.of_stretch[stretch] == NONE]
    end_ns = trace.events.time_ns[stretch + 1] - np.maximum(graph.cost_ns[stretch], 0)
    return (
        np.concatenate([waits.location, trace.events.location[stretch]]),
        np.concatenate([waits.begin_ns, trace.events.time_ns[stretch]]),
        np.concatenate([waits.end_ns, end_ns]),
        np.concatenate([waits.state + 1, np.full(len(stretch), len(_WAITS) - 1)]),
    )


def _with_waits(plain: Segments, waits: tuple[Ints, Ints, Ints, Ints], zero_ns: int, span_ns: int) -> Segments:
    """Cut where waits begin and end. With the locations laid end to end, one sorted search serves them all."""
    lap_ns = span_ns + 1
    location, begin_ns, end_ns, wait = (column[waits[2] > waits[1]].astype(np.int64) for column in waits)
    begins, ends = (location * lap_ns + time_ns - zero_ns for time_ns in (begin_ns, end_ns))
    order = np.argsort(begins)
    changes = plain.location.astype(np.int64) * lap_ns + plain.begin_ns
    cuts = np.sort(np.concatenate([changes, begins, ends]))
    latest = np.searchsorted(begins[order], cuts, side="right") - 1
    waiting = np.where(cuts < np.append(ends[order], 0)[latest], np.append(wait[order], 0)[latest], 0)
    state = plain.state[np.searchsorted(changes, cuts, side="right") - 1].astype(np.int64)
    return Segments(cuts // lap_ns, cuts % lap_ns, state * len(_WAITS) + waiting).merged()
