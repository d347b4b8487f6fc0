"""A benchmark's results, and the figures of `summary.json`: per detector, kind and scenario, and for each pair."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, pairwise
from operator import and_
from statistics import fmean, median
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import Coverage, calibration, matching
from tracetruth.ground_truth.scoring.graphs import GraphScore
from tracetruth.ground_truth.scoring.outcome import LEVELS, Counts, Level, Score, Weight
from tracetruth.ground_truth.scoring.rules import impact_error
from tracetruth.harness.cases import set_options
from tracetruth.harness.results import statistics
from tracetruth.harness.results.records import RESULTS_FORMAT, CaseRecord, Graded, RunRecord
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.hashing import content_hash

NOTHING = "(none)"
"""In the confusion matrix, the column of causes with no finding and the row of findings with no cause."""
UNNAMED = "(unnamed)"
MOST_THRESHOLDS = 50
_FAILURES = ("crash", "timeout", "bad_output")


@dataclass(frozen=True)
class Results:
    """Everything that a benchmark found. `load_results` reads it back from the output folder."""

    run: RunRecord
    cases: tuple[CaseRecord, ...]

    @classmethod
    def in_order(cls, run: RunRecord, cases: Iterable[CaseRecord]) -> "Results":
        by_id = {case.id: case for case in cases}
        return cls(run, tuple(by_id[name] for name in run.cases if name in by_id))

    @property
    def detectors(self) -> list[str]:
        return list(self.run.detectors)

    @property
    def cases_hash(self) -> str:
        return content_hash({case.id: case.hash for case in self.cases})

    def graded(self, detector: str | None = None, coverage: Coverage | None = None) -> list[Graded]:
        """A detector's scores, by default the first's, on the cases that it covers or that `coverage` does."""
        return [one for one in self.shown(detector, coverage) if one.covered]

    def shown(self, detector: str | None = None, coverage: Coverage | None = None) -> list[Graded]:
        """As `graded`, with the cases whose causes are all of other kinds."""
        name = self.detectors[0] if detector is None else detector
        if name not in self.run.detectors:
            raise unknown_name("detector in these results named", name, self.detectors)
        key = name, self.run.detectors[name].coverage if coverage is None else coverage
        if key not in self._graded:
            self._graded[key] = list(self._grade(*key))
        return self._graded[key]

    def misses(self, detector: str | None = None) -> list[Graded]:
        """The cases with a cause that was not located, a false positive or a failure."""
        return [graded for graded in self.graded(detector) if not graded.score.correct]

    def require_cases(self) -> None:
        """Refuse results in which a detector was judged on nothing."""
        for name, entry in self.run.detectors.items():
            if not self.graded(name):
                raise InputError(
                    f"{name} covers none of the cases of {self.run.suite}, only {entry.coverage}. "
                    "No cases prove nothing: choose another suite."
                )

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return _summarise(self)

    @cached_property
    def _graded(self) -> dict[tuple[str, Coverage], list[Graded]]:
        return {}

    @cached_property
    def _truths(self) -> dict[str, Truth]:
        weighed = _with_weak_causes_required if self.run.weak_causes_count else lambda truth: truth
        return {case.id: weighed(case.truth) for case in self.cases}

    @cached_property
    def _repetitions(self) -> dict[str, list[CaseRecord]]:
        """Each real run's healthy repetitions. A shard has only some, and would judge by too few."""
        by_id = {case.id: case for case in self.cases}
        named = matching.healthy_repetitions(self._truths) if len(by_id) == len(self.run.cases) else {}
        return {case: [by_id[other] for other in others] for case, others in named.items()}

    def _grade(self, name: str, coverage: Coverage) -> Iterable[Graded]:
        entry = self.run.detectors[name]
        settings = set_options({f"detector.{key}": value for key, value in entry.parameters.items()})
        options = f" {shlex.join(['--detector', entry.spec, *settings])}" if entry.spec else ""
        options += " --weak-causes" * self.run.weak_causes_count
        for case in self.cases:
            if (attempt := case.attempts.get(name)) and coverage.has_input(case.input):
                result = self._score(name, case, attempt.findings, coverage)
                covered = matching.covers(coverage, case.input, self._truths[case.id])
                yield Graded(case, attempt, result, f"tracetruth reproduce {case.arguments}{options}", covered)

    def _score(self, name: str, case: CaseRecord, findings: Sequence[Finding], coverage: Coverage) -> Score:
        attempt, truth = case.attempts[name], self._truths[case.id]
        others = (other.attempts.get(name) for other in self._repetitions.get(case.id, ()))
        healthy = [other.findings for other in others if other and other.status == "ok"]
        failed = attempt.status != "ok"
        return matching.score(
            findings, truth, coverage=coverage, uninjected=attempt.uninjected, healthy=healthy, failed=failed
        )


def _with_weak_causes_required(truth: Truth) -> Truth:
    """Planted causes must be found however weak they are, and any others count neither way.

    Where none is planted, the program's own take their place. One that the truth itself excuses stays excused.
    """
    tables = (truth.model_extra or {}).get("scenario", {}).get("cause") or []
    planted = [
        any(table.get("kind") == cause.kind and table.get("region") in (None, cause.region) for table in tables)
        for cause in truth.causes
    ]
    causes = (
        cause.model_copy(update={"required": getattr(cause, "required", True) and (is_planted or not any(planted))})
        for cause, is_planted in zip(truth.causes, planted, strict=True)
    )
    return truth.model_copy(update={"causes": tuple(causes)})


def _summarise(results: Results) -> dict[str, Any]:
    run = results.run
    return {
        "format": RESULTS_FORMAT,
        "tracetruth": run.tracetruth,
        "suite": {"name": run.suite, "version": run.suite_version, "hash": run.suite_hash},
        "cases": len(results.cases),
        "planned_cases": len(run.cases),
        "cases_hash": results.cases_hash,
        "confidence": statistics.CONFIDENCE,
        "detectors": {name: _detector(results, name) for name in results.detectors},
        "common": _common(results) if len(results.detectors) > 1 else None,
        "comparisons": [compare_detectors(results, *pair) for pair in _rivals(run)],
    }


def _rivals(run: RunRecord) -> Iterable[tuple[str, str]]:
    """Each pair of detectors, but for the many pairs among the values of one detector's parameters."""
    for (first, ours), (second, theirs) in combinations(run.detectors.items(), 2):
        if ours.spec != theirs.spec or ours.parameters == theirs.parameters:
            yield first, second


def _detector(results: Results, name: str) -> dict[str, Any]:
    graded, shown = results.graded(name), results.shown(name)
    coverage = results.run.detectors[name].coverage
    kinds = {outcome.cause.kind for one in shown for outcome in one.score.required}
    kinds |= {finding.kind for one in shown for finding in one.score.false_positives}
    by_scenario = defaultdict(list)
    for one in graded:
        by_scenario[one.case.scenario].append(one.score)
    return {
        **_figures(graded, None),
        "coverage": {**coverage.model_dump(mode="json"), "share_of_cases": len(graded) / max(1, len(results.cases))},
        "outside": _outside(shown),
        "failures": {status: sum(one.attempt.status == status for one in graded) for status in _FAILURES},
        "retried": sum(one.attempt.timeouts > 0 for one in graded),
        # On every case that it was shown, so that declaring fewer kinds spares it no false positive.
        "kinds": {kind: _figures(shown, kind) for kind in sorted(filter(None, kinds))},
        "scenarios": {scenario: _brief(scores) for scenario, scores in by_scenario.items()},
        "confusion": _confusion([one.score for one in graded]),
        "graphs": _graph_means([one.score.graph for one in graded if one.score.graph and not one.score.control]),
        "calibration": calibration(one.score for one in graded),
        **_by_confidence(results, name, graded, coverage),
    }


def _outside(shown: Sequence[Graded]) -> dict[str, int]:
    """What a detector claims on the cases whose causes are all of kinds that are not covered."""
    scores = [one.score for one in shown if not one.covered and one.score.complete]
    return {
        "cases": len(scores),
        "claimed": sum(bool(score.false_positives) for score in scores),
        "failed": sum(score.failed for score in scores),
    }


def _by_confidence(results: Results, name: str, graded: Sequence[Graded], coverage: Coverage) -> dict[str, Any]:
    """Precision and recall if only the findings of at least some confidence are kept, from the surest down."""
    given = sorted({each.confidence for one in graded for each in one.score.findings if each.confidence is not None})
    step = max(1, -(-len(given) // MOST_THRESHOLDS))
    scored: dict[tuple[str, int], Counts] = {}
    points: list[dict[str, Any]] = []
    for least in reversed(given[::step]):
        counts = []
        for one in graded:
            kept = [each for each in one.attempt.findings if each.confidence is None or each.confidence >= least]
            if (key := (one.case.id, len(kept))) not in scored:
                scored[key] = results._score(name, one.case, kept, coverage).counts()
            counts.append(scored[key])
        if (total := statistics.total(counts)).required and total.true_positives + total.false_positives:
            points.append({"confidence": least, "precision": total.precision, "recall": total.recall, "f1": total.f1})
    gains = (point["recall"] - before["recall"] for before, point in pairwise([{"recall": 0.0}, *points]))
    area = sum(gain * point["precision"] for gain, point in zip(gains, points, strict=True))
    return {"precision_recall": points, "average_precision": area if points else None}


def _figures(graded: Sequence[Graded], kind: str | None) -> dict[str, Any]:
    """The same figures for a detector as a whole and for one kind of cause."""
    scores = [one.score for one in graded]
    levels = {str(level): _rates(scores, level, kind) for level in LEVELS}
    relevant = [one for one in graded if kind is None or one.score.counts(kind=kind).required]
    controls = [score for score in scores if score.control]
    alarms = sum(
        score.false_alarm if kind is None else score.counts(kind=kind).false_positives > 0 for score in controls
    )
    seconds = [one.attempt.seconds for one in relevant if one.attempt.seconds is not None]
    return {
        **levels[str(Level.LOCATED)],
        "cases": len(relevant),
        "controls": len(controls),
        "false_alarms": alarms,
        "false_alarm_rate": alarms / len(controls) if controls else 0.0,
        "false_alarm_rate_interval": statistics.share_interval(alarms, len(controls)),
        "levels": levels,
        **_median_of("impact_error", _impact_errors(scores, kind)),
        **_ranking("", [one.score.first_hit for one in relevant if one.score.required]),
        **_ranking("named_", [one.score.first_named for one in relevant if one.score.required]),
        **_median_of("seconds", seconds),
        "total_seconds": sum(seconds),
        "peak_bytes": max((one.attempt.peak_bytes or 0 for one in relevant), default=0) or None,
    }


def _rates(scores: Sequence[Score], level: Level, kind: str | None) -> dict[str, Any]:
    counts = [score.counts(level, kind) for score in scores]
    names = ("f1", "precision", "recall")
    if not counts:
        return {**Counts().rates(), **dict.fromkeys(names), **{f"{name}_interval": None for name in names}}
    rates = statistics.total(counts).rates()
    if not rates["true_positives"] + rates["false_positives"]:
        rates["precision"] = None
    if kind is not None and not rates["required"]:
        rates["recall"] = None
    spans = statistics.intervals(counts)
    return {**rates, **{f"{name}_interval": None if rates[name] is None else spans[name] for name in names}}


def _brief(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        **statistics.total([score.counts() for score in scores]).rates(),
        "cases": len(scores),
        "correct": sum(score.correct for score in scores),
        "controls": sum(score.control for score in scores),
        "false_alarms": sum(score.false_alarm for score in scores),
    }


def _graph_means(graphs: Sequence[GraphScore]) -> dict[str, float] | None:
    names = ("arrow_f1", "skeleton_f1", "structural_hamming_distance")
    return {name: fmean(getattr(graph, name) for graph in graphs) for name in names} if graphs else None


def _median_of(name: str, values: Sequence[float]) -> dict[str, Any]:
    return {name: median(values) if values else None, f"{name}_interval": statistics.median_interval(values)}


def _impact_errors(scores: Sequence[Score], kind: str | None) -> list[float]:
    errors = (
        impact_error(score.findings[outcome.finding], outcome.cause)
        for score in scores
        for outcome in score.required
        if outcome.finding is not None and outcome.level >= Level.LOCATED and kind in (None, outcome.cause.kind)
    )
    return [error for error in errors if error is not None]


def _ranking(prefix: str, places: Sequence[int | None]) -> dict[str, Any]:
    """From the place of each case's first right finding."""
    reciprocal = [1 / place if place else 0.0 for place in places]
    figures = {"mrr": fmean(reciprocal) if places else None, "mrr_interval": statistics.mean_interval(reciprocal)}
    for top in (1, 3):
        hits = sum(place is not None and place <= top for place in places)
        figures[f"top_{top}"] = hits / len(places) if places else None
        figures[f"top_{top}_interval"] = statistics.share_interval(hits, len(places))
    return {prefix + key: figure for key, figure in figures.items()}


def _confusion(scores: Sequence[Score]) -> dict[str, dict[str, int]]:
    """For each true kind, how often each kind was reported in its place."""
    cells: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for score in scores:
        for outcome in score.required:
            reported = NOTHING if outcome.finding is None else score.findings[outcome.finding].kind or UNNAMED
            cells[outcome.cause.kind or UNNAMED][reported] += 1
        used = {outcome.finding for outcome in score.causes if outcome.weight is Weight.REQUIRED}
        for index in score.unmatched[Level.DETECTED]:
            if index not in used:
                cells[NOTHING][score.findings[index].kind or UNNAMED] += 1
    return {kind: dict(sorted(row.items())) for kind, row in sorted(cells.items())}


def _on_the_same_terms(results: Results, names: Sequence[str]) -> tuple[Coverage, list[list[Graded]]]:
    """What these detectors all cover, and under that each one's scores on the cases that all were shown."""
    for name in names:
        results.shown(name)  # Refuses a name that is not among the results.
    shared = reduce(and_, (results.run.detectors[name].coverage for name in names))
    shown = [results.shown(name, shared) for name in names]
    ids = set.intersection(*({one.case.id for one in listed} for listed in shown))
    return shared, [[one for one in listed if one.case.id in ids] for listed in shown]


def _common(results: Results) -> dict[str, Any]:
    shared, shown = _on_the_same_terms(results, results.detectors)
    figures = {}
    for name, listed in zip(results.detectors, shown, strict=True):
        graded = [one for one in listed if one.covered]
        curve = _by_confidence(results, name, graded, shared)
        figures[name] = {**_figures(graded, None), "outside": _outside(listed), **curve}
    return {"coverage": shared.model_dump(mode="json"), "detectors": figures}


def comparable_scores(results: Results) -> dict[str, list[Graded]] | None:
    """By detector, its scores on what all of them cover. None if they have no cause in common."""
    _, shown = _on_the_same_terms(results, results.detectors)
    graded = [[one for one in listed if one.covered] for listed in shown]
    return dict(zip(results.detectors, graded, strict=True)) if any(one.score.required for one in graded[0]) else None


def compare_detectors(results: Results, first: str, second: str) -> dict[str, Any]:
    """Two detectors on the cases, kinds and fields that both cover, with a paired test of the difference in F1.

    `outside` has, for each, what it claims of those kinds on the cases whose causes are of others.

    >>> results = bench("any-imbalance", detectors=["max-minus-mean", "silent"], seeds=2, workers=1)
    >>> compare_detectors(results, "max-minus-mean", "silent")["precision"][1] is None
    True
    """
    shared, shown = _on_the_same_terms(results, (first, second))
    ours, theirs = ([one.score.counts() for one in listed if one.covered] for listed in shown)
    head = {"detectors": [first, second], "cases": len(ours), "coverage": shared.model_dump(mode="json")}
    head["outside"] = list(map(_outside, shown))
    if not statistics.total(ours).required:
        return {**head, **dict.fromkeys(("f1", "precision", "recall", "difference", "difference_interval", "p_value"))}
    totals = [statistics.total(counts) for counts in (ours, theirs)]
    return {
        **head,
        **{rate: [getattr(total, rate) for total in totals] for rate in ("f1", "precision", "recall")},
        "difference": totals[0].f1 - totals[1].f1,
        "difference_interval": statistics.difference_interval(ours, theirs),
        "p_value": statistics.paired_p_value(ours, theirs),
    }
