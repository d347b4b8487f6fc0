"""The page for a benchmark's results."""

from collections.abc import Iterator

from tracetruth.harness.breaking.curves import Curves, curve_tables
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, faults, summary_tables
from tracetruth.report.figures.benchmark import (
    confusion_matrix,
    detection_curves,
    leaderboard,
    precision_recall,
    rates_by_impact,
    trade_offs,
)
from tracetruth.report.pages.page import Block, Miss, Page, Section, image

_MOST_MISSES = 200
"""For each detector. `cases.csv` has them all."""


def fill_benchmark_page(page: Page, results: Results, curves: Curves | None) -> None:
    run = results.run
    cases = f"{len(results.cases):,}" + (f" of {len(run.cases):,}" if len(results.cases) < len(run.cases) else "")
    page.facts = {"suite": f"{run.suite}, version {run.suite_version}", "hash": run.suite_hash, "cases": cases}
    # Scores that are pooled over the values of a sweep mean nothing.
    page.sections += [_curves(curves)] if curves else _scores(results)
    misses = [block for name in results.detectors for block in _misses(results, name)]
    page.sections.append(Section("misses", "Misses", misses))


def _scores(results: Results) -> Iterator[Section]:
    first, *others = summary_tables(results)
    board = image(leaderboard(results), "Causes located, with 95% intervals.")
    yield Section("leaderboard", "Leaderboard", [board, TextTable("", first.headings, first.rows)])
    caption = "Rows are shaded by their shares. The column (none) holds causes with no finding; that row, the reverse."
    confused = [name for name, figures in results.summary["detectors"].items() if figures["confusion"]]
    if confused:
        pictures = [image(confusion_matrix(results, detector=name), f"Kinds reported by {name}.") for name in confused]
        yield Section("confusion", "Confusion", [caption, *pictures])
    if any(len(points) > 1 for points in rates_by_impact(results).values()):
        caption = "Causes in classes of cost that double, with 95% intervals."
        yield Section("curves", "Detection curves", [image(detection_curves(results), caption)])
    if any(len(set(points)) > 1 for points in trade_offs(results).values()):
        picture = image(precision_recall(results), "Keeping only the findings above a confidence that falls.")
        yield Section("confidence", "Precision and recall", [picture])
    yield Section("tables", "Details", others)


def _curves(curves: Curves) -> Section:
    picture = precision_recall(curves) if curves.is_tuning else detection_curves(curves)
    blocks: list[Block] = [image(picture, "The same seeds at each value."), *curve_tables(curves).values()]
    return Section("curves", "Precision and recall" if curves.is_tuning else "Detection curves", blocks)


def _misses(results: Results, name: str) -> list[Block]:
    misses = results.misses(name)
    shown = f" The first {_MOST_MISSES} follow, and cases.csv has all." if len(misses) > _MOST_MISSES else ""
    summary = f"{name} is wrong on {len(misses)} of {len(results.graded(name))} cases.{shown}"
    return [summary, *(Miss(miss.case.id, faults(miss), miss.command) for miss in misses[:_MOST_MISSES])]
