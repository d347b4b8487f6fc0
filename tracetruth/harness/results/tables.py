"""Results as rows of text, which the terminal, Markdown and LaTeX all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import headline
from tracetruth.ground_truth.scoring import Level, Score, Weight
from tracetruth.harness.results.records import Graded
from tracetruth.harness.results.summary import NOTHING, Results
from tracetruth.support.wording import counted, duration

# A detector that reports everything has hundreds of false positives a case.
MOST_FAULTS_NAMED = 5


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def share(value: float | None, interval: Sequence[float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" + (f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else "")


def heading(results: Results) -> str:
    run, count = results.run, len(results.cases)
    cases = counted(count, "case") if count == len(run.cases) else f"{count} of {len(run.cases)} cases"
    return f"{run.suite}, version {run.suite_version}, hash {run.suite_hash}: {cases}"


def summary_tables(results: Results) -> list[TextTable]:
    summary = results.summary
    tables = [_leaderboard(results), _ranking_and_cost(summary["detectors"])]
    tables += [_by_kind(name, figures["kinds"], figures["coverage"]) for name, figures in summary["detectors"].items()]
    return [table for table in (*tables, _comparisons(summary["comparisons"])) if table.rows]


def _alarms(figures: Mapping[str, Any]) -> str:
    return f"{figures['false_alarms']} of {figures['controls']}" if figures["controls"] else "-"


def _quantified(figures: Mapping[str, Any], coverage: Mapping[str, Any]) -> str:
    gives_impacts = coverage["fields"] is None or "impact_s" in coverage["fields"]
    return share(figures["levels"]["quantified"]["f1"] if gives_impacts else None)


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def _leaderboard(results: Results) -> TextTable:
    rows = [
        (
            *(name, str(figures["cases"]), share(figures["f1"], figures["f1_interval"])),
            *(share(figures["precision"]), share(figures["recall"]), _alarms(figures)),
            *(str(sum(figures["failures"].values())), str(results.run.detectors[name].coverage)),
        )
        for name, figures in results.summary["detectors"].items()
    ]
    headings = ("Detector", "Cases", "F1 (95%)", "Precision", "Recall", "False alarms", "Failed", "Covers")
    return TextTable("Causes located, each detector on what it covers", headings, rows)


def _ranking_and_cost(detectors: Mapping[str, Any]) -> TextTable:
    rows = [
        (
            *(name, share(figures["levels"]["detected"]["f1"]), _quantified(figures, figures["coverage"])),
            *(_percent(figures["impact_error"]), *(share(figures[key]) for key in ("top_1", "top_3", "mrr"))),
            "-" if figures["seconds"] is None else duration(figures["seconds"]),
            "-" if figures["peak_bytes"] is None else f"{figures['peak_bytes'] / 1e6:.0f} MB",
        )
        for name, figures in detectors.items()
    ]
    headings = ("Detector", "F1 detected", "F1 quantified", "Impact error", "Top-1", "Top-3", "MRR", "Time", "Memory")
    return TextTable("Other levels, ranking, and cost per case", headings, rows)


def _by_kind(name: str, kinds: Mapping[str, Any], coverage: Mapping[str, Any]) -> TextTable:
    rows = [
        (
            *(kind, str(figures["required"]), share(figures["f1"], figures["f1_interval"])),
            *(share(figures["precision"]), share(figures["recall"]), share(figures["levels"]["detected"]["f1"])),
            *(_quantified(figures, coverage), _percent(figures["impact_error"]), _alarms(figures)),
        )
        for kind, figures in kinds.items()
    ]
    levels = ("F1 (95%)", "Precision", "Recall", "F1 detected", "F1 quantified")
    return TextTable(f"{name}, by kind", ("Kind", "Causes", *levels, "Impact error", "False alarms"), rows)


def _comparisons(comparisons: Sequence[Mapping[str, Any]]) -> TextTable:
    rows = [
        (
            *(*pair["detectors"], str(pair["cases"]), *map(share, pair["f1"])),
            "{:+.2f} ({:+.2f} to {:+.2f})".format(pair["difference"], *pair["difference_interval"]),
            "<0.001" if pair["p_value"] < 0.001 else f"{pair['p_value']:.3f}",
        )
        for pair in comparisons
        if pair["f1"]
    ]
    headings = ("A", "B", "Cases", "F1 of A", "F1 of B", "Difference (95%)", "p")
    return TextTable("Pairs, on the cases and fields that both cover", headings, rows)


def confusion_table(results: Results, name: str) -> TextTable:
    matrix = results.summary["detectors"][name]["confusion"]
    reported = sorted({kind for row in matrix.values() for kind in row}, key=lambda kind: (kind == NOTHING, kind))
    true = sorted(matrix, key=lambda kind: (kind == NOTHING, kind))
    rows = [(kind, *(str(matrix[kind].get(column, "")) for column in reported)) for kind in true]
    return TextTable(f"{name}: true kinds (rows) against reported kinds", ("True kind", *reported), rows)


def miss_lines(results: Results, name: str, most: int) -> list[str]:
    """The cases that a detector got wrong, each with the command that reproduces it."""
    misses = results.misses(name)
    lines = [f"{name} is wrong on {len(misses)} of {len(results.graded(name))} cases"]
    for miss in misses[:most]:
        lines += [f"  {miss.case.id}", *(f"    {line}" for line in faults(miss)), f"    $ {miss.command}"]
    return [*lines, f"  and {len(misses) - most} more"] if len(misses) > most else lines


def faults(graded: Graded) -> list[str]:
    """What went wrong on a case, a line each."""
    if graded.attempt.status != "ok":
        return [f"{graded.attempt.status.replace('_', ' ')}: {' '.join(graded.attempt.message.split())}"]
    score = graded.score
    lines = [f"missed {headline(miss.cause)}{_near(score, miss.finding, miss.shortfall)}" for miss in score.misses]
    explained = {miss.finding for miss in score.misses}
    wrong = [score.findings[index] for index in score.unmatched[Level.LOCATED] if index not in explained]
    label = "false alarm" if score.control else "false positive"
    lines += [f"{label}: {headline(finding)}{_if_decoy(score, finding)}" for finding in wrong]
    hidden = len(lines) - MOST_FAULTS_NAMED
    return [*lines[:MOST_FAULTS_NAMED], f"and {hidden} more"] if hidden > 0 else lines


def _if_decoy(score: Score, finding: Finding) -> str:
    decoys = {(one.cause.kind, one.cause.region) for one in score.causes if one.weight is Weight.DECOY}
    return " (a decoy: it is there, but costs almost nothing)" if (finding.kind, finding.region) in decoys else ""


def _near(score: Score, finding: int | None, shortfall: str) -> str:
    return "" if finding is None else f"; wrong {shortfall} in: {headline(score.findings[finding])}"


def score_table(score: Score) -> TextTable:
    """One case's truth beside its findings."""
    rows = []
    for outcome in score.causes:
        notes = [str(outcome.level), f"wrong {outcome.shortfall}" if outcome.shortfall else ""]
        found = None if outcome.finding is None else score.findings[outcome.finding]
        if outcome.weight is not Weight.REQUIRED:
            notes = ["decoy" if outcome.weight is Weight.DECOY else "counts neither way"]
        elif outcome.level is Level.QUANTIFIED and found and found.impact_s is None:
            notes = [str(Level.LOCATED)]
        rows.append((*_cells(outcome.cause), *_cells(found), ", ".join(filter(None, notes))))
    used = {outcome.finding for outcome in score.causes}
    verdict = "false positive" if score.complete else "not judged"
    rows += [(*_cells(None), *_cells(one), verdict) for index, one in enumerate(score.findings) if index not in used]
    return TextTable("Truth and findings", ("Truth", "Impact", "Finding", "Impact", "Result"), rows)


def _cells(finding: Finding | None) -> tuple[str, str]:
    if finding is None:
        return "-", ""
    return headline(finding), "" if finding.impact_s is None else duration(finding.impact_s)
