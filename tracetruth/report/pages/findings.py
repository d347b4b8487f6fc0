"""Findings in words, with the truth beside them and the pictures that prove them."""

from collections.abc import Callable, Sequence
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import cost_text, headline, place_text
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.scoring import Level, Score, score
from tracetruth.ground_truth.scoring.outcome import Weight
from tracetruth.harness.results.tables import TextTable, score_table
from tracetruth.report.pages.page import Block, Card, Page, Section
from tracetruth.support.wording import duration

MOST_PROVED = 8
"""Findings with pictures of their own, and as many missed causes. Each takes a second to draw."""
_MOST_LISTED = 12

Prover = Callable[[Finding], Sequence[Block]]


def add_findings(
    page: Page, findings: Sequence[Finding], truth: Truth | None, prove: Prover, runtime_s: float | None = None
) -> None:
    graded = None if truth is None else score(findings, truth)
    page.cards = []
    if graded:
        page.sections.append(truth_section(graded))
    for index, finding in enumerate(findings):
        blocks = prove(finding) if index < MOST_PROVED else ()
        anchor = f"finding-{index + 1}" if blocks else ""
        page.cards.append(_card(finding, runtime_s, _verdict(graded, index) if graded else ("", False), anchor))
        if blocks:
            page.sections.append(Section(anchor, f"{index + 1}. {_headline(finding)}", blocks, is_proof=True))
    for number, miss in enumerate(graded.misses[:MOST_PROVED] if graded else (), 1):
        if blocks := prove(miss.cause):
            page.sections.append(Section(f"missed-{number}", f"Missed: {_headline(miss.cause)}", blocks, is_proof=True))


def truth_section(graded: Score, *pictures: Block) -> Section:
    counts, table = graded.counts(), score_table(graded)
    if graded.control:
        summary = "Nothing is wrong in this case" + (", so this is a false alarm." if graded.false_alarm else ".")
    else:
        wrong = f" False positives: {counts.false_positives}." if graded.complete else " Other findings are not judged."
        summary = f"Located {counts.found} of the {counts.required} that must be found.{wrong}"
    tables = [TextTable("", table.headings, table.rows)] if table.rows else []
    return Section("truth", "Truth", [summary, *tables, *pictures])


def named_regions(findings: Sequence[Finding], truth: Truth | None) -> list[str]:
    """The regions that pictures must tell apart."""
    everything = [*findings, *(truth.causes if truth else ())]
    return [name for finding in everything for name in (finding.region, finding.blames) if name]


def _headline(finding: Finding) -> str:
    return headline(finding.model_copy(update={"kind": finding.kind and finding.kind.replace("_", " ")}))


def _verdict(graded: Score, index: int) -> tuple[str, bool]:
    if index in graded.unmatched[Level.LOCATED]:
        return "not in the truth", False
    matches = [each for each in graded.causes if each.finding == index and each.weight is not Weight.DECOY]
    return ("matches the truth", True) if any(each.level >= Level.LOCATED for each in matches) else ("", False)


def _card(finding: Finding, runtime_s: float | None, verdict: tuple[str, bool], anchor: str) -> Card:
    cost, place = cost_text(finding, runtime_s), place_text(finding)
    evidence = {"confidence": finding.confidence, **finding.evidence}
    entries = dict(_entry(key, value) for key, value in evidence.items() if value is not None)
    return Card(_headline(finding), cost, finding.explanation, place, finding.advice, entries, *verdict, anchor)


def _entry(key: str, value: Any) -> tuple[str, str]:
    if key.endswith("_s") and isinstance(value, int | float):
        return key.removesuffix("_s").replace("_", " "), duration(value)
    return key.replace("_", " "), _text(value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(" ".join(_entry(str(key), each)) for key, each in value.items() if each is not None)
    if isinstance(value, list | tuple):
        rest = [f"and {len(value) - _MOST_LISTED} more"] if len(value) > _MOST_LISTED else []
        return "; ".join([*map(_text, value[:_MOST_LISTED]), *rest])
    return f"{value:.4g}" if isinstance(value, float) and not value.is_integer() else str(value)
