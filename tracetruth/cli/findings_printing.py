"""Findings as text."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import cost_text, headline, place_text

_INDENT = "   "
_WIDEST = 110


def print_findings(findings: Sequence[Finding], runtime_s: float | None = None) -> None:
    """A numbered paragraph for each. With `runtime_s`, impacts are also given as shares of it."""
    paragraphs = [_paragraph(number, finding, runtime_s) for number, finding in enumerate(findings, 1)]
    print("\n\n".join(paragraphs) or "No findings.")


def _paragraph(number: int, finding: Finding, runtime_s: float | None) -> str:
    title = f"{number}. {headline(finding)}"
    if cost := cost_text(finding, runtime_s):
        title += f": {cost}"
    place = place_text(finding)
    details = [finding.explanation, place and f"Where: {place}", finding.advice and f"Advice: {finding.advice}"]
    return "\n".join([title, *(_wrapped(detail) for detail in details if detail)])


def _wrapped(text: str) -> str:
    if not sys.stdout.isatty():
        return _INDENT + text
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    return textwrap.fill(text, width, initial_indent=_INDENT, subsequent_indent=_INDENT, break_long_words=False)
