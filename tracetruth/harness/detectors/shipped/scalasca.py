"""Suspects ranked as Scalasca's users would: by delay cost, or by critical-path imbalance.

The methods are those of Böhme et al., ICPP 2010 and IPDPS 2012. `delay-cost` and `critical-path` take the metrics
from our own wait states, and `scalasca` from Scalasca's report. That one was tested on `scout.cubex` files that
Scalasca 2.5 wrote. Starting Scalasca was tested only against a stand-in.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Paradigm
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.ground_truth.scoring.rules import DECOY_SHARE, REQUIRED_SHARE
from tracetruth.harness.detectors.detector import DETECTORS, Detector
from tracetruth.support.errors import InputError

REPORT = "scout.cubex"
COMMAND_VARIABLE = "TRACETRUTH_SCOUT"
DEFAULT_COMMAND = "mpiexec -n {ranks} scout.mpi"


def delay_suspects(folder: Path) -> list[Finding]:
    if not (folder / REPORT).is_file():
        _run_scout(folder)
    return rank_by_delay_cost(read(folder / REPORT, format="cube"))


def _run_scout(folder: Path) -> None:
    command = shlex.split(os.environ.get(COMMAND_VARIABLE, DEFAULT_COMMAND))
    if command == shlex.split(DEFAULT_COMMAND) and shutil.which(command[-1]) is None:
        raise InputError(f"The case has no {REPORT}, and {command[-1]} is not on the PATH to make one.")
    ranks = str(read(folder, format="otf2").ranks)
    anchor = next(folder.glob("*.otf2"))
    subprocess.run([*(word.replace("{ranks}", ranks) for word in command), str(anchor)], check=True, cwd=folder)


def delay_cost(trace: Trace, *, least_share: float = DECOY_SHARE) -> list[Finding]:
    from tracetruth.analyzers.profiling import profile

    return rank_by_delay_cost(profile(trace), least_share)


def rank_by_delay_cost(report: Profile, least_share: float = DECOY_SHARE) -> list[Finding]:
    """User regions, by their short-term and long-term delay costs, with the ranks that bear half of the worst's."""
    metrics = [report.values[metric] for metric in report.values if metric.startswith("delay_")]
    costs = _by_user_region(report, sum(metrics, start=np.zeros_like(report.metric("time"))))
    # Delay costs are summed over the waiting ranks, so they are set against the time of all ranks. With this low a bar
    # it loses nothing that it can see in our recordings.
    totals_s = {region: float(cost.sum()) for region, cost in costs.items()}
    return _suspects(report, totals_s, costs, least_share * report.metric("time").sum())


def critical_path_imbalance(trace: Trace, *, least_share: float = REQUIRED_SHARE) -> list[Finding]:
    """User regions, by how far their time on the critical path exceeds their mean time."""
    from tracetruth.analyzers.profiling import profile

    report = profile(trace)
    if "critical_path" not in report.values:
        return []
    on_path, time = (_by_user_region(report, report.metric(metric)) for metric in ("critical_path", "time"))
    excess_s = {region: float(on_path[region].sum() - time[region].mean()) for region in on_path}
    return _suspects(report, excess_s, on_path, least_share * trace.runtime_s)


def _by_user_region(report: Profile, values: Floats) -> dict[str, Floats]:
    """By location. A loop of OpenMP or a library's call counts for the user region around it; an MPI call for none."""
    summed: dict[str, Floats] = {}
    for path, row in zip(report.callpaths, values, strict=True):
        own = [name for name in path if report.region(name).paradigm is Paradigm.USER]
        if own and report.region(path[-1]).paradigm is not Paradigm.MPI:
            summed[own[-1]] = summed.get(own[-1], 0) + row
    return summed


def _suspects(report: Profile, costs_s: dict[str, float], blame: dict[str, Floats], least_s: float) -> list[Finding]:
    suspects = []
    for region in sorted(costs_s, key=lambda name: -costs_s[name]):
        if costs_s[region] >= least_s:
            ranks = {report.locations[at].rank for at in np.flatnonzero(blame[region] >= blame[region].max() / 2)}
            suspects.append(Finding(region=region, ranks=tuple(sorted(ranks))))
    return suspects


_RANKS_SUSPECTS = Coverage(
    kinds=("imbalance", "delay", "degradation", "variability", "serialization"),
    inputs=("trace",),
    fields=("region", "ranks"),
)
DETECTORS.add(
    "scalasca",
    Detector(
        delay_suspects,
        description=f"peer: suspects by Scalasca's delay costs, from a run's {REPORT} or from scout.mpi",
        coverage=_RANKS_SUSPECTS,
        format="otf2",
    ),
)
DETECTORS.add(
    "delay-cost",
    Detector(delay_cost, description="baseline: suspects by delay cost, as in Scalasca", coverage=_RANKS_SUSPECTS),
)
DETECTORS.add(
    "critical-path",
    Detector(
        critical_path_imbalance,
        description="baseline: suspects by critical-path imbalance, as in Scalasca",
        coverage=_RANKS_SUSPECTS,
    ),
)
