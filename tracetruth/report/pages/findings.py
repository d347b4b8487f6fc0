"""Findings in words, with the truth beside them and the pictures that prove them."""

from collections.abc import Callable, Sequence
from typing import Any

from tracetruth.data.finding import KINDS, Finding
from tracetruth.data.finding_wording import cost_text, headline, place_text
from tracetruth.data.measurements import describe_scale
from tracetruth.data.region_names import short_name
from tracetruth.data.truth import Truth
from tracetruth.data.wait_states import WaitState
from tracetruth.ground_truth.scoring import Level, Score, score
from tracetruth.ground_truth.scoring.outcome import Weight
from tracetruth.harness.results.tables import TextTable, score_table
from tracetruth.report.pages.page import Block, Card, Page, Section
from tracetruth.support.wording import duration

MOST_PROVED = 8
"""Findings with pictures of their own, and as many missed causes. Each takes a second to draw."""
_MOST_LISTED = 12
_EVIDENCE = {
    "confidence": "chance that it is placed rightly",
    "impact_alone_s": "cost if it were the only problem",
    "usual_s": "usual time in an iteration",
    "peak_s": "time in an iteration at its worst",
    "period": "iterations from one to the next",
    "work_per_iteration_s": "its work in an iteration",
    "others_work_per_iteration_s": "the others' work in an iteration",
    "waits_in": "the others wait in",
    "waiting_s": "their waiting, summed",
    "waiting_ranks": "number of ranks that wait",
    "queueing_rank_s": "queueing, summed over the ranks",
    "rank": "these figures are for rank",
    "phases": "number of parallel phases",
    "tasks": "number of tasks",
    "team_size": "threads in the team",
    "wall_s": "these phases took",
    "ideal_s": "with even shares they would take",
    "suspension_s": "the critical path was ready but not running for",
    "delayed": "tasks that had to wait",
    "delaying": "tasks that ran instead",
    "holding": "code that held the lock",
    "imbalance_impact": "time that each region adds to the chain",
    "inferred_edges": "number of dependences that were inferred",
    "missing_edges_matter": "an unrecorded depend clause could explain it",
    "share_measured": "share of the largest run",
    "share_at_target": "share at the target scale",
    "shows_as": "its wait state",
    "jump": "factor of the jump",
    "factor": "times as long",
    "shape": "its course",
    "loop": "it is in the loop with",
    "loop_iterations": "in that loop's iterations",
    "also_in": "the same shows in",
    "serial_s": "time outside parallel regions",
    "longest_chain_s": "their longest chains",
    "lock_wait_s": "waiting for the lock, summed",
    "execution_s": "the tasks' own work",
    "management_s": "creating and starting them",
    "slowest_over_mean": "slowest thread over the team's mean",
    "slowdown": "times as long as a message alone",
    "remote_share": "share of loads from another socket",
    "stalled_share": "share of cycles that stall",
    "share_of_runtime": "share of the run",
}
"""Words for those keys of the built-in analyzers' evidence that do not speak for themselves."""
_SAID_ELSEWHERE = ("lead", "target", "prediction")
"""A scaling finding's explanation has these, with their units."""
_RESULTS = {
    "quantified": "its kind, place and cost are right",
    "located": "its kind and place are right",
    "detected": "its kind is right",
    "missed": "no finding has its kind",
    "decoy": "it costs too little to report",
    "counts neither way": "it is too small to demand, and too large to forbid",
    "false positive": "the truth has no such cause",
    "not judged": "the truth may be incomplete",
}
_WAIT_STATES = {state.metric: state.label for state in WaitState}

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
            page.sections.append(Section(anchor, f"{index + 1}. {short_headline(finding)}", blocks, is_proof=True))
    for number, miss in enumerate(graded.misses[:MOST_PROVED] if graded else (), 1):
        if blocks := prove(miss.cause):
            page.sections.append(
                Section(f"missed-{number}", f"Missed: {short_headline(miss.cause)}", blocks, is_proof=True)
            )


def truth_section(graded: Score, *pictures: Block) -> Section:
    counts, table = graded.counts(), score_table(graded)
    if graded.control:
        summary = "Nothing is wrong in this case" + (", so this is a false alarm." if graded.false_alarm else ".")
    else:
        wrong = f" False positives: {counts.false_positives}." if graded.complete else " Other findings are not judged."
        summary = f"Located {counts.found} of the {counts.required} that must be found.{wrong}"
    rows = [(*map(_kind_in_words, cells), _explained(result)) for *cells, result in table.rows]
    for finding in (*graded.findings, *(outcome.cause for outcome in graded.causes)):
        if any(name and short_name(name) != name for name in (finding.region, finding.blames)):
            rows = [tuple(_shortened(cell, finding) for cell in row) for row in rows]
    return Section("truth", "Truth", [summary, *([TextTable("", table.headings, rows)] if rows else []), *pictures])


def _kind_in_words(text: str) -> str:
    first, space, rest = text.partition(" ")
    return first.replace("_", " ") + space + rest if first.rstrip(",") in KINDS else text


def _explained(result: str) -> str:
    level, comma, rest = result.replace("impact_s", "cost").replace("interval_s", "time").partition(", ")
    return f"{level}: {_RESULTS[level]}{comma}{rest}" if level in _RESULTS else result


def named_regions(findings: Sequence[Finding], truth: Truth | None) -> list[str]:
    """The regions that pictures must tell apart."""
    everything = [*findings, *(truth.causes if truth else ())]
    return [name for finding in everything for name in (finding.region, finding.blames) if name]


def short_headline(finding: Finding) -> str:
    return _shortened(_kind_in_words(headline(finding)), finding)


def _shortened(text: str, finding: Finding) -> str:
    """Without the signatures of the finding's regions, which any detector may have put into its words."""
    for name in filter(None, (finding.region, finding.blames)):
        text = text.replace(name, short_name(name))
    return text


def _verdict(graded: Score, index: int) -> tuple[str, bool]:
    if index in graded.unmatched[Level.LOCATED]:
        return "not in the truth", False
    matches = [each for each in graded.causes if each.finding == index and each.weight is not Weight.DECOY]
    return ("matches the truth", True) if any(each.level >= Level.LOCATED for each in matches) else ("", False)


def _card(finding: Finding, runtime_s: float | None, verdict: tuple[str, bool], anchor: str) -> Card:
    cost = cost_text(finding, runtime_s)
    if cost and isinstance(target := finding.evidence.get("target"), dict):
        cost += f" at {describe_scale(target)}"
    evidence = {"confidence": finding.confidence, **finding.evidence}
    said = _SAID_ELSEWHERE if finding.kind == "scalability_bug" and finding.explanation else ()
    entries = dict(_entry(key, value) for key, value in evidence.items() if value is not None and key not in said)
    if finding.region and short_name(finding.region) != finding.region:
        entries = {"signature": finding.region} | entries
    explanation, advice = _shortened(finding.explanation, finding), _shortened(finding.advice, finding)
    place = place_text(finding.model_copy(update={"callpath": finding.callpath and _short_path(finding.callpath)}))
    return Card(short_headline(finding), cost, explanation, place, advice, entries, *verdict, anchor)


def _short_path(callpath: str) -> str:
    return " / ".join(map(short_name, callpath.split("/")))


def _entry(key: str, value: Any) -> tuple[str, str]:
    """Any detector's evidence: a key that ends in `_s` holds seconds, and one with `share` in it a share."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    label = _EVIDENCE.get(key) or key.removesuffix("_s").replace("_", " ")
    if is_number and key.endswith("_s"):
        return label, duration(value)
    if is_number and (key == "confidence" or "share" in key.split("_")):
        return label, f"{value:.0%}" if key == "confidence" else f"{value:.1%}"
    if key == "loop_iterations" and isinstance(value, list):
        return label, " to ".join(map(str, value))
    if key in ("shows_as", "shape"):
        return label, _WAIT_STATES.get(str(value), _text(value).replace("_", " "))
    return label, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict) and {"callpath", "seconds"} <= value.keys():
        parameter = f" ({value['parameter']})" if value.get("parameter") else ""
        return f"{short_name(value['callpath'].rpartition('/')[2])}{parameter}: {duration(value['seconds'])}"
    if isinstance(value, dict):
        return ", ".join(" ".join(_entry(str(key), each)) for key, each in value.items() if each is not None)
    if isinstance(value, list | tuple):
        rest = [f"and {len(value) - _MOST_LISTED} more"] if len(value) > _MOST_LISTED else []
        return "; ".join([*map(_text, value[:_MOST_LISTED]), *rest])
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() else f"{value:.4g}"
    return short_name(str(value))
