"""What a sheet can ask: the wording, the model answer, and the credit from 0 to 1 for any other."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tracetruth.data.formula import Factor
from tracetruth.data.region_names import short_name
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.scoring.rules import IMPACT_TOLERANCE, ONSET_SHARE, impacts_of
from tracetruth.support.wording import ranges
from tracetruth.workshop import typed
from tracetruth.workshop.key import Offer, Solution

HALF = 0.5
# Five points on a log-log plot tell p from p^1.5, and hardly more.
_NEAR_POWER = 0.5
# How far the start of a visit may be misread on a timeline, as a share of its length.
_START_TOLERANCE = 0.1
ABOUT_THE_RUN = ("fix", "runtime")
"""Asked once for an exercise. All others are asked for each problem."""


@dataclass(frozen=True)
class Question:
    asks: str
    example: str
    weight: int
    answer: Callable[[TrueCause, Solution], str | None]
    """None if the truth leaves it open, and it is then not marked."""
    credit: Callable[[str, TrueCause, Solution], float | None]
    """None if the text cannot be read as such an answer."""


def _problem(text: str, cause: TrueCause, solution: Solution) -> float | None:
    named = typed.problems_in(text)
    exact = "/".join(filter(None, [cause.kind, cause.resource]))
    credits = [1.0 if kind == exact else HALF * (kind.partition("/")[0] == cause.kind) for kind in named]
    return sum(credits) / len(credits) if credits else None


def _region(text: str, cause: TrueCause, solution: Solution) -> float | None:
    named = typed.names_in(text, {short_name(name) for name in solution.names})
    if named:
        return (short_name(cause.region or "") in named) / len(named)
    line = re.search(r"(?:line|:)\s*(\d{1,6})", text, re.IGNORECASE)
    return float(int(line[1]) == cause.line) if line else None


def _overlap(given: set[int], true: set[int]) -> float | None:
    return len(given & true) / len(given | true) if given else None


def _ranks(text: str, cause: TrueCause, solution: Solution) -> float | None:
    return _overlap(typed.members_in(text, solution.ranks), set(cause.ranks or range(solution.ranks)))


def _threads(text: str, cause: TrueCause, solution: Solution) -> float | None:
    return _overlap(typed.members_in(text, solution.threads), set(cause.threads or ()))


def _iterations(text: str, cause: TrueCause, solution: Solution) -> float | None:
    given = typed.members_in(text, solution.iterations)
    first, last = cause.iterations or (0, solution.iterations - 1)
    if not given:
        return None
    if len(given) == 1 and cause.kind == "degradation":
        given = set(range(min(given), max(*given, last) + 1))
    slip = max(abs(min(given) - first), abs(max(given) - last))
    if first == last and len(given) == 1:
        # One too many is most likely a count from 1.
        return 1.0 if not slip else HALF * (given == {first + 1})
    is_near = first < last and slip <= max(1, ONSET_SHARE * solution.iterations)
    return 1.0 if is_near else _overlap(given, set(range(first, last + 1)))


def _cost(text: str, cause: TrueCause, solution: Solution) -> float | None:
    runtime_s = solution.runtime_s or 1.0
    share = typed.share_in(text, runtime_s)
    if share is None:
        return None
    nearest_s = min(max(share * runtime_s, min(impacts_of(cause))), max(impacts_of(cause)))
    return _closeness(share * runtime_s, nearest_s)


def _closeness(saved_s: float, true_s: float) -> float:
    error_s = abs(saved_s - true_s)
    return 1.0 if error_s <= IMPACT_TOLERANCE * true_s else HALF * (error_s <= 2 * IMPACT_TOLERANCE * true_s)


def _best_offer(solution: Solution) -> Offer:
    return min(solution.offers, key=lambda offer: offer.runtime_s)


def _fix(text: str, cause: TrueCause, solution: Solution) -> float | None:
    letters = typed.letters_in(text, [offer.letter for offer in solution.offers])
    return (_best_offer(solution).letter in letters) / len(letters) if letters else None


def _runtime(text: str, cause: TrueCause, solution: Solution) -> float | None:
    """Judged by the saving that it implies, or the present runtime would be nearly right."""
    before_s, after_s = solution.runtime_s or 0.0, _best_offer(solution).runtime_s
    return max((_closeness(before_s - each, before_s - after_s) for each in typed.times_in(text)), default=None)


def _visits(cause: TrueCause) -> list[tuple[float, float]]:
    """The start and end of each visit that shows the cause, the longest first."""
    return [(start_s, end_s) for start_s, end_s in getattr(cause, "longest_visits_s", ())]


def _evidence(text: str, cause: TrueCause, solution: Solution) -> float | None:
    credits = (
        1.0 if abs(time_s - start_s) <= _START_TOLERANCE * (end_s - start_s) else HALF * (start_s <= time_s <= end_s)
        for time_s in typed.times_in(text)
        for start_s, end_s in _visits(cause)
    )
    return max(credits, default=None)


def _between(text: str, cause: TrueCause, solution: Solution) -> float | None:
    values, (low, high) = typed.values_in(text), cause.between or (0, 0)
    if not values:
        return None
    if low <= min(values) and max(values) <= high:
        return 1.0
    holds_it = min(values) <= low and high <= max(values)
    return HALF * (holds_it and max(values) * low**2 <= min(values) * high**2)


def _lead(cause: TrueCause) -> tuple[str, Factor] | None:
    leads = [(name, Factor(*factor)) for name, factor in getattr(cause, "lead", {}).items()]
    return max(leads, key=lambda lead: lead[1], default=None)


def _growth(text: str, cause: TrueCause, solution: Solution) -> float | None:
    given, lead = typed.growth_in(text), _lead(cause)
    if given is None or lead is None:
        return None
    slip = abs(given[0] - lead[1].power)
    return 1.0 if slip < _NEAR_POWER / 4 and given[1] == bool(lead[1].log) else HALF * (slip <= _NEAR_POWER)


def _true_arrows(cause: TrueCause) -> list[tuple[str, str]]:
    return [(source, target) for source, target in getattr(cause, "arrows", ())]


def _arrows(text: str, cause: TrueCause, solution: Solution) -> float | None:
    """A wrong arrow cancels a right one, so that listing every pair earns nothing."""
    given, true = typed.arrows_in(text, solution.names), set(_true_arrows(cause))
    turned = {arrow for arrow in given if arrow[::-1] in true - given}
    earned = len(given & true) + HALF * len(turned) - len(given - true - turned)
    return max(0.0, earned / len(true)) if given else None


def _problem_name(cause: TrueCause, solution: Solution) -> str:
    return " ".join(filter(None, [cause.resource, cause.kind])).replace("_", " ")


def _region_name(cause: TrueCause, solution: Solution) -> str | None:
    return cause.region and short_name(cause.region)


def _span(cause: TrueCause, solution: Solution) -> str | None:
    first, last = cause.iterations or (0, solution.iterations - 1)
    text = "all" if last - first + 1 == solution.iterations else ranges(range(first, last + 1))
    return text if "iterations" in cause.model_fields_set else None


def _share(cause: TrueCause, solution: Solution) -> str | None:
    return f"{max(impacts_of(cause)) / solution.runtime_s:.0%}" if solution.runtime_s and impacts_of(cause) else None


def _rank_list(cause: TrueCause, solution: Solution) -> str | None:
    return (ranges(cause.ranks) if cause.ranks else "all") if "ranks" in cause.model_fields_set else None


def _thread_list(cause: TrueCause, solution: Solution) -> str | None:
    return ranges(cause.threads) if cause.threads else None


def _interval(cause: TrueCause, solution: Solution) -> str | None:
    return f"{cause.between[0]:.12g} and {cause.between[1]:.12g}" if cause.between else None


def _term(cause: TrueCause, solution: Solution) -> str | None:
    lead = _lead(cause)
    return lead[1].text(lead[0]).replace("^(1)", "") if lead else None


def _arrow_list(cause: TrueCause, solution: Solution) -> str | None:
    return "; ".join(f"{source} -> {target}" for source, target in _true_arrows(cause)) or None


def _best_letter(cause: TrueCause, solution: Solution) -> str | None:
    return _best_offer(solution).letter if solution.offers else None


def _runtime_after(cause: TrueCause, solution: Solution) -> str | None:
    return _milliseconds(_best_offer(solution).runtime_s) if solution.offers else None


def _longest_start(cause: TrueCause, solution: Solution) -> str | None:
    return _milliseconds(_visits(cause)[0][0]) if _visits(cause) else None


def _milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.6f}".rstrip("0").rstrip(".") + " ms" if seconds < 0.01 else f"{1e3 * seconds:.2f} ms"


QUESTIONS = {
    "problem": Question("What is wrong?", "a word from the list, or nothing", 3, _problem_name, _problem),
    "region": Question("In which region does it arise?", "a name from the data", 3, _region_name, _region),
    "ranks": Question("On which ranks?", "3, or 3 to 5, or all", 2, _rank_list, _ranks),
    "threads": Question("On which threads?", "2, or all", 2, _thread_list, _threads),
    "iterations": Question("In which iterations (from 0)?", "7, or 10 to 19, or all", 1, _span, _iterations),
    "cost": Question("How much of the run would a fix save?", "12%, or 80 ms", 1, _share, _cost),
    "evidence": Question(
        "When does the longest visit to that region begin, on the ranks or threads at fault?",
        "131.5 ms, from the start of the trace",
        3,
        _longest_start,
        _evidence,
    ),
    "fix": Question("Which one of the fixes on offer shortens the run most?", "its letter", 2, _best_letter, _fix),
    "runtime": Question("How long will the run take with that fix?", "412 ms", 4, _runtime_after, _runtime),
    "between": Question("Between which two measured values does it change?", "10 and 20", 3, _interval, _between),
    "growth": Question("How does its time grow?", "p^3, or log(p)", 2, _term, _growth),
    "arrows": Question("What directly causes what?", "a -> b; a -> c", 1, _arrow_list, _arrows),
}
