"""Suspects ranked by Scalasca's delay costs (Böhme et al., ICPP 2010).

It was tested on `scout.cubex` files that Scalasca 2.5 wrote. Starting Scalasca was tested only against a stand-in.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tracetruth.data.definitions import Paradigm
from tracetruth.data.finding import Finding
from tracetruth.data.profile import Profile
from tracetruth.formats.registry import read
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.ground_truth.scoring.rules import DECOY_SHARE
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


def rank_by_delay_cost(report: Profile) -> list[Finding]:
    """User regions, by their short-term and long-term delay costs, with the ranks that bear half of the worst's."""
    costs = sum(
        (report.by_region(metric) for metric in report.values if metric.startswith("delay_")),
        start=np.zeros((len(report.region_names), len(report.locations))),
    )
    # Delay costs are summed over the waiting ranks, so they are set against the time of all ranks. With this low a bar
    # it loses nothing that it can see in our recordings, and raises no false alarm there.
    least_s = DECOY_SHARE * report.metric("time").sum()
    suspects = []
    for row in np.argsort(-costs.sum(axis=1), kind="stable"):
        region, cost = report.region(report.region_names[row]), costs[row]
        if region.paradigm is Paradigm.USER and cost.sum() >= least_s:
            ranks = {report.locations[place].rank for place in np.flatnonzero(cost >= cost.max() / 2)}
            suspects.append(Finding(region=region.name, ranks=tuple(sorted(ranks))))
    return suspects


DETECTORS.add(
    "scalasca",
    Detector(
        delay_suspects,
        description=f"peer: suspects by Scalasca's delay costs, from a run's {REPORT} or from scout.mpi",
        coverage=Coverage(
            kinds=("imbalance", "delay", "degradation", "variability", "serialization"),
            inputs=("trace",),
            fields=("region", "ranks"),
        ),
        format="otf2",
    ),
)
