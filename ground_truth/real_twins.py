"""Measuring what planted causes cost, by really running the program with and without each, in turns."""

from collections.abc import Callable, Sequence
from math import sqrt
from statistics import mean, median, stdev

import numpy as np
from scipy.special import stdtrit

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.real_causes import RealCause
from tracetruth.recorder.plans import Plan, planted, time_between_s
from tracetruth.recorder.raw import Process
from tracetruth.support.errors import InputError

Runner = Callable[[Sequence[Plan]], list[Process]]
_CONFIDENCE = 0.95
_AFTERMATH_SHARE, _LEAST_AFTERMATH = 0.05, 2
"""A cause's effect takes some iterations to reach all ranks, or to be absorbed by their slack."""
_NOT_THE_SAME = (
    "Each run must do the same work as the first, and end normally. "
    "Give its input as a file or with `< FILE`, not through a pipe."
)


def run_pairs(causes: Sequence[RealCause], run: Runner, pairs: int) -> tuple[list[Process], Floats]:
    """What each cause cost in each pair, and the run with all causes whose costs are nearest to their medians.

    That run is the one to keep: the truth would not fit one that the machine happened to disturb.
    """
    runs, differences_s = [], np.zeros((len(causes), pairs))
    for pair in range(pairs):
        runs.append(run([cause.present for cause in causes]))
        for number, cause in enumerate(causes):
            if not planted(runs[-1], number):
                raise InputError(f"Cause {number + 1} was never planted: the run did not get there. {_NOT_THE_SAME}")
            twin = run([other.fixed if other is cause else other.present for other in causes])
            differences_s[number, pair] = _affected_s(cause, number, runs[-1]) - _affected_s(cause, number, twin)
    distance_s = np.abs(differences_s - np.median(differences_s, axis=1, keepdims=True)).sum(axis=0)
    return runs[int(distance_s.argmin())], differences_s


def measured_causes(
    causes: Sequence[RealCause], kept: list[Process], start_ns: int, differences_s: Floats
) -> list[TrueCause]:
    """The truth of the run `kept`, whose trace begins at `start_ns`. The most costly cause comes first."""
    entries = []
    for number, cause in enumerate(causes):
        planted_s, *times_ns = planted(kept, number) or (0.0, start_ns, start_ns)
        interval_s = tuple(round((each - start_ns) / 1e9, 6) for each in times_ns)
        measured = {"planted_s": round(planted_s, 6), "interval_s": interval_s}
        entries.append(cause.entry.model_copy(update=measured | impact_of(differences_s[number].tolist())))
    return sorted(entries, key=lambda entry: -(entry.impact_s or 0.0))


def impact_of(differences_s: Sequence[float]) -> dict[str, object]:
    """The truth's fields for these pairs. A one-sided t test tells a cause from the noise; otherwise it is optional."""
    pairs, spread_s = len(differences_s), stdev(differences_s)
    is_clear = bool(mean(differences_s) > stdtrit(pairs - 1, _CONFIDENCE) * spread_s / sqrt(pairs))
    return {
        "impact_s": round(median(differences_s), 6),
        "impact_spread_s": round(spread_s, 6),
        "pairs_s": [round(each, 6) for each in differences_s],
        "above_noise": is_clear,
        **({} if is_clear else {"required": False}),
    }


def _affected_s(cause: RealCause, number: int, ranks: list[Process]) -> float:
    """The time of the iterations that the cause can affect. The others would only add their noise."""
    rows = len(cause.present[0].clock.first_visit)
    first, last = cause.entry.iterations or (0, rows)
    aftermath = max(_LEAST_AFTERMATH, round(_AFTERMATH_SHARE * rows))
    # Iteration i is row i + 1. The time begins one row early, because ranks are not in step.
    if (seconds := time_between_s(ranks, number, first, last + 2 + aftermath)) is None:
        raise InputError(f"A twin ended before its MPI_Finalize or exit. {_NOT_THE_SAME}")
    return seconds
