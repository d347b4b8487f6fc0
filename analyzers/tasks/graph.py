"""The task graph as a networkx graph."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.ledger import main_piece
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.phases import barrier_cuts_ns, cut_into_phases
from tracetruth.data.columns import NONE
from tracetruth.data.grouping import pick
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.model.strands import Why
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    import networkx


def task_graph(source: Trace | str | Path) -> "networkx.DiGraph":
    """What the threads of a trace ran, and what had to come before what.

    A node is a *strand*: a piece of an explicit or implicit task, which is split where it creates a task, waits or
    is switched out. It has `rank`, `thread`, `task` (a row of `trace.tasks`, or -1), `region`, `callpath`,
    `parameter`, `start_s`, `end_s`, `execution_s`, `suspension_s` and `critical`. Nodes named `barrier N` stand for
    the ends of barriers and parallel regions.

    An edge has `why` (sequence, create, depend, taskwait, inferred or barrier) and a `weight`, the `execution_s` of
    its source, so that `networkx.dag_longest_path` gives the longest chain.
    """
    import networkx

    trace = source if isinstance(source, Trace) else read(source)
    if not isinstance(trace, Trace) or not len(trace.teams):
        raise InputError("There is no task graph: this is not a trace with OpenMP thread teams.")
    paths = Paths(trace)
    nodes, edges = _nodes(paths), paths.graph.edges
    graph = networkx.DiGraph()
    graph.add_nodes_from(nodes.to_dict("index").items())
    weight = nodes["execution_s"].tolist()
    for before, after, why in zip(edges.before.tolist(), edges.after.tolist(), edges.why.tolist(), strict=True):
        graph.add_edge(before, after, why=Why(why).name.lower(), weight=weight[before])

    phases, phase = cut_into_phases(paths.graph, barrier_cuts_ns(paths.graph))
    inside = edges.take(phase[edges.before] == phase[edges.after])
    graph.add_nodes_from((f"barrier {number}", {"rank": rank}) for number, rank in enumerate(phases.rank.tolist()))
    earlier = pd.Series(np.arange(len(phases))).groupby(phases.rank).shift(fill_value=NONE).to_numpy()[phase]
    for strand in np.setdiff1d(nodes.index, inside.before).tolist():
        graph.add_edge(strand, f"barrier {phase[strand]}", why="barrier", weight=weight[strand])
    for strand in np.setdiff1d(np.flatnonzero(earlier != NONE), inside.after).tolist():
        graph.add_edge(f"barrier {earlier[strand]}", strand, why="barrier", weight=0.0)
    return graph


def _nodes(paths: Paths) -> pd.DataFrame:
    trace, strands = paths.trace, paths.strands
    location = trace.teams.location[strands.member]
    code = pick(paths.pieces.code, main_piece(paths))
    code = np.where(code == NONE, paths.codes.of_visit[trace.running[strands.first_event]], code)
    names = [(each.region.name, "/".join(each.names), each.parameter) for each in paths.codes.all]
    zero_ns = trace.events.time_ns.min()
    columns = {
        "rank": trace.rank_of[location],
        "thread": trace.thread_of[location],
        "task": np.where(strands.owner < len(trace.tasks), strands.owner, NONE),
        **dict(zip(("region", "callpath", "parameter"), np.array(names, dtype=object)[code].T, strict=True)),
        "start_s": (trace.events.time_ns[strands.first_event] - zero_ns) / 1e9,
        "end_s": (trace.events.time_ns[strands.last_event] - zero_ns) / 1e9,
        "execution_s": paths.execution_ns / 1e9,
        "suspension_s": paths.suspension_ns / 1e9,
        "critical": paths.on_path,
    }
    return pd.DataFrame(columns)
