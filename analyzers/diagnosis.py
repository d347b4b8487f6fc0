"""Findings for any supported input."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.formats.registry import loaded
from tracetruth.support.errors import InputError
from tracetruth.support.registry import Registry


@dataclass(frozen=True)
class AnalysisOptions:
    """What a user may tell the analyzers. Each uses the options that apply to its type of data."""

    iteration_region: str | None = None
    """The region that is entered once per iteration. Without it, iterations are found from the trace."""
    target: Mapping[str, float] | None = None
    """For a sweep: the scale at which a scalability bug is weighed, such as `{"p": 4096}`."""


@dataclass(frozen=True)
class Analyzer:
    description: str
    accepts: type
    run: Callable[[Any, AnalysisOptions], Iterable[Finding]]


ANALYZERS: Registry[Analyzer] = Registry("analyzer", "tracetruth.analyzers.diagnoses", "tracetruth.analyzers")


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
    findings = [finding for analyzer in suitable for finding in analyzer.run(data, options)]
    return sorted(findings, key=lambda finding: -(finding.impact_s or 0.0))
