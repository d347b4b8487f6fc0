"""Dealing variants to students, and checking that each can be solved."""

import hmac
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.data.experiment import Experiment
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.formats.tables import name_key
from tracetruth.ground_truth.case import Case, simulate
from tracetruth.ground_truth.scoring import Weight, score
from tracetruth.ground_truth.scoring.graphs import score_graph, true_graph
from tracetruth.ground_truth.scoring.rules import impacts_of, weigh
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.randomness import Stream
from tracetruth.workshop.course import Exercise, Variant, variants_of
from tracetruth.workshop.key import Offer
from tracetruth.workshop.offers import OFFERS, offers_for

# A scenario of which one draw in six suits fails once in 50,000 variants.
MOST_DRAWS = 60
# Too many seeds to try, and still exact as a JSON number.
_SEED_BITS = 53
# The graph is asked for, and not its confidence.
_RESAMPLES = 1
# A real application has problems of its own. The planted one must cost this many times as much as any of them.
_LEAD_OVER_OWN_PROBLEMS = 2
# Visits this close to the longest cannot be told from it by eye.
_AS_LONG = 0.85


@dataclass(frozen=True)
class Puzzle:
    """A variant, drawn and found to be solvable."""

    case: Case
    scenario: Scenario
    """With every value drawn."""
    causes: tuple[TrueCause, ...]
    """What the student has to find."""
    findings: tuple[Finding, ...]
    """What the built-in diagnosis says about each cause."""
    offers: tuple[Offer, ...] = ()


class _UnsuitableError(Exception):
    """Why a draw is not handed out."""


def secret_seed(secret: str, student: str, *place: int | str) -> int:
    """It cannot be worked out without the secret, nor the secret from it."""
    message = "\0".join(map(str, (name_key(student), *place)))
    return int.from_bytes(hmac.digest(secret.encode(), message.encode(), "sha256")[:8]) >> (64 - _SEED_BITS)


def dealt(exercise: Exercise, folder: Path, seed: int) -> list[Variant]:
    return Stream(seed).shuffled(variants_of(exercise, folder))[: exercise.count]


def solvable(variant: Variant, exercise: Exercise, seed: int, *, is_trial: bool = False) -> Puzzle:
    """The first draw that is as hard as the exercise asks, and in which the data alone gives the whole answer.

    A trial is drawn only to see how answers vary, so it is not diagnosed.
    """
    reasons: Counter[str] = Counter()
    for draw in range(MOST_DRAWS):
        case = simulate(variant.scenario, seed=(seed + draw) % 2**_SEED_BITS)
        scenario = replace(variant.scenario, tables=(case.truth.model_extra or {})["scenario"])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", TracetruthWarning)
                if isinstance(case.data, Experiment):
                    return Puzzle(case, scenario, _checked_graph(case, exercise, is_trial), ())
                causes = _checked_causes(case.truth, exercise, bool(scenario.tables.get("cause")))
                findings = () if is_trial else _diagnosed(case, scenario, exercise)
                if "evidence" in exercise.questions:
                    causes = tuple(_with_evidence(cause, _trace_for("evidence", case)) for cause in causes)
                return Puzzle(case, scenario, causes, findings, _offers(case, exercise, seed + draw))
        except _UnsuitableError as reason:
            reasons[str(reason)] += 1
    counted = "; ".join(f"in {count}, {reason}" for reason, count in reasons.most_common())
    raise InputError(f"None of {MOST_DRAWS} draws can be handed out: {counted}.")


def _checked_causes(truth: Truth, exercise: Exercise, is_planted: bool) -> tuple[TrueCause, ...]:
    causes = tuple(cause for cause in truth.causes if weigh(cause, truth) is Weight.REQUIRED)
    # A small cause of a run is still plain to see, and a student who names it would lose marks.
    is_doubtful = truth.runtime_s and any(weigh(cause, truth) is Weight.OPTIONAL for cause in truth.causes)
    if is_doubtful or (is_planted and not causes):
        raise _UnsuitableError("a cause is too weak to ask for, so make it stronger")
    if len(causes) > exercise.problems:
        raise _UnsuitableError(f"there are {len(causes)} causes, so raise `problems`")
    for cause in causes:
        runtime_s = getattr(cause, "target_runtime_s", None) or truth.runtime_s
        if runtime_s and impacts_of(cause):
            share, (least, most) = max(impacts_of(cause)) / runtime_s, exercise.cost
            if not least <= share <= most:
                raise _UnsuitableError(f"a cause costs {'less' if share < least else 'more'} than `cost` allows")
    return causes


def _diagnosed(case: Case, scenario: Scenario, exercise: Exercise) -> tuple[Finding, ...]:
    # Whatever else the data shows would be a fair answer that the key lacks.
    findings = analyze(case.data, iteration_region=scenario.tables.get("program", {}).get("iteration_region"))
    result = score(
        [each for each in findings if each.kind not in exercise.known], case.truth.model_copy(update={"complete": True})
    )
    if result.misses:
        raise _UnsuitableError("`tracetruth analyze` does not locate a cause")
    least_s = min((max(impacts_of(cause), default=0.0) for cause in case.truth.causes), default=0.0)
    tolerated_s = least_s / _LEAD_OVER_OWN_PROBLEMS if _is_replayed(case) else 0.0
    if any((each.impact_s or tolerated_s) >= tolerated_s for each in result.false_positives):
        raise _UnsuitableError("`tracetruth analyze` finds a problem that the truth does not list")
    return tuple(result.findings[outcome.finding] for outcome in result.required if outcome.finding is not None)


def _is_replayed(case: Case) -> bool:
    return "recorded_runtime_s" in (case.truth.model_extra or {})


def _trace_for(question: str, case: Case) -> Trace:
    if not isinstance(case.data, Trace):
        raise InputError(f"The question {question} needs a trace, and this scenario gives none.")
    return case.data


def _offers(case: Case, exercise: Exercise, seed: int) -> tuple[Offer, ...]:
    if "fix" not in exercise.questions:
        return ()
    if offers := offers_for(_trace_for("fix", case), seed):
        return offers
    raise _UnsuitableError(f"there are no {OFFERS} fixes of which one clearly pays most, which takes more regions")


def _with_evidence(cause: TrueCause, trace: Trace) -> TrueCause:
    """The cause with the longest visits to its region on its ranks and threads, in seconds from the first event."""
    visits = trace.visits
    regions = [number for number, region in enumerate(trace.definitions.regions) if region.name == cause.region]
    is_own = np.isin(visits.region, regions)
    for members, member_of in ((cause.ranks, trace.rank_of), (cause.threads, trace.thread_of)):
        is_own &= np.isin(member_of[visits.location], members) if members else True
    spans_s = (np.column_stack([visits.enter_ns, visits.leave_ns])[is_own] - trace.events.time_ns.min()) / 1e9
    lengths_s = spans_s[:, 1] - spans_s[:, 0]
    order = np.argsort(-lengths_s, kind="stable")
    longest = spans_s[order][lengths_s[order] >= _AS_LONG * lengths_s.max(initial=0.0)]
    return cause.model_copy(update={"longest_visits_s": longest.tolist()})


def _checked_graph(case: Case, exercise: Exercise, is_trial: bool) -> tuple[TrueCause, ...]:
    graph = true_graph(case.truth)
    if graph is None or not max(exercise.arrows[0], 1) <= len(graph.edges) <= exercise.arrows[1]:
        raise _UnsuitableError("the graph has fewer or more arrows than `arrows` allows")
    if not is_trial and score_graph(discover(case.data, resamples=_RESAMPLES), graph).structural_hamming_distance:
        raise _UnsuitableError("`tracetruth causal` does not find the whole graph")
    return (TrueCause.model_validate({"arrows": sorted((edge.cause, edge.effect) for edge in graph.edges)}),)
