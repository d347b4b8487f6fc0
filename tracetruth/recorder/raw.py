"""Reading the files that the library leaves: one for each thread, laid out as in `native/recorder.h`."""

import os
import warnings
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tracetruth.recorder.launching import RECORDS
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.wording import numbered

RECORD = np.dtype(
    [("time_ns", "i8"), ("kind", "i4"), ("ref", "i4"), ("a", "i4"), ("b", "i4"), ("c", "i8"), ("d", "i8")]
)
Records = NDArray[np.void]
_TEXT_START = 16


class Mark(IntEnum):
    """The kinds of record that are no events, and never reach the trace."""

    NOTE = 64  # a piece of text
    STOPPED = 65  # a: errno, or -1 at the limit on records
    BEGAN = 66  # the plan is in force
    FINISHED = 67  # c and d: as in a TICK
    TICK = 68  # ref: cause; a: the row of its plan that begins; c and d: the own and the planted work so far
    PLANTED = 69  # ref: cause; c: how much; d: since when
    EXITED = 70


class NothingRecordedError(InputError):
    """No process of the command left a record."""


@dataclass(frozen=True, eq=False)
class Thread:
    number: int
    records: Records

    @cached_property
    def _notes(self) -> list[list[str]]:
        pieces = self.marks(Mark.NOTE).view(np.uint8).reshape(-1, RECORD.itemsize)[:, _TEXT_START:]
        # What follows the last line break was cut short.
        return [line.split("\t") for line in os.fsdecode(pieces.tobytes().replace(b"\0", b"")).split("\n")[:-1]]

    def notes(self, topic: str) -> list[list[str]]:
        return [fields[1:] for fields in self._notes if fields[0] == topic]

    def marks(self, mark: Mark) -> Records:
        return self.records.compress(self.records["kind"] == mark)


@dataclass(frozen=True, eq=False)
class Process:
    threads: tuple[Thread, ...]
    program: str
    host: str
    loaded_ns: int
    epoch_ns: int
    """What takes its host's monotonic clock to the time of day."""

    def notes(self, topic: str) -> list[list[str]]:
        return [fields for thread in self.threads for fields in thread.notes(topic)]

    def marks(self, mark: Mark) -> Records:
        return np.concatenate([thread.marks(mark) for thread in self.threads])


def read_ranks(folder: Path) -> list[Process]:
    """The processes of the run in `folder` by rank, or the one process of a run without MPI."""
    processes = _processes(folder)
    for used, ours in (fields for process in processes for fields in process.notes("other library")):
        raise InputError(
            f"The program uses {used}, but the recorder was built for {ours}. "
            "Name the compiler of the program's own MPI with --mpicc."
        )
    ranks = [(int(rank), int(size), process) for process in processes for rank, size in process.notes("rank")]
    if not ranks:
        return [_busiest(processes)]
    by_rank = {rank: process for rank, _, process in ranks}
    if len(by_rank) < len(ranks):
        raise InputError("The command ran several MPI jobs, and a trace holds one. Record each by itself.")
    if missing := set(range(ranks[0][1])) - set(by_rank):
        raise InputError(
            f"Nothing came from {numbered('rank', missing)}. Either MPI_Init did not return there, or its node cannot "
            f"write to {folder.parent}, or the launcher did not pass on LD_PRELOAD and the TRACETRUTH_ variables."
        )
    return [by_rank[rank] for rank in range(len(by_rank))]


def _processes(folder: Path) -> list[Process]:
    threads: dict[str, list[Thread]] = defaultdict(list)
    for path in sorted(folder.glob("*.events")):
        process, number, _ = path.name.rsplit(".", 2)
        records = np.fromfile(path, RECORD)
        threads[process].append(Thread(int(number), records[records["time_ns"] != 0]))
    processes, epochs = [], dict[str, int]()
    for own in threads.values():
        own.sort(key=lambda thread: thread.number)
        for host, epoch_ns, loaded_ns, program in own[0].notes("process"):
            # One offset for all of a host's processes, since they share the clock.
            processes.append(Process(tuple(own), program, host, int(loaded_ns), epochs.setdefault(host, int(epoch_ns))))
    return processes


def _busiest(processes: list[Process]) -> Process:
    if not processes:
        raise NothingRecordedError(
            "Nothing was recorded: no process called a shared MPI or OpenMP library, or was built with "
            "-finstrument-functions, or could write its records."
        )
    busiest = max(processes, key=lambda process: sum(len(thread.records) for thread in process.threads))
    if len(processes) > 1:
        message = f"{len(processes)} processes ran without MPI. The trace is of the busiest, {busiest.program}."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    return busiest


def early_stop(ranks: list[Process]) -> tuple[int, str] | None:
    """If a thread had to stop recording: the time of day at which the first did, and why."""
    stops = [(int(r["time_ns"]) + each.epoch_ns, int(r["a"])) for each in ranks for r in each.marks(Mark.STOPPED)]
    if not stops:
        return None
    when_ns, errno = min(stops)
    limit = f"it reached {RECORDS.value:,} {RECORDS.what}, the limit that {RECORDS.variable} sets"
    return when_ns, f"Recording stopped before the program did: {os.strerror(errno) if errno > 0 else limit}."
