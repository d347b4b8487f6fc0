"""The timeline as a figure."""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from tracetruth.data.columns import Floats, Ints
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.figures.style import add_legend, name_ticks, new_figure, plain, time_unit
from tracetruth.report.views.sources import TraceSource, required_rows, run_of
from tracetruth.report.views.timeline import Timeline, iteration_span_ns, timeline_view
from tracetruth.support.errors import InputError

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
) -> Figure:
    """What each rank or thread did when. Without `waits` and `critical_path` it shows only what was recorded.

    `iterations` (first and last) or `seconds` (from the first event) zoom in. Of very many `messages`, the slowest
    are drawn.
    """
    run = run_of(source, "A timeline", iteration_region)
    view, rows = timeline_view(run), required_rows(run.trace.definitions.locations, ranks)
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
    span_ns = iteration_span_ns(run, *iterations, rows) if iterations else None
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
