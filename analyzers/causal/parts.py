"""Models as parts of other models (section 5 of the paper)."""

from collections.abc import Collection, Iterable
from itertools import permutations

import networkx as nx
import pandas as pd

from tracetruth.analyzers.causal.discovery import discover
from tracetruth.analyzers.causal.knowledge import graph_in_columns, require_no_cycle
from tracetruth.analyzers.causal.model import STORED_ROWS, CausalModel, fit_model
from tracetruth.analyzers.causal.preparation import TableSource, as_experiment, columns_named
from tracetruth.data.causal_graph import CausalGraph, Definition
from tracetruth.support.errors import InputError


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
