"""One self-contained page for any input."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from tracetruth.analyzers.analysis import analyze, most_costly_first
from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.analyzers.diagnosis.pipeline import Diagnosis, diagnose
from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.experiment import Experiment
from tracetruth.data.finding import Finding
from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Models
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.formats.findings import read_truth
from tracetruth.formats.registry import loaded
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.harness.breaking.curves import CURVE_FILE, load_curves
from tracetruth.harness.results.store import CASES_FILE, load_results
from tracetruth.harness.results.summary import Results
from tracetruth.model.run import Run
from tracetruth.report.figures.scaling import models_from
from tracetruth.report.notes import noted_warnings
from tracetruth.report.pages.benchmark import fill_benchmark_page
from tracetruth.report.pages.experiments import fill_causal_page, fill_sweep_page
from tracetruth.report.pages.page import Page, page_bytes
from tracetruth.report.pages.profile import fill_profile_page, fill_series_page
from tracetruth.report.pages.trace import add_account, fill_plain_timeline, fill_trace_page
from tracetruth.report.sources import run_of
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_file


def write_report(
    source: object,
    path: str | Path,
    *,
    findings: Diagnosis | Iterable[Finding] | None = None,
    truth: Truth | str | Path | None = None,
    title: str | None = None,
    notes: Iterable[str] = (),
    iteration_region: str | None = None,
    target: Mapping[str, float] | None = None,
    force: bool = False,
) -> None:
    """Write the page for a trace, profile, series, sweep, table, causal graph or benchmark, or its file or folder.

    Args:
        source: The data, or its file or folder.
        path: The HTML file to write.
        findings: Any detector's, or the `Diagnosis` of this trace. By default the data is analysed. Only a diagnosis
            has an account of lost time.
        truth: A truth, or its file, to show beside the findings.
        title: By default the last two names of the source's path.
        notes: For the top of the page, before the warnings about the data.
        iteration_region: For a trace, the region that begins each time step. A `Diagnosis` has its own.
        target: For a sweep, the scale to predict, such as `{"p": 4096}`.
        force: Replace an existing file.

    >>> case = simulate("halo-imbalance")
    >>> write_report(case.data, "report.html", findings=diagnose(case.data), truth=case.truth)
    """
    page = Page(title or (title_of(Path(source)) if isinstance(source, str | Path) else "Report"))
    with new_file(Path(path), force=force) as draft:
        known = read_truth(truth) if isinstance(truth, str | Path) else truth
        with noted_warnings(shown=False) as noted:
            _fill(page, source, findings, known, iteration_region, target)
        page.notes = list(dict.fromkeys([*notes, *page.notes, *noted]))
        if isinstance(source, str | Path):
            page.notes = without_folders(page.notes, Path(source))
        draft.write_bytes(page_bytes(page))


def write_timeline(trace: Trace, path: Path, title: str) -> None:
    """A page with the timeline alone, as it was recorded: without waits, critical path or findings. For exercises."""
    page = Page(title)
    fill_plain_timeline(page, run_of(trace, "A timeline"))
    path.write_bytes(page_bytes(page))


def title_of(source: Path) -> str:
    """Its last two names, which tell `run/data` from `other/data` and keep the rest of the user's folders private."""
    parts = [part for part in source.parts if part not in (source.anchor, "..")]
    return "/".join(parts[-2:]) or source.resolve().name


def without_folders(notes: Iterable[str], source: Path) -> list[str]:
    """Warnings begin with the file's whole path, and a page gets mailed."""
    return [note.replace(str(source), title_of(source)) if len(source.parts) > 2 else note for note in notes]


def _fill(
    page: Page,
    source: object,
    findings: Diagnosis | Iterable[Finding] | None,
    truth: Truth | None,
    iteration_region: str | None,
    target: Mapping[str, float] | None,
) -> None:
    if isinstance(source, str | Path) and (Path(source) / CASES_FILE).is_file():
        curves = load_curves(source) if (Path(source) / CURVE_FILE).is_file() else None
        return fill_benchmark_page(page, load_results(source), curves)
    data = loaded(source)
    if isinstance(data, Results):
        return fill_benchmark_page(page, data, None)
    if isinstance(data, Experiment | CausalGraph):
        return fill_causal_page(page, data if isinstance(data, CausalGraph) else discover(data), truth)
    if truth is not None and true_graph(truth) is not None:
        raise InputError("This truth is a causal graph, which belongs to a table of runs and not to this data.")
    if isinstance(data, Trace | Run):
        return _fill_for_trace(page, run_of(data, "A report", iteration_region), findings, truth)
    if isinstance(findings, Diagnosis):
        raise InputError(f"A diagnosis belongs to a trace, and this is a {type(data).__name__}. Give its `findings`.")
    findings = analyze(data, target=target) if findings is None else most_costly_first(findings)
    match data:
        case Profile():
            return fill_profile_page(page, data, findings, truth)
        case PhaseProfile():
            return fill_series_page(page, data, findings, truth)
        case Measurements() | Models():
            return fill_sweep_page(page, models_from(data), findings, truth, target)
    raise InputError(f"There is no report for a {type(data).__name__}.")


def _fill_for_trace(page: Page, run: Run, findings: Diagnosis | Iterable[Finding] | None, truth: Truth | None) -> None:
    found = diagnose(run) if findings is None else findings
    if not isinstance(found, Diagnosis):
        return fill_trace_page(page, run, most_costly_first(found), truth)
    if not np.array_equal(found.run.recorded.events.time_ns, run.recorded.events.time_ns):
        raise InputError("This diagnosis is of another trace. To show its findings on this one, give its `findings`.")
    page.notes += found.caveats
    add_account(page, found.lost_time, found.findings)
    return fill_trace_page(page, found.run, found.findings, truth)
