"""A profile as a tree that is small enough to read."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.profile import Profile


@dataclass(frozen=True, eq=False)
class TreeValues:
    """For each node, over the locations."""

    inclusive: Floats
    """The mean, with callees."""
    exclusive: Floats
    """The mean, without."""
    largest: Floats
    """The largest inclusive value."""
    largest_at: Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """Depth first, with the callees that are largest in the first metric first."""

    paths: list[tuple[str, ...]]
    metrics: dict[str, TreeValues]
    left_out: int


def tree_view(data: Profile, metrics: Iterable[str], most: int) -> Tree:
    """The `most` call paths that have the largest share of any of the metrics, which brings their callers along."""
    values = {name: _values(data, name) for name in metrics}
    sizes = [np.abs(each.inclusive) for each in values.values()]
    weight = np.max([size / (size.max(initial=0) or 1) for size in sizes], axis=0)
    for row, parent in reversed(list(enumerate(data.parents))):
        if parent != NONE:
            weight[parent] = max(weight[parent], weight[row])
    kept = np.argsort(-weight, kind="stable")[:most]
    callees: dict[int, list[int]] = {}
    for row in sorted(kept.tolist(), key=lambda row: (sizes[0][row], -row)):
        callees.setdefault(data.parents[row], []).append(row)
    rows, pending = [], callees.get(NONE, [])
    while pending:
        rows.append(pending.pop())
        pending += callees.get(rows[-1], [])
    shown = {name: TreeValues(*(column[rows] for column in vars(each).values())) for name, each in values.items()}
    return Tree([data.callpaths[row] for row in rows], shown, len(data.callpaths) - len(rows))


def _values(data: Profile, metric: str) -> TreeValues:
    inclusive, exclusive = np.nan_to_num(data.inclusive(metric)), np.nan_to_num(data.metric(metric))
    return TreeValues(inclusive.mean(axis=1), exclusive.mean(axis=1), inclusive.max(axis=1), inclusive.argmax(axis=1))
