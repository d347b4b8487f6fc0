"""An account of a run's whole wall time.

The findings are fixed one after the other, and each is charged what that saves. The critical path of the run that is
left is then sorted by what it runs. Its work beyond the locations' mean is waiting that no finding explains.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from tracetruth.analyzers.diagnosis.claims import Claim
from tracetruth.assembly.mpi_calls import INITS, is_mpi
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Paradigm, Role
from tracetruth.model.pricing import Change, changed_graph, costs_after, saving_s
from tracetruth.model.run import Run

MEANINGS = {
    "useful": "the mean work of the ranks and threads",
    "finding": "what fixing it saves, once those above it are fixed",
    "slowdown": "all code slower for a while, within a machine's ordinary drift",
    "growth": "all code slower because the problem grew",
    "transfer": "MPI calls, after their partners have come",
    "threads": "forks, barriers and task management, without their waiting",
    "device": "waiting for a GPU's kernels and copies",
    "start_and_end": "launching, MPI_Init and MPI_Finalize",
    "tracer": "the tracer itself, and code that it does not measure",
    "unexplained": "waiting for noise, for a pipeline to fill, or for causes too small to report",
}
_LABELS = {"transfer": "MPI transfer", "threads": "OpenMP runtime", "start_and_end": "start and end"}
_SORTS = {what: number for number, what in enumerate(MEANINGS)}
_MOST_REGIONS = 3


@dataclass(frozen=True)
class Share:
    """One part of the wall time."""

    what: str
    """One of `MEANINGS`."""
    seconds: float
    finding: int | None = None
    """For a finding, its number from 1."""
    regions: dict[str, float] = field(default_factory=dict)
    """For the unexplained: the regions that hold the others up most, with their seconds."""

    @property
    def label(self) -> str:
        return f"finding {self.finding}" if self.finding else _LABELS.get(self.what, self.what)

    @property
    def meaning(self) -> str:
        return MEANINGS[self.what]


@dataclass(frozen=True)
class LostTime:
    """The `seconds` of the `parts` add up to `runtime_s`."""

    runtime_s: float
    parts: tuple[Share, ...]

    def document(self) -> dict[str, Any]:
        parts = [
            {key: value for key, value in asdict(part).items() if value or key == "seconds"} for part in self.parts
        ]
        return {"runtime_s": round(self.runtime_s, 9), "parts": parts}


def account(run: Run, findings: Sequence[Claim], others: Sequence[Claim]) -> LostTime:
    """`others` are the claims that belong in the account but are no findings."""
    labels = sorted({claim.part for claim in others})
    groups = [[claim.fix] for claim in findings] + [[c.fix for c in others if c.part == label] for label in labels]
    steps = list(accumulate(groups))
    saved_s = [saving_s(run, *fixes) for fixes in steps]
    # A fix that saves nothing until a later one is made is charged nothing, and neither is one that would cost time.
    gains_s = np.diff(np.maximum.accumulate([0.0, *saved_s]))
    last = int(np.argmax([0.0, *saved_s]))
    # A stand-in for a new schedule shortens work that would really only move.
    real = [claim.fix for claim in (*findings, *others) if claim.explains is None]
    fixes = steps[last - 1] if last else []
    left_s, regions = _critical_path_s(run, fixes, costs_after(run, [fix for fix in fixes if fix in real]))
    left_s["start_and_end"] += run.trace.runtime_s - gains_s.sum() - sum(left_s.values())
    shares = [
        Share("finding", round(float(gain), 9), number) for number, gain in enumerate(gains_s[: len(findings)], 1)
    ]
    left_s |= dict(zip(labels, gains_s[len(findings) :], strict=True))
    rest = [
        Share(what, seconds, regions=regions if what == "unexplained" else {})
        for what in MEANINGS
        if (seconds := max(round(float(left_s.get(what, 0)), 9), 0.0)) or what in ("useful", "unexplained")
    ]
    return LostTime(run.trace.runtime_s, (rest[0], *shares, *rest[1:]))


def _critical_path_s(run: Run, fixes: Sequence[Change], work_ns: Ints) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds of each sort on the path, and the regions that have more of it than a mean location has of them."""
    graph, names = changed_graph(run, fixes), run.work.names
    firsts, lasts = graph.critical_path()
    change = np.zeros(len(graph.time_ns) + 1, dtype=np.int8)
    change[np.where(graph.is_first[firsts], firsts, firsts - 1)] += 1
    change[lasts] -= 1
    on_path = np.flatnonzero(np.cumsum(change, dtype=np.int8) > 0)
    region, cost_s = run.work.of_stretch[on_path], graph.cost_ns[on_path] / 1e9
    sorts = _sorts(run)
    seconds = dict(zip(MEANINGS, np.bincount(sorts[on_path], cost_s, len(MEANINGS)).tolist(), strict=True))
    is_work = sorts[on_path] == _SORTS["useful"]
    path_s = np.bincount(region[is_work], cost_s[is_work], len(names))
    mean_s = _mean_work_s(run, work_ns, np.flatnonzero(sorts == _SORTS["useful"]))
    seconds["useful"] = float(min(mean_s.sum(), path_s.sum()))
    seconds["unexplained"] = float(path_s.sum()) - seconds["useful"]
    over_s = np.maximum(path_s - mean_s, 0)
    over_s *= seconds["unexplained"] / max(over_s.sum(), 1e-18)
    worst = [index for index in np.argsort(-over_s)[:_MOST_REGIONS] if over_s[index] > over_s.max() / 10]
    return seconds, {names[index]: round(float(over_s[index]), 9) for index in worst}


def _sorts(run: Run) -> Ints:
    """For each stretch, by its innermost region. A thread that is in none, and does no work, is being woken up."""
    trace, regions = run.trace, run.trace.definitions.regions
    by_paradigm = {Paradigm.MPI: "transfer", Paradigm.OPENMP: "threads"}
    by_region = np.array([_SORTS[by_paradigm.get(each.paradigm, "tracer")] for each in regions], np.int8)
    by_region[is_mpi(trace, *INITS, "mpi_finalize")] = _SORTS["start_and_end"]
    by_region[[each.role in (Role.DEVICE_WAIT, Role.DEVICE_COPY) for each in regions]] = _SORTS["device"]
    sorts = np.append(by_region[trace.visits.region], np.int8(_SORTS["threads"]))[trace.running]
    sorts[(run.work.of_stretch != NONE) & (sorts != _SORTS["device"])] = _SORTS["useful"]
    sorts[trace.is_stream[trace.events.location]] = _SORTS["device"]
    return sorts


def _mean_work_s(run: Run, cost_ns: Ints, work: Ints) -> Floats:
    """By region. Locations that never run the application's code do not count."""
    workers = int(np.count_nonzero(np.bincount(run.trace.events.location[work], cost_ns[work])))
    return np.bincount(run.work.of_stretch[work], cost_ns[work], len(run.work.names)) / 1e9 / max(workers, 1)
