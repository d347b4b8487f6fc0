"""The two orders in which CUBE stores a metric's rows."""

from collections.abc import Sequence

from tracetruth.data.columns import NONE


def children_of(parents: Sequence[int]) -> dict[int, list[int]]:
    """Each node's children, with the roots under NONE."""
    children: dict[int, list[int]] = {node: [] for node in (NONE, *range(len(parents)))}
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def depth_first(parents: Sequence[int]) -> list[int]:
    """The order of an exclusive metric."""
    children = children_of(parents)
    order, pending = [], children[NONE][::-1]
    while pending:
        order.append(pending.pop())
        pending += children[order[-1]][::-1]
    return order


def siblings_together(parents: Sequence[int]) -> list[int]:
    """The order of an inclusive metric: tree by tree, each node's children together, parents visited depth first."""
    children = children_of(parents)
    order = []
    for node in depth_first(parents):
        order += [node, *children[node]] if parents[node] == NONE else children[node]
    return order
