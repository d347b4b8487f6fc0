"""Findings for any supported input."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tracetruth.data.finding import Finding
from tracetruth.formats.registry import loaded
from tracetruth.support.errors import InputError
from tracetruth.support.registry import Registry

if TYPE_CHECKING:
    from tracetruth.model.run import Run


@dataclass(frozen=True)
class AnalysisOptions:
    """What a user may tell the analyzers. Each uses the options that apply to its type of data."""

    iteration_region: str | None = None
    """The region that is entered once per iteration. Without it, iterations are found from the trace."""
    target: Mapping[str, float] | None = None
    """For a sweep: the scale at which a scalability bug is weighed, such as `{"p": 4096}`."""


@dataclass(frozen=True)
class Analyzer:
    """An entry of `ANALYZERS`. `analyze` runs every one that `accepts` the type of its data."""

    description: str
    accepts: type
    run: Callable[[Any, AnalysisOptions], Iterable[Finding]]


ANALYZERS: Registry[Analyzer] = Registry("analyzer", "tracetruth.analyzers.diagnoses", group="tracetruth.analyzers")


def analyze(
    source: object, *, iteration_region: str | None = None, target: Mapping[str, float] | None = None
) -> list[Finding]:
    """The causes of lost time in a trace, profile, sweep or series, or in a file that holds one; most costly first."""
    data = loaded(source)
    suitable = [analyzer for analyzer in ANALYZERS.values() if isinstance(data, analyzer.accepts)]
    if not suitable:
        known = "; ".join(analyzer.description for analyzer in ANALYZERS.values())
        raise InputError(f"No analyzer takes a {type(data).__name__}. The analyzers find: {known}.")
    options = AnalysisOptions(iteration_region, target)
    return most_costly_first(finding for analyzer in suitable for finding in analyzer.run(data, options))


def analyze_study(study: "Run") -> list[Finding]:
    """What `analyze` finds in the study's trace, for a caller that goes on to use the study."""
    from tracetruth.analyzers.study import Study
    from tracetruth.analyzers.verdict import diagnose

    findings, options = diagnose(Study(study.recorded, study.iteration_region)), AnalysisOptions(study.iteration_region)
    for name, analyzer in ANALYZERS.items():
        if name != "trace" and isinstance(study.recorded, analyzer.accepts):
            findings += analyzer.run(study.recorded, options)
    return most_costly_first(findings)


def most_costly_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -(finding.impact_s or 0.0))
