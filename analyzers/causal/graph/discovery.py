"""The causal graph of a table."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tracetruth.analyzers.causal.fitting.information import independence_test
from tracetruth.analyzers.causal.graph.definitions import exact_effects, find_definitions
from tracetruth.analyzers.causal.graph.pc import pc_edges
from tracetruth.analyzers.causal.graph.search import search_edges
from tracetruth.analyzers.causal.table import (
    Arrow,
    Knowledge,
    TableSource,
    as_experiment,
    checked_knowledge,
    columns_named,
    prepared,
    shuffled,
)
from tracetruth.data.causal_graph import CausalGraph
from tracetruth.support.errors import InputError, TracetruthWarning, unknown_name
from tracetruth.support.limits import Limit

# More rows than this cost time, and change no edge that is large enough to keep.
MOST_ROWS = 2000
# Each with its usual number of resamples; PC has to start anew for every one.
_METHODS = {"search": (search_edges, 100), "pc": (pc_edges, 10)}
_MOST_OVER_USUAL = 100


def discover(
    table: TableSource,
    *,
    knobs: Iterable[str] = (),
    forbid: Iterable[Arrow] = (),
    require: Iterable[Arrow] = (),
    derived: Iterable[str] = (),
    ignore: Iterable[str] = (),
    method: str = "search",
    resamples: int | None = None,
) -> CausalGraph:
    """What causes what in a table of runs, given as a file, a frame or an experiment.

    `knobs` are the columns that were set rather than measured. `forbid` and `require` are (cause, effect) pairs.
    `derived` says which column of a definition such as E = S / p is the calculated one. `method` is "search", or "pc"
    for the PC algorithm on conditional mutual information.

    `ignore` names columns to leave out, and `resamples` is the size of the bootstrap that gives the confidences.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"n": range(10, 60)}).eval("ops = n * n")
    >>> print(*discover(table, knobs=["n"]).edges)
    n -> ops
    """
    if (method := method.strip().lower()) not in _METHODS:
        raise unknown_name("method", method, _METHODS)
    if resamples is not None and resamples < 1:
        raise InputError(f"The number of resamples must be at least 1, not {resamples}.")
    find_edges, usual_resamples = _METHODS[method]
    Limit("resamples", "TRACETRUTH_MAX_RESAMPLES", _MOST_OVER_USUAL * usual_resamples).check(
        resamples or 0, "The search"
    )
    given = as_experiment(table, knobs, ignore)
    experiment = prepared(given)
    names = list(experiment.table.columns)
    rows = shuffled(experiment.table, MOST_ROWS)
    knowledge = checked_knowledge(list(given.table.columns), experiment.knobs, forbid, require)
    if lost := sorted({name for arrow in knowledge.required for name in arrow} - set(names)):
        raise InputError(f"A required edge needs {', '.join(lost)}, which had to be left out. Drop that edge.")
    if not given.knobs:
        knowledge = _with_guessed_knobs(rows, knowledge)
    measured = {*knowledge.knobs, *(name for arrow in knowledge.required for name in arrow)}
    definitions = find_definitions(rows, measured, set(columns_named(names, derived)) - measured)
    defined = {definition.variable for definition in definitions}
    # In the order of their names, so that the order of the columns changes nothing.
    rows = rows[sorted(set(names) - defined, key=lambda name: (name.casefold(), name))]
    knowledge = _with_exact_effects_of_knobs(rows, knowledge)
    edges = find_edges(rows, knowledge, resamples or usual_resamples)
    edges.sort(key=lambda edge: (names.index(edge.effect), names.index(edge.cause)))
    return CausalGraph(tuple(names), tuple(edges), knowledge.knobs, tuple(definitions))


def _with_exact_effects_of_knobs(table: pd.DataFrame, knowledge: Knowledge) -> Knowledge:
    """Two columns that follow exactly from the knobs explain each other just as well, but the knobs were set."""
    forbidden, required = set(knowledge.forbidden), set(knowledge.required)
    stated = {effect for _, effect in knowledge.required}
    for effect, knobs in exact_effects(table, knowledge.knobs).items():
        if effect not in stated and all(knowledge.allows(knob, effect) for knob in knobs):
            required |= {(knob, effect) for knob in knobs}
            forbidden |= {(other, effect) for other in table.columns if other not in knobs}
    return replace(knowledge, forbidden=frozenset(forbidden), required=frozenset(required))


def _with_guessed_knobs(table: pd.DataFrame, knowledge: Knowledge) -> Knowledge:
    effects = {effect for _, effect in knowledge.required}
    guessed = guess_knobs(table.drop(columns=[*effects, *knowledge.knobs]))
    if not guessed:
        return knowledge
    warnings.warn(
        f"No knobs were named. Taking {', '.join(guessed)} as set rather than measured, because they are spread evenly "
        "and independently. Name the knobs if that is wrong.",
        TracetruthWarning,
        stacklevel=3,
    )
    return replace(knowledge, knobs=(*knowledge.knobs, *guessed))


# With fewer rows a bell curve cannot be told from an even spread.
_FEWEST_ROWS = 100
_ROWS_PER_SETTING = 10
_SIGNIFICANCE = 0.005


def guess_knobs(table: pd.DataFrame) -> tuple[str, ...]:
    """Designs spread each knob evenly and independently of the others; measurements are hardly ever like that.

    Of two even columns that depend on each other the left one is taken, since tables list their inputs first.
    """
    knobs: list[str] = []
    for name in table.columns if len(table) >= _FEWEST_ROWS else ():
        if _is_even(table[name]) and all(
            independence_test(table, name, knob).p_value > _SIGNIFICANCE for knob in knobs
        ):
            knobs.append(name)
    return tuple(knobs)


def _is_even(values: "pd.Series[Any]") -> bool:
    counts = values.value_counts()
    if not pd.api.types.is_numeric_dtype(values) or len(counts) * _ROWS_PER_SETTING <= len(values):
        return bool(stats.chisquare(counts).pvalue > _SIGNIFICANCE)
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    return any(stats.kstest(x, "uniform", (x.min(), np.ptp(x))).pvalue > _SIGNIFICANCE for x in scales)
