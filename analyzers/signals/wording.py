"""Patterns in words."""

from collections.abc import Callable, Sequence

import numpy as np

from tracetruth.analyzers.signals.pattern import Pattern, Shape
from tracetruth.data.definitions import Location
from tracetruth.support.wording import duration, numbered

ADVICE = {
    Shape.STALL: "Look at what this code does only then: I/O, allocation, paging or another process on the node.",
    Shape.PERIODIC_STALL: "Look for output, checkpoints or a daemon with this period; overlap it or do it less often.",
    Shape.BURST: "Look for data-dependent work in these iterations, or for something that shared the core then.",
    Shape.STEP: "Look at what changed in the first slow iteration: a refinement, a mode switch or a full cache.",
    Shape.RAMP: "Look for something that accumulates, such as a growing list, fragmentation or migrating load.",
    Shape.ACCELERATING: "Look for work that is more than linear in something that accumulates.",
    Shape.SAWTOOTH: "Whatever resets the cost helps; do it more often, or slow the growth in between.",
    Shape.HOT_SPOT: "No fixed partition suits a load that moves; rebalance during the run, or deal out smaller blocks.",
}

_COURSE = {
    Shape.STALL: "stalls in {when}: {peak} instead of {usual}",
    Shape.PERIODIC_STALL: "stalls every {period} iterations in {when}: {peak} instead of {usual}",
    Shape.BURST: "is erratic in {when}: up to {peak} instead of {usual}",
    Shape.STEP: "steps up from {usual} to {peak} for {when}",
    Shape.RAMP: "rises steadily from {usual} to {peak} over {when}",
    Shape.ACCELERATING: "rises ever faster from {usual} to {peak} over {when}",
    Shape.SAWTOOTH: "rises from {usual} to {peak} and resets about every {period} iterations in {when}",
    Shape.HOT_SPOT: "has a hot spot that moves from one to the next in {when}: {peak} instead of {usual}",
}


def during(first: int, last: int) -> str:
    return f"iteration {first}" if first == last else f"iterations {first}-{last}"


def course(pattern: Pattern, amount: Callable[[float], str] = duration) -> str:
    """What the series does, as the predicate of a sentence."""
    when = during(pattern.first, pattern.last)
    stalled = np.flatnonzero((pattern.excess > 0).any(axis=0))
    if pattern.shape is Shape.STALL and len(stalled) <= np.ptp(stalled):
        when = f"{len(stalled)} of {when}"
    words = {"when": when, "period": pattern.period, "usual": amount(pattern.usual), "peak": amount(pattern.peak)}
    return _COURSE[pattern.shape].format(**words)


def members(
    rows: Sequence[int], locations: Sequence[Location]
) -> tuple[tuple[int, ...] | None, tuple[int, ...] | None]:
    """The ranks and the threads of some locations; None for all."""
    ranks = sorted({locations[row].rank for row in rows})
    threads = sorted({locations[row].thread for row in rows})
    every_rank = len(ranks) == len({location.rank for location in locations})
    every_thread = len(threads) == len({location.thread for location in locations})
    return None if every_rank else tuple(ranks), None if every_thread else tuple(threads)


def place(ranks: Sequence[int] | None, threads: Sequence[int] | None) -> str:
    return numbered("rank", ranks) + ("" if threads is None else f", {numbered('thread', threads)}")


def amount_in(unit: str) -> Callable[[float], str]:
    """How a value with this unit reads."""
    return duration if unit == "s" else lambda value: f"{value:.3g} {unit}".strip()
