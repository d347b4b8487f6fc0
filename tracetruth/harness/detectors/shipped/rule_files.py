"""Rule files as detectors."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import DETECTORS, Detector
from tracetruth.support.errors import InputError

_INPUTS = ("profile", "trace")
_FIELDS = ("kind", "region")


def rule_file_detector(*sources: str | Path) -> Detector:
    """A detector from rule files or shipped sets of rules. It covers the kinds that their `report` lines name."""
    from tracetruth.analyzers.rules.language import rule_texts, rules_in

    texts = rule_texts(*sources)
    kinds = tuple(sorted({kind for rule in rules_in(texts).rules for kind, _ in rule.reports}))
    if not kinds:
        raise InputError(
            f'No rule in {", ".join(texts)} reports a finding. Add a line such as "report imbalance in r".'
        )
    # The texts are bound and not the paths, so that the detector can travel to other machines.
    coverage = Coverage(kinds=kinds, inputs=_INPUTS, fields=_FIELDS)
    return Detector(partial(_findings, texts), description=f"the rules in {', '.join(texts)}", coverage=coverage)


def _findings(texts: Mapping[str, str] | None, data: Any) -> list[Finding]:
    from tracetruth.analyzers.rules.chaining import rule_findings
    from tracetruth.analyzers.rules.language import rule_texts, rules_in

    return rule_findings(data, rules_in(texts or rule_texts()))


DETECTORS.add(
    "perfexplorer",
    Detector(
        partial(_findings, None),
        description="the rules of PerfExplorer 2, with the paper's fixed thresholds",
        coverage=Coverage(kinds=("imbalance", "remote_memory"), inputs=_INPUTS, fields=_FIELDS),
    ),
)
