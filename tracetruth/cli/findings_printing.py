"""Findings and the account of lost time as text."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import cost_text, headline, place_text
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import duration, listed

if TYPE_CHECKING:
    from tracetruth.analyzers.diagnosis.pipeline import Diagnosis
    from tracetruth.model.iterations import Loop

_INDENT = "   "
_WIDEST = 110
_LEAST_SHOWN = 0.0005
"""Of the run. A smaller part would read as 0.0%."""


def print_findings(findings: Sequence[Finding], runtime_s: float | None = None) -> None:
    """A numbered paragraph for each. With `runtime_s`, impacts are also given as shares of it."""
    paragraphs = []
    for number, finding in enumerate(findings, 1):
        title = ": ".join(filter(None, [f"{number}. {headline(finding)}", cost_text(finding, runtime_s)]))
        is_new = all(other.region != finding.region for other in findings[: number - 1])
        signature = finding.region if is_new and short_name(finding.region or "") != finding.region else None
        labelled = {"Where": place_text(finding), "Signature": signature, "Advice": finding.advice}
        details = [finding.explanation, *(f"{label}: {text}" for label, text in labelled.items() if text)]
        paragraphs.append("\n".join([title, *(_wrapped(detail) for detail in details if detail)]))
    print("\n\n".join(paragraphs) or "No findings.")


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    runtime_s = diagnosis.lost_time.runtime_s
    print_findings(diagnosis.findings, runtime_s)
    print(f"\nThe run's {duration(runtime_s)} of wall time:")
    for part in diagnosis.lost_time.parts:
        if part.finding or part.seconds > _LEAST_SHOWN * runtime_s:
            text = part.meaning + (
                f"; mostly for {listed(list(map(short_name, part.regions)), 3)}" * bool(part.regions)
            )
            share = part.seconds / runtime_s if runtime_s else 0.0
            print(f"{duration(part.seconds):>11} {share:6.1%}  {part.label}: {text}")
    if diagnosis.loops:
        print("\nLoops:", *_loop_lines(diagnosis.loops, _INDENT), sep="\n")
    if diagnosis.caveats:
        print("", *diagnosis.caveats, sep="\n")


def _loop_lines(loops: Sequence["Loop"], indent: str) -> Iterator[str]:
    for loop in loops:
        chosen = ", the time steps that findings count" * loop.chosen
        yield f"{indent}{loop.iterations:,} iterations with {short_name(loop.region)}{chosen}"
        yield from _loop_lines(loop.inner, indent + _INDENT)


def _wrapped(text: str) -> str:
    if not sys.stdout.isatty():
        return _INDENT + text
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    return textwrap.fill(text, width, initial_indent=_INDENT, subsequent_indent=_INDENT, break_long_words=False)
