"""Measuring what planted causes cost, by really running the program with and without each, in turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import mean, median, stdev

import numpy as np
from scipy.special import stdtrit

from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.real_causes import RealCause
from tracetruth.recorder.plans import Plan, Timing, planted, timing
from tracetruth.recorder.raw import Process
from tracetruth.support.errors import InputError

Runner = Callable[[Sequence[Plan], int | None], list[Process]]
"""Runs the program with these plans. With a number, it keeps that run's records."""
_CONFIDENCE = 0.95
_AFTERMATH_SHARE, _LEAST_AFTERMATH = 0.05, 2
"""A cause's effect takes some iterations to reach all ranks, or to be absorbed by their slack."""
_NOT_THE_SAME = (
    "Each run must do the same work as the first, and end normally. "
    "Give its input as a file or with `< FILE`, not through a pipe."
)


@dataclass(frozen=True)
class Pair:
    """The iterations that a cause can affect, in a run with it and in the twin that ran next."""

    present: Timing
    twin: Timing

    @property
    def difference_s(self) -> float:
        return self.present.elapsed_s - self.twin.elapsed_s

    @property
    def drift_s(self) -> float:
        """How much longer the twin's work would have taken at the pace of the other run.

        Both runs do the same own work, so its times show how the cores' speed changed between them.
        """
        if not self.twin.own_work_s:
            return 0.0
        return self.twin.all_work_s * (self.present.own_work_s / self.twin.own_work_s - 1)


def run_pairs(causes: Sequence[RealCause], run: Runner, count: int) -> tuple[int, list[list[Pair]]]:
    """The number of the run with all causes whose costs are nearest to their medians, and each cause's pairs.

    That run is the one to keep: the truth would not fit one that the machine happened to disturb.
    """
    pairs = [list[Pair]() for _ in causes]
    for turn in range(count):
        ranks = run([cause.present for cause in causes], turn)
        for number in range(len(causes)):
            if not planted(ranks, number):
                raise InputError(f"Cause {number + 1} was never planted: the run did not get there. {_NOT_THE_SAME}")
        present = [_affected(cause, number, ranks) for number, cause in enumerate(causes)]
        del ranks  # so that one run is in memory at a time
        for number, cause in enumerate(causes):
            plans = [other.fixed if other is cause else other.present for other in causes]
            pairs[number].append(Pair(present[number], _affected(cause, number, run(plans, None))))
    distance_s = np.zeros(count)
    for cause, own in zip(causes, pairs, strict=True):
        each_s = np.array(costs_s(cause.entry.kind, own), dtype=float)
        distance_s += np.abs(each_s - np.median(each_s))
    return int(distance_s.argmin()), pairs


def measured_causes(
    causes: Sequence[RealCause], kept: list[Process], start_ns: int, pairs: Sequence[Sequence[Pair]]
) -> list[TrueCause]:
    """The truth of the run `kept`, whose trace begins at `start_ns`. The most costly cause comes first."""
    entries = []
    for number, (cause, own) in enumerate(zip(causes, pairs, strict=True)):
        planted_s, *times_ns = planted(kept, number) or (0.0, start_ns, start_ns)
        measured = {
            "planted_s": round(planted_s, 6),
            "interval_s": tuple(round((each - start_ns) / 1e9, 6) for each in times_ns),
            **impact_of(costs_s(cause.entry.kind, own)),
            "raw_pairs_s": [round(pair.difference_s, 6) for pair in own],
        }
        entries.append(cause.entry.model_copy(update=measured))
    return sorted(entries, key=lambda entry: -(entry.impact_s or 0.0))


def costs_s(kind: str | None, pairs: Sequence[Pair]) -> list[float]:
    """What a cause cost in each pair: the difference, less the drift.

    The drift stays in where it is the cause's doing. A neighbour slows the own work. So does any cause in a program
    that polls, or that moves work away from a slow rank, and that shows as a drift that is too steady to be chance.
    """
    is_effect = kind == "contention" or _is_above_noise([pair.drift_s for pair in pairs])
    return [pair.difference_s - (0.0 if is_effect else pair.drift_s) for pair in pairs]


def impact_of(pairs_s: Sequence[float]) -> dict[str, object]:
    """The truth's fields for these costs. A cause that cannot be told from the noise is optional."""
    is_clear = _is_above_noise(pairs_s)
    return {
        "impact_s": round(median(pairs_s), 6),
        "impact_spread_s": round(stdev(pairs_s), 6),
        "pairs_s": [round(each, 6) for each in pairs_s],
        "above_noise": is_clear,
        **({} if is_clear else {"required": False}),
    }


def _is_above_noise(values: Sequence[float]) -> bool:
    """A one-sided t test."""
    return bool(mean(values) > stdtrit(len(values) - 1, _CONFIDENCE) * stdev(values) / sqrt(len(values)))


def _affected(cause: RealCause, number: int, ranks: list[Process]) -> Timing:
    """The iterations that the cause can affect. The others would only add their noise."""
    rows = len(cause.present[0].clock.first_visit)
    first, last = cause.entry.iterations or (0, rows)
    aftermath = max(_LEAST_AFTERMATH, round(_AFTERMATH_SHARE * rows))
    # Iteration i is row i + 1. The time begins one row early, because ranks are not in step.
    if (found := timing(ranks, number, first, last + 2 + aftermath)) is None:
        raise InputError(f"A twin ended before its MPI_Finalize or exit. {_NOT_THE_SAME}")
    return found
