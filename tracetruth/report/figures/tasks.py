"""The task graph as a figure."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.views.sources import TraceSource, run_of
from tracetruth.report.views.tasks import MOST_STRANDS, TaskLayout, task_view
from tracetruth.report.views.timeline import work_colours
from tracetruth.support.wording import duration

_MOST_EDGES = 4000


def task_graph(
    source: TraceSource, *, rank: int | None = None, region: str | None = None, critical_path: bool = True
) -> Figure:
    """The tasks of the longest phase between two barriers, each as early as its dependences allow.

    A box is as long as its task, or its part of one. `rank` and `region` say which phase to prefer. `critical_path`
    outlines the longest chain, and marks the time that the phase took and the time that even shares would take.
    """
    run = run_of(source, "A task graph")
    return draw_tasks(task_view(run, rank, region), work_colours(run), critical_path)


def draw_tasks(view: TaskLayout, own_colours: dict[str, str], critical_path: bool = True) -> Figure:
    lanes = int(view.lane.max()) + 1
    figure = style.new_figure(min(2.2 + 0.25 * lanes, 6.0))
    unit, size = style.time_unit(view.chain_s)
    axes = figure.add_subplot(xlabel=f"time on as many threads as there are tasks ({unit})", yticks=[])
    # Boxes stop a little short, to leave room for the edges.
    gap_s = np.minimum(0.2 * view.length_s, 0.015 * view.chain_s) * bool(view.edges)
    left, right = view.begin_s / size, (view.begin_s + view.length_s - gap_s) / size
    top, bottom = view.lane - 0.36, view.lane + 0.36
    boxes = np.column_stack([left, top, right, top, right, bottom, left, bottom]).reshape(-1, 4, 2)
    groups = [name if name in own_colours else colours.OTHER for name in view.regions]
    faces = [own_colours.get(group) or colours.GROUPS[group] for group in groups]
    fills = {groups[box]: faces[box] for box in np.flatnonzero(~view.is_join)}
    widths = np.where(view.critical & ~view.is_join & critical_path, 1.4, 0).tolist()
    axes.add_collection(PolyCollection(list(boxes), facecolors=faces, edgecolors="black", linewidths=widths, zorder=2))
    edges = view.edges[:: len(view.edges) // _MOST_EDGES + 1]
    lines = [[(right[before], view.lane[before]), (left[after], view.lane[after])] for before, after in edges]
    width = 1.1 if len(edges) < 50 else 0.4
    axes.add_collection(LineCollection(lines, colors=colours.MUTED, linewidths=width, alpha=0.8, zorder=1))
    marks: dict[str, Artist] = {"dependence": Line2D([], [], color=colours.MUTED, linewidth=1)} if edges else {}
    if critical_path:
        marks |= _mark_times(axes, view, size)
    axes.autoscale_view()
    axes.set(xlim=(0, None), ylim=(lanes - 0.3, -0.7 - lanes / 50))
    axes.spines[["top", "right", "left"]].set_visible(False)
    cut = f", its first {MOST_STRANDS:,} pieces" if view.is_cut else ""
    style.set_title(axes, f"Task graph of one phase on rank {view.rank}, {view.threads} threads{cut}")
    style.add_legend(figure, fills, marks)
    return figure


def _mark_times(axes: Axes, view: TaskLayout, size: float) -> dict[str, Artist]:
    chain_s, even_s = view.chain_s, view.work_s / view.threads
    marks: dict[str, Artist] = {f"longest chain, {duration(chain_s)}": Patch(facecolor="white", edgecolor="black")}
    # Far beyond the chain, the lines would squeeze the graph into a corner; the legend still gives their times.
    for name, seconds, colour, line in (
        ("even shares,", even_s, colours.INK, ":"),
        ("the phase took", view.wall_s, colours.WAITING, "--"),
    ):
        label = f"{name} {duration(seconds)}"
        if not view.is_cut and seconds <= 4 * chain_s:
            marks[label] = axes.axvline(seconds / size, color=colour, linestyle=line)
        else:
            marks[label] = Line2D([], [], linestyle="none")
    return marks
