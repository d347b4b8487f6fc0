"""The task graph as a figure."""

import heapq
from dataclasses import dataclass

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tracetruth.analyzers.tasks.ledger import main_piece
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.phases import barrier_cuts_ns, cut_into_phases
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.grouping import pick
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.figures.timeline import work_colours
from tracetruth.report.sources import TraceSource, run_of
from tracetruth.support.errors import InputError
from tracetruth.support.wording import duration

MOST_STRANDS = 3000
"""More cannot be told apart in a picture, so a larger phase is shown up to here."""
_LEAST_SHARE = 0.002
"""Of the longest chain. A shorter strand, such as the creation of a task, is narrower than its own outline."""


@dataclass(frozen=True, eq=False)
class TaskLayout:
    regions: list[str]
    begin_s: Floats
    """The earliest that each strand could start."""
    length_s: Floats
    is_join: Flags
    """Shown only as the point where edges meet."""
    lane: Ints
    critical: Flags
    edges: list[tuple[int, int]]
    rank: int
    threads: int
    wall_s: float
    work_s: float
    is_cut: bool

    @property
    def chain_s(self) -> float:
        return float((self.begin_s + self.length_s).max())


def task_view(run: Run, rank: int | None = None, region: str | None = None) -> TaskLayout:
    """The longest phase between two barriers; by preference one on `rank` that runs `region` and has tasks."""
    if not len(run.trace.teams):
        raise InputError("There is no task graph: this trace has no OpenMP thread teams.")
    paths = Paths(run.trace)
    phases, phase = cut_into_phases(paths.graph, barrier_cuts_ns(paths.graph))
    if rank is not None and rank not in phases.rank:
        raise InputError(f"Rank {rank} has no OpenMP thread teams.")
    names = np.array([*(code.region.name for code in paths.codes.all), ""], dtype=object)
    name = names[pick(paths.pieces.code, main_piece(paths))]
    has_tasks = np.bincount(phase, paths.strands.owner < len(run.trace.tasks)) > 0
    has_region = np.bincount(phase, name == region) > 0
    chosen = int(np.lexsort((phases.wall_ns, has_tasks, has_region, phases.rank == rank))[-1])
    own = np.flatnonzero(phase == chosen)
    strands = own[np.argsort(paths.strands.start_ns[own], kind="stable")][:MOST_STRANDS]
    length_s = paths.execution_ns[strands] / 1e9
    graph = _graph(paths, strands)
    begin_s, critical = _earliest(graph, length_s)
    is_long = length_s >= min(_LEAST_SHARE * (begin_s + length_s).max(), length_s.max())
    # Without the strand after a taskwait, every task before it would be joined to every task after it.
    shown = np.flatnonzero(is_long | np.array([degree > 2 for _, degree in graph.in_degree]))
    return TaskLayout(
        regions=name[strands[shown]].tolist(),
        begin_s=begin_s[shown],
        length_s=length_s[shown],
        is_join=~is_long[shown],
        lane=_lanes(begin_s[shown], length_s[shown], critical[shown]),
        critical=critical[shown],
        edges=_edges_among(graph, shown.tolist()),
        rank=int(phases.rank[chosen]),
        threads=int(phases.threads[chosen]),
        wall_s=int(phases.wall_ns[chosen]) / 1e9,
        work_s=int(paths.execution_ns[own].sum()) / 1e9,
        is_cut=len(own) > MOST_STRANDS,
    )


def _graph(paths: Paths, strands: Ints) -> nx.DiGraph:
    node = np.full(len(paths.strands), NONE)
    node[strands] = np.arange(len(strands))
    before, after = node[paths.graph.edges.before], node[paths.graph.edges.after]
    inside = (before != NONE) & (after != NONE)
    graph = nx.empty_graph(len(strands), nx.DiGraph)
    graph.add_edges_from(zip(before[inside].tolist(), after[inside].tolist(), strict=True))
    return graph


def _earliest(graph: nx.DiGraph, length_s: Floats) -> tuple[Floats, Flags]:
    """When each node could start, and which are on the longest chain."""
    begin_s, latest = np.zeros(len(length_s)), np.full(len(length_s), NONE)
    for node in nx.topological_sort(graph):
        ends = ((begin_s[before] + length_s[before], before) for before in graph.predecessors(node))
        begin_s[node], latest[node] = max(ends, default=(0.0, NONE))
    critical, node = np.zeros(len(length_s), dtype=bool), int(np.argmax(begin_s + length_s))
    while node != NONE:
        critical[node], node = True, int(latest[node])
    return begin_s, critical


def _edges_among(graph: nx.DiGraph, shown: list[int]) -> list[tuple[int, int]]:
    """An edge through strands that are not shown joins the nearest that are."""
    number = {node: position for position, node in enumerate(shown)}
    sources: dict[int, set[int]] = {}
    edges = []
    for node in nx.topological_sort(graph):
        sources[node] = set().union(*(sources[before] for before in graph.predecessors(node)))
        if node in number:
            edges += [(source, number[node]) for source in sorted(sources[node])]
            sources[node] = {number[node]}
    return edges


def _lanes(begin_s: Floats, length_s: Floats, critical: Flags) -> Ints:
    """The longest chain has the first lane, and every other strand the first one that is free."""
    lane = np.zeros(len(begin_s), dtype=np.int64)
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for node in np.lexsort((-length_s, begin_s)).tolist():
        if critical[node]:
            continue
        while busy and busy[0][0] <= begin_s[node]:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane[node] = heapq.heappop(free) if free else len(busy) + 1
        heapq.heappush(busy, (begin_s[node] + length_s[node], int(lane[node])))
    return lane


_MOST_EDGES = 4000
_MOST_NAMED_LANES, _LETTERS_PER_INCH = 48, 15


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
    figure = style.new_figure(2.2 + min(0.25 * lanes, max(3.8, 0.16 * lanes * (lanes <= _MOST_NAMED_LANES))))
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
    _name_boxes(axes, view, left, right, faces)
    axes.spines[["top", "right", "left"]].set_visible(False)
    cut = f", its first {MOST_STRANDS:,} pieces" if view.is_cut else ""
    style.set_title(axes, f"Task graph of one phase on rank {view.rank}, {view.threads} threads{cut}")
    style.add_legend(figure, fills, marks)
    return figure


def _name_boxes(axes: Axes, view: TaskLayout, left: Floats, right: Floats, faces: list[str]) -> None:
    """Each box that has room for its name. The legend has the colours of the others."""
    if view.lane.max() >= _MOST_NAMED_LANES:
        return
    letters = (right - left) / axes.get_xlim()[1] * _LETTERS_PER_INCH
    for box, name in enumerate(map(style.region_label, view.regions)):
        if not view.is_join[box] and len(name) < letters[box] * style.WIDTH_INCHES:
            ink = "white" if faces[box] in colours.DARK else colours.INK
            middle = (left[box] + right[box]) / 2, view.lane[box]
            text = axes.text(*middle, name, ha="center", va="center", size=8, color=ink, in_layout=False)
            text.set_gid(None if len(name) < letters[box] * style.PHONE_INCHES else style.ONLY_IF_WIDE)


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
