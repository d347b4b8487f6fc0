"""The timeline: what each location was doing at each moment, as columns and as a figure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from tracetruth.analyzers.waits.critical_path import CriticalPath, critical_path
from tracetruth.data.columns import NONE, Columns, Flags, Floats, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.region_names import short_name
from tracetruth.model.iterations import Iterations
from tracetruth.model.run import Run
from tracetruth.model.waits import WaitState
from tracetruth.report import colours
from tracetruth.report.figures.style import add_legend, name_ticks, new_figure, plain, time_unit
from tracetruth.report.sources import TraceSource, location_names, required_rows, run_of
from tracetruth.support.errors import InputError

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
        """Without a signature, or the source line that Score-P appends to OpenMP's regions: they seldom fit."""
        return short_name(self.name).partition(" @")[0]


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
        order = [*colours.REGIONS, *(each for each in used.values() if each not in colours.GROUPS.values())]
        order += colours.GROUPS.values()
        return dict(sorted(used.items(), key=lambda entry: order.index(entry[1])))


def timeline_view(run: Run, own_colours: Mapping[str, str] | None = None, *, analysed: bool = True) -> Timeline:
    """Without `own_colours`, the largest regions get one each. Only `analysed` has waits and a path."""
    trace, zero_ns = run.trace, int(run.trace.events.time_ns.min())
    span_ns = max(int(trace.events.time_ns.max(initial=zero_ns)) - zero_ns, 1)
    states, state = _activities(run, own_colours or work_colours(run))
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


def work_colours(run: Run, first_regions: Iterable[str] = ()) -> dict[str, str]:
    work = run.work
    totals_ns = np.bincount(work.of_stretch + 1, run.trace.events.until_next_ns(), len(work.names) + 1)[1:]
    ranked = [work.names[index] for index in np.argsort(-totals_ns, kind="stable") if totals_ns[index]]
    return colours.region_colours(ranked, first_regions)


def iteration_span_ns(loop: Iterations, first: int, last: int, rows: Ints) -> tuple[int, int] | None:
    """From when the first of these locations begins iteration `first` until the last of them ends `last`."""
    events, iteration = loop.trace.events, loop.of_event
    inside: Flags = (iteration >= max(first, 0)) & (iteration <= last) & np.isin(events.location, rows)
    if not inside.any():
        return None
    begin_ns = events.time_ns[inside] - events.time_ns.min()
    busy_ns = np.where(loop.trace.running == NONE, 0, events.until_next_ns())[inside]
    return int(begin_ns.min()), max(int((begin_ns + busy_ns).max()), int(begin_ns.min()) + 1)


def _iteration_starts_ns(run: Run) -> Ints:
    iteration, time_ns = run.iterations.of_event, run.trace.events.time_ns
    begins = np.flatnonzero((np.diff(iteration, prepend=NONE) != 0) | run.dependences.is_first)
    begins = begins[iteration[begins] != NONE]
    starts_ns = np.full(run.iterations.count, time_ns.max())
    np.minimum.at(starts_ns, iteration[begins], time_ns[begins])
    return starts_ns


def _activities(run: Run, own_colours: Mapping[str, str]) -> tuple[list[State], Ints]:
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


_COLUMNS = 1600
_MOST_SPACED_ROWS, _MOST_LABELLED_ROWS = 64, 24
_LETTERS_ACROSS = 140
_MOST_ARROWS = 2000


def timeline(
    source: TraceSource,
    *,
    waits: bool = True,
    critical_path: bool = True,
    messages: bool = False,
    ranks: Iterable[int] | None = None,
    iterations: tuple[int, int] | None = None,
    seconds: tuple[float, float] | None = None,
    iteration_region: str | None = None,
    colours_of: Mapping[str, str] | None = None,
) -> Figure:
    """What each rank or thread did when. Without `waits` and `critical_path` it shows only what was recorded.

    `iterations` (first and last) or `seconds` (from the first event) zoom in. Of very many `messages`, the slowest
    are drawn. `colours_of` gives regions their colours, so that two timelines can share them.
    """
    run = run_of(source, "A timeline", iteration_region)
    view, rows = timeline_view(run, colours_of), required_rows(run.trace.definitions.locations, ranks)
    span_ns = _span_ns(run, rows, iterations, seconds) or (0, view.span_ns)
    unit, unit_s = time_unit((span_ns[1] - span_ns[0]) / 1e9)
    left, right = (time_ns / 1e9 / unit_s for time_ns in span_ns)
    figure = new_figure(min(1.5 + 0.3 * len(rows), 7.0))
    axes = figure.add_subplot(xlabel=f"time ({unit})")
    fills = [colours.WAITING if waits and state.wait else state.colour for state in view.states]
    extent = (left, right, len(rows) - 0.5, -0.5)
    is_spaced = len(rows) <= _MOST_SPACED_ROWS
    pixels = _pixels(view, rows, span_ns, np.array([to_rgb(fill) for fill in fills]))
    axes.imshow(pixels.repeat(4 if is_spaced else 1, axis=0), aspect="auto", extent=extent, interpolation="hanning")
    if is_spaced:
        axes.hlines(np.arange(len(rows) + 1) - 0.5, left, right, color="white", linewidth=min(40 / len(rows), 3))
    if len(rows) <= _MOST_LABELLED_ROWS:
        _name_segments(axes, view, rows, span_ns, fills, unit_s)
    place = np.full(len(view.rows), np.nan)
    place[rows] = np.arange(len(rows))
    lines: dict[str, Artist] = {}
    if messages:
        lines["message"] = _draw_messages(axes, view, place, span_ns, unit_s)
    if critical_path:
        lines["critical path"] = _draw_path(axes, view, place, span_ns, unit_s)
    axes.set(xlim=(left, right), ylim=extent[2:])
    axes.ticklabel_format(axis="x", useOffset=False)
    name_ticks(axes.yaxis, [view.rows[row] for row in rows], 32)
    has_waits = waits and any(state.wait for state in view.states)
    add_legend(figure, view.legend | ({"waiting": colours.WAITING} if has_waits else {}), lines)
    return figure


def _span_ns(
    run: Run, rows: Ints, iterations: tuple[int, int] | None, seconds: tuple[float, float] | None
) -> tuple[int, int] | None:
    if iterations and seconds:
        raise InputError("A timeline is zoomed to iterations or to seconds, not to both.")
    if seconds:
        if not (np.isfinite(seconds).all() and seconds[1] - seconds[0] >= 1e-9):
            raise InputError(f"seconds should be a start and a later end, not {seconds}.")
        return round(seconds[0] * 1e9), round(seconds[1] * 1e9)
    span_ns = iteration_span_ns(run.iterations, *iterations, rows) if iterations else None
    if iterations and span_ns is None:
        last = run.iterations.count - 1
        raise InputError(f"The run has the iterations 0 to {last}, and none from {iterations[0]} to {iterations[1]}.")
    return span_ns


def _own(view: Timeline, row: int) -> tuple[Ints, Ints]:
    first, end = np.searchsorted(view.segments.location, [row, row + 1])
    return view.segments.begin_ns[first:end], view.segments.state[first:end]


def _pixels(view: Timeline, rows: Ints, span_ns: tuple[int, int], fills: Floats) -> Floats:
    """A pixel mixes the colours of all that falls in it, so that many short calls neither vanish nor take over."""
    edges_ns = np.linspace(*span_ns, _COLUMNS + 1)
    ink = np.zeros((len(rows), _COLUMNS, 3))
    for place, row in enumerate(rows.tolist()):
        begin_ns, state = _own(view, row)
        if len(state) > 1:
            so_far = np.cumsum((1 - fills[state[:-1]]) * np.diff(begin_ns)[:, None], axis=0)
            ink[place] = np.transpose([np.diff(np.interp(edges_ns, begin_ns, [0, *each])) for each in so_far.T])
    pixels: Floats = np.clip(1 - ink / (edges_ns[1] - edges_ns[0]), 0, 1)
    return pixels


def _name_segments(
    axes: Axes, view: Timeline, rows: Ints, span_ns: tuple[int, int], fills: list[str], unit_s: float
) -> None:
    needed = np.array([len(state.label) + 2 if state.name else np.inf for state in view.states])
    for place, row in enumerate(rows.tolist()):
        begin_ns, state = _own(view, row)
        edges_ns = np.clip(begin_ns, *span_ns)
        letters = np.diff(edges_ns) / (span_ns[1] - span_ns[0]) * _LETTERS_ACROSS
        for index in np.flatnonzero(letters >= needed[state[:-1]]).tolist():
            ink = "white" if fills[state[index]] in colours.DARK else colours.INK
            name, x = plain(view.states[state[index]].label), edges_ns[index : index + 2].mean() / 1e9 / unit_s
            axes.text(x, place - 0.06, name, ha="center", va="center", size=7, color=ink, in_layout=False)


def _draw_path(axes: Axes, view: Timeline, place: Floats, span_ns: tuple[int, int], unit_s: float) -> Artist:
    path = view.path.take((view.path.end_ns >= span_ns[0]) & (view.path.begin_ns <= span_ns[1]))
    x = np.column_stack([path.begin_ns, path.end_ns]).ravel() / 1e9 / unit_s
    # Below the middle of the row, which the regions' names need.
    y = place[path.location].repeat(2) + 0.28
    width = 1.6 if len(path) < 150 else 0.7
    halo = [withStroke(linewidth=width + 1, foreground="white")]
    return axes.plot(x, y, color="black", linewidth=width, path_effects=halo)[0]


def _draw_messages(axes: Axes, view: Timeline, place: Floats, span_ns: tuple[int, int], unit_s: float) -> Artist:
    sent = view.messages
    is_shown = np.isfinite(place[sent.sender] + place[sent.receiver])
    sent = sent.take(is_shown & (sent.receive_ns >= span_ns[0]) & (sent.send_ns <= span_ns[1]))
    sent = sent.take(np.argsort(sent.send_ns - sent.receive_ns)[:_MOST_ARROWS])
    ends = [sent.send_ns / 1e9 / unit_s, place[sent.sender], sent.receive_ns / 1e9 / unit_s, place[sent.receiver]]
    lines = list(np.column_stack(ends).reshape(-1, 2, 2))
    axes.add_collection(LineCollection(lines, colors=colours.INK, linewidths=0.5, alpha=0.6))
    axes.plot(ends[2], ends[3], ".", color=colours.INK, markersize=2.5)
    return Line2D([], [], color=colours.INK, linewidth=0.5)
