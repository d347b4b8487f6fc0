"""Findings for any supported input."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from tracetruth.data.experiment import Experiment
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Models
from tracetruth.data.pair import Pair
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import loaded
from tracetruth.support.errors import InputError
from tracetruth.support.registry import Registry


@dataclass(frozen=True)
class Thresholds:
    """What the diagnosis of a trace or a series reports. All else follows from the noise that the data shows.

    >>> cautious = Thresholds(false_alarm_rate=0.001, least_impact=0.5)
    >>> analyze(simulate("halo-imbalance").data, thresholds=cautious)
    []
    """

    false_alarm_rate: float = 0.02
    """The share of runs with nothing but noise that may get a finding."""
    least_impact: float = 0.015
    """The share of the loops' wall time that a fix must save."""
    least_rise: float = 0.1
    """The share by which a region's cost must rise. A steady imbalance needs half of it."""
    machine_drift: float = 0.3
    """The share by which a machine ordinarily slows all code for a while. Less is in the account, but no finding."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1:
                raise InputError(f"{name} is a share above 0 and below 1, such as 0.05, and not {value}.")


@dataclass(frozen=True)
class AnalysisOptions:
    """What a user may tell the analyzers. Each uses the options that apply to its type of data."""

    iteration_region: str | None = None
    """The region that is entered once per iteration. Without it, iterations are found from the trace."""
    target: Mapping[str, float] | None = None
    """For a sweep: the scale at which a scalability bug is weighed, such as `{"p": 4096}`."""
    thresholds: Thresholds = field(default_factory=Thresholds)


@dataclass(frozen=True)
class Analyzer:
    """An entry of `ANALYZERS`. `analyze` runs every one that `accepts` the type of its data."""

    description: str
    accepts: type
    run: Callable[[Any, AnalysisOptions], Iterable[Finding]]


ANALYZERS: Registry[Analyzer] = Registry("analyzer", group="tracetruth.analyzers")


def analyze(
    source: object,
    *,
    iteration_region: str | None = None,
    target: Mapping[str, float] | None = None,
    thresholds: Thresholds | None = None,
) -> list[Finding]:
    """The causes of lost time, the most costly first. For a trace, `diagnose` also gives its loops and all lost time.

    Args:
        source: A trace, profile, sweep or per-iteration series, or a file or folder that holds one.
        iteration_region: For a trace, the region that begins each time step. Without it, the loop is found.
        target: For a sweep, the scale at which a scalability bug is weighed, such as `{"p": 4096}`.
        thresholds: For a trace or a series, what is worth reporting.

    >>> (finding,) = analyze(simulate("halo-imbalance").data)
    >>> finding.kind, finding.region, finding.ranks
    ('imbalance', 'solve', (3,))
    """
    data = loaded(source)
    suitable = [analyzer for analyzer in ANALYZERS.values() if isinstance(data, analyzer.accepts)]
    if not suitable:
        known = "; ".join(analyzer.description for analyzer in ANALYZERS.values())
        raise InputError(f"No analyzer takes a {type(data).__name__}. The analyzers find: {known}.")
    options = AnalysisOptions(iteration_region, target, thresholds or Thresholds())
    return most_costly_first(finding for analyzer in suitable for finding in analyzer.run(data, options))


def added_findings(trace: Trace, iteration_region: str | None, thresholds: Thresholds) -> list[Finding]:
    """Those of the analyzers that users have added for traces."""
    options = AnalysisOptions(iteration_region, None, thresholds)
    added = (each for name, each in ANALYZERS.items() if name != "trace" and isinstance(trace, each.accepts))
    return most_costly_first(finding for analyzer in added for finding in analyzer.run(trace, options))


def most_costly_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -(finding.impact_s or 0.0))


# Each analyzer is imported when it is first used, so that a table does not wait for the compiler that traces need.
def _of_trace(trace: Trace, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.diagnosis.pipeline import find_claims
    from tracetruth.analyzers.diagnosis.verdict import weighed
    from tracetruth.model.run import Run

    run = Run(trace, options.iteration_region)
    return [claim.finding for claim in weighed(run, find_claims(run, options.thresholds), options.thresholds)]


def _of_series(series: PhaseProfile, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.diagnosis.series import diagnose_series

    return diagnose_series(series, options.thresholds)


def _of_profile(profile: Profile, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.profile_causes.verdict import diagnose

    return diagnose(profile)


def _of_sweep(data: Measurements | Models, options: AnalysisOptions) -> list[Finding]:
    from tracetruth.analyzers.scaling.findings import scaling_findings

    return scaling_findings(data, options.target)


def _of_pair(pair: Pair, options: AnalysisOptions) -> tuple[Finding, ...]:
    from tracetruth.analyzers.comparison.comparing import compare

    return compare(pair.before, pair.after, iteration_region=options.iteration_region).findings


def _of_table(experiment: Experiment, options: AnalysisOptions) -> NoReturn:
    raise InputError(
        f"This is a plain table, with the columns {', '.join(map(str, experiment.table.columns))}, and not a trace, "
        "profile, sweep or series. To find what causes what in it, run: tracetruth causal TABLE --knobs NAME,NAME"
    )


ANALYZERS.add("trace", Analyzer("the causes of lost time in a trace", Trace, _of_trace))
ANALYZERS.add("series", Analyzer("the causes of lost time in per-iteration values", PhaseProfile, _of_series))
ANALYZERS.add("profile", Analyzer("imbalance, serial code and remote memory in a profile", Profile, _of_profile))
ANALYZERS.add("scaling", Analyzer("algorithm switches and scalability bugs in a sweep", Measurements, _of_sweep))
ANALYZERS.add("scaling-models", Analyzer("the same in saved models", Models, _of_sweep))
ANALYZERS.add("table", Analyzer("nothing in a plain table, which `causal` takes", Experiment, _of_table))
ANALYZERS.add("pair", Analyzer("the code that got slower between two versions", Pair, _of_pair))
