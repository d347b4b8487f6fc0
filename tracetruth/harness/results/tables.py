"""Results as rows of text, which the terminal, Markdown and LaTeX all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import headline
from tracetruth.ground_truth.scoring import Coverage, Level, Score, Weight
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
    tables = [_side_by_side(results), _leaderboard(results), _ranking_and_cost(summary["detectors"])]
    tables += [_by_kind(name, figures["kinds"], figures["coverage"]) for name, figures in summary["detectors"].items()]
    return [table for table in (*tables, _comparisons(summary["comparisons"])) if table and table.rows]


def comparable_figures(results: Results) -> dict[str, Any] | None:
    """By detector, the figures on what all of them cover. None if they have no cause in common."""
    common = results.summary["common"] or results.summary
    figures: dict[str, Any] = common["detectors"]
    return figures if len(figures) == 1 or any(one["required"] for one in figures.values()) else None


def f1_cell(figures: Mapping[str, Any]) -> str:
    """Silence on controls alone earns no F1."""
    return share(figures["f1"], figures["f1_interval"]) if figures["required"] or figures["false_positives"] else "-"


def out_of(part: int, whole: int) -> str:
    return f"{part} of {whole}" if whole else "-"


def alarms_cell(figures: Mapping[str, Any]) -> str:
    return out_of(figures["false_alarms"], figures["controls"])


def outside_cell(outside: Mapping[str, int]) -> str:
    return out_of(outside["claimed"], outside["cases"])


def p_cell(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _quantified(figures: Mapping[str, Any], coverage: Mapping[str, Any]) -> str:
    gives_impacts = coverage["fields"] is None or "impact_s" in coverage["fields"]
    return share(figures["levels"]["quantified"]["f1"] if gives_impacts else None)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


_SCORE_HEADINGS = ("Detector", "Cases", "F1 (95%)", "Precision", "Recall", "False alarms", "Claims outside")


def _score_cells(name: str, figures: Mapping[str, Any]) -> tuple[str, ...]:
    rates = f1_cell(figures), share(figures["precision"]), share(figures["recall"] if figures["required"] else None)
    return name, str(figures["cases"]), *rates, alarms_cell(figures), outside_cell(figures["outside"])


def _side_by_side(results: Results) -> TextTable | None:
    figures = comparable_figures(results)
    if figures is None or len({entry.coverage for entry in results.run.detectors.values()}) == 1:
        return None
    title = f"Causes located, on what all detectors cover ({Coverage(**results.summary['common']['coverage'])})"
    return TextTable(title, _SCORE_HEADINGS, [_score_cells(*pair) for pair in figures.items()])


def _leaderboard(results: Results) -> TextTable:
    entries = results.run.detectors
    rows = [
        (*_score_cells(name, figures), str(sum(figures["failures"].values())), str(entries[name].coverage))
        for name, figures in results.summary["detectors"].items()
    ]
    caveat = " (rows do not compare)" if len({entry.coverage for entry in entries.values()}) > 1 else ""
    return TextTable(
        f"Causes located, each detector on what it covers{caveat}", (*_SCORE_HEADINGS, "Failed", "Covers"), rows
    )


def _ranking_and_cost(detectors: Mapping[str, Any]) -> TextTable:
    rows = [
        {
            "Detector": name,
            "F1 detected": share(figures["levels"]["detected"]["f1"]),
            "F1 quantified": _quantified(figures, figures["coverage"]),
            "Impact error": percent(figures["impact_error"]),
            "Names first": share(figures["named_top_1"]),
            **{title: share(figures[key]) for title, key in (("Top-1", "top_1"), ("Top-3", "top_3"), ("MRR", "mrr"))},
            "Time": "-" if figures["seconds"] is None else duration(figures["seconds"]),
            "Memory": "-" if figures["peak_bytes"] is None else f"{figures['peak_bytes'] / 1e6:.0f} MB",
            "Calibration error": share((figures["calibration"] or {}).get("error")),
        }
        for name, figures in detectors.items()
    ]
    cells = [tuple(row.values()) for row in rows]
    return TextTable("Other levels, ranking, and cost per case", tuple(rows[0]) if rows else (), cells)


def _by_kind(name: str, kinds: Mapping[str, Any], coverage: Mapping[str, Any]) -> TextTable:
    rows = [
        (
            *(kind, str(figures["required"]), share(figures["f1"], figures["f1_interval"])),
            *(share(figures["precision"]), share(figures["recall"]), share(figures["levels"]["detected"]["f1"])),
            *(_quantified(figures, coverage), percent(figures["impact_error"]), alarms_cell(figures)),
        )
        for kind, figures in kinds.items()
    ]
    levels = ("F1 (95%)", "Precision", "Recall", "F1 detected", "F1 quantified")
    return TextTable(
        f"{name}, by kind, on all cases of its inputs",
        ("Kind", "Causes", *levels, "Impact error", "False alarms"),
        rows,
    )


def _comparisons(comparisons: Sequence[Mapping[str, Any]]) -> TextTable:
    rows = [
        (
            *(*pair["detectors"], str(pair["cases"]), *map(share, pair["f1"])),
            "{:+.2f} ({:+.2f} to {:+.2f})".format(pair["difference"], *pair["difference_interval"]),
            *(p_cell(pair["p_value"]), *map(outside_cell, pair["outside"])),
        )
        for pair in comparisons
        if pair["f1"]
    ]
    headings = ("A", "B", "Cases", "F1 of A", "F1 of B", "Difference (95%)", "p", "A outside", "B outside")
    return TextTable("Pairs, on the cases, kinds and fields that both cover", headings, rows)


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
