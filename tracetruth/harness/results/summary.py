"""The figures of `summary.json`: per detector, per kind and per scenario, with paired comparisons."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean, median
from typing import Any

from tracetruth.ground_truth.scoring import Coverage, matching
from tracetruth.ground_truth.scoring.graphs import GraphScore
from tracetruth.ground_truth.scoring.outcome import LEVELS, Counts, Level, Score, Weight
from tracetruth.ground_truth.scoring.rules import impact_error
from tracetruth.harness.results import statistics
from tracetruth.harness.results.records import RESULTS_FORMAT, CaseRecord, Graded, RunRecord
from tracetruth.support.errors import unknown_name
from tracetruth.support.hashing import content_hash

NOTHING = "(none)"
"""In the confusion matrix, the column of causes with no finding and the row of findings with no cause."""
UNNAMED = "(unnamed)"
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

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summarise(self)

    @cached_property
    def _graded(self) -> dict[tuple[str, Coverage], list[Graded]]:
        return {}

    def _grade(self, name: str, coverage: Coverage) -> Iterable[Graded]:
        spec = self.run.detectors[name].spec
        option = f" --detector {shlex.quote(spec)}" if spec else ""
        for case in self.cases:
            if (attempt := case.attempts.get(name)) and matching.covers(coverage, case.input, case.truth):
                failed = attempt.status != "ok"
                result = matching.score(
                    attempt.findings, case.truth, coverage=coverage, uninjected=attempt.uninjected, failed=failed
                )
                yield Graded(case, attempt, result, f"tracetruth reproduce {case.arguments}{option}")


def summarise(results: Results) -> dict[str, Any]:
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
        "comparisons": [compare_detectors(results, *pair) for pair in combinations(results.detectors, 2)],
    }


def _detector(results: Results, name: str) -> dict[str, Any]:
    graded = results.graded(name)
    coverage = results.run.detectors[name].coverage
    kinds = {outcome.cause.kind for one in graded for outcome in one.score.required}
    kinds |= {finding.kind for one in graded for finding in one.score.false_positives}
    by_scenario = defaultdict(list)
    for one in graded:
        by_scenario[one.case.scenario].append(one.score)
    return {
        **_figures(graded, None),
        "coverage": {**coverage.model_dump(mode="json"), "share_of_cases": len(graded) / max(1, len(results.cases))},
        "failures": {status: sum(one.attempt.status == status for one in graded) for status in _FAILURES},
        "retried": sum(one.attempt.timeouts > 0 for one in graded),
        "kinds": {kind: _figures(graded, kind) for kind in sorted(filter(None, kinds))},
        "scenarios": {scenario: _brief(scores) for scenario, scores in by_scenario.items()},
        "confusion": _confusion([one.score for one in graded]),
        "graphs": _graph_means([one.score.graph for one in graded if one.score.graph and not one.score.control]),
    }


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
        **_ranking([one.score for one in relevant if one.score.required]),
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
    if not any(score.complete for score in scores):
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


def _ranking(scores: Sequence[Score]) -> dict[str, Any]:
    reciprocal = [1 / score.first_hit if score.first_hit else 0.0 for score in scores]
    figures: dict[str, Any] = {}
    for top in (1, 3):
        hits = sum(score.first_hit is not None and score.first_hit <= top for score in scores)
        figures[f"top_{top}"] = hits / len(scores) if scores else None
        figures[f"top_{top}_interval"] = statistics.share_interval(hits, len(scores))
    return {
        **figures,
        "mrr": fmean(reciprocal) if scores else None,
        "mrr_interval": statistics.mean_interval(reciprocal),
    }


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


def compare_detectors(results: Results, first: str, second: str) -> dict[str, Any]:
    """Two detectors' F1 on the cases and fields that both cover, with a paired test of the difference."""
    for name in (first, second):
        results.graded(name)  # Refuses a name that is not among the results.
    shared = results.run.detectors[first].coverage & results.run.detectors[second].coverage
    scores = [{one.case.id: one.score for one in results.graded(name, shared)} for name in (first, second)]
    cases = [case for case in scores[0] if case in scores[1]]
    ours, theirs = ([by_case[case].counts() for case in cases] for by_case in scores)
    head = {"detectors": [first, second], "cases": len(cases), "coverage": shared.model_dump(mode="json")}
    if not statistics.total(ours).required:
        return {**head, **dict.fromkeys(("f1", "difference", "difference_interval", "p_value"))}
    f1 = [statistics.total(counts).f1 for counts in (ours, theirs)]
    return {
        **head,
        "f1": f1,
        "difference": f1[0] - f1[1],
        "difference_interval": statistics.difference_interval(ours, theirs),
        "p_value": statistics.paired_p_value(ours, theirs),
    }
