"""The findings that rules report."""

from tracetruth.analyzers.operations.summaries import severities
from tracetruth.analyzers.profiling import profile as as_profile
from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.language import RuleSet
from tracetruth.data.finding import Finding


def rule_findings(source: object, rules: RuleSet) -> list[Finding]:
    """Each has a kind and a region. The longest region comes first."""
    profile = as_profile(source)
    findings: dict[tuple[str, str], Finding] = {}
    for conclusion in apply_rules(profile, rules=rules).conclusions:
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
