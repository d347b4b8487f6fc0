"""Finding a recording's pattern of communication, and laying it out on more ranks.

Each message is given a *way*, which says where it goes from any rank: by a shift on a grid, to or from the root, or by
a distance that stands for a share of all others. A new rank plays the part of a recorded one, its *donor*, and sends
its messages the same ways.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.simulator.growing.parts import Compute, Exchange, Parts, cannot_grow
from tracetruth.simulator.replay.calls import Collective
from tracetruth.simulator.replay.script import Script
from tracetruth.support.errors import InputError

_MOST_DIMENSIONS = 3
# Longer shifts are more likely the steps of a tree or butterfly, whose number would have to grow.
_MOST_REACH = 2
_FEWEST_FOR_ALL_TO_ALL = 4
# On 2 x 2 x 2 ranks a stencil reaches all others too, but its faces are far larger than its edges.
_ALL_TO_ALL_SPREAD = 2
_ROOT = 0

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Shift:
    by: Shape


@dataclass(frozen=True)
class Rooted:
    """Between the root and every rank that plays this one."""

    worker: int


@dataclass(frozen=True)
class Everyone:
    """To each distance that is this one, when counted round the recorded ranks."""

    distance: int


Way = Shift | Rooted | Everyone


class Grid(NamedTuple):
    """Ranks fill it row by row."""

    shape: Shape
    periodic: tuple[bool, ...]

    def places(self, ranks: Ints | Sequence[int]) -> Ints:
        return np.column_stack(np.unravel_index(np.asarray(ranks, np.int64), self.shape))

    def shifts(self, senders: Ints, receivers: Ints) -> Ints:
        """The short way round, where there is one. Half-way round counts as forward."""
        shift, size = self.places(receivers) - self.places(senders), np.array(self.shape)
        return np.where(self.periodic, (shift + (size - 1) // 2) % size - (size - 1) // 2, shift)

    def shifted(self, by: Shape) -> Ints:
        """For each rank, the one that this shift leads to; NONE beyond an open edge."""
        place, size = self.places(np.arange(math.prod(self.shape))) + by, np.array(self.shape)
        is_inside = (((place >= 0) & (place < size)) | self.periodic).all(axis=1)
        return np.where(is_inside, np.ravel_multi_index(tuple((place % size).T), self.shape), NONE)

    def span(self, members: Sequence[int]) -> tuple[bool, ...] | None:
        """The dimensions that a communicator covers, if it is a whole row, column, plane or the like."""
        covered = np.ptp(self.places(members), axis=0) > 0
        return tuple(covered.tolist()) if np.prod(self.shape, where=covered) == len(members) else None


class Pattern:
    """Of a recording."""

    def __init__(self, script: Script, parts: Parts) -> None:
        trace, messages = script.trace, parts.messages
        self.ranks, self._parts = trace.ranks, parts
        sender, receiver = trace.rank_of[messages.sender], trace.rank_of[messages.receiver]
        collectives = (action for actions in parts.actions for action in actions if isinstance(action, Collective))
        self.communicators = sorted({tuple(sorted(each.members)) for each in collectives})
        is_rooted = _rooted(sender, receiver, trace.visits.callpath[messages.send_visit], self.ranks)
        others = np.flatnonzero(~is_rooted)
        to_all = _is_all_to_all(sender[others], receiver[others], messages.nbytes[others], self.ranks)
        on_grid = others[: 0 if to_all else None]
        self.grid = _best_grid(sender[on_grid], receiver[on_grid], self.communicators, self.ranks)
        shifts = self.grid.shifts(sender[on_grid], receiver[on_grid])
        self.reach = np.abs(shifts).max(axis=0, initial=0)
        pair, iteration = (sender * self.ranks + receiver)[on_grid], script.iterations.of_event[messages.send_event]
        earlier = _earlier_messages(pair, iteration[on_grid])
        is_half_way = (2 * shifts == self.grid.shape) & self.grid.periodic
        # Half-way round, forward and backward are the same rank. A stencil that sends it one message would send one
        # each way in a larger grid. Otherwise, of two messages in an iteration, one goes each way.
        is_single = _has_odd_count(pair, earlier, is_half_way.any(axis=1) & (iteration[on_grid] != NONE))
        is_stencil = is_single and np.count_nonzero(self.reach) > 1
        if is_stencil and self._has_sendrecv():
            if max(self.grid.shape) == 2:
                raise cannot_grow(f"on {self.ranks} ranks a grid and a butterfly look the same. Record 9 or more")
            is_stencil = False
        self.mirrored = is_half_way.any(axis=0) & is_stencil
        """By dimension: whether a shift along it stands for both directions."""
        shifts[is_half_way & ~self.mirrored & (earlier % 2 == 1)[:, None]] *= -1
        ways: list[Way] = [
            Rooted(max(source, target)) if rooted else Everyone((target - source) % self.ranks)
            for source, target, rooted in zip(sender.tolist(), receiver.tolist(), is_rooted.tolist(), strict=True)
        ]
        for message, by in zip(on_grid.tolist(), shifts.tolist(), strict=True):
            ways[message] = Shift(tuple(by))
        numbers = {way: number for number, way in enumerate(dict.fromkeys(ways))}
        self.ways, self.way_of = list(numbers), [numbers[way] for way in ways]
        self._tags: defaultdict[tuple[int, int, bool], list[int]] = defaultdict(list)
        """By way, rank and whether it sends."""
        for way, source, target, tag in zip(
            self.way_of, *(each.tolist() for each in (sender, receiver, messages.tag)), strict=True
        ):
            self._tags[way, source, True].append(tag)
            self._tags[way, target, False].append(tag)
        self._check_regular()

    def has(self, sort: type) -> bool:
        return any(isinstance(way, sort) for way in self.ways)

    def _has_sendrecv(self) -> bool:
        calls = (action for actions in self._parts.actions for action in actions if isinstance(action, Exchange))
        return any(call.posts and call.sends for call in calls)

    def laid_out(self, ranks: int) -> "Layout":
        """On the squarest grid of this many ranks that gives every send its receive."""
        if layout := next(self._layouts(ranks), None):
            return layout
        larger = self.ranks * math.ceil(ranks / self.ranks)
        fitting = (count for count in range(larger, larger + 8 * self.ranks, self.ranks) if any(self._layouts(count)))
        if (count := next(fitting, None)) is None:
            raise cannot_grow("ranks that would be neighbours in a larger grid do not exchange the same messages")
        raise InputError(
            f"The recording's {_grid_words(self.grid, True)} cannot be extended to {ranks:,} ranks. Try {count:,}."
        )

    def _layouts(self, ranks: int) -> Iterator["Layout"]:
        are_alike = len({self._calls_of(rank) for rank in range(self.ranks)}) == 1
        spares = [True] if self.has(Rooted) else [True, False] if are_alike and self._root_is_special() else [False]
        for shape, spare_root in product(self._shapes(ranks), spares):
            donor = self._donors(shape)
            is_tiled = all(new % old == 0 or not wraps for new, old, wraps in zip(shape, *self.grid, strict=True))
            if spare_root and len(copies := np.flatnonzero(donor == _ROOT)[1:]):
                donor[copies], is_tiled = 1 + np.arange(len(copies)) % (self.ranks - 1), False
            layout = Layout(self, Grid(shape, self.grid.periodic), donor)
            if (is_tiled or are_alike) and all(self._fits(layout, way) for way in range(len(self.ways))):
                yield layout

    def _shapes(self, ranks: int) -> list[Shape]:
        old = np.array(self.grid.shape)
        spans = [span for members in self.communicators if (span := self.grid.span(members)) and not all(span)]
        is_used = np.any([self.reach > 0, *spans], axis=0)
        has_no_inside = ~np.array(self.grid.periodic) & (old <= 2 * self.reach)
        # Pairs stay pairs, if there is a dimension that only repeats them.
        stays = is_used & (has_no_inside | (old == 2)) & ~is_used.all()
        if (has_no_inside & ~stays).any():
            raise cannot_grow(
                f"in its open grid of {' x '.join(map(str, old))} ranks none has neighbours on all sides. "
                f"Record {2 * self.reach.max() + 1} or more ranks along each side"
            )
        shapes = [shape for shape in _factorings(ranks, len(old)) if np.where(stays, shape == old, shape >= old).all()]
        return sorted(shapes, key=lambda shape: (sum(shape), (shape / old).max()))

    def _donors(self, shape: Shape) -> Ints:
        """A periodic dimension is repeated whole. An open one keeps its edges, and repeats what is between them."""
        along = []
        for new, old, wraps, reach in zip(shape, *self.grid, self.reach.tolist(), strict=True):
            edge, place = 0 if wraps or new == old else reach, np.arange(new)
            inside = edge + (place - edge) % (old - 2 * edge)
            along.append(np.where(place < edge, place, np.where(place >= new - edge, place - new + old, inside)))
        donor: Ints = np.ravel_multi_index(np.meshgrid(*along, indexing="ij"), self.grid.shape).ravel()
        return donor

    def _fits(self, layout: "Layout", number: int) -> bool:
        if not isinstance(way := self.ways[number], Shift):
            return True
        sorts: dict[tuple[int, ...], int] = {(): 0}
        sent, received = (
            np.array([sorts.setdefault(self._tags_of(number, rank, sends), len(sorts)) for rank in range(self.ranks)])
            for sends in (True, False)
        )
        target, arriving = layout.grid.shifted(way.by), np.zeros(len(layout.donor) + 1, np.int64)
        # What is sent beyond an edge lands in the last place.
        np.maximum.at(arriving, target, sent[layout.donor])
        return np.array_equal(arriving, [*received[layout.donor], 0])

    def _tags_of(self, way: int, rank: int, sends: bool) -> tuple[int, ...]:
        return tuple(self._tags.get((way, rank, sends), ()))

    def _calls_of(self, rank: int) -> tuple[object, ...]:
        """The shifts that it begins between one wait and the next. Ranks that agree in it can be any neighbours."""
        batches: list[list[tuple[int, bool]]] = [[]]
        for call in (action for action in self._parts.actions[rank] if isinstance(action, Exchange)):
            for sends, messages in (False, call.posts), (True, call.sends):
                ways = (self.way_of[message] for message in messages)
                batches[-1] += [(way, sends) for way in ways if isinstance(self.ways[way], Shift)]
            if call.completes:
                batches.append([])
        return tuple(tuple(sorted(batch)) for batch in batches if batch)

    def _root_is_special(self) -> bool:
        regions = [{each.region for each in actions if isinstance(each, Compute)} for actions in self._parts.actions]
        return bool(regions[_ROOT].difference(*regions[1:]))

    def _check_regular(self) -> None:
        for number, way in enumerate(self.ways):
            sides = product(range(self.ranks), (True, False))
            if isinstance(way, Everyone) and len({self._tags_of(number, *side) for side in sides}) > 1:
                raise cannot_grow("every rank sends to all others, but not the same messages")
        sequences = {
            tuple(self.signature(each) for each in actions if isinstance(each, Collective) and len(each.members) > 1)
            for actions in self._parts.actions
        }
        if len(sequences) > 1:
            raise cannot_grow("its ranks do not all take part in the same collectives")

    def signature(self, collective: Collective) -> tuple[str, tuple[bool, ...], int]:
        """Its operation, the dimensions that it covers, and its root among its members."""
        span = self.grid.span(collective.members) or ()
        is_rooted = collective.operation in ("bcast", "reduce", "gather", "scatter")
        return collective.operation, span, sorted(collective.members).index(collective.root) if is_rooted else NONE


class Layout:
    """A pattern on more ranks."""

    def __init__(self, pattern: Pattern, grid: Grid, donor: Ints) -> None:
        self._pattern, self.grid, self.donor = pattern, grid, donor
        self._shifted: dict[tuple[Shift, bool], list[list[int]]] = {}

    def partners(self, rank: int, way: Way, sends: bool) -> list[int]:
        """Whom a rank sends to, or receives from, in place of the one partner that its donor had this way."""
        sign, ranks = 1 if sends else -1, len(self.donor)
        if isinstance(way, Rooted):
            return [_ROOT] if rank != _ROOT else np.flatnonzero(self.donor == way.worker).tolist()
        if isinstance(way, Everyone):
            distances = range(way.distance, ranks, self._pattern.ranks - 1) if way.distance else [0]
            return [(rank + sign * distance) % ranks for distance in distances]
        if (way, sends) not in self._shifted:
            steps = zip(way.by, self._pattern.mirrored, strict=True)
            shifts = product(*((sign * by, -sign * by) if by and both else (sign * by,) for by, both in steps))
            self._shifted[way, sends] = np.column_stack([self.grid.shifted(by) for by in shifts]).tolist()
        return list(dict.fromkeys(self._shifted[way, sends][rank]))

    def __str__(self) -> str:
        pattern = self._pattern
        is_grid = pattern.has(Shift) or len(self.grid.shape) > 1
        words = [f"{_grid_words(pattern.grid, pattern.has(Shift))}, extended to {_size(self.grid)}"] * is_grid
        words += ["messages from all to all"] * pattern.has(Everyone)
        words += [f"messages between rank {_ROOT} and all others"] * pattern.has(Rooted)
        return "; ".join(words) or "collectives of all ranks"


def _size(grid: Grid) -> str:
    return " x ".join(map(str, grid.shape))


def _grid_words(grid: Grid, has_shifts: bool) -> str:
    if len(grid.shape) == 1:
        return f"{'ring' if grid.periodic[0] else 'chain'} of {_size(grid)}"
    edges = "periodic " if all(grid.periodic) else "open " if not any(grid.periodic) else "partly periodic "
    return f"{edges * has_shifts}grid of {_size(grid)}"


def _rooted(sender: Ints, receiver: Ints, callpath: Ints, ranks: int) -> Flags:
    """The messages of those call paths that join the root to every other rank, and no two others."""
    is_rooted = np.zeros(len(sender), bool)
    for path in np.unique(callpath):
        own = callpath == path
        has_root = (sender[own] == _ROOT) != (receiver[own] == _ROOT)
        # Two ranks that both send from one place are a ring.
        is_ring = ranks == 2 and len(np.unique(sender[own])) == 2
        is_rooted[own] = has_root.all() and len(np.unique(sender[own] + receiver[own])) == ranks - 1 and not is_ring
    return is_rooted


def _is_all_to_all(sender: Ints, receiver: Ints, nbytes: Ints, ranks: int) -> bool:
    is_far = sender != receiver
    pairs, pair = np.unique((sender * ranks + receiver)[is_far], return_inverse=True)
    if ranks < _FEWEST_FOR_ALL_TO_ALL or len(pairs) < ranks * (ranks - 1):
        return False
    totals = np.bincount(pair, nbytes[is_far])
    return ranks > (2 * _MOST_REACH + 1) ** _MOST_DIMENSIONS or bool(totals.max() <= _ALL_TO_ALL_SPREAD * totals.min())


def _best_grid(sender: Ints, receiver: Ints, communicators: list[Shape], ranks: int) -> Grid:
    """Of those on which every rank makes every shift that it can, the one with the fewest and shortest shifts."""
    sender, receiver = np.divmod(np.unique(sender * ranks + receiver), ranks)
    scores: dict[Grid, tuple[int, ...]] = {}
    for dimensions in range(1, _MOST_DIMENSIONS + 1):
        for grid in map(Grid._make, product(_factorings(ranks, dimensions), product((True, False), repeat=dimensions))):
            shifts = grid.shifts(sender, receiver)
            if np.abs(shifts).max(initial=0) > _MOST_REACH or any(grid.span(each) is None for each in communicators):
                continue
            made = Counter(map(tuple, shifts.tolist()))
            if all(count == np.count_nonzero(grid.shifted(by) != NONE) for by, count in made.items()):
                scores[grid] = len(made), np.abs(shifts).max(initial=0), np.abs(shifts).sum(), dimensions
    if not scores:
        raise cannot_grow("its messages and communicators follow no ring, grid, all-to-all or rooted pattern")
    return min(scores, key=scores.__getitem__)


def _factorings(ranks: int, dimensions: int) -> list[Shape]:
    """Every shape with 2 or more along each side."""
    if dimensions == 1:
        return [(ranks,)]
    sides = (np.flatnonzero(ranks % np.arange(2, ranks // 2 + 1) == 0) + 2).tolist()
    return [(side, *rest) for side in sides for rest in _factorings(ranks // side, dimensions - 1)]


def _earlier_messages(pair: Ints, iteration: Ints) -> Ints:
    """For each message, how many went before it between the same ranks and in the same iteration."""
    seen: Counter[tuple[int, int]] = Counter()
    earlier = []
    for key in zip(pair.tolist(), iteration.tolist(), strict=True):
        earlier.append(seen[key])
        seen[key] += 1
    return np.array(earlier, np.int64)


def _has_odd_count(pair: Ints, earlier: Ints, counted: Flags) -> bool:
    """Whether some pair of ranks has an odd number of the counted messages in most of its iterations."""
    pair, earlier = pair[counted], earlier[counted]
    odd_iterations = np.bincount(pair, 1 - 2 * (earlier % 2))
    return bool((2 * odd_iterations > np.bincount(pair, earlier == 0)).any())
