"""Results on disk, as JSON, CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tracetruth.formats.tables import table_text
from tracetruth.ground_truth.scoring.outcome import LEVELS
from tracetruth.harness.results.store import SUMMARY_FILE
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, confusion_table, faults, heading, summary_tables
from tracetruth.support.output import json_text, write_text

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"},
}


def write_reports(results: Results, folder: Path) -> None:
    """`summary.json` comes last, and so marks the run as finished."""
    tables = summary_tables(results) + [confusion_table(results, name) for name in results.detectors]
    tables = [table for table in tables if table.rows]
    texts = {
        "cases.csv": table_text(cases_frame(results)),
        "summary.csv": table_text(pd.DataFrame(list(_summary_rows(results.summary)), dtype=object)),
        "summary.md": f"# {markdown_text(heading(results))}\n" + "".join(map(markdown_table, tables)),
        "summary.tex": "% Needs \\usepackage{booktabs}.\n" + "".join(_latex_table(t, heading(results)) for t in tables),
        SUMMARY_FILE: json_text(results.summary),
    }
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
                    elif not isinstance(value, Mapping) and key != "retried":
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


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))


def _latex_table(table: TextTable, source: str) -> str:
    head, *rows = (" & ".join(map(_latex_text, cells)) + r" \\" for cells in (table.headings, *table.rows))
    lines = [
        *("", r"\begin{table}", r"\centering\small", rf"\caption{{{_latex_text(f'{table.title} ({source})')}}}"),
        *(rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}", r"\toprule", head, r"\midrule", *rows),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
