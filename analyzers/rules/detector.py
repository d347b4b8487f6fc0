"""A rule file as a detector."""

from dataclasses import dataclass
from pathlib import Path

from tracetruth.analyzers.operations.summaries import severities
from tracetruth.analyzers.profiling import profile as as_profile
from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.language import RuleSet, load_rules
from tracetruth.data.finding import Finding
from tracetruth.support.errors import InputError


@dataclass(frozen=True)
class RuleDetector:
    """Call it with a profile, a trace or a path. Its findings have a kind and a region, the longest region first."""

    sources: tuple[str, ...]
    kinds: tuple[str, ...]
    """Those that its `report` lines name."""
    fields: tuple[str, ...] = ("kind", "region")

    def __call__(self, source: object) -> list[Finding]:
        # The rules are read again for each case, so that the detector can be sent to another process.
        return rule_findings(source, load_rules(*self.sources))


def rule_detector(*sources: str | Path) -> RuleDetector:
    """A detector from rule files or shipped sets of rules. By default, the paper's."""
    kinds = sorted({kind for rule in load_rules(*sources).rules for kind, _ in rule.reports})
    if not kinds:
        names = ", ".join(map(str, sources))
        raise InputError(f'No rule in {names} reports a finding. Add a line such as "report imbalance in r".')
    return RuleDetector(
        tuple(str(Path(each).resolve() if Path(each).is_file() else each) for each in sources), tuple(kinds)
    )


def rule_findings(source: object, rules: RuleSet) -> list[Finding]:
    profile = as_profile(source)
    findings: dict[tuple[str, str], Finding] = {}
    for conclusion in apply_rules(profile, rules).conclusions:
        chain = conclusion.chain()
        for kind, region in conclusion.reports:
            finding = Finding(
                kind=kind,
                region=region,
                explanation=next((step.message for step in chain if step.message), conclusion.rule),
                advice=next((step.advice for step in chain if step.advice), ""),
                evidence={"rules": list(conclusion.reasoning())},
            )
            findings.setdefault((kind, region), finding)
    severity = severities(profile)
    return [findings[key] for key in sorted(findings, key=lambda key: -severity.get(key[1], 0.0))]
