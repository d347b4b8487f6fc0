"""A causal graph with a fitted mechanism for each effect, and splitting and joining such models (paper, section 5).

A mechanism works in the columns' own units, so it can join any model.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.analyzers.causal.fitting.regression import Curve, chances_of, fit_curve
from tracetruth.analyzers.causal.fitting.variables import Column, Variable, column_of, plane_features
from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.analyzers.causal.graph.search import without_noise
from tracetruth.analyzers.causal.table import (
    TableSource,
    as_experiment,
    columns_named,
    graph_in_columns,
    prepared,
    require_no_cycle,
    shuffled,
)
from tracetruth.data.causal_graph import CausalGraph, Definition
from tracetruth.data.columns import Floats
from tracetruth.data.experiment import Experiment
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

Runs = Mapping[str, NDArray[Any]]
"""Columns of equal length, by name."""

_NOISE_QUANTILES = (np.arange(100) + 0.5) / 100
# The mean log of a standard normal number's size.
_MEAN_LOG_SIZE = -0.635
_ROWS_AT_ONCE = 4000


@dataclass(frozen=True, eq=False)
class Mechanism:
    output: Variable
    inputs: tuple[Variable, ...]
    curve: Curve
    log_scatter: Curve | None
    """The log of the noise's standard deviation, which may depend on the inputs too. None for a category."""
    noise: Floats
    """Quantiles of the residuals, in such standard deviations."""
    passes_noise_on: bool
    """False if the noise is in the measurement, so that the variable's effects do not feel it."""
    input_precision: Floats
    widest_distance: float
    """The largest Mahalanobis distance of the measured inputs, under `input_precision`."""

    def centre(self, runs: Runs) -> Floats:
        """The coded value without noise; for a category, the chances as [level, run]."""
        values = self._evaluate(self.curve, runs)
        return chances_of(values) if self.output.levels else values

    def scatter(self, runs: Runs) -> Floats:
        assert self.log_scatter is not None
        return np.exp(np.clip(self._evaluate(self.log_scatter, runs), np.log(self.output.noise_floor / 10), 0.5))

    def draw(self, runs: Runs, uniforms: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values that would be recorded, and those that the variable's effects would feel."""
        centre = self.centre(runs)
        if self.output.levels:
            levels = self.output.decoded((centre.cumsum(axis=0)[:-1] < uniforms).sum(axis=0))
            return levels, levels
        recorded = self.output.decoded(centre + self.scatter(runs) * np.interp(uniforms, _NOISE_QUANTILES, self.noise))
        return recorded, recorded if self.passes_noise_on else self.output.decoded(centre)

    def distances(self, runs: Runs) -> Floats:
        """How unlike the measured runs these inputs are, taken together; the measured ones reach 1."""
        return _distances(self._columns(runs), self.input_precision) / self.widest_distance

    def _columns(self, runs: Runs, rows: slice = slice(None)) -> list[Column]:
        return [Column(variable, variable.coded(runs[variable.name][rows])) for variable in self.inputs]

    def _evaluate(self, curve: Curve, runs: Runs) -> Floats:
        starts = range(0, len(runs[self.inputs[0].name]), _ROWS_AT_ONCE)
        parts = (self._columns(runs, slice(start, start + _ROWS_AT_ONCE)) for start in starts)
        return np.concatenate([curve(columns, len(columns[0].values)) for columns in parts], axis=-1)


def fit_mechanism(target: Column, inputs: Sequence[Column], *, passes_noise_on: bool) -> Mechanism:
    fit = fit_curve(target, inputs)
    log_scatter, noise = None, np.zeros(0)
    if not target.variable.levels:
        residuals = target.values - fit.fitted
        sizes = np.log(np.abs(residuals) + target.variable.noise_floor / 10) - _MEAN_LOG_SIZE
        scatter = fit_curve(Column(Variable("scatter", shift=None), sizes), inputs)
        log_scatter, noise = scatter.curve, np.quantile(residuals / np.exp(scatter.fitted), _NOISE_QUANTILES)
    features = plane_features(inputs, len(target.values))
    precision = np.linalg.inv(features @ features.T / len(target.values) + 1e-4 * np.eye(len(features))).astype(float)
    widest = float(_distances(inputs, precision).max())
    variables = tuple(column.variable for column in inputs)
    return Mechanism(target.variable, variables, fit.curve, log_scatter, noise, passes_noise_on, precision, widest)


def _distances(inputs: Sequence[Column], precision: Floats) -> Floats:
    features = plane_features(inputs, len(inputs[0].values))
    distances: Floats = np.sqrt(np.sum(features * (precision @ features), axis=0))
    return distances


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

    >>> import pandas as pd
    >>> table = pd.DataFrame({"n": range(10, 60)}).eval("ops = n * n")
    >>> round(predict(fit_model(table, knobs=["n"]), "ops", set={"n": 20}).value)
    400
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


def split_model(model: CausalModel, system: Iterable[str]) -> tuple[CausalModel, CausalModel]:
    """The application's part and the system's. The second holds the `system` variables and all that they affect.

    What it needs from the application, such as a count of operations, becomes its input. So `combine_models` can join
    it to another application's part, which predicts that application on this system.
    """
    graph = model.graph.to_networkx()
    named = columns_named(model.graph.variables, system, "The model")
    affected = {other for name in named for other in (name, *nx.descendants(graph, name))}
    rest = set(graph) - affected - {definition.variable for definition in model.graph.definitions}
    if not affected or not rest:
        raise InputError("A split needs some variables that belong to the system, and some that it does not affect.")
    return _part(model, rest), _part(model, affected)


def combine_models(*models: CausalModel) -> CausalModel:
    """One model from several, joined by the names of their variables.

    A variable that one model takes as an input gets its mechanism from another. If several have one, the last wins.
    """
    owners = {name: model for model in models for name in model.mechanisms}
    edges = tuple(edge for name, model in owners.items() for edge in model.graph.edges if edge.effect == name)
    require_no_cycle(((edge.cause, edge.effect) for edge in edges), "The models together")
    samples, taken = [], set(owners)
    for sample in (sample for model in models for sample in model.samples):
        if names := [name for name in sample.columns if name not in taken]:
            samples.append(sample[names])
            taken.update(names)
    definitions = {entry.variable: entry for model in models for entry in model.graph.definitions}
    graph = CausalGraph(
        tuple(dict.fromkeys(name for model in models for name in model.graph.variables)),
        edges,
        tuple(dict.fromkeys(knob for model in models for knob in model.graph.knobs if knob not in owners)),
        tuple(entry for name, entry in definitions.items() if name not in taken),
    )
    combined = CausalModel(graph, {name: model.mechanisms[name] for name, model in owners.items()}, tuple(samples))
    for mechanism in combined.mechanisms.values():
        for variable in mechanism.inputs:
            if bool(variable.levels) != bool(combined.variable(variable.name).levels):
                raise InputError(f"{variable.name} is a number in one model and a category in another. Rename one.")
    return combined


def extend_model(model: CausalModel, table: TableSource, *, knobs: Iterable[str] = ()) -> CausalModel:
    """The model with the table's further columns added; `knobs` are those of them that were set.

    A new variable may come between two old ones, and so replace their edge. None between old ones is added or turned.
    """
    experiment = as_experiment(table, knobs)
    old = graph_in_columns(model.graph, list(experiment.table.columns))
    possible = {(edge.cause, edge.effect) for edge in old.edges}
    possible |= {(edge.effect, edge.cause) for edge in old.edges if not edge.directed}
    graph = discover(
        experiment,
        knobs=(*old.knobs, *experiment.knobs),
        forbid=set(permutations(old.variables, 2)) - possible,
        derived=[definition.variable for definition in old.definitions],
    )
    return fit_model(experiment, graph=graph)


def _part(model: CausalModel, own: Collection[str]) -> CausalModel:
    edges = tuple(edge for edge in model.graph.edges if edge.effect in own)
    inputs = sorted({edge.cause for edge in edges} - set(own))
    samples = [sample[[name for name in sample.columns if name in own]] for sample in model.samples]
    _, actual = model.simulate(STORED_ROWS, {}, inputs)
    samples.append(pd.DataFrame({name: actual[name] for name in inputs}))
    names = {*own, *inputs}
    definitions: list[Definition] = []
    for definition in reversed(model.graph.definitions):
        if definition.powers.keys() <= names:
            names.add(definition.variable)
            definitions.insert(0, definition)
    variables = tuple(name for name in model.graph.variables if name in names)
    graph = CausalGraph(
        variables, edges, tuple(knob for knob in model.graph.knobs if knob in names), tuple(definitions)
    )
    mechanisms = {name: mechanism for name, mechanism in model.mechanisms.items() if name in own}
    return CausalModel(graph, mechanisms, tuple(sample for sample in samples if len(sample.columns)))
