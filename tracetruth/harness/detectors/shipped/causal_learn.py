"""causal-learn's PC, GES and BOSS as peers, given log data and the knobs."""

import contextlib
import io
import random
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.experiment import Experiment
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import DETECTORS, Detector, missing_peer
from tracetruth.support.randomness import Stream

# In causal-learn's matrix, marks[a, b] is the mark at a's end of the edge between a and b.
_TAIL, _HEAD = -1, 1
# Far below any noise, and enough to keep an exact relation from stopping PC with a singular matrix.
_JITTER = 1e-4


def causal_learn_graph(experiment: Experiment, method: str) -> CausalGraph:
    """The graph that "pc", "ges" or "boss" finds with its default settings.

    GES and BOSS take no knowledge, so for all three it is applied afterwards too: edges leave knobs, none joins two
    knobs, and Meek's rules direct what follows from that.
    """
    from causallearn.graph.GraphClass import CausalGraph as PeerGraph
    from causallearn.utils.PCUtils.Meek import meek

    names = list(experiment.table.columns)
    knobs = [names.index(knob) for knob in experiment.knobs]
    data = np.column_stack([_as_numbers(experiment.table, name) for name in names])
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        marks = _search(data, knobs, method)
    for knob in knobs:
        joined = marks[knob] != 0
        marks[knob, joined], marks[joined, knob] = _TAIL, _HEAD
    marks[np.ix_(knobs, knobs)] = 0
    pattern = PeerGraph(len(names))
    pattern.G.graph = marks
    pattern.G.dpath = np.zeros_like(marks)
    pattern.G.reconstitute_dpath(pattern.G.get_graph_edges())
    marks = meek(pattern).G.graph
    edges = [
        Edge(names[a], names[b], directed=bool(marks[a, b] != marks[b, a]))
        for a, b in np.argwhere(marks != 0)
        if (marks[a, b], a) < (marks[b, a], b)
    ]
    return CausalGraph(tuple(names), tuple(edges), experiment.knobs)


def _as_numbers(table: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """Logs; and for a category its most telling coding, the mean log of the column that it explains best."""
    logs = table.select_dtypes("number").astype(float).apply(lambda x: np.log(x) if (x > 0).all() else x)
    if name in logs:
        return np.asarray(logs[name], dtype=float)
    means = logs.groupby(table[name]).transform("mean")
    return np.asarray(means[(means.var() / logs.var()).idxmax()], dtype=float)


def _search(data: NDArray[np.float64], knobs: list[int], method: str) -> Any:
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.search.PermutationBased.BOSS import boss
    from causallearn.search.ScoreBased.GES import ges
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

    data = (data - data.mean(axis=0)) / data.std(axis=0)
    data += _JITTER * Stream("jitter").normals(data.size).reshape(data.shape)
    if method == "ges":
        return ges(data)["G"].graph
    if method == "boss":
        random.seed(0)  # BOSS shuffles with Python's global generator.
        return boss(data, verbose=False).graph
    nodes = [GraphNode(f"X{position + 1}") for position in range(data.shape[1])]
    knowledge = BackgroundKnowledge()
    for knob in knobs:
        for node in nodes:
            knowledge.add_forbidden_by_node(node, nodes[knob])
    return pc(data, background_knowledge=knowledge, show_progress=False).G.graph


for _method in ("pc", "ges", "boss"):
    DETECTORS.add(
        f"causal-learn-{_method}",
        Detector(
            partial(causal_learn_graph, method=_method),
            description=f"peer: causal-learn's {_method.upper()}, on log data with the knobs known",
            coverage=Coverage(inputs=("table",)),
            missing=partial(missing_peer, "causallearn"),
        ),
    )
