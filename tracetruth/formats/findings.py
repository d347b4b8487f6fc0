"""Findings and truth as JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.truth import Truth
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, check_format, plain_keys, read_json, validate

FINDINGS_FORMAT = 1
TRUTH_FORMAT = 1

_ALWAYS_WRITTEN = frozenset(
    {
        "kind",
        "region",
        "callpath",
        "ranks",
        "threads",
        "iterations",
        "impact_s",
        "confidence",
        "explanation",
        "evidence",
    }
)


class _FindingsFile(Settings):
    findings: list[Finding]


def findings_document(findings: Iterable[Finding]) -> dict[str, Any]:
    entries = [
        {key: value for key, value in finding.model_dump(mode="json").items() if value or key in _ALWAYS_WRITTEN}
        for finding in findings
    ]
    return {"format": FINDINGS_FORMAT, "findings": entries}


def parse_findings(document: Any, source: str) -> list[Finding]:
    """Findings from a JSON document, or from a bare list of them."""
    document = {"findings": document} if isinstance(document, list) else document
    if not isinstance(document, dict) or "findings" not in (document := plain_keys(document)):
        raise InputError(f'{source} holds no findings. It should look like {{"format": 1, "findings": [...]}}.')
    check_format(document, FINDINGS_FORMAT, source)
    return validate(_FindingsFile, {"findings": document["findings"]}, source).findings


def read_findings(path: str | Path) -> list[Finding]:
    """The findings in a JSON file, as `analyze --json` writes it or as a bare list."""
    return parse_findings(read_json(Path(path)), str(path))


def truth_document(truth: Truth) -> dict[str, Any]:
    return {"format": TRUTH_FORMAT, **truth.model_dump(mode="json", exclude_unset=True)}


def read_truth(path: str | Path) -> Truth:
    """A `truth.json`, or the one in a folder."""
    path = Path(path) / "truth.json" if Path(path).is_dir() else Path(path)
    document = read_json(path)
    if not isinstance(document, dict) or "causes" not in (document := plain_keys(document)):
        raise InputError(f'{path} holds no ground truth. It should look like {{"causes": [...]}}.')
    check_format(document, TRUTH_FORMAT, str(path))
    return validate(Truth, document, str(path))
