"""Matching the regions of two versions, through changed signatures, new names and inlining."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import product
from math import log

import numpy as np

from tracetruth.analyzers.comparison.costs import Costs, Path
from tracetruth.data.columns import NONE
from tracetruth.data.region_names import short_name

# A source line or an offset in a function. `record` may add the sort of work, as in "solve+0x1f (parallel)".
_POSITION = re.compile(r"(?::(\d+)|\+(0x[\da-f]+))(?=( \(\w+\))?$)")
# What GCC and LLVM add to the name of a function that they specialise.
_CLONE = re.compile(r"( \[clone [^\]]*\]|\.(constprop|isra|part|cold|lto_priv|llvm)(\.\d+)?)+(?=@|( \(\w+\))?$)")
_UNMATCHED, _MOVED = 1.5, 0.5
"""What it counts against an alignment by order that a region has no partner, or one at another position."""
_MOST_PAIRS = 250_000
_SAME_VISITS = 0.05
_SIMILAR_NAMES = 0.6
_MOST_CANDIDATES = 50


@dataclass
class Alignment:
    """Each side's call paths in common terms, which use the names of the later version."""

    before: dict[Path, Path]
    after: dict[Path, Path]
    renamed: dict[str, str] = field(default_factory=dict)
    """New names, by old ones."""
    inlined: dict[str, str] = field(default_factory=dict)
    """The callers that took in a region, by that region."""
    extracted: dict[str, str] = field(default_factory=dict)
    """The callers that a new region was taken out of, by that region."""


class _Side:
    """The mean of one version's runs, by call path."""

    def __init__(self, runs: Sequence[Costs]) -> None:
        self.seconds: defaultdict[Path, float] = defaultdict(float)
        self.visits: defaultdict[Path, float] = defaultdict(float)
        for run in runs:
            for path, call, seconds, visits in zip(
                run.paths, run.calls, run.seconds.sum(axis=1), run.visits.sum(axis=1), strict=True
            ):
                self.seconds[path] += seconds / len(runs) * (call == "")
                self.visits[path] += visits / len(runs) * (call == "")
        self.common = {path: path for path in self.seconds}

    def names(self) -> set[str]:
        return {name for path in self.common.values() for name in path}

    def by_region(self, values: Mapping[Path, float]) -> defaultdict[str, float]:
        totals: defaultdict[str, float] = defaultdict(float)
        for path, common in self.common.items():
            totals[common[-1]] += values[path]
        return totals

    def callers(self) -> defaultdict[str, set[str]]:
        callers: defaultdict[str, set[str]] = defaultdict(set)
        for path in self.common.values():
            callers[path[-1]].add(path[-2] if len(path) > 1 else "")
        return callers

    def nestings(self) -> set[tuple[str, str]]:
        """Each region with each one that it runs inside of, however deep."""
        return {(outer, path[-1]) for path in self.common.values() for outer in set(path[:-1])}

    def rename(self, names: Mapping[str, str]) -> None:
        self.common = {path: tuple(names.get(name, name) for name in own) for path, own in self.common.items()}


def align(before: Sequence[Costs], after: Sequence[Costs]) -> Alignment:
    """A region that is gone is matched to a new one with the same stem, or else with the same callers and visits.

    One that is still unmatched counts for its caller, if the caller's own time changed by about as much.
    """
    old, new = _Side(before), _Side(after)
    renamed = _by_stem(old, new)
    old.rename(renamed)
    while found := _by_place(old, new):
        old.rename(found)
        renamed |= found
    old_s, new_s = old.by_region(old.seconds), new.by_region(new.seconds)
    ratios = [new_s[name] / seconds for name, seconds in old_s.items() if seconds and new_s.get(name)]
    # Of few regions, the caller in question would decide the median.
    speed = float(np.median([1.0, *ratios]))
    growth_s = {name: new_s.get(name, 0) - speed * old_s.get(name, 0) for name in {*old_s, *new_s}}
    old_nestings, new_nestings = old.nestings(), new.nestings()
    inlined = _fold(old, new_nestings, {name: seconds / speed for name, seconds in growth_s.items()})
    extracted = _fold(new, old_nestings, {name: -seconds for name, seconds in growth_s.items()})
    return Alignment(old.common, new.common, renamed, inlined, extracted)


def stem(name: str) -> str:
    """A name without what an edit or a compiler may change: its signature, its position, the mark of a clone."""
    return short_name(_CLONE.sub("", _POSITION.sub("", name)))


def _position(name: str) -> int:
    found = _POSITION.search(name)
    return NONE if not found else int(found[1]) if found[1] else int(found[2], 16)


def _by_stem(old: _Side, new: _Side) -> dict[str, str]:
    groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((old, new)):
        for name in sorted(side.names(), key=lambda name: (_position(name), name)):
            groups[stem(name)][number].append(name)
    (old_s, old_visits), (new_s, new_visits) = (
        (side.by_region(side.seconds), side.by_region(side.visits)) for side in (old, new)
    )

    def unlikeness(one: str, other: str) -> float:
        """The time may be what changed, so it alone never parts a pair."""
        in_time = abs(log((old_s[one] + 1e-6) / (new_s[other] + 1e-6)))
        in_visits = abs(log((old_visits[one] + 1) / (new_visits[other] + 1)))
        return min(in_time, _UNMATCHED) + min(in_visits, _UNMATCHED) + _MOVED * (one != other)

    renamed: dict[str, str] = {}
    for olds, news in groups.values():
        if olds != news and NONE not in map(_position, olds + news) and len(olds) * len(news) <= _MOST_PAIRS:
            renamed |= {one: other for one, other in _in_order(olds, news, unlikeness) if one != other}
        elif len(gone := set(olds) - set(news)) == len(added := set(news) - set(olds)) == 1:
            renamed[gone.pop()] = added.pop()
    return renamed


def _in_order(olds: list[str], news: list[str], unlikeness: Callable[[str, str], float]) -> Iterator[tuple[str, str]]:
    """An edit moves constructs and call sites, but keeps their order. These are the pairs of least edit distance."""
    costs = _UNMATCHED * np.add.outer(np.arange(len(olds) + 1), np.arange(len(news) + 1))
    for (i, one), (j, other) in product(enumerate(olds), enumerate(news)):
        unmatched = min(costs[i, j + 1], costs[i + 1, j]) + _UNMATCHED
        costs[i + 1, j + 1] = min(costs[i, j] + unlikeness(one, other), unmatched)
    i, j = len(olds), len(news)
    while i and j:
        if costs[i, j] == costs[i - 1, j] + _UNMATCHED:
            i -= 1
        elif costs[i, j] == costs[i, j - 1] + _UNMATCHED:
            j -= 1
        else:
            i, j = i - 1, j - 1
            yield olds[i], news[j]


def _by_place(old: _Side, new: _Side) -> dict[str, str]:
    """Pairs that have only each other to choose, or whose names are most alike."""
    old_names, new_names = old.names(), new.names()
    old_visits, new_visits = old.by_region(old.visits), new.by_region(new.visits)
    added: defaultdict[frozenset[str], list[str]] = defaultdict(list)
    for name, callers in new.callers().items():
        if name not in old_names:
            added[frozenset(callers)].append(name)
    pairs = [
        (gone, name)
        for gone, callers in old.callers().items()
        if gone not in new_names and len(added[frozenset(callers)]) <= _MOST_CANDIDATES
        for name in added[frozenset(callers)]
        if abs(new_visits[name] - old_visits[gone]) <= _SAME_VISITS * old_visits[gone]
    ]
    uses = Counter(name for pair in pairs for name in pair)
    likeness = {(old, new): SequenceMatcher(None, stem(old).lower(), stem(new).lower()).ratio() for old, new in pairs}
    renamed: dict[str, str] = {}
    for gone, name in sorted(pairs, key=lambda pair: (-likeness[pair], pair)):
        is_clear = uses[gone] == uses[name] == 1 or likeness[gone, name] >= _SIMILAR_NAMES
        if is_clear and gone not in renamed and name not in renamed.values():
            renamed[gone] = name
    return renamed


def _fold(side: _Side, others: set[tuple[str, str]], gain_s: Mapping[str, float]) -> dict[str, str]:
    """Count callees for a caller that lacks them on the other side, where it has `gain_s` more time of its own."""
    lacking: defaultdict[str, list[Path]] = defaultdict(list)
    for path, common in side.common.items():
        shared = _without(common, others)
        if shared[-1] != common[-1]:
            lacking[shared[-1]].append(path)
    folded = {}
    for caller, paths in lacking.items():
        if 2 * gain_s.get(caller, 0) > sum(side.seconds[path] for path in paths):
            for path in paths:
                folded[side.common[path][-1]] = caller
                side.common[path] = _without(side.common[path], others)
    return folded


def _without(path: Path, others: set[tuple[str, str]]) -> Path:
    """The path without the regions that the other side does not have at that place."""
    kept = [path[0]]
    for name in path[1:]:
        if (kept[-1], name) in others:
            kept.append(name)
    return tuple(kept)
