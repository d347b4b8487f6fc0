"""The system tree of a CUBE profile, and the threads that its columns stand for.

A column is not always a thread. Score-P gives process-wide metrics a location of their own, and its formats
`thread_sum`, `thread_tuple`, `key_threads` and `cluster_threads` add several threads up in one location.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Location

_SUM_OF_THREADS = re.compile(r"aggregated (worker )?threads|cluster \d+")
# The second name of each pair is CUBE 4.0's.
_GROUP_TAGS, _LOCATION_TAGS = ("locationgroup", "process"), ("location", "thread")
_STREAM_TYPES = ("accelerator", "gpu")


@dataclass(frozen=True)
class Column:
    location: Location
    is_sum: bool = False
    is_metric: bool = False


def read_columns(nodes: Iterable[tuple[Element, int]]) -> list[Column]:
    """From the system tree's nodes, each with the position of its parent. In the order of the stored values."""
    places: list[tuple[str, ...]] = []
    groups = []
    for node, parent in nodes:
        name = text_of(node, "name").removeprefix(text_of(node, "class") + " ")
        places.append(() if parent == NONE else (*places[parent], name))
        groups += [(child, places[-1]) for child in node if child.tag in _GROUP_TAGS]
    is_process = [text_of(group, "type") in ("", "process") for group, _ in groups]
    processes = {text_of(group, "name"): group for (group, _), own in zip(groups, is_process, strict=True) if own}
    by_id, process = {}, next(iter(processes.values()), None)
    for (group, place), own in zip(groups, is_process, strict=True):
        # The group of a GPU or of metrics belongs to the process that it names, or else to the one before it.
        creator = group.find("attr[@key='Creating location group']")
        process = group if own else process if creator is None else processes.get(creator.get("value", ""), process)
        rank = max(int(text_of(group if process is None else process, "rank")), 0)
        for element in (child for child in group if child.tag in _LOCATION_TAGS):
            sort = text_of(element, "type")
            location = Location(rank, max(int(text_of(element, "rank")), 0), place, sort in _STREAM_TYPES)
            is_sum = bool(_SUM_OF_THREADS.fullmatch(text_of(element, "name")))
            by_id[int(element.get("Id") or element.attrib["id"])] = Column(location, is_sum, sort == "metric")
    return [by_id[key] for key in sorted(by_id)]


def text_of(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def threads_like_the_master(columns: list[Column], parallel_s: Floats) -> Floats:
    """How many threads each column holds, given its time in parallel regions: a team's threads spend the same there."""
    master_s: dict[int, float] = {}
    for column, seconds in zip(columns, parallel_s.tolist(), strict=True):
        if not column.is_sum:
            master_s.setdefault(column.location.rank, seconds)
    one_s = np.array([master_s.get(column.location.rank, 0.0) for column in columns])
    counts: Floats = np.divide(parallel_s, one_s, out=np.ones_like(one_s), where=one_s > 0)
    return counts


class Threads:
    """A profile's locations. The threads of a sum each get an equal share of it."""

    def __init__(self, columns: list[Column], counts: Floats) -> None:
        """`counts` says how many threads have a part in each value of a sum, by call tree node and column."""
        self._columns = columns
        is_sum = np.array([column.is_sum for column in columns], dtype=bool)
        self._counts = np.where(is_sum, np.clip(np.nan_to_num(np.rint(counts)), 1, np.iinfo(np.int32).max), 1)
        is_thread = np.array([not column.is_metric for column in columns], dtype=bool)
        self._sizes: Ints = self._counts.max(axis=0, initial=1).astype(np.int64) * is_thread

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def locations(self) -> list[Location]:
        """A thread keeps its number if it can. Streams count from 0 again in the file, and come last here."""
        given = [self._columns[column].location for column in self._sources().tolist()]
        free: dict[int, int] = {}
        for index, at in sorted(enumerate(given), key=lambda pair: (pair[1].is_stream, pair[1].thread)):
            given[index] = Location(at.rank, max(at.thread, free.get(at.rank, 0)), at.place, at.is_stream)
            free[at.rank] = given[index].thread + 1
        return given

    def extremes(self, table: Floats) -> Floats:
        return table[:, self._sources()]

    def shares(self, table: Floats) -> Floats:
        """Code that fewer threads ran goes to the first ones, and a metric location's values to its rank's first."""
        sources = self._sources()
        counts, nth = self._counts[:, sources], np.arange(len(sources)) - np.searchsorted(sources, sources)
        shared: Floats = table[:, sources] / counts * (nth < counts)
        if len(sources):
            first = self._first_of_rank(sources)
            for index in np.flatnonzero(self._sizes == 0).tolist():
                shared[:, first.get(self._columns[index].location.rank, 0)] += table[:, index]
        return shared

    def _sources(self) -> Ints:
        return np.repeat(np.arange(len(self._columns)), self._sizes)

    def _first_of_rank(self, sources: Ints) -> Mapping[int, int]:
        ranks = [self._columns[column].location.rank for column in sources.tolist()]
        return {rank: index for index, rank in reversed(list(enumerate(ranks)))}
