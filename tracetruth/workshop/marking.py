"""The marks and the feedback for one exercise, and what it earns to guess or copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import prod
from statistics import mean

from tracetruth.data.truth import TrueCause
from tracetruth.workshop import typed
from tracetruth.workshop.key import Odds, Solution
from tracetruth.workshop.questions import ABOUT_THE_RUN, QUESTIONS

Claim = Mapping[str, str]
"""What a student says about one problem, by question."""

_THE_RUN = TrueCause()
# Every pair is marked, and more would hardly change the mean.
_MOST_COMPARED = 40


@dataclass(frozen=True)
class Mark:
    number: int
    title: str
    points: float
    out_of: int
    feedback: tuple[str, ...]
    unread: tuple[str, ...] = ()
    """Answers that were not understood, for the teacher to look at."""


@dataclass(frozen=True)
class _Verdict:
    share: float
    lines: tuple[str, ...]
    unread: tuple[str, ...] = ()


def model_answers(solution: Solution) -> list[Claim]:
    """The claims that earn full marks. The first also answers the questions about the whole run."""
    first, *others = _about_causes(solution)
    return [{**first, **_expected(_THE_RUN, solution)}, *others]


def _about_causes(solution: Solution) -> list[dict[str, str]]:
    return [_expected(cause, solution) for cause in solution.causes] or [{"problem": typed.NOTHING}]


def _expected(cause: TrueCause, solution: Solution) -> dict[str, str]:
    asked = (name for name in solution.questions if (name in ABOUT_THE_RUN) == (cause is _THE_RUN))
    return {name: text for name in asked if (text := QUESTIONS[name].answer(cause, solution))}


def _weight(answers: Claim) -> int:
    return sum(QUESTIONS[name].weight for name in answers)


def mark_exercise(claims: Sequence[Claim], solution: Solution) -> Mark:
    """Claims are matched to causes in whichever order earns most. A claim too many counts as a cause missed."""
    about_causes = ({name: text for name, text in claim.items() if name not in ABOUT_THE_RUN} for claim in claims)
    filled = [claim for claim in about_causes if not all(map(typed.is_blank, claim.values()))]
    made = [claim for claim in filled if not _denies(claim)]
    verdicts = [_on_causes(made, solution) if solution.causes else _on_healthy_run(filled, made)]
    weights = [sum(map(_weight, _about_causes(solution)))]
    if expected := _expected(_THE_RUN, solution):
        verdicts.append(_on_answers(claims[0] if claims else {}, _THE_RUN, solution))
        weights.append(_weight(expected))
    share = sum(weight * verdict.share for weight, verdict in zip(weights, verdicts, strict=True)) / sum(weights)
    whole = _joined(share, verdicts)
    points = round(whole.share * solution.points, 1)
    return Mark(solution.number, solution.title, points, solution.points, whole.lines, whole.unread)


def _joined(share: float, verdicts: Sequence[_Verdict], *more: str) -> _Verdict:
    lines = (*(line for verdict in verdicts for line in verdict.lines), *more)
    return _Verdict(share, lines, tuple(text for verdict in verdicts for text in verdict.unread))


def _denies(claim: Claim) -> bool:
    """Whether it says `nothing`, under `problem` or in every answer."""
    answers = [claim["problem"]] if claim.get("problem") else [text for text in claim.values() if text]
    return all(typed.problems_in(text) == {typed.NOTHING} for text in answers)


def _on_healthy_run(filled: Sequence[Claim], made: Sequence[Claim]) -> _Verdict:
    if filled and not made:
        return _Verdict(1.0, ("Right: nothing is wrong in this run.",))
    texts = [claim["problem"] for claim in made if claim.get("problem")]
    unread = tuple(text for text in texts if not typed.problems_in(text))
    line = "Nothing is wrong in this run; what varies is noise." if made else "No answer. Nothing is wrong in this run."
    return _Verdict(0.0, (line,), unread)


def _on_causes(claims: Sequence[Claim], solution: Solution) -> _Verdict:
    causes = solution.causes
    padded = [*claims, *[{}] * (len(causes) - len(claims))]
    grid = [[_on_answers(claim, cause, solution) for claim in padded] for cause in causes]
    orders = permutations(range(len(padded)), len(causes))
    best = max(([row[at] for row, at in zip(grid, order, strict=True)] for order in orders), key=_total)
    extra = len(padded) - len(causes)
    too_many = [f"You named {len(padded)} problems, which is {extra} too many."] if extra else []
    return _joined(_total(best) / len(padded), best, *too_many)


def _total(verdicts: Sequence[_Verdict]) -> float:
    return sum(verdict.share for verdict in verdicts)


def _on_answers(claim: Claim, cause: TrueCause, solution: Solution) -> _Verdict:
    expected = _expected(cause, solution)
    if not claim:
        return _Verdict(0.0, ("Not found: " + "; ".join(f"{name} {text}" for name, text in expected.items()) + ".",))
    given = {name: claim[name] for name in expected if not typed.is_blank(claim.get(name, ""))}
    read = {name: QUESTIONS[name].credit(text, cause, solution) for name, text in given.items()}
    credits = {name: read.get(name) or 0.0 for name in expected}
    lines = [_feedback(name, given.get(name), read.get(name), text) for name, text in expected.items()]
    earned = sum(QUESTIONS[name].weight * credit for name, credit in credits.items())
    if solution.place_first:
        place = _place(expected)
        as_if_placed = earned + sum(QUESTIONS[name].weight * (1 - credits[name]) for name in place)
        kept = as_if_placed * prod(credits[name] for name in place)
        rule = f"The answers count only as far as the {' and the '.join(place)} {'are' if place[1:] else 'is'} right."
    else:
        anchors = [name for name in ("problem", "region") if name in expected]
        kept = earned if not anchors or any(credits[name] for name in anchors) else 0.0
        rule = f"The other answers count only once the {' or the '.join(anchors)} is right."
    unread = tuple(given[name] for name, credit in read.items() if credit is None)
    return _Verdict(kept / _weight(expected), (*lines, *([rule] if kept < earned else [])), unread)


def _place(expected: Claim) -> list[str]:
    """The answers that show the cause was found: together they have too many choices to be guessed."""
    members = [name for name in ("ranks", "threads", "between") if expected.get(name, "all") != "all"]
    return [name for name in ("region", "fix", *(members or ["problem"])) if name in expected]


def _feedback(question: str, given: str | None, credit: float | None, expected: str) -> str:
    if given is None:
        return f'{question}: no answer. The key has "{expected}".'
    if credit == 1:
        return f'{question}: "{given}" is right.'
    verdict = "was not understood" if credit is None else f"earns {credit:.0%}" if credit else "is wrong"
    return f'{question}: "{given}" {verdict}. The key has "{expected}".'


def mean_share(claims: Sequence[Claim], solutions: Sequence[Solution]) -> float:
    """The share of the points that the same answers earn on each of these variants."""
    return mean(mark_exercise(claims, each).points / each.points for each in solutions)


def odds_of(variants: Sequence[Solution]) -> Odds:
    """Each variant's right answers are marked against all the others: copying earns the mean, and a guess the best."""
    variants = variants[:_MOST_COMPARED]
    shares = [
        mean_share(model_answers(each), [*variants[:at], *variants[at + 1 :]] or variants)
        for at, each in enumerate(variants)
    ]
    return Odds(number=variants[0].number, guess=round(max(shares), 3), copying=round(mean(shares), 3))
