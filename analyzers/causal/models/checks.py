"""A user's own graph against the data, and a table's runs against a model."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.analyzers.causal.fitting.information import IndependenceTest, IndependenceTester
from tracetruth.analyzers.causal.fitting.variables import Variable
from tracetruth.analyzers.causal.graph.discovery import MOST_ROWS
from tracetruth.analyzers.causal.models.model import CausalModel, Mechanism, causes_first
from tracetruth.analyzers.causal.table import TableSource, as_experiment, graph_in_columns, prepared, shuffled
from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.experiment import Experiment
from tracetruth.formats.tables import find_column
from tracetruth.support.errors import InputError, TracetruthWarning

# The chance of rejecting a right graph, shared among all its tests.
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class GraphCheck:
    """What the data says about a graph, after `tested` tests of independence."""

    tested: int
    failed: tuple[IndependenceTest, ...]
    """Independences that the graph implies and the data denies, strongest first. Each points to a missing edge."""
    unsupported: tuple[Edge, ...]
    """Edges whose cause says nothing about the effect once its other causes are known. They fail nothing."""


def check_graph(table: TableSource, graph: CausalGraph) -> GraphCheck:
    """Test that each variable is independent of the earlier ones, given its causes. All else in a graph follows."""
    frame = as_experiment(table).table
    graph = graph_in_columns(graph, list(frame.columns))
    if unnamed := [name for name in frame.columns if name not in graph.variables]:
        message = f"The graph does not name {', '.join(unnamed)}, so nothing about that was tested."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    defined = {definition.variable for definition in graph.definitions}
    names = [name for name in causes_first(graph) if name not in defined]
    tester = IndependenceTester(shuffled(prepared(Experiment(frame[names]), keep_all=True).table, MOST_ROWS))
    tests = [
        tester.test(later, earlier, graph.parents(later))
        for earlier, later in combinations(names, 2)
        if earlier not in graph.parents(later) and not {earlier, later} <= set(graph.knobs)
    ]
    failed = sorted((test for test in tests if test.p_value < _SIGNIFICANCE / len(tests)), key=lambda test: -test.bits)
    unsupported = [
        edge
        for edge in graph.edges
        if tester.test(edge.effect, edge.cause, set(graph.parents(edge.effect)) - {edge.cause}).p_value > _SIGNIFICANCE
    ]
    return GraphCheck(len(tests), tuple(failed), tuple(unsupported))


# Normal noise would do this once in two million values, which leaves room for heavier tails and for misfit.
USUAL_DEVIATIONS = 5.0


@dataclass(frozen=True)
class AbnormalRun:
    """One variable of one run that is far from what its causes predict."""

    row: Hashable
    """Its label in the table's index, which for a file is the line number."""
    variable: str
    value: float
    expected: float
    deviations: float
    """In standard deviations of the mechanism's noise; negative for a value that is too low."""


def abnormal_runs(model: CausalModel, table: TableSource, *, deviations: float = USUAL_DEVIATIONS) -> list[AbnormalRun]:
    """Each variable is judged by its own causes in that run, so a fault shows where it began. Largest first."""
    frame = as_experiment(table).table
    known = {
        name: _values(frame[column], model.variable(name))
        for name in (*model.mechanisms, *(name for sample in model.samples for name in sample.columns))
        if (column := find_column(frame.columns, name))
    }
    felt, found, judged = pd.DataFrame(known), [], np.zeros(len(frame), dtype=bool)
    for name in causes_first(model.graph):
        mechanism = model.mechanisms.get(name)
        causes = [variable.name for variable in mechanism.inputs] if mechanism else []
        if mechanism is None or mechanism.output.levels or not known.keys() >= {name, *causes}:
            continue
        complete = felt[[name, *causes]].notna().all(axis=1).to_numpy()
        if complete.any():
            judged |= complete
            expected, distance = _judged(mechanism, felt[complete])
            odd = np.abs(distance) > deviations
            details = zip(
                frame.index[complete][odd], known[name][complete][odd], expected[odd], distance[odd], strict=True
            )
            found += [AbnormalRun(row, name, *map(float, numbers)) for row, *numbers in details]
            if not mechanism.passes_noise_on:
                felt.loc[complete, name] = np.where(odd, known[name][complete], expected)
    if not judged.any():
        raise InputError(f"No row has a variable of the model with all its causes: {', '.join(model.graph.variables)}.")
    if not judged.all():
        message = f"{np.sum(~judged)} of {len(frame)} rows lack values or have new categories, and were not judged."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    return sorted(found, key=lambda run: -abs(run.deviations))


def _values(column: "pd.Series[Any]", variable: Variable) -> NDArray[Any]:
    """With None or NaN for what the model cannot take."""
    if variable.levels:
        return np.array([find_column(variable.levels, str(value)) for value in column], dtype=object)
    return pd.to_numeric(column, errors="coerce").replace([np.inf, -np.inf], np.nan).to_numpy(dtype=float)


def _judged(mechanism: Mechanism, rows: pd.DataFrame) -> tuple[NDArray[Any], NDArray[Any]]:
    runs = {str(name): values.to_numpy() for name, values in rows.items()}
    centre, output = mechanism.centre(runs), mechanism.output
    scatter = np.hypot(mechanism.scatter(runs), output.noise_floor)
    return output.decoded(centre), (output.coded(runs[output.name]) - centre) / scatter
