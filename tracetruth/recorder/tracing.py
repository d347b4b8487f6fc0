"""From the ranks' raw records to a `Trace`."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.draft import look_up
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Communicator, Counter, Definitions, Location, Paradigm, Region, Role
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.data.grouping import changes, combined, numbered, occurrence
from tracetruth.data.trace import Trace
from tracetruth.recorder.raw import RECORD, Mark, Process, Records, Thread, early_stop
from tracetruth.recorder.sites import Site, regions_of

CPU_TIME = Counter("cpu_time", "ns")
_MESSAGES = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV)
_READS, _COMMUTES = 1, (4, 7)
"""OMPT's numbers for `in`, and for `mutexinoutset` and `inoutset`. Other depend clauses write."""
_NO_READING = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Traced:
    trace: Trace
    sites: Mapping[str, Sequence[Site]]
    """The places in the code that make up each user region."""
    throttled: frozenset[Site]
    """The brief functions that count as part of their callers."""
    start_ns: int
    """The time of day of the trace's first event."""


def traced(ranks: list[Process]) -> Traced:
    """The trace of a run. If a thread had to stop recording, all end at that time."""
    region_at = regions_of(site for process in ranks for thread in process.threads for site in _sites(thread).values())
    programs = [Region(process.program, role=Role.PROGRAM) for process in ranks]
    regions = {region: number for number, region in enumerate(dict.fromkeys([*programs, *region_at.values()]))}
    # What one thread throttled goes altogether, so that all iterations and all threads look alike.
    throttled = frozenset(site for process in ranks for thread in process.threads for site in _throttled(thread))
    number_at = {site: NONE if site in throttled else regions[region] for site, region in region_at.items()}
    start_ns = min(process.loaded_ns + process.epoch_ns for process in ranks)
    stop = early_stop(ranks)
    communicators: dict[object, Communicator] = {}
    locations: list[Location] = []
    streams: list[Records] = []
    for rank, process in enumerate(ranks):
        own = [
            _events_of(thread, number_at, stop[0] - process.epoch_ns if stop else None) for thread in process.threads
        ]
        own = _with_world_ranks(own, process, communicators)
        _number_teams(own, len(locations), communicators)
        _number_locks(own)
        own = [_with_task_edges(records) for records in own]
        own[0] = _inside_program(own, regions[programs[rank]], process)
        for thread, records in zip(process.threads, own, strict=True):
            records["time_ns"] += process.epoch_ns - start_ns
            locations.append(Location(rank, thread.number, (process.host,)))
            streams.append(records)
    definitions = Definitions(tuple(locations), tuple(regions), tuple(communicators.values()), (CPU_TIME,))
    sites: dict[str, list[Site]] = defaultdict(list)
    for site, region in region_at.items():
        if region.paradigm is Paradigm.USER:
            sites[region.name].append(site)
    return Traced(assemble(definitions, _columns(streams)), dict(sites), throttled, start_ns)


def _sites(thread: Thread) -> dict[int, Site]:
    return {int(number): Site(sort, int(offset), module) for number, sort, offset, module in thread.notes("site")}


def _throttled(thread: Thread) -> list[Site]:
    sites = _sites(thread)
    return [sites[int(number)] for (number,) in thread.notes("throttled")]


def _among(records: Records, *kinds: Kind) -> Flags:
    return np.isin(records["kind"], kinds)


def _events_of(thread: Thread, number_at: Mapping[Site, int], until_ns: int | None) -> Records:
    """With the trace's numbers for regions. Those that have none are left out."""
    records, sites = thread.records, _sites(thread)
    brackets = _among(records, Kind.ENTER, Kind.LEAVE)
    ref = records["ref"].copy()
    ref[brackets] = look_up({number: number_at[site] for number, site in sites.items()}, ref[brackets])
    keep = (records["kind"] < Mark.NOTE) & ~(brackets & (ref == NONE))
    if until_ns is not None:
        keep &= records["time_ns"] <= until_ns
    records = records[keep]
    records["ref"] = ref[keep]
    return np.asarray(records)


def _members(runs: str) -> tuple[int, ...]:
    pairs = (map(int, run.split(":")) for run in runs.split())
    return tuple(member for first, count in pairs for member in range(first, first + count))


def _with_world_ranks(threads: list[Records], process: Process, defined: dict[object, Communicator]) -> list[Records]:
    """The n-th communicator that each rank made of the same members is the same one."""
    made: Tally[tuple[int, ...]] = Tally()
    place_of = {key: number for number, key in enumerate(defined)}
    number_of, first_peer, peers = {}, {}, list[int]()
    for own, *groups in sorted(process.notes("communicator"), key=lambda fields: int(fields[0])):
        sides = [_members(group) for group in groups]
        members = sum(sorted(sides), ())
        if NONE in members:  # a spawned process, which the trace lacks
            continue
        made[members] += 1
        key = members, made[members]
        defined.setdefault(key, Communicator(f"Comm {len(defined)}" if defined else "MPI_COMM_WORLD", members))
        number_of[int(own)], first_peer[int(own)] = place_of.setdefault(key, len(place_of)), len(peers)
        peers += sides[-1]
    world_rank, translated = np.array(peers, np.int64), []
    for records in threads:
        names_one = _among(records, *_MESSAGES, Kind.COLLECTIVE_END)
        first = look_up(first_peer, records["ref"])
        for kinds, column in ((_MESSAGES, "a"), ((Kind.COLLECTIVE_END,), "b")):
            rows = _among(records, *kinds) & (first != NONE) & (records[column] >= 0)
            # A send is recorded before MPI has checked its peer.
            records[column][rows] = world_rank.take(first[rows] + records[column][rows], mode="clip")
        records["ref"][names_one] = look_up(number_of, records["ref"][names_one])
        translated.append(records[~names_one | (first != NONE)])
    return translated


def _number_teams(threads: list[Records], first_location: int, defined: dict[object, Communicator]) -> None:
    """Records name an execution of a parallel region. In a trace they name its team, which is a communicator."""
    places: dict[int, dict[int, int]] = defaultdict(dict)
    for location, records in enumerate(threads, first_location):
        begins = records[records["kind"] == Kind.TEAM_BEGIN]
        for execution, index in zip(begins["c"].tolist(), begins["a"].tolist(), strict=True):
            places[execution][index] = location
    place_of, team_of = {key: number for number, key in enumerate(defined)}, {}
    for execution, by_index in places.items():
        members = tuple(location for _, location in sorted(by_index.items()))
        if members not in defined:
            defined[members] = Communicator(f"Team {len(defined)}", members, Paradigm.OPENMP)
        team_of[execution] = place_of.setdefault(members, len(place_of))
    for records in threads if places else ():
        rows = _among(records, Kind.TEAM_BEGIN, Kind.TEAM_END, Kind.TASK_CREATE, Kind.TASK_SWITCH, Kind.TASK_COMPLETE)
        records["ref"][rows] = look_up(team_of, records["c"][rows])
        records["c"][rows] = 0


def _number_locks(threads: list[Records]) -> None:
    """Give locks small numbers, and each hold its place in their order.

    The runtime reports a release after the fact, so one that is stamped after the next acquisition is moved back.
    """
    rows = [np.flatnonzero(_among(records, Kind.ACQUIRE_LOCK, Kind.RELEASE_LOCK)) for records in threads]
    events = np.concatenate([records[own] for records, own in zip(threads, rows, strict=True)])
    if not len(events):
        return
    thread = np.repeat(np.arange(len(threads)), [len(own) for own in rows])
    events["ref"], events["c"] = numbered(events["c"]), 0
    lock, time_ns = events["ref"].astype(np.int64), events["time_ns"]
    acquires = np.flatnonzero(events["kind"] == Kind.ACQUIRE_LOCK)
    acquires = acquires[np.lexsort((time_ns[acquires], lock[acquires]))]
    events["a"][acquires] = occurrence(lock[acquires]) + 1
    next_ns = np.full(len(events), np.iinfo(np.int64).max)
    has_next = ~changes(lock[acquires])[1:]
    next_ns[acquires[:-1][has_next]] = time_ns[acquires[1:][has_next]]
    holder = combined(lock, thread)
    order = np.argsort(holder, kind="stable")
    pairs = (events["kind"][order[1:]] == Kind.RELEASE_LOCK) & (holder[order[1:]] == holder[order[:-1]])
    acquire, release = order[:-1][pairs], order[1:][pairs]
    events["a"][release], time_ns[release] = events["a"][acquire], np.minimum(time_ns[release], next_ns[acquire])
    for number, (records, own) in enumerate(zip(threads, rows, strict=True)):
        records[own] = events[thread == number]
        records["time_ns"] = np.minimum.accumulate(records["time_ns"][::-1])[::-1]


def _with_task_edges(records: Records) -> Records:
    """Each depend clause replaced by the elder siblings that it makes its task wait for."""
    clauses = np.flatnonzero(records["kind"] == Kind.TASK_DEPENDS)
    if not len(clauses):
        return records
    creations = np.flatnonzero(records["kind"] == Kind.TASK_CREATE)
    tasks = creations[np.searchsorted(creations, clauses) - 1]
    # For each parent and variable: how the latest tasks that may run together use it, these, and the ones before them.
    uses: dict[tuple[int, int], tuple[int, list[int], list[int]]] = {}
    edges: dict[tuple[int, int], None] = {}
    columns = (records[name][clauses].tolist() for name in "acd")
    for task, use, variable, parent in zip(tasks.tolist(), *columns, strict=True):
        last_use, latest, earlier = uses.get((parent, variable), (NONE, [], []))
        if use == last_use and use in (_READS, *_COMMUTES):
            latest.append(task)
        else:
            earlier = latest
            uses[parent, variable] = use, [task], earlier
        edges.update(((task, before), None) for before in earlier if before != task)
    after, before = np.array(list(edges), np.int64).reshape(-1, 2).T
    added = records[before]
    added["kind"], added["time_ns"] = Kind.TASK_DEPENDS, records["time_ns"][after]
    return np.insert(np.delete(records, clauses), after + 1 - np.searchsorted(clauses, after), added)


def _inside_program(threads: list[Records], region: int, process: Process) -> Records:
    """The first thread's events, inside a region that lasts as long as the process is known to have lived."""
    brackets = np.zeros(2, RECORD)
    ends_ns = [records["time_ns"][-1] for records in (*threads, process.marks(Mark.EXITED)) if len(records)]
    brackets["time_ns"] = process.loaded_ns, max(ends_ns, default=process.loaded_ns)
    brackets["kind"], brackets["ref"], brackets["d"] = (Kind.ENTER, Kind.LEAVE), region, _NO_READING
    return np.concatenate([brackets[:1], threads[0], brackets[1:]])


def _columns(streams: list[Records]) -> Events:
    """The events of all locations, with a reading of the CPU time before each ENTER and LEAVE."""
    parts: list[tuple[Ints, ...]] = []
    while streams:
        records = streams.pop(0)
        is_read = _among(records, Kind.ENTER, Kind.LEAVE) & (records["d"] != _NO_READING)
        row = np.repeat(np.arange(len(records)), 1 + is_read)
        is_reading = changes(row) & is_read[row]
        kind = np.where(is_reading, Kind.COUNTER, records["kind"][row]).astype(np.int8)
        detailed = kind >= FIRST_WITH_DETAILS
        details = np.column_stack([records[name][row[detailed]] for name in "abcd"]).astype(np.int64, copy=False)
        # A reading that was carried forward by the wall clock may be a little above the next real one.
        cpu_ns = np.minimum.accumulate(records["d"][is_read][::-1])[::-1]
        details[is_reading[detailed]] = 0
        details[is_reading[detailed], 0] = cpu_ns.astype(np.float64).view(np.int64)
        parts.append((records["time_ns"][row], kind, np.where(is_reading, 0, records["ref"][row]), details))
    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    return Events(starts, *map(np.concatenate, zip(*parts, strict=True)))
