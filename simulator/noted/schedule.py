"""A noted program as checked columns, with its messages matched and its work in a table for each region."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.simulator.engine.work import Site, SiteChange, Work, WorkChange
from tracetruth.simulator.machine.noise import NoiseSource
from tracetruth.simulator.mpi.matching import ANY_TAG
from tracetruth.simulator.noted import kernels as k
from tracetruth.simulator.noted.noting import NeedsSimPyError, Notes


class RegionWork:
    """The pieces of work of one region, rank after rank."""

    def __init__(self, name: str, pieces: Ints, rank: Ints, steps: Any, details: Floats) -> None:
        self.name, self.pieces, self.rank = name, pieces, rank
        self.iteration = steps["peer"].astype(np.int64)
        rows = details[steps["tag"]] if steps["tag"].any() else np.broadcast_to(details[0], (len(steps), 5))
        self._item = rows[:, 4]
        work: Any = steps["amount"].copy().view(np.float64), *rows.T[:4], np.broadcast_to(0.0, len(steps))
        self._tables: list[tuple[Sequence[WorkChange], Work]] = [([], _checked(Work(*work)))]

    def changed(self, changes: Sequence[WorkChange]) -> Any:
        """A `Work` whose fields are columns. Each list of changes is applied once, for all the twins that have it."""
        for known, table in self._tables:
            if known == changes:
                return table
        before, change = self.changed(changes[:-1]), changes[-1]
        after = self._by_table(before, change) if isinstance(change, SiteChange) else self._one_by_one(before, change)
        self._tables.append((changes, _checked(after)))
        return after

    def _by_table(self, work: Any, change: SiteChange) -> Work:
        apart = change.ranks_apart
        row = self.rank if apart is None else np.where(np.isin(self.rank, list(apart)), self.rank, NONE)
        cell = 2 * (row * (self.iteration.max() + 2) + self.iteration + 1) + self._is_first
        _, examples, cell_of = np.unique(cell, return_index=True, return_inverse=True)
        table = np.array([(change.factor_at(site), change.stall_s_at(site)) for site in self._sites(examples)])
        scaled: Work = work.scaled(table[cell_of, 0])
        return scaled._replace(stall_s=work.stall_s + table[cell_of, 1])

    def _one_by_one(self, work: Any, change: WorkChange) -> Work:
        before = map(Work._make, zip(*(column.tolist() for column in work), strict=True))
        amounts = np.fromiter(chain.from_iterable(map(change.apply, before, self._sites(slice(None)))), np.float64)
        return Work(*amounts.reshape(len(self.rank), -1).T)

    def _sites(self, pieces: Ints | slice) -> Iterator[Site]:
        rank, iteration, is_first = (each[pieces].tolist() for each in (self.rank, self.iteration, self._is_first))
        return map(Site._make, zip(rank, repeat(0), iteration, is_first))

    @cached_property
    def _is_first(self) -> Flags:
        is_first = np.zeros(len(self.rank), bool)
        is_first[self.rank_iterations[0]] = True
        return is_first

    @cached_property
    def rank_iterations(self) -> tuple[Ints, Ints]:
        """The first piece of each rank and iteration, and for each piece which of those it belongs to."""
        key = self.rank * (self.iteration.max() + 2) + self.iteration
        return np.unique(key, return_index=True, return_inverse=True)[1:]

    def noise_factors(self, noise: NoiseSource) -> Floats:
        factors, is_plain = np.empty(len(self.rank)), np.isnan(self._item)
        if len(rank := self.rank[is_plain]):
            counts = np.bincount(rank)
            ordinal = np.arange(len(rank)) - (counts.cumsum() - counts)[rank]
            factors[is_plain] = noise.factor_table(self.name, int(counts.max()))[rank, ordinal]
        items = zip(self.rank[~is_plain].tolist(), self._item[~is_plain].tolist(), strict=True)
        factors[~is_plain] = [noise.item_factor(self.name, rank, int(item)) for rank, item in items]
        return factors


def _checked(work: Work) -> Work:
    if not all(np.min(column) >= 0 and np.max(column) < np.inf for column in work):
        raise NeedsSimPyError
    return work


class Schedule:
    """All that a program does, whatever its machine, noise and causes."""

    def __init__(self, notes: Notes) -> None:
        self.regions = list(notes.labels)
        """By label."""
        self.groups = [(tuple(group.members), group.made_by) for group in notes.groups]
        starts = _starts([len(each) // k.STEP_BYTES for each in notes.steps])
        steps = np.frombuffer(bytearray().join(notes.steps), k.STEP)
        for each in notes.steps:
            each.clear()
        self.kind = kind = steps["kind"].astype(np.int8)
        self.work_steps = np.flatnonzero(kind == k.WORK)
        member_starts = _starts([len(members) for members, _ in self.groups])
        members = np.fromiter(chain.from_iterable(members for members, _ in self.groups), np.int64)
        self.columns = k.Columns(
            steps,
            starts,
            self.work_steps.searchsorted(starts),
            _matched(steps, kind, starts, member_starts, members),
            np.array(notes.awaited, np.int64),
            np.array(notes.calls, np.int64).reshape(-1, k.END_ROUND + 1),
            _starts([len(each) for each in notes.rounds]),
            np.concatenate([np.empty((0, 3), np.int64), *notes.rounds]),
            member_starts,
            members,
        )
        sizes = steps["amount"][(kind == k.ISEND) | (kind == k.SEND)], self.columns.transfers[:, 2]
        self.most_bytes = max(int(each.max(initial=0)) for each in sizes)
        self.work = self._work_by_region(np.array(notes.work_details).reshape(-1, 5))
        self.noise: tuple[object, NoiseSource] | None = None
        """The last that was drawn, with what it was drawn from. Twins share it."""

    def _work_by_region(self, details: Floats) -> list[RegionWork]:
        steps, piece_starts = self.columns.steps.take(self.work_steps), self.columns.piece_starts
        rank = np.repeat(np.arange(len(piece_starts) - 1), np.diff(piece_starts))
        names, name_of_label = np.unique(np.array([each.name for each in self.regions], object), return_inverse=True)
        name = name_of_label[steps["label"]]
        pieces = np.split(np.argsort(name, kind="stable"), np.bincount(name).cumsum()[:-1])
        return [
            RegionWork(names[number], own, rank[own], steps.take(own), details)
            for number, own in enumerate(pieces)
            if len(own)
        ]


def _starts(lengths: list[int]) -> Ints:
    return np.cumsum([0, *lengths], dtype=np.int64)


def _matched(steps: Any, kind: Ints, starts: Ints, member_starts: Ints, members: Ints) -> Ints:
    """Each step's partner. It also turns the peers into world ranks."""
    ranks, sides = len(starts) - 1, []
    for is_send, kinds in (True, (k.ISEND, k.SEND)), (False, (k.IRECV, k.POST)):
        at = np.flatnonzero((kind == kinds[0]) | (kind == kinds[1]))
        own = steps.take(at)
        context, tag = own["context"].astype(np.int64), own["tag"]
        group = np.maximum(context, -1 - context)
        is_wrong = (own["peer"] < 0) | (own["peer"] >= np.diff(member_starts)[group]) | (own["amount"] < 0)
        if (is_wrong | ((tag < 0) & (is_send | (tag != ANY_TAG)))).any():
            raise NeedsSimPyError
        peer = steps["peer"][at] = members[member_starts[group] + own["peer"]]
        rank = np.repeat(np.arange(ranks), np.diff(at.searchsorted(starts)))
        channel = (context * ranks + (rank if is_send else peer)) * ranks + (peer if is_send else rank)
        order = np.argsort(channel, kind="stable")
        sides.append((channel[order], at[order], tag[order]))
    (channel, sends, sent_tag), (other_channel, receives, wanted_tag) = sides
    if not np.array_equal(channel, other_channel):
        raise NeedsSimPyError
    # Most often a channel's messages are received in the order in which they were sent.
    for disordered in np.unique(channel[(sent_tag != wanted_tag) & (wanted_tag != ANY_TAG)]):
        own = slice(*channel.searchsorted([disordered, disordered + 1]))
        sends[own] = sends[own][_taken_by(wanted_tag[own].tolist(), sent_tag[own].tolist())]
    partner = np.full(len(steps), NONE, np.int32)
    partner[sends], partner[receives] = receives, sends
    return partner


def _taken_by(wanted_tags: list[int], sent_tags: list[int]) -> list[int]:
    """For each receive of a channel, the first send with its tag that no earlier receive took."""
    queues: defaultdict[int, deque[int]] = defaultdict(deque, {ANY_TAG: deque(range(len(sent_tags)))})
    for number, tag in enumerate(sent_tags):
        queues[tag].append(number)
    taken: dict[int, None] = {}
    for tag in wanted_tags:
        queue = queues[tag]
        while queue and queue[0] in taken:
            queue.popleft()
        if not queue:
            raise NeedsSimPyError
        taken[queue[0]] = None
    return list(taken)
