"""The marks and the feedback for one exercise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from tracetruth.data.truth import TrueCause
from tracetruth.workshop import typed
from tracetruth.workshop.key import Solution
from tracetruth.workshop.questions import QUESTIONS

Claim = Mapping[str, str]
"""What a student says about one problem, by question."""

# Without one of these, `all` for ranks and iterations would earn marks by guessing.
_ANCHORS = ("problem", "region")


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
    """The claims that earn full marks."""
    if not solution.causes:
        return [{"problem": typed.NOTHING}]
    return [_expected(cause, solution) for cause in solution.causes]


def mark_exercise(claims: Sequence[Claim], solution: Solution) -> Mark:
    """Claims are matched to causes in whichever order earns most. A claim too many counts as a cause missed."""
    filled = [claim for claim in claims if not all(map(typed.is_blank, claim.values()))]
    made = [claim for claim in filled if not _denies(claim)]
    verdict = _on_causes(made, solution) if solution.causes else _on_healthy_run(filled, made)
    points = round(verdict.share * solution.points, 1)
    return Mark(solution.number, solution.title, points, solution.points, verdict.lines, verdict.unread)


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
    grid = [[_on_cause(claim, cause, solution) for claim in padded] for cause in causes]
    orders = permutations(range(len(padded)), len(causes))
    best = max(([row[at] for row, at in zip(grid, order, strict=True)] for order in orders), key=_total)
    lines = [line for verdict in best for line in verdict.lines]
    if extra := len(padded) - len(causes):
        lines.append(f"You named {len(padded)} problems, which is {extra} too many.")
    return _Verdict(_total(best) / len(padded), tuple(lines), tuple(text for each in best for text in each.unread))


def _total(verdicts: Sequence[_Verdict]) -> float:
    return sum(verdict.share for verdict in verdicts)


def _expected(cause: TrueCause, solution: Solution) -> dict[str, str]:
    return {name: text for name in solution.questions if (text := QUESTIONS[name].answer(cause, solution))}


def _on_cause(claim: Claim, cause: TrueCause, solution: Solution) -> _Verdict:
    expected = _expected(cause, solution)
    if not claim:
        return _Verdict(0.0, ("Not found: " + "; ".join(f"{name} {text}" for name, text in expected.items()) + ".",))
    given = {name: claim[name] for name in expected if not typed.is_blank(claim.get(name, ""))}
    credits = {name: QUESTIONS[name].credit(text, cause, solution) for name, text in given.items()}
    lines = [_feedback(name, given.get(name), credits.get(name), text) for name, text in expected.items()]
    earned = sum(QUESTIONS[name].weight * (credit or 0.0) for name, credit in credits.items())
    anchors = [name for name in _ANCHORS if name in expected]
    if earned and anchors and not any(credits.get(name) for name in anchors):
        earned = 0.0
        lines.append(f"The other answers count only once the {' or the '.join(anchors)} is right.")
    unread = tuple(given[name] for name, credit in credits.items() if credit is None)
    return _Verdict(earned / sum(QUESTIONS[name].weight for name in expected), tuple(lines), unread)


def _feedback(question: str, given: str | None, credit: float | None, expected: str) -> str:
    if given is None:
        return f'{question}: no answer. The key has "{expected}".'
    if credit == 1:
        return f'{question}: "{given}" is right.'
    verdict = "was not understood" if credit is None else f"earns {credit:.0%}" if credit else "is wrong"
    return f'{question}: "{given}" {verdict}. The key has "{expected}".'
