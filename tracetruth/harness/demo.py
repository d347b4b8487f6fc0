"""The whole loop in small: make runs with known causes, diagnose them from their files alone, and score that."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tracetruth.analyzers.analysis import analyze
from tracetruth.formats.findings import read_truth
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import Score, score
from tracetruth.scenarios.scenario import shipped_recordings


@dataclass(frozen=True)
class DemoCase:
    """One of the demo's runs, and how the built-in diagnosis did on it."""

    title: str
    score: Score


def demo() -> Iterator[DemoCase]:
    """A simulated run, a real recording replayed with an injected cause, and a real application's trace."""
    yield _simulated("A simulated run: a stencil code on 16 ranks", "halo-imbalance")
    yield _simulated("A real healthy run, replayed with an injected cause", "replayed-imbalance", replays="mpi22")
    recording = shipped_recordings()["comd-05"]
    found = score(analyze(recording / "traces.otf2"), read_truth(recording))
    yield DemoCase("A real application: CoMD, traced by Score-P, with a stall planted in its code", found)


def _simulated(title: str, scenario: str, replays: str | None = None) -> DemoCase:
    # What the diagnosis also reports without the injection earns it nothing.
    uninjected = analyze(shipped_recordings()[replays]) if replays else []
    with TemporaryDirectory() as folder:
        simulate(scenario).write(folder)
        findings = analyze(Path(folder) / "data")
        return DemoCase(title, score(findings, read_truth(folder), uninjected=uninjected))
