"""Measuring what planted causes cost, by really running the program with and without each, in turns."""

from collections.abc import Callable, Sequence
from math import sqrt
from statistics import mean, median, stdev

from scipy.special import stdtrit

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


def measured_causes(
    causes: Sequence[RealCause], kept: list[Process], start_ns: int, run: Runner, pairs: int
) -> list[TrueCause]:
    """The causes of the run `kept`, whose trace begins at `start_ns`. It is the first half of the first pair."""
    entries = [_as_planted(cause, number, kept, start_ns) for number, cause in enumerate(causes)]
    differences_s: list[list[float]] = [[] for _ in causes]
    for pair in range(pairs):
        present = run([cause.present for cause in causes]) if pair else kept
        for number, cause in enumerate(causes):
            twin = run([other.fixed if other is cause else other.present for other in causes])
            differences_s[number].append(_affected_s(cause, number, present) - _affected_s(cause, number, twin))
    return [entry.model_copy(update=impact_of(own)) for entry, own in zip(entries, differences_s, strict=True)]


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


def _as_planted(cause: RealCause, number: int, ranks: list[Process], start_ns: int) -> TrueCause:
    if not (found := planted(ranks, number)):
        raise InputError(f"Cause {number + 1} was never planted: the run did not reach its place. {_NOT_THE_SAME}")
    planted_s, *times_ns = found
    interval_s = tuple(round((each - start_ns) / 1e9, 6) for each in times_ns)
    return cause.entry.model_copy(update={"planted_s": round(planted_s, 6), "interval_s": interval_s})


def _affected_s(cause: RealCause, number: int, ranks: list[Process]) -> float:
    """The time of the iterations that the cause can affect. The others would only add their noise."""
    rows = len(cause.present[0].clock.first_visit)
    first, last = cause.entry.iterations or (0, rows)
    aftermath = max(_LEAST_AFTERMATH, round(_AFTERMATH_SHARE * rows))
    # Iteration i is row i + 1. The time begins one row early, because ranks are not in step.
    if (seconds := time_between_s(ranks, number, first, last + 2 + aftermath)) is None:
        raise InputError(f"A twin ended before its MPI_Finalize or exit. {_NOT_THE_SAME}")
    return seconds
