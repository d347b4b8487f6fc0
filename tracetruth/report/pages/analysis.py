"""The page for data that is analysed: which analyzer it needs, and which sort of page."""

from collections.abc import Iterable, Mapping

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
from tracetruth.formats.registry import loaded
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.model.run import Run
from tracetruth.report.figures.scaling import models_from
from tracetruth.report.pages.experiments import fill_causal_page, fill_sweep_page
from tracetruth.report.pages.page import Page
from tracetruth.report.pages.profile import fill_profile_page, fill_series_page
from tracetruth.report.pages.trace import add_account, fill_trace_page
from tracetruth.report.sources import run_of
from tracetruth.support.errors import InputError


def fill_analysed_page(
    page: Page,
    source: object,
    findings: Diagnosis | Iterable[Finding] | None,
    truth: Truth | None,
    iteration_region: str | None,
    target: Mapping[str, float] | None,
) -> None:
    data = loaded(source)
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
