"""What the user knows before looking at the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from tracetruth.analyzers.causal.preparation import columns_named
from tracetruth.data.causal_graph import CausalGraph, Definition
from tracetruth.support.errors import InputError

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
