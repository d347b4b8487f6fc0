"""Results on disk, as JSON, CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tracetruth.formats.tables import table_text
from tracetruth.ground_truth.scoring.outcome import LEVELS
from tracetruth.harness.results.latex import latex_tables, paper_tables
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, confusion_table, faults, heading, summary_tables
from tracetruth.support.output import write_text


def write_reports(results: Results, folder: Path, curve_tables: Mapping[str, TextTable] | None = None) -> None:
    """All but `summary.json`, which marks a run as finished. A sweep's LaTeX has its curves for the pooled scores."""
    tables = [*(curve_tables or {}).values(), *summary_tables(results)]
    tables = [
        table for table in (*tables, *(confusion_table(results, name) for name in results.detectors)) if table.rows
    ]
    texts = {
        "cases.csv": table_text(cases_frame(results)),
        "summary.csv": table_text(pd.DataFrame(list(_summary_rows(results.summary)), dtype=object)),
        "summary.md": f"# {markdown_text(heading(results))}\n" + "".join(map(markdown_table, tables)),
        "summary.tex": latex_tables(curve_tables or paper_tables(results), results, folder.resolve().name),
    }
    detectors = results.summary["detectors"]
    if points := [{"detector": name, **point} for name in detectors for point in detectors[name]["precision_recall"]]:
        texts["precision-recall.csv"] = table_text(pd.DataFrame(points))
    for name, text in texts.items():
        write_text(folder / name, text, force=True)


def cases_frame(results: Results) -> pd.DataFrame:
    """A row for each detector and case that it covers."""
    rows = [
        {
            **{"detector": name, "case": one.case.id, "scenario": one.case.scenario, "seed": one.case.seed},
            **{"hash": one.case.hash, "status": one.attempt.status, "control": one.score.control},
            "causes": len(one.score.required),
            **{str(level): one.score.counts(level).found for level in LEVELS},
            **{"false_positives": len(one.score.false_positives), "first_hit": one.score.first_hit},
            **{"seconds": one.attempt.seconds, "peak_bytes": one.attempt.peak_bytes},
            **{"faults": "; ".join(faults(one)), "reproduce": one.command},
        }
        for name in results.detectors
        for one in results.graded(name)
    ]
    return pd.DataFrame(rows).convert_dtypes()


def _summary_rows(summary: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name, overall in summary["detectors"].items():
        for kind, figures in {"all": overall, **overall["kinds"]}.items():
            for level, rates in figures["levels"].items():
                row = {"detector": name, "kind": kind, "level": level}
                for key, value in {**figures, **rates}.items():
                    if key.endswith("_interval"):
                        stem = key.removesuffix("_interval")
                        row[f"{stem}_low"], row[f"{stem}_high"] = value or (None, None)
                    elif not isinstance(value, Mapping | list) and key != "retried":
                        row[key] = value
                yield row


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word needs no escape."""
    return re.sub(r"([\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def markdown_table(table: TextTable) -> str:
    lines = [_markdown_row(table.headings), "|" + "---|" * len(table.headings), *map(_markdown_row, table.rows)]
    return f"\n### {markdown_text(table.title)}\n\n" + "\n".join(lines) + "\n"


def _markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(markdown_text, cells)) + " |"
