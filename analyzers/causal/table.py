"""A user's table made fit for modelling, and what they know about its columns. What is left out gets a warning."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from tracetruth.data.causal_graph import CausalGraph, Definition
from tracetruth.data.experiment import Experiment
from tracetruth.formats.experiment import read_experiment
from tracetruth.formats.tables import one_spelling, require_column
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import Limit
from tracetruth.support.randomness import Stream

TableSource = Experiment | pd.DataFrame | str | Path

FEWEST_ROWS = 10
VARIABLES = Limit("columns", "TRACETRUTH_MAX_VARIABLES", 100)
# Text with more values than this, or with hardly any repeats, is a name or a date rather than a category.
_MOST_LEVELS = 40
_ROWS_PER_LEVEL = 2


def as_experiment(source: TableSource, knobs: Iterable[str] = (), ignore: Iterable[str] = ()) -> Experiment:
    """A file, frame or experiment with these knobs (or else its own), and without the columns to `ignore`."""
    experiment = read_experiment(source) if isinstance(source, str | Path) else source
    table, own_knobs = (
        (experiment, ()) if isinstance(experiment, pd.DataFrame) else (experiment.table, experiment.knobs)
    )
    table = table.rename(columns=str)
    if not table.columns.is_unique:
        raise InputError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]!r}.")
    where = source if isinstance(source, str | Path) else "The table"
    chosen = columns_named(table.columns, knobs, where) or own_knobs
    table = table.drop(columns=list(columns_named(table.columns, ignore, where)))
    return Experiment(table, tuple(name for name in table.columns if name in chosen))


def columns_named(columns: Iterable[str], names: Iterable[str], source: str | Path = "The table") -> tuple[str, ...]:
    """The columns' own spelling of `names`; one string is one name."""
    known = list(columns)
    return tuple(require_column(known, name, source) for name in ([names] if isinstance(names, str) else names))


def prepared(experiment: Experiment, *, keep_all: bool = False) -> Experiment:
    """Complete rows, and columns that vary and are numbers or categories. With `keep_all`, any other is an error."""
    VARIABLES.check(len(experiment.table.columns), "The table")
    table = experiment.table.reset_index(drop=True).apply(_cleaned).dropna(how="all")
    _require_rows(table, "rows")
    table = _without_unusable_columns(table)
    incomplete = table.isna().any(axis=1)
    if incomplete.any():
        gaps = ", ".join(table.columns[table.isna().any()])
        _warn(f"Left out {incomplete.sum()} of {len(table)} rows, which lack a value in {gaps}.")
        _require_rows(table[~incomplete], "complete rows")
        table = _without_unusable_columns(table[~incomplete])
    if keep_all and (lost := [name for name in experiment.table.columns if name not in table]):
        raise InputError(f"The graph has {', '.join(lost)}, which this table cannot tell about. Take that out of it.")
    if len(table.columns) < 2:
        raise InputError("The table needs at least two columns whose values vary.")
    knobs = tuple(name for name in table.columns if name in experiment.knobs or _counts_rows(table[name]))
    return Experiment(table, knobs)


def shuffled(table: pd.DataFrame, most_rows: int) -> pd.DataFrame:
    """At most so many rows, in a fixed random order, so that the first ones stand for all."""
    return table.iloc[np.argsort(Stream("rows").uniforms(len(table)))[:most_rows]]


def _require_rows(table: pd.DataFrame, what: str) -> None:
    if len(table) < FEWEST_ROWS:
        raise InputError(
            f"The table has {len(table)} {what}. It needs at least {FEWEST_ROWS}, and hundreds are better."
        )


def _cleaned(values: "pd.Series[Any]") -> "pd.Series[Any]":
    values = values.infer_objects()
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    return one_spelling(values.dropna().astype(str)).reindex(values.index)


def _without_unusable_columns(table: pd.DataFrame) -> pd.DataFrame:
    reasons = {name: reason for name in table.columns if (reason := _why_unusable(table[name]))}
    for reason in dict.fromkeys(reasons.values()):
        _warn(f"Left out {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}.")
    return table.drop(columns=list(reasons))


def _why_unusable(values: "pd.Series[Any]") -> str | None:
    if values.isna().mean() > 0.5:
        return "most cells are empty"
    if values.nunique() < 2:
        return "the value never changes"
    most_levels = min(_MOST_LEVELS, len(values) / _ROWS_PER_LEVEL)
    if not pd.api.types.is_numeric_dtype(values) and values.nunique() > most_levels:
        return "text with too many different values for a category"
    return None


def _counts_rows(values: "pd.Series[Any]") -> bool:
    """A run number has no cause, though it may have effects, such as a machine that warms up."""
    return pd.api.types.is_numeric_dtype(values) and bool(values.diff().min() == 1 == values.diff().median())


def _warn(message: str) -> None:
    warnings.warn(message, TracetruthWarning, stacklevel=3)


Arrow = tuple[str, str]


@dataclass(frozen=True)
class Knowledge:
    knobs: tuple[str, ...] = ()
    forbidden: frozenset[Arrow] = frozenset()
    required: frozenset[Arrow] = frozenset()

    def allows(self, cause: str, effect: str) -> bool:
        against = (cause, effect) in self.forbidden or (effect, cause) in self.required
        return cause != effect and effect not in self.knobs and not against


def checked_knowledge(
    columns: Sequence[str], knobs: tuple[str, ...], forbidden: Iterable[Arrow], required: Iterable[Arrow]
) -> Knowledge:
    """The knowledge in the columns' own spelling, or an error if it contradicts itself."""

    def spelled(arrows: Iterable[Arrow]) -> frozenset[Arrow]:
        pairs = (columns_named(columns, arrow) for arrow in arrows)
        return frozenset((cause, effect) for cause, effect in pairs)

    knowledge = Knowledge(knobs, spelled(forbidden), spelled(required))
    require_no_cycle(knowledge.required, "The required edges")
    for cause, effect in sorted(knowledge.required):
        if not knowledge.allows(cause, effect):
            reason = f"{effect} is a knob, which nothing causes" if effect in knobs else "it is also forbidden"
            raise InputError(f"The edge {cause} -> {effect} is required, but {reason}. Drop one of the two.")
    return knowledge


def graph_in_columns(graph: CausalGraph, columns: Sequence[str], knobs: Sequence[str] = ()) -> CausalGraph:
    """A user's graph in the columns' own spelling and with these further knobs, or an error if it has a cycle."""
    spelling = dict(zip(graph.variables, columns_named(columns, graph.variables), strict=True))
    edges = {(spelling[edge.cause], spelling[edge.effect]): edge for edge in graph.edges}
    require_no_cycle(edges, "The graph's edges")
    knobs = tuple(dict.fromkeys([*columns_named(columns, graph.knobs), *knobs]))
    for cause, effect in edges:
        if effect in knobs:
            raise InputError(f"The graph has {cause} -> {effect}, but {effect} is a knob, which nothing causes.")
    definitions = [
        Definition(spelling[entry.variable], {spelling[a]: power for a, power in entry.powers.items()}, entry.factor)
        for entry in graph.definitions
    ]
    return CausalGraph(
        tuple(dict.fromkeys(spelling.values())),
        tuple(replace(edge, cause=cause, effect=effect) for (cause, effect), edge in edges.items()),
        tuple(knob for knob in knobs if knob in spelling.values()),
        tuple(definitions),
    )


def require_no_cycle(arrows: Iterable[Arrow], what: str) -> None:
    for cycle in nx.simple_cycles(nx.DiGraph(sorted(arrows))):
        raise InputError(f"{what} form a cycle, {' -> '.join([*cycle, cycle[0]])}. Remove or reverse one of them.")
