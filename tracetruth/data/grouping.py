"""Rows grouped by the values of several integer columns."""

from typing import TypeVar

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats, Ints, Row
from tracetruth.support.compiled import compiled

LARGEST_KEY = 1 << 62

Numbers = TypeVar("Numbers", Ints, Floats)


def combined(*columns: Ints) -> Ints:
    """One key for each row, which sorts as the columns do, the first column first."""
    key = np.zeros(len(columns[0]), np.int64)
    if not len(key):
        return key
    size = 1
    for column in columns:
        low = int(column.min())
        width = int(column.max()) - low + 1
        if size * width > LARGEST_KEY:
            key, column, low = numbered(key), numbered(column), 0
            size, width = int(key.max()) + 1, int(column.max()) + 1
        key *= width
        key += column
        key -= low
        size *= width
    return key


def numbered(key: Ints) -> Ints:
    """The keys replaced by 0, 1, 2, ... in their own order."""
    order = np.argsort(key, kind="stable")
    numbers = np.empty(len(key), np.int64)
    numbers[order] = np.cumsum(changes(key[order]), dtype=Row) - 1
    return numbers


def changes(key: Ints) -> Flags:
    """Whether each row is the first of a run of equal keys."""
    first = np.ones(len(key), np.bool_)
    first[1:] = key[1:] != key[:-1]
    return first


def occurrence(key: Ints) -> Ints:
    """For each row, how many earlier rows have its key."""
    order = np.argsort(key, kind="stable")
    position = np.arange(len(key))
    counts = np.empty(len(key), np.int64)
    counts[order] = position - np.maximum.accumulate(np.where(changes(key[order]), position, 0))
    return counts


def least(group: Ints, values: Ints, groups: int) -> Ints:
    """The least value in each group, or -1 for a group without rows."""
    unset = np.iinfo(np.int64).max
    result = np.full(groups, unset)
    np.minimum.at(result, group, values.astype(np.int64, copy=False))
    result[result == unset] = NONE
    return result


def largest(group: Ints, values: Ints, groups: int) -> Ints:
    """For each group, the row with its largest value, or NONE."""
    best = np.full(groups, np.iinfo(np.int64).min)
    np.maximum.at(best, group, values.astype(np.int64, copy=False))
    rows = np.flatnonzero(values == best[group])
    chosen = np.full(groups, NONE)
    chosen[group[rows]] = rows
    return chosen


def sums(group: Ints, values: Ints | Floats, groups: int) -> Ints:
    return np.bincount(group, values, groups).astype(np.int64)


def quantile_by(group: Ints, values: Numbers, quantile: float) -> Numbers:
    """For each row, that quantile of the values in its group, without interpolation. No group may be empty."""
    counts = np.bincount(group)
    position = np.cumsum(counts) - counts + (quantile * (counts - 1)).astype(np.int64)
    # One key sorts faster than two, but only whole numbers can be combined.
    is_whole = np.issubdtype(values.dtype, np.integer)
    order = np.argsort(combined(group, np.asarray(values, np.int64))) if is_whole else np.lexsort((values, group))
    quantiles: Numbers = values[order[position]]
    return quantiles[group]


def numbered_by(key: Ints, when: Ints) -> Ints:
    """The keys replaced by 0, 1, 2, ... in the order of each one's least `when`."""
    group = numbered(key)
    earliest = least(group, when, int(group.max(initial=NONE)) + 1)
    number = np.empty(len(earliest), np.int64)
    number[np.argsort(earliest, kind="stable")] = np.arange(len(earliest))
    return number[group]


def count_below(values: Ints, bounds: Ints) -> Ints:
    """`np.searchsorted(values, bounds)` for bounds that are sorted too, in one pass over both."""
    counts = np.empty(len(bounds), np.int64)
    _count_below(values.astype(np.int64, copy=False), bounds.astype(np.int64, copy=False), counts)
    return counts


@compiled
def _count_below(values: Ints, bounds: Ints, counts: Ints) -> None:
    count = 0
    for row, bound in enumerate(bounds):
        while count < len(values) and values[count] < bound:
            count += 1
        counts[row] = count


def pick(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, and -1 where the row is -1."""
    if not len(values):
        return np.full(len(rows), NONE)
    picked = values[rows].astype(np.int64, copy=False)
    picked[rows == NONE] = NONE
    return picked


def latest_before(groups: Ints, time_ns: Ints, asked_groups: Ints, asked_ns: Ints) -> Ints:
    """For each question, the last row of its group that is no later than its time, or -1."""
    if not len(asked_groups):
        return asked_groups
    key, asked = np.split(combined(np.append(groups, asked_groups), np.append(time_ns, asked_ns)), [len(groups)])
    order = np.argsort(key, kind="stable")
    latest = pick(order, np.searchsorted(key[order], asked, side="right") - 1)
    latest[pick(groups, latest) != asked_groups] = NONE
    return latest


def ordinals(keys: Ints) -> Ints:
    """For each key, how many like it came before."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), dtype=np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts
