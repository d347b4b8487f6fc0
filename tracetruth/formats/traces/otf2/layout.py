"""Which rank and thread each of an archive's locations is, and where it ran."""

from collections import defaultdict
from dataclasses import dataclass

from tracetruth.data.definitions import Location
from tracetruth.formats.traces.otf2.enums import GroupType, LocationType, Model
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
