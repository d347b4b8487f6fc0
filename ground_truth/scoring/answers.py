"""A detector's answer in any accepted form, as findings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.finding import Finding
from tracetruth.formats.findings import parse_findings
from tracetruth.formats.graphs import parse_graph
from tracetruth.ground_truth.scoring.arrows import edges_as_findings
from tracetruth.support.errors import InputError
from tracetruth.support.text import plain_keys, read_json

Answer = Iterable[Finding | Mapping[str, Any]] | Mapping[str, Any] | CausalGraph | str | Path
"""Findings, dictionaries with their fields, a causal graph, a whole JSON document, or the path of one."""


def as_findings(answer: Answer) -> list[Finding]:
    if isinstance(answer, str | Path):
        return parse_answer(read_json(Path(answer)), str(answer))
    return parse_answer(answer, "The answer")


def parse_answer(answer: Any, source: str) -> list[Finding]:
    if isinstance(answer, CausalGraph):
        return edges_as_findings(answer)
    if isinstance(answer, Mapping):
        document = plain_keys(answer)
        is_graph = "edges" in document and "findings" not in document
        return edges_as_findings(parse_graph(document, source)) if is_graph else parse_findings(document, source)
    if isinstance(answer, str | bytes | Finding) or not isinstance(answer, Iterable):
        raise InputError(f"{source} is {answer!r:.60}, not a list of findings. For no findings, give an empty list.")
    entries = list(answer)
    return entries if all(isinstance(entry, Finding) for entry in entries) else parse_findings(entries, source)
