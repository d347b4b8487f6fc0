"""A causal graph with a fitted mechanism for each effect, and the runs that it would give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.analyzers.causal.discovery import discover
from tracetruth.analyzers.causal.knowledge import graph_in_columns
from tracetruth.analyzers.causal.mechanism import Mechanism, Runs, fit_mechanism
from tracetruth.analyzers.causal.preparation import TableSource, as_experiment, prepared, shuffled
from tracetruth.analyzers.causal.search import without_noise
from tracetruth.analyzers.causal.variables import Variable, column_of
from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.experiment import Experiment
from tracetruth.support.randomness import Stream

_MOST_ROWS_FITTED = 10_000
STORED_ROWS = 1000


@dataclass(frozen=True)
class Scaled:
    """An intervention that multiplies whatever value the variable would have had."""

    factor: float


Setting = float | str | Scaled


@dataclass(frozen=True, eq=False)
class CausalModel:
    """A graph, and how each effect in it follows from its causes."""

    graph: CausalGraph
    mechanisms: Mapping[str, Mechanism]
    """By effect."""
    samples: tuple[pd.DataFrame, ...]
    """Measured values of the variables without causes. Those in one frame were measured together."""

    def variable(self, name: str) -> Variable:
        """The range or the levels of any variable but a defined one."""
        if name in self.mechanisms:
            return self.mechanisms[name].output
        return next(column_of(sample[name]).variable for sample in self.samples if name in sample)

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These variables, and all that they are caused by or calculated from."""
        graph = self.graph.to_networkx()
        graph.add_edges_from((name, entry.variable) for entry in self.graph.definitions for name in entry.powers)
        return {other for name in names for other in (name, *nx.ancestors(graph, name))}

    def simulate(self, rows: int, settings: Mapping[str, Setting], needed: Iterable[str]) -> tuple[Runs, Runs]:
        """The `needed` variables and their causes in so many runs: as recorded, and as their effects feel them.

        The noise is the same in every call, so that two calls differ by their settings alone.
        """
        wanted = self.upstream(needed)
        actual: dict[str, NDArray[Any]] = {}
        for number, sample in enumerate(self.samples):
            picks = np.argsort(Stream("sample", number).uniforms(rows)) % len(sample)
            actual |= {name: _set(sample[name].to_numpy()[picks], settings.get(name)) for name in sample.columns}
        recorded = dict(actual)
        for name in causes_first(self.graph):
            if name in wanted and name in self.mechanisms:
                drawn = self.mechanisms[name].draw(actual, Stream("noise", name).uniforms(rows))
                recorded[name], actual[name] = (_set(values, settings.get(name)) for values in drawn)
        for entry in reversed(self.graph.definitions):
            if entry.variable in wanted:
                factors = [recorded[name].astype(float) ** power for name, power in entry.powers.items()]
                recorded[entry.variable] = entry.factor * np.prod(factors, axis=0)
        return recorded, actual


def fit_model(table: TableSource, *, knobs: Iterable[str] = (), graph: CausalGraph | None = None) -> CausalModel:
    """Fit a mechanism for each effect in `graph`, or else in the graph that `discover` finds.

    An undecided edge is taken the way round in which it is written.
    """
    experiment = as_experiment(table, knobs)
    graph = graph_in_columns(graph or discover(experiment), list(experiment.table.columns), experiment.knobs)
    defined = {definition.variable for definition in graph.definitions}
    names = [name for name in causes_first(graph) if name not in defined]
    rows = shuffled(prepared(Experiment(experiment.table[names]), keep_all=True).table, _MOST_ROWS_FITTED)
    columns = [column_of(rows[name]) for name in names]
    parents = {child: [names.index(parent) for parent in graph.parents(name)] for child, name in enumerate(names)}
    clean, saved = without_noise(columns, parents)
    inputs = clean if saved > 0 else columns
    mechanisms = {
        names[child]: fit_mechanism(columns[child], [inputs[p] for p in causes], passes_noise_on=inputs is columns)
        for child, causes in parents.items()
        if causes
    }
    return CausalModel(graph, mechanisms, (_sample(rows.drop(columns=list(mechanisms))),))


def causes_first(graph: CausalGraph) -> list[str]:
    return list(nx.topological_sort(graph.to_networkx()))


def _sample(rows: pd.DataFrame) -> pd.DataFrame:
    """Some of the rows, with those that show each column's range or levels."""
    rows = rows.reset_index(drop=True)
    kept = set(range(min(len(rows), STORED_ROWS)))
    for _, values in rows.items():
        is_number = pd.api.types.is_numeric_dtype(values)
        kept |= {int(values.argmin()), int(values.argmax())} if is_number else set(values.drop_duplicates().index)
    return rows.iloc[sorted(kept)]


def _set(natural: NDArray[Any], setting: Setting | None) -> NDArray[Any]:
    if setting is None:
        return natural
    return natural * setting.factor if isinstance(setting, Scaled) else np.full(len(natural), setting)
