"""One phase's task graph, laid out as it would run on any number of threads."""

import heapq
from dataclasses import dataclass

import networkx as nx
import numpy as np

from tracetruth.analyzers.tasks.ledger import main_piece
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.phases import barrier_cuts_ns, cut_into_phases
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.grouping import pick
from tracetruth.model.run import Run
from tracetruth.support.errors import InputError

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
