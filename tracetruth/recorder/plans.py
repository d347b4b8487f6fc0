"""What to plant in a run, in the form that `native/planting.c` reads, and what the run says that it did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Floats, Ints
from tracetruth.recorder.raw import Mark, Process
from tracetruth.recorder.sites import Site

MOST_CAUSES = 32
ANY_THREAD = -1


class Means(IntEnum):
    ARITHMETIC = 0
    CPU_NEIGHBOUR = 1
    MEMORY_NEIGHBOUR = 2


@dataclass(frozen=True)
class Clock:
    """How a rank knows its row: the run's start, then each iteration, then the run's end."""

    sites: Sequence[Site]
    first_visit: Ints
    """For each row, the number of visits to the sites before it."""


@dataclass(frozen=True)
class Lane:
    """One thread's amounts, by row."""

    extra: Floats
    """As a share of the program's own work. A neighbour runs where this is above 0."""
    stall_s: Floats


@dataclass(frozen=True)
class Planting:
    """One cause on one rank. Without lanes, the rank only notes when each row begins."""

    clock: Clock
    targets: Sequence[Site]
    lanes: Mapping[int, Lane]
    means: Means = Means.ARITHMETIC
    flows: int = 0


Plan = Sequence[Planting]
"""One cause, by rank."""


def write_plans(folder: Path, plans: Sequence[Plan], throttled: Collection[Site], *, with_mpi: bool) -> None:
    """Leave these causes, and no earlier ones, for the next run."""
    for old in folder.glob("*.plan"):
        old.unlink()
    for rank, plantings in enumerate(zip(*plans, strict=True)):
        text = "".join(f"{line}\n" for planting in plantings for line in _lines(planting, throttled))
        (folder / f"{rank if with_mpi else 'serial'}.plan").write_text(text, "utf-8", "surrogateescape")


def _lines(planting: Planting, throttled: Collection[Site]) -> list[str]:
    clock, sites = planting.clock, sorted({*planting.targets, *planting.clock.sites, *throttled})
    lines = [f"{planting.means:d} {planting.flows} {len(sites)} {len(clock.first_visit)} {len(planting.lanes)}"]
    for site in sites:
        lines.append(f"{site in planting.targets:d} {site in clock.sites:d} {site.offset} {site.sort}\t{site.module}")
    lines.append(" ".join(map(str, clock.first_visit)))
    for thread, lane in planting.lanes.items():
        amounts = np.column_stack([lane.extra * 1e6, lane.stall_s * 1e9]).round().astype(np.int64)
        lines.append(" ".join(map(str, [thread, *amounts.ravel()])))
    return lines


class Timing(NamedTuple):
    """Of some rows of a run. Work is summed over the rows, each time of the busiest rank's average thread."""

    elapsed_s: float
    own_work_s: float
    all_work_s: float
    """With what was planted."""


def timing(ranks: Sequence[Process], cause: int, first_row: int, end_row: int) -> Timing | None:
    """From when the last rank began one row until the last began another. None if a rank never had its plan."""
    times_ns, own_ns, planted_ns = [], [], []
    for process in ranks:
        ticks, began, finished = (process.marks(mark) for mark in (Mark.TICK, Mark.BEGAN, Mark.FINISHED))
        if not len(began) or not len(finished):
            return None
        ticks = np.sort(ticks[(ticks["ref"] == cause) & (ticks["a"] > 0)], order="a")
        # If a rank skips the first or the last row, its part begins earlier or ends later.
        at = np.searchsorted(ticks["a"], np.arange(first_row, end_row + 1)) + 1
        at[0] = np.searchsorted(ticks["a"], first_row, side="right")
        marks = np.concatenate([began[:1], ticks, finished[:1]])[at]
        times_ns.append(process.epoch_ns + marks["time_ns"][[0, -1]])
        own_ns.append(np.diff(marks["c"]) / len(process.threads))
        planted_ns.append(np.diff(marks["d"]) / len(process.threads))
    begin_ns, end_ns = np.max(times_ns, axis=0)
    own_s, all_s = (float(np.max(ns, axis=0).sum()) / 1e9 for ns in (own_ns, np.add(own_ns, planted_ns)))
    return Timing(float(end_ns - begin_ns) / 1e9, own_s, all_s)


def planted(ranks: Sequence[Process], cause: int) -> tuple[float, int, int] | None:
    """The seconds that a cause took on all ranks together, and the times of day at which it began and ended."""
    total_ns, begins, ends = 0, [], []
    for process in ranks:
        marks = process.marks(Mark.PLANTED)
        if len(marks := marks[marks["ref"] == cause]):
            total_ns += int(marks["c"].sum())
            begins.append(process.epoch_ns + int(marks["d"].min()))
            ends.append(process.epoch_ns + int(marks["time_ns"].max()))
    return (total_ns / 1e9, min(begins), max(ends)) if begins else None
