"""Which rank and thread each of an archive's locations is, and the members of its communicators and teams."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Communicator, Location
from tracetruth.data.grouping import pick
from tracetruth.formats.traces.otf2.enums import GLOBAL_MEMBERS, PARADIGM_OF, GroupType, LocationType, Model
from tracetruth.formats.traces.otf2.records import Records


@dataclass(frozen=True)
class Layout:
    ids: tuple[int, ...]
    """The file's id for each of `locations`."""
    locations: tuple[Location, ...]


def participants(records: Records, paradigm: int) -> tuple[int, ...]:
    """The location ids that a paradigm's groups refer to by position. For MPI, that is one for each world rank."""
    groups = (group for _, group in records.groups if group.sort == GroupType.COMM_LOCATIONS)
    return next((group.members for group in groups if group.paradigm == paradigm), ())


def lay_out(records: Records) -> Layout:
    """Processes are ranked as MPI ranks them, and otherwise by id. Metric locations are left out."""
    threads, streams = defaultdict(list), defaultdict(list)
    for number, record in sorted(records.locations.items()):
        if record.sort not in (LocationType.ACCELERATOR_STREAM, LocationType.METRIC):
            threads[record.process].append(number)
        elif record.sort == LocationType.ACCELERATOR_STREAM and record.events:
            context = records.processes.get(record.process)
            has_creator = context is not None and context.creator in records.processes
            streams[context.creator if context and has_creator else record.process].append(number)
    known = {number for numbers in threads.values() for number in numbers}
    masters = [number for number in dict.fromkeys(participants(records, Model.MPI)) if number in known]
    is_master = set(masters)
    # Some writers put all ranks into one process; its other threads then go with the first.
    ranks = [
        [master, *(each for each in threads.pop(records.locations[master].process, []) if each not in is_master)]
        for master in masters
    ]
    ranks += [threads[process] for process in sorted(threads)]
    locations: list[Location] = []
    for rank, numbers in enumerate(ranks):
        process, on_host = records.locations[numbers[0]].process, len(numbers)
        numbers += streams.pop(process, [])
        place = _place(records, process)
        locations += (Location(rank, thread, place, thread >= on_host) for thread in range(len(numbers)))
    return Layout(tuple(number for numbers in ranks for number in numbers), tuple(locations))


def _place(records: Records, process: int) -> tuple[str, ...]:
    path: dict[int, str] = {}
    node = records.processes[process].node if process in records.processes else None
    while node in records.nodes and node not in path:
        path[node] = records.text(records.nodes[node].name)
        node = records.nodes[node].parent
    return tuple(reversed(path.values()))[1:]


class Memberships:
    """The members of many communicators, for looking up whole columns. One without members is MPI_COMM_SELF."""

    def __init__(self, members: Sequence[Sequence[int]]) -> None:
        self._sizes = np.array([len(each) for each in members], np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._members = np.fromiter(chain.from_iterable(members), np.int64)

    def world_rank(self, communicator: Ints, inner_rank: Ints, own_rank: Ints) -> Ints:
        size = self._sizes[communicator]
        inside = (inner_rank >= 0) & (inner_rank < size)
        member = pick(self._members, np.where(inside, self._starts[communicator] + inner_rank, NONE))
        return np.where((size == 0) & (inner_rank == 0), own_rank, member)

    def inner_rank(self, communicator: Ints, world_rank: Ints) -> Ints:
        """-1 for a rank that is no member."""
        owner = np.repeat(np.arange(len(self._sizes)), self._sizes)
        keys = (owner << 32) + self._members
        order = np.argsort(keys, kind="stable")
        wanted = (communicator.astype(np.int64) << 32) + world_rank
        found = pick(order, np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1))
        inner = np.where(pick(keys, found) == wanted, found - self._starts[communicator], NONE)
        return np.where(world_rank < 0, NONE, np.where(self._sizes[communicator] == 0, 0, inner))


@dataclass(frozen=True)
class Communicators:
    """Those of MPI and OpenMP. The others serve records that are not modelled."""

    definitions: tuple[Communicator, ...]
    number_of: dict[int, int]
    """By the file's id."""
    peers: list[tuple[int, ...]]
    """The world rank for each rank that a record can name."""
    first_side: dict[int, int]
    """For each inter-communicator, how many of its members make up the first group."""

    def including(self, number: int, communicator: Communicator) -> "Communicators":
        number_of = self.number_of | {number: len(self.definitions)}
        return Communicators((*self.definitions, communicator), number_of, [*self.peers, ()], self.first_side)

    def world_rank(self, communicator: Ints, inner_rank: Ints, own_rank: Ints) -> Ints:
        inner_rank = inner_rank.copy()
        for number, size in self.first_side.items():
            # A rank in an inter-communicator is one of the other group.
            faces_second = (communicator == number) & np.isin(own_rank, self.peers[number][:size])
            inner_rank[faces_second & (inner_rank >= 0)] += size
        return self._memberships.world_rank(communicator, inner_rank, own_rank)

    @cached_property
    def _memberships(self) -> Memberships:
        return Memberships(self.peers)


def read_communicators(records: Records, layout: Layout) -> Communicators:
    groups = {number: group for number, group in records.groups if group.sort != GroupType.COMM_LOCATIONS}
    position = {number: index for index, number in enumerate(layout.ids)}
    ranks = [layout.locations[position[each]].rank for each in participants(records, Model.MPI) if each in position]
    everyone: dict[int, list[int]] = {
        Model.MPI: ranks or sorted({location.rank for location in layout.locations}),
        Model.OPENMP: [position.get(each, NONE) for each in participants(records, Model.OPENMP)],
    }
    definitions: list[Communicator] = []
    number_of, peers, first_side = {}, [], {}
    for number, record in sorted(records.communicators.items()):
        group = groups.get(record.group)
        if group is None or group.paradigm not in everyone:
            continue
        known, indices = everyone[group.paradigm], group.members
        if record.other_group in groups:
            first_side[len(definitions)] = len(indices)
            indices += groups[record.other_group].members
        members = tuple(known[index] for index in indices if 0 <= index < len(known) and known[index] != NONE)
        number_of[number] = len(definitions)
        peers.append(tuple(known) if group.flags & GLOBAL_MEMBERS else members)
        definitions.append(Communicator(records.text(record.name), members, PARADIGM_OF[group.paradigm]))
    return Communicators(tuple(definitions), number_of, peers, first_side)
