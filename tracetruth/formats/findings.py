"""Findings and truth as JSON."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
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

# The fields that place a finding, by the words that people write for them. Absent, most of them mean "all".
_FIELD_FOR_WORD = {
    **{"kind": "kind", "region": "region", "resource": "resource", "impact": "impact_s", "interval": "interval_s"},
    **{"rank": "ranks", "process": "ranks", "thread": "threads", "iteration": "iterations", "step": "iterations"},
    **{"timestep": "iterations", "iter": "iterations"},
}
_TYPO_SIMILARITY = 0.8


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
    findings = validate(_FindingsFile, {"findings": document["findings"]}, source).findings
    for number, entry in enumerate(document["findings"], start=1):
        if isinstance(entry, Mapping):
            _refuse_misnamed(plain_keys(entry).keys(), f"{source}, finding {number},")
    return findings


def _refuse_misnamed(keys: Collection[str], source: str) -> None:
    """Unknown keys are ignored, so `rank` for `ranks` would silently blame all ranks."""
    for key in keys:
        if key not in Finding.model_fields and (field := _field_meant(key)) and field not in keys:
            raise InputError(
                f"{source} has the key {key!r}, which is no field of a finding. Write {field!r} in its place; "
                f"or, if {key!r} means something else, give {field!r} beside it."
            )


@lru_cache(maxsize=1024)
def _field_meant(key: str) -> str | None:
    for word in (word.removesuffix("s") for word in re.findall("[a-z]+", key)):
        for known, field in _FIELD_FOR_WORD.items():
            is_typo = word[:1] == known[0] and SequenceMatcher(None, word, known).ratio() >= _TYPO_SIMILARITY
            if word == known or is_typo:
                return field
    return None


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
    truth = validate(Truth, document, str(path))
    for number, cause in enumerate(truth.causes, start=1):
        # A truth may describe its causes in further keys, such as `planted_step_s`. Only a bare singular is a slip.
        slips = cause.model_fields_set & {"rank", "ranks", "thread", "threads", "iteration", "iterations"}
        _refuse_misnamed(sorted(slips), f"{path}, cause {number},")
    return truth
