"""The arrows that independences and the user's knowledge decide, whatever the shapes of the relations."""

from collections.abc import Callable
from itertools import combinations

import networkx as nx

from tracetruth.analyzers.causal.knowledge import Knowledge


def compelled_arrows(
    skeleton: "nx.Graph", is_collider: Callable[[str, str, str], bool], knowledge: Knowledge
) -> "nx.DiGraph":
    """Knowledge first, then each a -> middle <- b whose ends are not joined, then Meek's rules. There is no cycle."""
    arrows = nx.DiGraph(sorted(knowledge.required))
    arrows.add_nodes_from(skeleton)

    def direct(cause: str, effect: str) -> bool:
        is_new = not arrows.has_edge(cause, effect) and not nx.has_path(arrows, effect, cause)
        if is_new := is_new and knowledge.allows(cause, effect):
            arrows.add_edge(cause, effect)
        return is_new

    both_ways = [*skeleton.edges, *((b, a) for a, b in skeleton.edges)]
    for a, b in both_ways:
        if not knowledge.allows(b, a):
            direct(a, b)
    for middle in skeleton:
        for a, b in combinations(skeleton[middle], 2):
            if not skeleton.has_edge(a, b) and is_collider(a, middle, b):
                direct(a, middle)
                direct(b, middle)
    while any(not arrows.has_edge(a, b) and _follows(a, b, skeleton, arrows) and direct(a, b) for a, b in both_ways):
        pass
    return arrows


def _follows(a: str, b: str, skeleton: "nx.Graph", arrows: "nx.DiGraph") -> bool:
    """Whether b -> a would make a cycle, or a collider that is not there."""
    undecided = [c for c in arrows.predecessors(b) if skeleton.has_edge(a, c) and not arrows.has_edge(c, a)]
    return (
        any(not skeleton.has_edge(c, b) for c in arrows.predecessors(a) if c != b)
        or nx.has_path(arrows, a, b)
        or any(not skeleton.has_edge(c, d) for c, d in combinations(undecided, 2))
    )
